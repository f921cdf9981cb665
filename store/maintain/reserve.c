#include "store/maintain/reserve.h"

#include "store/encoding/keys.h"

enum { STEP = 256 * 1024 };

static bool measure(struct reserve *reserve, struct bucket *bucket) {
    struct buf bytes = {0};
    struct status st;
    reserve->is_measured =
        bucket_get(bucket, KEY_RESERVE, &bytes, NULL, &st) || st.code == STATUS_NOT_FOUND;
    reserve->size = bytes.len;
    buf_release(&bytes);
    return reserve->is_measured;
}

/* Its bytes are random, so that a file system cannot compress them. */
void reserve_keep(struct reserve *reserve, struct catalog *catalog) {
    struct bucket *bucket = catalog_options(catalog)->bucket;
    struct generation *generation = catalog_acquire(catalog);
    size_t wanted = (2 * generation->manifest.bytes.len / STEP + 1) * STEP;
    generation_release(generation);
    if ((!reserve->is_measured && !measure(reserve, bucket)) || reserve->size >= wanted)
        return;
    struct status st;
    size_t more = wanted - reserve->size;
    char *filler = mem_array_raw(more, 1, &st);
    if (!filler)
        return;
    hash_random(filler, more);
    reserve->is_measured =
        bucket_append(bucket, KEY_RESERVE, reserve->size, str_bytes(filler, more), true, &st);
    reserve->size = wanted;
    mem_free(filler);
}

static bool delete_removed(struct catalog *catalog, const struct change *change,
                           struct status *st) {
    struct bucket *bucket = catalog_options(catalog)->bucket;
    struct generation *generation = catalog_acquire(catalog);
    struct manifest next = {0};
    struct garbage *removed = garbage_new(0, st);
    bool ok = removed &&
              (change_is_possible(change, &generation->manifest) ||
               status_fail(st, STATUS_ABORTED, "another commit came first")) &&
              change_apply(change, &generation->manifest, &next, st);
    if (ok)
        garbage_add_removed(removed, change, &next);
    for (struct garbage_item item; ok && garbage_take(removed, INT64_MAX, &item);)
        ok = garbage_delete(bucket, item, st);
    garbage_free(removed);
    manifest_release(&next);
    generation_release(generation);
    return ok;
}

static bool fails_for_room(struct catalog *catalog, struct change *change, bool *ok,
                           struct status *st) {
    const struct bucket *bucket = catalog_options(catalog)->bucket;
    uint64_t before = bucket_times_full(bucket);
    *ok = catalog_commit(catalog, change, st);
    return !*ok && st->code == STATUS_UNAVAILABLE && bucket_times_full(bucket) != before;
}

/* The reserve may be missing or too small, or others may take its room first. Then the objects go
 * before the commit does. After a crash in between they are listed but missing, and go again. */
bool reserve_commit(struct reserve *reserve, struct catalog *catalog, struct change *change,
                    struct status *st) {
    bool ok;
    if (!fails_for_room(catalog, change, &ok, st))
        return ok;
    reserve->is_measured = false;
    if (!bucket_delete(catalog_options(catalog)->bucket, KEY_RESERVE, st))
        return false;
    if (!fails_for_room(catalog, change, &ok, st))
        return ok;
    return delete_removed(catalog, change, st) && catalog_commit(catalog, change, st);
}
