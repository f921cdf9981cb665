/* Replacing the manifest in a bucket, by compare and swap.
 *
 * A write that fails may have happened all the same, or may happen later. So after a failure the
 * manifest is read to learn the outcome, and a change is never applied twice. */
#ifndef STORE_CATALOG_COMMIT_H
#define STORE_CATALOG_COMMIT_H
#include "store/catalog/change.h"

enum commit_outcome {
    COMMIT_DONE,
    COMMIT_FAILED,   /* for certain; STATUS_ABORTED says that the change is no longer possible */
    COMMIT_IN_DOUBT, /* a write of ours may have happened, or may yet */
};

struct commit {
    struct bucket *bucket;
    const struct change *change;
    /* Reads the current manifest, as manifest_get does. */
    bool (*read)(void *arg, struct manifest *out, struct status *st);
    void *arg;
};

/* *newest is the manifest that was written or, with STATUS_ABORTED, the one that came first.
 * Release it either way. */
enum commit_outcome commit_run(const struct commit *commit, struct manifest *newest,
                               struct status *st);
#endif
