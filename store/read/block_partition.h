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

/* The same for one service of the tenants of `tenants`, which needs nothing else. */
bool block_partition_of_service(const struct catalog *catalog, const struct block_meta *meta,
                                const struct selection *tenants, struct str service,
                                struct time_range range, struct slices *out, struct status *st);

/* Appends the one whose slice gave that name. The name holds the block's meta, so no manifest is
 * needed, and a block of a tenant that is not the selection's is refused. It borrows the name. */
bool block_partition_decode(const struct catalog *catalog, struct str name,
                            const struct selection *selection, struct slices *out,
                            struct status *st);

/* For reading the sections of a slice that these functions listed. */
const struct block *block_of_slice(const struct slice *slice);
#endif
