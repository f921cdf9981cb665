/* A retry counts once. It may have reached another head, even another process's, so each row of a
 * head is looked for wherever its time could also be: in blocks, which never share a row, and in
 * the heads before it. */
#ifndef STORE_READ_RETRIES_H
#define STORE_READ_RETRIES_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* `picked` has rows of the partition, with their ids. Takes out those that a block of the snapshot
 * has too, or one of its heads from `first_head` up to `end_head`. */
bool retries_drop(const struct catalog_snapshot *snapshot, size_t first_head, size_t end_head,
                  const struct partition *partition, struct picked *picked, struct status *st);
#endif
