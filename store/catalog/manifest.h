/* The manifest: the one object that says which blocks and logs are live. */
#ifndef STORE_CATALOG_MANIFEST_H
#define STORE_CATALOG_MANIFEST_H
#include "pkg/base/arena.h"
#include "pkg/bucket/bucket.h"
#include "store/block/block_meta.h"

struct log_meta {
    struct hash128 id;
    int64_t created;
};

struct manifest { /* {0} is that of an empty store */
    int64_t generation;
    int64_t epoch;             /* of sweeping: a block begun in an earlier one cannot be added */
    VEC(struct log_meta) logs; /* oldest first */
    struct block_metas blocks; /* by id */
    VEC(const struct block_meta *) by_tenant; /* the same, by tenant and then time */
    struct buf bytes;                         /* as stored; the tenants point into it */
    struct bucket_version version;
};

/* Reads `bytes`. A failure is STATUS_DATA_LOSS, or STATUS_FAILED_PRECONDITION for a newer format.
 */
bool manifest_decode(struct manifest *manifest, struct status *st);

/* STATUS_NOT_FOUND if there is none. Release it either way. */
bool manifest_get(struct bucket *bucket, struct manifest *manifest, struct status *st);

/* The same, unless it is still at manifest->version: then it is left empty. */
bool manifest_get_if_changed(struct bucket *bucket, struct manifest *manifest, bool *changed,
                             struct status *st);

/* The same for a process that is starting: an empty bucket gets its first manifest, unless
 * `must_exist`. Blocks or logs without a manifest are STATUS_DATA_LOSS. */
bool manifest_open(struct bucket *bucket, bool must_exist, struct manifest *manifest,
                   struct status *st);

void manifest_release(struct manifest *manifest);

bool manifest_has_log(const struct manifest *manifest, const struct hash128 *id);
bool manifest_has_block(const struct manifest *manifest, const struct hash128 *id);

struct block_list {
    const struct block_meta *const *at;
    size_t len;
};

struct block_list manifest_blocks_of(const struct manifest *manifest, struct str tenant);

static inline bool manifest_has(const struct manifest *manifest, const struct hash128 *id,
                                bool is_log) {
    return is_log ? manifest_has_log(manifest, id) : manifest_has_block(manifest, id);
}

/* One commit. Everything is borrowed, and whatever is NULL or empty is left alone. */
struct change {
    const struct log_meta *add_log;
    const struct hash128 *remove_log;
    struct block_metas add, remove;
    int64_t epoch; /* in which the added blocks were begun */
    bool advance_epoch;
    /* For a seal: the manifest whose blocks were searched for retries. */
    const struct manifest *searched;
};

/* Whether its inputs are still live, and what it assumed still holds. */
bool change_is_possible(const struct change *change, const struct manifest *manifest);

/* The next generation. Release it either way. */
bool manifest_apply(const struct manifest *from, const struct change *change, struct manifest *to,
                    struct status *st);
#endif
