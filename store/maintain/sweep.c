#include "store/maintain/sweep.h"

#include "store/encoding/keys.h"

struct search {
    struct catalog *catalog;
    int64_t modified_before;
    const struct manifest *manifest;
    bool in_logs;
    VEC(struct trash_item) found;
};

static bool was_found(const struct search *s, const struct hash128 *id) {
    for (size_t i = s->found.len; i--;)
        if (hash128_equal(&s->found.at[i].id, id))
            return true;
    return false;
}

static bool consider(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct search *s = arg;
    const struct headlog_ops *logs = catalog_options(s->catalog)->logs;
    struct trash_item item = {.is_log = s->in_logs};
    if (entry->modified >= s->modified_before || !key_id(entry->key, &item.id))
        return true;
    if (s->in_logs && logs->outlives_log && logs->outlives_log(entry))
        return true;
    if (manifest_has(s->manifest, &item.id, item.is_log) || was_found(s, &item.id) ||
        trash_has(catalog_trash(s->catalog), &item.id))
        return true;
    return vec_push(&s->found, item, st);
}

static bool find_unlisted(struct search *s, struct status *st) {
    struct bucket *bucket = catalog_options(s->catalog)->bucket;
    struct generation *generation = catalog_acquire(s->catalog);
    s->manifest = &generation->manifest;
    bool ok = bucket_list(bucket, KEY_BLOCKS, consider, s, st);
    s->in_logs = true;
    if (ok)
        ok = bucket_list(bucket, KEY_LOGS, consider, s, st);
    generation_release(generation);
    return ok;
}

static void trash_if_still_unlisted(const struct search *s, bool with_logs) {
    struct generation *generation = catalog_acquire(s->catalog);
    for (size_t i = 0; i < s->found.len; i++) {
        struct trash_item item = s->found.at[i];
        item.generation = generation->manifest.generation;
        if (item.is_log && !with_logs)
            continue;
        if (!manifest_has(&generation->manifest, &item.id, item.is_log))
            trash_add(catalog_trash(s->catalog), item);
    }
    generation_release(generation);
}

bool sweep_alone(struct catalog *catalog, struct status *st) {
    struct search s = {.catalog = catalog, .modified_before = INT64_MAX};
    bool ok = find_unlisted(&s, st);
    if (ok)
        trash_if_still_unlisted(&s, true);
    vec_release(&s.found);
    return ok;
}

/* Every block that was found was begun before the epoch advances, so one that is still unlisted
 * afterwards can never be listed. No epoch guards a log that is created before it is listed, so
 * such logs are left to sweep_alone. */
bool sweep_beside_writers(struct catalog *catalog, int64_t age, struct status *st) {
    struct search s = {.catalog = catalog, .modified_before = clock_unix() - age};
    bool ok = find_unlisted(&s, st);
    if (ok && s.found.len)
        ok = catalog_commit(catalog, &(struct change){.advance_epoch = true}, st);
    if (ok)
        trash_if_still_unlisted(&s, !catalog_options(catalog)->logs->create);
    vec_release(&s.found);
    return ok;
}
