/* Which pieces of a block a query will read of a partition. */
#ifndef STORE_READ_BLOCK_WANTS_H
#define STORE_READ_BLOCK_WANTS_H
#include "store/block/block.h"
#include "store/read/partition.h"

/* As a partition's `want`. */
bool block_wants(const struct block *block, const struct partition *partition,
                 const struct wanting *wanting, struct pieces *out, struct status *st);
#endif
