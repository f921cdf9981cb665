/* Which blocks and heads are live, as far as this process knows. */
#include "pkg/base/mem_claim.h"
#include "pkg/sys/metrics.h"
#include "store/encoding/keys.h"
#include "store/head/log.h"
#include "store/internal.h"

METRIC(live_blocks, METRIC_GAUGE, "fornax_store_blocks", "Live blocks.", NULL);
METRIC(live_bytes, METRIC_GAUGE, "fornax_store_block_bytes", "The size of the live blocks.", NULL);
METRIC(live_logs, METRIC_GAUGE, "fornax_store_logs", "Logs that are not yet sealed.", NULL);

struct catalog *catalog_acquire(struct store *store) {
    pthread_mutex_lock(&store->lock);
    struct catalog *catalog = store->catalog;
    catalog->references++;
    pthread_mutex_unlock(&store->lock);
    return catalog;
}

static void free_catalog(struct catalog *catalog) {
    for (size_t i = 0; catalog->heads && i < catalog->manifest.logs.len; i++)
        head_release(catalog->heads[i]);
    mem_free(catalog->heads);
    manifest_release(&catalog->manifest);
    mem_free(catalog);
}

void catalog_release(struct store *store, struct catalog *catalog) {
    if (!catalog)
        return;
    pthread_mutex_lock(&store->lock);
    bool last = --catalog->references == 0;
    for (struct catalog **link = &store->catalog; last && *link; link = &(*link)->older) {
        if (*link == catalog) {
            *link = catalog->older;
            break;
        }
    }
    pthread_mutex_unlock(&store->lock);
    if (last)
        free_catalog(catalog);
}

/* A copy that failed for want of memory is started afresh. */
static bool must_be_replaced(struct head *head) {
    return head->spoiled && !head_is_damaged(head);
}

/* With the store's lock held. */
static struct head *head_for(struct store *store, const struct log_meta *log, struct status *st) {
    if (store->entering && hash128_equal(&store->entering->id, &log->id))
        return head_retain(store->entering);
    for (size_t i = 0; store->catalog && i < store->catalog->manifest.logs.len; i++) {
        struct head *head = store->catalog->heads[i];
        if (!hash128_equal(&head->id, &log->id))
            continue;
        if (!must_be_replaced(head))
            return head_retain(head);
        store->fresh_as_of = INT64_MIN;
    }
    return head_new(log->id, log->created, false, store->cache, st);
}

static bool is_news(const struct catalog *current, const struct manifest *manifest) {
    if (!current || manifest->generation > current->manifest.generation)
        return true;
    for (size_t i = 0; i < current->manifest.logs.len; i++)
        if (must_be_replaced(current->heads[i]))
            return manifest->generation == current->manifest.generation;
    return false;
}

static void note_replacement(struct store *store, const struct catalog *old,
                             const struct catalog *catalog) {
    const struct manifest *manifest = &catalog->manifest;
    for (size_t i = 0; old && i < old->manifest.blocks.len; i++)
        if (!manifest_has_block(manifest, &old->manifest.blocks.at[i].id))
            cache_forget_owner(store->cache, &old->manifest.blocks.at[i].id);
    double bytes = 0;
    for (size_t i = 0; i < manifest->blocks.len; i++)
        bytes += (double)manifest->blocks.at[i].size;
    metric_set(&live_blocks, (double)manifest->blocks.len, NULL);
    metric_set(&live_bytes, bytes, NULL);
    metric_set(&live_logs, (double)manifest->logs.len, NULL);
}

bool catalog_adopt(struct store *store, struct manifest *manifest, struct status *st) {
    struct catalog *catalog = mem_new(struct catalog, st);
    if (!catalog) {
        manifest_release(manifest);
        return false;
    }
    catalog->manifest = *manifest;
    *manifest = (struct manifest){0};
    catalog->heads = mem_array(catalog->manifest.logs.len, sizeof *catalog->heads, st);
    bool ok = catalog->heads != NULL;

    pthread_mutex_lock(&store->lock);
    struct catalog *old = store->catalog;
    bool news = is_news(old, &catalog->manifest);
    for (size_t i = 0; ok && news && i < catalog->manifest.logs.len; i++)
        ok = (catalog->heads[i] = head_for(store, &catalog->manifest.logs.at[i], st)) != NULL;
    if (ok && news) {
        catalog->references = 2; /* the store's, and ours */
        catalog->older = old;
        store->catalog = catalog;
    }
    pthread_mutex_unlock(&store->lock);

    if (ok && news) {
        note_replacement(store, old, catalog);
        catalog_release(store, old);
        catalog_release(store, catalog);
    } else {
        free_catalog(catalog);
    }
    return ok;
}

void store_note(struct store *store, struct status *slot, const struct status *failure) {
    pthread_mutex_lock(&store->lock);
    if (!failure)
        slot->code = STATUS_OK;
    else if (failure->code == STATUS_UNAVAILABLE || failure->code == STATUS_DATA_LOSS ||
             failure->code == STATUS_FAILED_PRECONDITION)
        *slot = *failure;
    pthread_mutex_unlock(&store->lock);
}

