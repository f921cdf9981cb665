/* The partitions of a head, as of a snapshot. Rows that are retries are left out. */
#ifndef STORE_READ_HEAD_PARTITION_H
#define STORE_READ_HEAD_PARTITION_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* How much of which head, and which heads of the snapshot may have its rows too. A query looks at
 * all before it. A seal looks at none, as it must keep every row that no block has. */
struct head_choice {
    const struct catalog_snapshot *snapshot;
    struct head *head;
    uint32_t visible;
    size_t earlier; /* so many of the snapshot's heads, from the first */
};

/* Appends those that may have something of the selection within `range`. */
bool head_partitions(struct head_choice choice, const struct selection *selection,
                     struct time_range range, struct slices *out, struct status *st);

/* As the `pick` of such a partition, with the retries still among the rows. */
bool head_pick_all(const struct partition *partition, const struct selection *selection,
                   enum pick_detail detail, struct picked *out, struct status *st);
#endif
