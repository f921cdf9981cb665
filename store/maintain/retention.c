/* Retention drops whole blocks, and their symbols with them. Queries are clamped to the age limit,
 * so a block that is only partly too old does no harm while it waits. */
#include "store/encoding/keys.h"
#include "store/internal.h"

enum { RESERVE_SIZE = 256 * 1024 }; /* a manifest of some 4,000 blocks */

static int compare_ends(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    return COMPARE(a->times.max, b->times.max);
}

/* The newest block stays, however large it is. */
static bool find_expired(const struct store *store, const struct block_metas *blocks,
                         struct block_metas *out, struct status *st) {
    uint64_t size = 0, limit = store->options.retention_size;
    for (size_t i = 0; i < blocks->len; i++) {
        size += (uint64_t)blocks->at[i].size;
        if (!vec_push(out, blocks->at[i], st))
            return false;
    }
    vec_sort(out->at, out->len, sizeof *out->at, compare_ends);
    int64_t horizon = store_horizon(store);
    for (out->len = 0; out->len < blocks->len; size -= (uint64_t)out->at[out->len++].size)
        if (out->at[out->len].times.max >= horizon &&
            (!limit || size <= limit || out->len + 1 == blocks->len))
            break;
    return true;
}

/* Dropping blocks takes a new manifest, for which a full disk has no room. So some is set aside, as
 * bytes that a file system cannot compress. Without it all else still works. */
static void keep_reserve(struct store *store) {
    struct status st;
    if (store->has_reserve || store_is_shared(store) || !store_ready(store, &st))
        return;
    char *filler = mem_array_raw(RESERVE_SIZE, 1, &st);
    if (!filler)
        return;
    hash_random(filler, RESERVE_SIZE);
    store->has_reserve = bucket_put(store->options.bucket, KEY_RESERVE,
                                    str_bytes(filler, RESERVE_SIZE), NULL, NULL, &st) ||
                         st.code == STATUS_FAILED_PRECONDITION;
    mem_free(filler);
}

static bool drop_blocks(struct store *store, struct change *change, struct status *st) {
    if (commit_change(store, change, st))
        return true;
    if (st->code != STATUS_UNAVAILABLE || store_is_shared(store))
        return false;
    store->has_reserve = false;
    return bucket_delete(store->options.bucket, KEY_RESERVE, st) &&
           commit_change(store, change, st);
}

bool retention_apply(struct store *store, struct status *st) {
    struct catalog *catalog = catalog_acquire(store);
    struct change change = {0};
    bool ok = find_expired(store, &catalog->manifest.blocks, &change.remove, st) &&
              (!change.remove.len || drop_blocks(store, &change, st));
    if (ok && change.remove.len)
        log_info("retention dropped blocks", LOG_NUMBER("blocks", change.remove.len));
    else if (ok)
        keep_reserve(store);
    vec_release(&change.remove);
    catalog_release(store, catalog);
    return ok || st->code == STATUS_ABORTED;
}