/* Going on from a catalog that is ahead of the manifest would acknowledge pushes into a log that
 * is not listed, and sweep away blocks that are. */
bool catalog_get_manifest(struct store *store, struct manifest *manifest, struct status *st) {
    struct bucket *bucket = store->options.bucket;
    pthread_mutex_lock(&store->lock);
    int64_t known = store->catalog->manifest.generation;
    pthread_mutex_unlock(&store->lock);
    bool ok = manifest_get(bucket, manifest, st) &&
              (manifest->generation >= known ||
               status_fail(st, STATUS_DATA_LOSS,
                           "%s/" KEY_MANIFEST " has gone back from generation %lld to %lld; if the "
                           "store was restored or emptied, restart this process",
                           bucket_name(bucket), (long long)known, (long long)manifest->generation));
    if (!ok && st->code == STATUS_NOT_FOUND)
        st->code = STATUS_DATA_LOSS;
    store_note(store, &store->read_failure, ok ? NULL : st);
    return ok;
}

bool catalog_reload(struct store *store, struct status *st) {
    struct manifest manifest = {0};
    bool ok = catalog_get_manifest(store, &manifest, st) && catalog_adopt(store, &manifest, st);
    manifest_release(&manifest);
    return ok;
}

bool catalog_lists(struct store *store, const struct head *head) {
    pthread_mutex_lock(&store->lock);
    bool listed = store->read_failure.code != STATUS_DATA_LOSS &&
                  manifest_has_log(&store->catalog->manifest, &head->id);
    pthread_mutex_unlock(&store->lock);
    return listed;
}

struct following {
    struct store *store;
    const struct catalog *catalog;
};

static bool follow_one(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct following *f = arg;
    struct head *head = f->catalog->heads[i];
    return head->own || must_be_replaced(head) ||
           headlog_follow(f->store->options.bucket, head, st);
}

static bool were_all_followed(const struct catalog *now, const struct catalog *followed) {
    for (size_t i = 0; i < now->manifest.logs.len; i++) {
        bool found = now->heads[i]->own;
        for (size_t j = 0; !found && j < followed->manifest.logs.len; j++)
            found = now->heads[i] == followed->heads[j];
        if (!found || must_be_replaced(now->heads[i]))
            return false;
    }
    return true;
}

/* The manifest is read after the logs: a log that is still listed then was not being deleted while
 * it was read, and one that is not has left its rows in a block. */
static bool follow_all(struct store *store, int64_t began, struct status *st) {
    enum { MOST_ROUNDS = 16 };
    for (int round = 0; round < MOST_ROUNDS; round++) {
        struct catalog *catalog = catalog_acquire(store);
        bool ok = pool_for(store->options.pool, catalog->manifest.logs.len, follow_one,
                           &(struct following){store, catalog}, st) &&
                  catalog_reload(store, st);
        pthread_mutex_lock(&store->lock);
        bool done = ok && were_all_followed(store->catalog, catalog);
        if (done)
            store->fresh_as_of = began;
        pthread_mutex_unlock(&store->lock);
        catalog_release(store, catalog);
        if (done || !ok)
            return ok;
    }
    return status_fail(st, STATUS_UNAVAILABLE,
                       "the set of logs changes faster than it can be read");
}

static bool is_fresh(struct store *store, int64_t moment) {
    pthread_mutex_lock(&store->lock);
    bool fresh = store->fresh_as_of >= moment;
    pthread_mutex_unlock(&store->lock);
    return fresh;
}

bool catalog_catch_up(struct store *store, int64_t moment, struct status *st) {
    if (!store_is_shared(store) || is_fresh(store, moment))
        return true;
    int64_t arrived = clock_steady();
    pool_wait_begin();
    pthread_mutex_lock(&store->follow_lock);
    pool_wait_end();
    bool ok = is_fresh(store, moment);
    if (!ok && store->follow_failed_at >= arrived) { /* those who waited share one failure */
        *st = store->follow_failure;
    } else if (!ok) {
        struct mem_claim *claim = mem_set_claim(NULL); /* every query needs these copies */
        ok = follow_all(store, clock_steady(), st);
        mem_set_claim(claim);
        if (!ok) {
            store->follow_failed_at = clock_steady();
            store->follow_failure = *st;
            store_note(store, &store->read_failure, st);
        }
    }
    pthread_mutex_unlock(&store->follow_lock);
    return ok;
}

bool catalog_check_log(struct store *store, struct head *head, bool close, struct status *st) {
    if (head->own || !store_is_shared(store))
        return head_check(head, TIME_RANGE_ALL, st);
    pthread_mutex_lock(&store->follow_lock);
    bool ok = headlog_audit(store->options.bucket, head, close, st);
    pthread_mutex_unlock(&store->follow_lock);
    struct status damage;
    if (!ok || head_check(head, TIME_RANGE_ALL, &damage))
        return ok;
    if (!catalog_reload(store, st))
        return false;
    *st = damage;
    return !catalog_lists(store, head);
}
