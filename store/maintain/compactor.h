/* All that replaces or removes blocks: merging, retention, deleting and sweeping. Any thread. In
 * one process these run one at a time; between processes, the manifest's commit decides who was
 * first. */
#ifndef STORE_MAINTAIN_COMPACTOR_H
#define STORE_MAINTAIN_COMPACTOR_H
#include "store/catalog/catalog.h"
#include "store/maintain/progress.h"

struct compactor_options {
    uint64_t block_size; /* merging makes no larger block */
    int64_t trash_time;
    int64_t settle_time; /* a day that got no block for this long is merged whole */
    int64_t sweep_interval;
    int64_t sweep_age; /* younger objects are not swept */
};

struct compactor;

struct compactor *compactor_new(struct catalog *catalog, const struct compactor_options *options,
                                struct status *st);
void compactor_free(struct compactor *compactor); /* accepts NULL */

/* Merges blocks until no merge is due. With `whole`, each day is taken to have settled. */
bool compactor_merge(struct compactor *compactor, bool whole, const struct progress *progress,
                     struct status *st);

/* Applies retention, sweeps if that is due, and does what compactor_readmit_owed does. `has_room`
 * says that the bucket takes writes. */
bool compactor_tidy(struct compactor *compactor, bool has_room, const struct progress *progress,
                    struct status *st);

/* Readmits the blocks that wait, and those that retention should not have taken. */
bool compactor_readmit_owed(struct compactor *compactor, const struct progress *progress,
                            struct status *st);

/* Removes the selected rows from all blocks, in one commit, and counts them. */
bool compactor_delete(struct compactor *compactor, const struct selection *selection,
                      const struct progress *progress, uint64_t *rows, struct status *st);
#endif
