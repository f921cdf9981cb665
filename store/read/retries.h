/* A retry counts once. It may have reached another head, even another process's, so each row of a
 * head is looked for wherever its time could also be: in blocks, which never share a row, and in
 * the heads before it. */
#ifndef STORE_READ_RETRIES_H
#define STORE_READ_RETRIES_H
#include "store/catalog/catalog.h"
#include "store/read/partition.h"

/* `picked` has rows of the partition, with their ids. Takes out those that a block of the snapshot
 * has too, or one of its first `heads` heads. */
bool retries_drop(const struct catalog_snapshot *snapshot, size_t heads,
                  const struct partition *partition, struct picked *picked, struct status *st);

/* Sets found[i] for each of its rows that this block has. */
bool retries_find(const struct catalog *catalog, const struct block_meta *block,
                  const struct partition *partition, const struct picked *picked, bool *found,
                  struct status *st);

/* Takes out those that one of these blocks has. */
bool retries_drop_among(const struct catalog *catalog, const struct block_metas *blocks,
                        const struct partition *partition, struct picked *picked,
                        struct status *st);

struct retry_search {
    const struct catalog_snapshot *snapshot;
    const struct partition *partition;

    /* As the partition's `pick`, with the retries still among the rows. */
    bool (*pick_all)(const struct partition *partition, const struct selection *selection,
                     enum pick_detail detail, struct picked *out, struct status *st);
};

/* Appends what that search will read of blocks. Their ids come at the stage of the samples. */
bool retries_want(const struct retry_search *search, const struct wanting *wanting,
                  struct pieces *out, struct status *st);
#endif
