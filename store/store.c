#include "store/admin.h"
#include "store/encoding/keys.h"
#include "store/head/log.h"
#include "store/internal.h"

static size_t share_of_memory(size_t parts, size_t most) {
    return mem_limit() && mem_limit() / parts < most ? mem_limit() / parts : most;
}

static struct store_options with_defaults(struct store_options o) {
    if (!o.cache_size)
        o.cache_size = mem_limit() ? mem_limit() / 4 : 1 << 30;
    if (!o.head_size)
        o.head_size = share_of_memory(16, 64 << 20);
    if (!o.head_age)
        o.head_age = 5 * CLOCK_MINUTE;
    if (!o.dead_log_age)
        o.dead_log_age = o.head_age < INT64_MAX / 3 ? 3 * o.head_age : INT64_MAX;
    if (!o.settle_time)
        o.settle_time = 15 * CLOCK_MINUTE;
    if (!o.grace)
        o.grace = 10 * CLOCK_MINUTE;
    if (o.grace > INT64_MAX / 16) /* so that its multiples fit */
        o.grace = INT64_MAX / 16;
    if (!o.block_size)
        o.block_size = 512 << 20;
    if (o.retention_size && o.block_size > o.retention_size / 8) /* it drops whole blocks */
        o.block_size = o.retention_size / 8;
    return o;
}

static bool refuse_stray(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct hash128 id;
    return !key_id(entry->key, &id) ||
           status_fail(st, STATUS_DATA_LOSS, "%s/" KEY_MANIFEST " is missing, though %s is there",
                       bucket_name(arg), entry->key);
}

/* Starting empty beside data whose manifest was lost would sweep that data away. */
static bool create_manifest(struct bucket *bucket, struct status *st) {
    struct manifest first = {0};
    bool ok = bucket_list(bucket, KEY_BLOCKS, refuse_stray, bucket, st) &&
              bucket_list(bucket, KEY_LOGS, refuse_stray, bucket, st) &&
              manifest_apply(&(struct manifest){0}, &(struct change){0}, &first, st) &&
              bucket_put(bucket, KEY_MANIFEST, buf_view(&first.bytes), NULL, NULL, st);
    manifest_release(&first);
    return ok;
}

static bool read_or_create_manifest(const struct store_options *options, struct manifest *manifest,
                                    struct status *st) {
    struct bucket *bucket = options->bucket;
    if (manifest_get(bucket, manifest, st))
        return true;
    if (st->code != STATUS_NOT_FOUND)
        return false;
    if (options->must_exist)
        return status_fail(st, STATUS_NOT_FOUND, "%s has no manifest: it is no fornax store",
                           bucket_name(bucket));
    struct status creating; /* it also fails if another process was quicker */
    bool created = create_manifest(bucket, &creating);
    if (manifest_get(bucket, manifest, st))
        return true;
    if (!created && st->code == STATUS_NOT_FOUND)
        *st = creating;
    return false;
}

/* In a directory every log is from an earlier run, and is read once, here. */
static bool recover(struct store *store, struct status *st) {
    const struct catalog *catalog = store->catalog;
    for (size_t i = 0; i < catalog->manifest.logs.len; i++) {
        struct status damage;
        if (!headlog_follow(store->options.bucket, catalog->heads[i], st))
            return false;
        if (!head_check(catalog->heads[i], TIME_RANGE_ALL, &damage))
            log_error("a log is damaged; see fornax admin verify",
                      LOG_TEXT("error", damage.message));
    }
    return !(store->options.writes || store->options.compacts) || sweep(store, true, st);
}

static void free_store(struct store *store) {
    head_release(store->active);
    catalog_release(store, store->catalog);
    cache_free(store->cache);
    vec_release(&store->trash);
    vec_release(&store->damaged_blocks);
    mem_free(store);
}

struct store *store_open(const struct store_options *options, struct status *st) {
    struct store *store = mem_new(struct store, st);
    if (!store)
        return NULL;
    store->options = with_defaults(*options);
    store->seal_lock = store->compact_lock = store->writer_lock = store->follow_lock =
        store->commit_lock = store->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    store->writer_changed = store->chores_changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    store->fresh_as_of = INT64_MIN;
    store->queried = !options->writes && !options->compacts;

    struct bucket *bucket = options->bucket;
    struct manifest manifest = {0};
    bool ok = (store->cache = cache_new(store->options.cache_size, st)) &&
              (!bucket || read_or_create_manifest(options, &manifest, st)) &&
              catalog_adopt(store, &manifest, st) &&
              (!bucket || bucket_is_shared(bucket) || recover(store, st)) &&
              (!bucket || options->manual || chores_start(store, st));
    manifest_release(&manifest);
    if (ok)
        return store;
    chores_stop(store);
    free_store(store);
    return NULL;
}

void store_close(struct store *store) {
    if (!store)
        return;
    chores_stop(store);
    struct status st;
    if (store->options.bucket && store->options.writes && !store->options.manual) {
        writer_close_head(store, INT64_MAX);
        if (!seal_heads(store, false, &st))
            log_warn("recent profiles stay in their log", LOG_TEXT("error", st.message));
    }
    if (store->options.bucket && !trash_empty(store, &st))
        log_warn("replaced objects stay until a later sweep", LOG_TEXT("error", st.message));
    free_store(store);
}

bool store_ready(struct store *store, struct status *st) {
    pthread_mutex_lock(&store->lock);
    const struct status *failure =
        store->read_failure.code ? &store->read_failure : &store->write_failure;
    bool ready = !failure->code || status_fail(st, STATUS_UNAVAILABLE, "%s", failure->message);
    if (ready && store_is_shared(store) && !store->options.writes && !store->options.compacts &&
        !store->options.manual && store->fresh_as_of == INT64_MIN)
        ready = status_fail(st, STATUS_UNAVAILABLE, "the open logs are still being read");
    pthread_mutex_unlock(&store->lock);
    return ready;
}

struct block store_block(struct store *store, const struct block_meta *meta) {
    return (struct block){.bucket = store->options.bucket, .cache = store->cache, .meta = meta};
}

int64_t store_horizon(const struct store *store) {
    return store->options.retention > 0 ? clock_unix() - store->options.retention : INT64_MIN;
}
