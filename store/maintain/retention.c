#include "store/maintain/retention.h"

#include "pkg/sys/log.h"
#include "store/encoding/keys.h"

enum { RESERVE_SIZE = 256 * 1024 }; /* a manifest of some 4,000 blocks */

static int compare_ends(const void *left, const void *right) {
    const struct block_meta *a = left, *b = right;
    return COMPARE(a->times.max, b->times.max);
}

/* The newest block stays, however large it is, unless it is too old. */
static bool find_expired(const struct block_metas *blocks, int64_t horizon, uint64_t limit,
                         struct block_metas *out, struct status *st) {
    uint64_t size = 0;
    for (size_t i = 0; i < blocks->len; i++) {
        size += (uint64_t)blocks->at[i].size;
        if (!vec_push(out, blocks->at[i], st))
            return false;
    }
    vec_sort(out->at, out->len, sizeof *out->at, compare_ends);
    for (out->len = 0; out->len < blocks->len; out->len++) {
        const struct block_meta *oldest = &out->at[out->len];
        bool too_large = limit && size > limit && out->len + 1 < blocks->len;
        if (oldest->times.max >= horizon && !too_large)
            break;
        size -= (uint64_t)oldest->size;
    }
    return true;
}

/* Dropping blocks takes a new manifest, for which a full disk has no room. So some is set aside, as
 * bytes that a file system cannot compress. Without it all else still works. */
static bool write_reserve(struct bucket *bucket) {
    struct status st;
    char *filler = mem_array_raw(RESERVE_SIZE, 1, &st);
    if (!filler)
        return false;
    hash_random(filler, RESERVE_SIZE);
    bool written =
        bucket_put(bucket, KEY_RESERVE, str_bytes(filler, RESERVE_SIZE), NULL, NULL, &st);
    mem_free(filler);
    return written || st.code == STATUS_FAILED_PRECONDITION; /* which says that it is there */
}

static bool drop_blocks(struct retention *retention, struct catalog *catalog, struct change *change,
                        struct status *st) {
    if (catalog_commit(catalog, change, st))
        return true;
    if (st->code != STATUS_UNAVAILABLE || !retention->keeps_reserve)
        return false;
    retention->has_reserve = false;
    return bucket_delete(catalog_options(catalog)->bucket, KEY_RESERVE, st) &&
           catalog_commit(catalog, change, st);
}

bool retention_apply(struct retention *retention, struct catalog *catalog, bool has_room,
                     struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    struct change change = {0};
    bool ok = find_expired(&generation->manifest.blocks, catalog_horizon(catalog), retention->size,
                           &change.remove, st);
    if (ok && change.remove.len) {
        ok = drop_blocks(retention, catalog, &change, st);
        if (ok)
            log_info("retention dropped blocks", LOG_NUMBER("blocks", change.remove.len));
    } else if (ok && has_room && retention->keeps_reserve && !retention->has_reserve) {
        retention->has_reserve = write_reserve(catalog_options(catalog)->bucket);
    }
    vec_release(&change.remove);
    generation_release(generation);
    return ok || st->code == STATUS_ABORTED; /* another process was first */
}
