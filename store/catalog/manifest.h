/* The manifest: the one object that says which blocks and logs are live. */
#ifndef STORE_CATALOG_MANIFEST_H
#define STORE_CATALOG_MANIFEST_H
#include "pkg/base/arena.h"
#include "pkg/bucket/bucket.h"
#include "store/catalog/terms.h"

struct log_meta {
    struct hash128 id;
    int64_t created;
};

struct manifest { /* {0} is that of an empty store */
    int64_t generation;
    int64_t epoch;             /* a generation: what was begun before it cannot be committed */
    VEC(struct log_meta) logs; /* oldest first */
    struct block_metas blocks; /* by id */
    VEC(const struct block_meta *) by_tenant; /* the same, by tenant and then time */
    struct asides asides;                     /* by id */

    struct policy policy;
    int64_t deleted;      /* the generation of the latest `admin delete`, or 0 */
    int64_t clock;        /* nanoseconds that processes have seen pass; it times the trash */
    int64_t shortened_to; /* the horizon when the policy's age was last shortened, or 0 */
    int64_t former_age;   /* the age before that shortening */
    struct str encoded_terms;
    struct terms terms; /* decoded from `encoded_terms`; manifest_make does not look at them */

    uint32_t format;
    struct buf bytes; /* as stored; the tenants point into it */
    struct bucket_version version;
};

/* Reads `bytes`. A failure is STATUS_DATA_LOSS, or STATUS_FAILED_PRECONDITION for a newer format.
 */
bool manifest_decode(struct manifest *manifest, struct status *st);

/* Encodes `content`, and reads that into `made`. The lists of `content` may be in any order. */
bool manifest_make(const struct manifest *content, struct manifest *made, struct status *st);

void manifest_release(struct manifest *manifest);

bool manifest_has_log(const struct manifest *manifest, const struct hash128 *id);
bool manifest_has_block(const struct manifest *manifest, const struct hash128 *id);

struct block_list {
    const struct block_meta *const *at;
    size_t len;
};

struct block_list manifest_blocks_of(const struct manifest *manifest, struct str tenant);

int64_t manifest_size_of(const struct manifest *manifest, struct str tenant); /* its live blocks */

/* The time before which the tenant's rows are not kept, if the store has the policy `store`. */
static inline int64_t manifest_horizon(const struct manifest *manifest, struct policy store,
                                       struct str tenant) {
    return policy_horizon(terms_policy(&manifest->terms, store, tenant));
}

/* Whether any of the block is young enough for its tenant. */
static inline bool manifest_keeps(const struct manifest *manifest, const struct block_meta *block) {
    return block->times.max >= manifest_horizon(manifest, manifest->policy, block->tenant);
}

const struct block_meta *manifest_find_block(const struct manifest *manifest,
                                             const struct hash128 *id);
const struct aside *manifest_find_aside(const struct manifest *manifest, const struct hash128 *id);

/* Whether the block or log is live or set aside. */
bool manifest_mentions(const struct manifest *manifest, const struct hash128 *id);

/* Whether an object that it does not mention may hold rows that were deleted for good. */
bool manifest_condemns(const struct manifest *manifest, const struct hash128 *id);

/* The store's age before it was last shortened, if that is longer than `age` and the trash still
 * has blocks that went for the shortening. Otherwise `age`. */
int64_t manifest_age_before_cut(const struct manifest *manifest, int64_t age);
#endif
