/* What an operator asks of a store with a bucket. The background chores do the same work. */
#ifndef STORE_ADMIN_H
#define STORE_ADMIN_H
#include "store/block/block.h"
#include "store/store.h"

/* Told of the bytes done and the bytes in all, now and then. Each function accepts NULL for it. */
struct progress {
    void (*report)(void *arg, int64_t done, int64_t total);
    void *arg;
};

static inline void progress_report(const struct progress *progress, int64_t done, int64_t total) {
    if (progress)
        progress->report(progress->arg, done, total);
}

/* For reading a block of the manifest. */
struct block store_block(struct store *store, const struct block_meta *meta);

/* Closes and seals every log, other processes' too; their writers start new ones. */
bool store_seal(struct store *store, struct status *st);

/* Merges blocks until no merge is due. With `whole`, each day is taken to have settled. */
bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st);

/* Applies retention if the store compacts, and deletes what is no longer listed and past its grace.
 */
bool store_tidy(struct store *store, struct status *st);

/* Removes, in one commit, every row of the selection's tenants, series and times that was
 * acknowledged before the call, with its share of the rollups and the symbols that only it used. */
bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st);

struct verification {
    bool drop_damaged; /* unlist damaged blocks, and keep only the sound start of a damaged log */
    void (*found)(void *arg, const char *damage);
    void *arg;
    size_t blocks, logs, damaged; /* the result */
};

/* Reads every byte, and adds every rollup up again. Damage is reported, and is no failure. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st);
#endif
