/* Getting at the bytes of a block's columns, in batches of pages that threads share out. */
#ifndef STORE_READ_BLOCK_SCAN_H
#define STORE_READ_BLOCK_SCAN_H
#include "store/block/block.h"
#include "store/read/partition.h"

/* As partition_visit. */
bool block_scan(const struct block *block, const struct column *columns, size_t count,
                const struct column_visitor *visitor, struct status *st);
#endif
