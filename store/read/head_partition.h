/* The partitions of a head, as of a snapshot. Rows that are retries are left out. */
#ifndef STORE_READ_HEAD_PARTITION_H
#define STORE_READ_HEAD_PARTITION_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* Which head of a snapshot, and which of the others may have its rows too. A query looks at all
 * before it. A seal looks at none, as it must keep every row that no block has. */
struct head_choice {
    const struct catalog_snapshot *snapshot;
    size_t index;
    size_t first_earlier; /* the heads from this one up to `index` */
};

/* Appends those that may have something of the selection within `range`. */
bool head_partitions(struct head_choice head, const struct selection *selection,
                     struct time_range range, struct slices *out, struct status *st);
#endif
