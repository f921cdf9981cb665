/* Deleting objects: those that a commit replaced, and those that a crash left unlisted. */
#include "store/encoding/keys.h"
#include "store/head/log.h"
#include "store/internal.h"

/* Younger objects are most likely still on their way into the manifest. Sweeping them would be
 * safe, but would make their commits start over. */
#define SWEEP_AGE_IN_GRACES 6

static void add_trash(struct store *store, const struct hash128 *id, bool is_log,
                      int64_t generation) {
    struct status ignored;
    int64_t grace = store_is_shared(store) ? store->options.grace : 0;
    pthread_mutex_lock(&store->lock);
    (void)vec_push(&store->trash, ((struct trash){*id, is_log, generation, clock_steady() + grace}),
                   &ignored);
    pthread_mutex_unlock(&store->lock);
}

void trash_blocks(struct store *store, const struct block_metas *blocks, int64_t generation) {
    for (size_t i = 0; i < blocks->len; i++)
        add_trash(store, &blocks->at[i].id, false, generation);
}

void trash_log(struct store *store, const struct hash128 *id, int64_t generation) {
    add_trash(store, id, true, generation);
}

static bool is_listed(const struct manifest *manifest, const struct trash *item) {
    return (item->is_log ? manifest_has_log : manifest_has_block)(manifest, &item->id);
}

/* Something whose grace is over, and that no query of this process can still want. A restore can
 * list it again, so nothing is taken while the manifest cannot be read. */
static bool take_due(struct store *store, struct trash *out) {
    pthread_mutex_lock(&store->lock);
    const struct catalog *oldest = store->catalog;
    while (oldest->older)
        oldest = oldest->older;
    int64_t now = clock_steady();
    bool found = false;
    for (size_t i = 0; !found && !store->read_failure.code && i < store->trash.len;) {
        *out = store->trash.at[i];
        if (out->due > now || out->generation > oldest->manifest.generation) {
            i++;
            continue;
        }
        store->trash.at[i] = store->trash.at[--store->trash.len];
        found = !is_listed(&store->catalog->manifest, out);
    }
    pthread_mutex_unlock(&store->lock);
    return found;
}

bool trash_empty(struct store *store, struct status *st) {
    struct bucket *bucket = store->options.bucket;
    for (struct trash item; take_due(store, &item);) {
        if (!(item.is_log ? headlog_delete(bucket, &item.id, st)
                          : bucket_delete(bucket, key_of_block(&item.id).text, st))) {
            add_trash(store, &item.id, item.is_log, item.generation);
            return false;
        }
    }
    return true;
}

struct search {
    struct store *store;
    const struct manifest *manifest;
    int64_t modified_before;
    bool in_logs;
    VEC(struct trash) found;
};

static bool is_among(const struct trash *items, size_t count, const struct hash128 *id) {
    while (count--)
        if (hash128_equal(&items[count].id, id))
            return true;
    return false;
}

static bool consider(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct search *s = arg;
    struct trash item = {.is_log = s->in_logs};
    bool is_end = s->in_logs && store_is_shared(s->store) && entry->size == LOG_HEADER_SIZE;
    if (is_end || entry->modified >= s->modified_before || !key_id(entry->key, &item.id) ||
        is_listed(s->manifest, &item) || is_among(s->found.at, s->found.len, &item.id))
        return true;
    pthread_mutex_lock(&s->store->lock);
    bool known = is_among(s->store->trash.at, s->store->trash.len, &item.id);
    pthread_mutex_unlock(&s->store->lock);
    return known || vec_push(&s->found, item, st);
}

static bool find_unlisted(struct search *s, struct status *st) {
    struct bucket *bucket = s->store->options.bucket;
    struct catalog *catalog = catalog_acquire(s->store);
    s->manifest = &catalog->manifest;
    bool ok = bucket_list(bucket, KEY_BLOCKS, consider, s, st);
    s->in_logs = true;
    ok = ok && bucket_list(bucket, KEY_LOGS, consider, s, st);
    catalog_release(s->store, catalog);
    return ok;
}

/* Every block that was found was begun before the epoch advances, so one that is still unlisted
 * afterwards can never be listed. */
bool sweep(struct store *store, bool alone, struct status *st) {
    int64_t age = store->options.grace * SWEEP_AGE_IN_GRACES;
    struct search s = {.store = store, .modified_before = alone ? INT64_MAX : clock_unix() - age};
    bool ok = find_unlisted(&s, st) &&
              (alone || !s.found.len ||
               commit_change(store, &(struct change){.advance_epoch = true}, st));
    struct catalog *catalog = catalog_acquire(store);
    for (size_t i = 0; ok && i < s.found.len; i++) {
        const struct trash *item = &s.found.at[i];
        /* A log's file is made before the log is listed, and no epoch guards it. */
        bool may_be_entering = item->is_log && !alone && !store_is_shared(store);
        if (!may_be_entering && !is_listed(&catalog->manifest, item))
            add_trash(store, &item->id, item->is_log, catalog->manifest.generation);
    }
    catalog_release(store, catalog);
    vec_release(&s.found);
    return ok;
}
