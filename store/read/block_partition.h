/* The partitions of a block. They borrow its meta. */
#ifndef STORE_READ_BLOCK_PARTITION_H
#define STORE_READ_BLOCK_PARTITION_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* Appends those that may have something of the selection within `range`. It reads the footer only
 * if the block itself may. */
bool block_partitions(const struct catalog *catalog, const struct block_meta *meta,
                      const struct selection *selection, struct time_range range,
                      struct slices *out, struct status *st);

/* The same for several blocks, whose footers are read side by side. */
bool block_list_partitions(const struct catalog *catalog, struct block_list blocks,
                           const struct selection *selection, struct time_range range,
                           struct slices *out, struct status *st);

/* The same for all of a tenant's blocks. */
bool tenant_partitions(const struct generation *generation, struct str tenant,
                       const struct selection *selection, struct time_range range,
                       struct slices *out, struct status *st);

/* For reading the sections of a slice that these functions listed. */
const struct block *block_of_slice(const struct slice *slice);
#endif
