/* The background work. Each chore has a thread, so that a long compaction holds up neither sealing
 * nor keeping up with other processes. */
#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"
#include "store/admin.h"
#include "store/encoding/keys.h"
#include "store/internal.h"

METRIC(failures, METRIC_COUNTER, "fornax_store_chore_failures_total",
       "Background work that failed, and will be tried again.", "chore");
METRIC(head_bytes, METRIC_GAUGE, "fornax_store_head_bytes", "Memory held by heads.", NULL);

bool store_tidy(struct store *store, struct status *st) {
    bool ok = true;
    if (store->options.compacts) {
        pthread_mutex_lock(&store->compact_lock);
        ok = retention_apply(store, st);
        if (ok && clock_steady() >= store->next_sweep) {
            store->next_sweep = clock_steady() + store->options.grace * 3;
            ok = sweep(store, false, st);
        }
        pthread_mutex_unlock(&store->compact_lock);
    }
    struct status ignored; /* deleting may be just what lets the rest succeed next time */
    return trash_empty(store, ok ? st : &ignored) && ok;
}

static bool seal(struct store *store, struct status *st) {
    if (!store->options.writes && !store->options.compacts)
        return true;
    writer_close_head(store, clock_unix() - store->options.head_age);
    return seal_heads(store, false, st);
}

/* Freeing space comes first: compaction needs some. */
static bool tidy(struct store *store, struct status *st) {
    return store_tidy(store, st) &&
           (!store->options.compacts || store_compact(store, false, NULL, st));
}

static bool has_failed(struct store *store, const struct status *slot) {
    pthread_mutex_lock(&store->lock);
    bool failed = slot->code != STATUS_OK;
    pthread_mutex_unlock(&store->lock);
    return failed;
}

/* A process that is not ready gets no pushes, so it must find out by itself that it can write. */
static bool probe_writing(struct store *store, struct status *st) {
    if (!has_failed(store, &store->write_failure))
        return true;
    static const char filler[64 * 1024];
    struct bucket *bucket = store->options.bucket;
    bool ok = bucket_delete(bucket, KEY_PROBE, st) &&
              (bucket_put(bucket, KEY_PROBE, str_bytes(filler, sizeof filler), NULL, NULL, st) ||
               st->code == STATUS_FAILED_PRECONDITION) &&
              bucket_delete(bucket, KEY_PROBE, st);
    store_note(store, &store->write_failure, ok ? NULL : st);
    return ok;
}

/* A process that answers queries keeps its copies of the open logs nearly current, so that no query
 * has much to catch up on. A directory is read only to learn whether that works again. */
static bool keep_up(struct store *store, struct status *st) {
    if (!store_is_shared(store))
        return !has_failed(store, &store->read_failure) || catalog_reload(store, st);
    return store->queried ? catalog_catch_up(store, clock_steady() - CLOCK_SECOND / 2, st)
                          : catalog_reload(store, st);
}

static bool watch(struct store *store, struct status *st) {
    struct catalog *catalog = catalog_acquire(store);
    size_t bytes = 0;
    for (size_t i = 0; i < catalog->manifest.logs.len; i++)
        bytes += catalog->heads[i]->size;
    catalog_release(store, catalog);
    metric_set(&head_bytes, (double)bytes, NULL);
    return keep_up(store, st) && probe_writing(store, st);
}

static const struct chore_kind {
    const char *name;
    bool (*run)(struct store *store, struct status *st);
} kinds[CHORE_COUNT] = {
    [CHORE_SEAL] = {"seal", seal},
    [CHORE_TIDY] = {"compact", tidy},
    [CHORE_WATCH] = {"watch", watch},
};

/* False once the store is closing. */
static bool rest(struct chore *chore, int64_t duration) {
    struct store *store = chore->store;
    int64_t deadline = clock_steady() + duration;
    pthread_mutex_lock(&store->lock);
    while (!chore->wanted && !store->closing.raised &&
           clock_wait_until(&store->chores_changed, &store->lock, deadline))
        continue;
    chore->wanted = false;
    pthread_mutex_unlock(&store->lock);
    return !store->closing.raised;
}

static void *work(void *arg) {
    enum { LONGEST_REST = 8 }; /* in periods, while it keeps failing */
    struct chore *chore = arg;
    struct store *store = chore->store;
    int64_t period = store->options.head_age / 2;
    if (period > CLOCK_SECOND)
        period = CLOCK_SECOND;
    for (int64_t periods = 0; rest(chore, periods * period);) {
        struct status st;
        if (chore->kind->run(store, &st) || store->closing.raised) {
            periods = 1;
            continue;
        }
        bool is_cheap = chore->kind == &kinds[CHORE_WATCH];
        periods = is_cheap ? 1 : periods + (periods < LONGEST_REST);
        metric_add(&failures, 1, METRIC_LABELS(str_from(chore->kind->name)));
        if (log_allowed(&chore->complaints))
            log_warn("background work failed, and will be tried again",
                     LOG_TEXT("chore", chore->kind->name), LOG_TEXT("error", st.message));
    }
    return NULL;
}

bool chores_start(struct store *store, struct status *st) {
    for (int i = 0; i < CHORE_COUNT; i++) {
        struct chore *chore = &store->chores[i];
        chore->store = store;
        chore->kind = &kinds[i];
        chore->started = thread_start(&chore->thread, kinds[i].name, work, chore, st);
        if (!chore->started)
            return false;
    }
    return true;
}

void chores_wake(struct store *store, int chore) {
    pthread_mutex_lock(&store->lock);
    store->chores[chore].wanted = true;
    pthread_cond_broadcast(&store->chores_changed);
    pthread_mutex_unlock(&store->lock);
}

void chores_stop(struct store *store) {
    pthread_mutex_lock(&store->lock);
    cancel_raise(&store->closing);
    pthread_cond_broadcast(&store->chores_changed);
    pthread_mutex_unlock(&store->lock);
    for (int i = 0; i < CHORE_COUNT; i++)
        if (store->chores[i].started)
            pthread_join(store->chores[i].thread, NULL);
}
