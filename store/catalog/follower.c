#include "store/catalog/follower.h"

#include "pkg/base/mem_claim.h"
#include "pkg/sys/log.h"

#define STALENESS (CLOCK_SECOND / 2)

struct follower {
    struct catalog *catalog;
    struct bucket *bucket;
    const struct headlog_ops *logs;
    struct pool *pool;
    bool others_write;
    atomic_bool queried; /* copies are worth their memory only where queries come */

    pthread_mutex_t lock; /* over reading logs, and the next two; taken before the catalog's */
    struct status failure;
    int64_t failed_at;
};

static bool recover(struct follower *follower, struct status *st) {
    struct generation *generation = catalog_acquire(follower->catalog);
    bool ok = true;
    for (size_t i = 0; ok && i < generation->manifest.logs.len; i++) {
        struct status damage;
        ok = headlog_follow(follower->logs, follower->bucket, generation->heads[i], st);
        if (ok && !head_check(generation->heads[i], TIME_RANGE_ALL, &damage))
            log_error("a log is damaged; see fornax admin verify",
                      LOG_TEXT("error", damage.message));
    }
    generation_release(generation);
    return ok;
}

struct follower *follower_new(struct catalog *catalog, struct pool *pool, bool eager,
                              struct status *st) {
    const struct catalog_options *options = catalog_options(catalog);
    struct follower *follower = mem_new(struct follower, st);
    if (!follower)
        return NULL;
    *follower = (struct follower){.catalog = catalog,
                                  .bucket = options->bucket,
                                  .logs = options->logs,
                                  .pool = pool,
                                  .others_write = options->logs && options->logs->is_shared,
                                  .queried = eager,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if (follower->others_write || recover(follower, st))
        return follower;
    follower_free(follower);
    return NULL;
}

void follower_free(struct follower *follower) {
    mem_free(follower);
}

struct round {
    const struct follower *follower;
    const struct generation *generation;
};

static bool follow_one(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct round *round = arg;
    struct head *head = round->generation->heads[i];
    if (head->own || head_must_start_afresh(head))
        return true;
    return headlog_follow(round->follower->logs, round->follower->bucket, head, st);
}

/* The manifest is read after the logs: a log that is still listed then was not being deleted while
 * it was read, and one that is not has left its rows in a block. */
static bool follow_all(struct follower *follower, struct status *st) {
    enum { MOST_ROUNDS = 16 };
    int64_t began = clock_steady();
    for (int i = 0; i < MOST_ROUNDS; i++) {
        struct generation *generation = catalog_acquire(follower->catalog);
        struct round round = {follower, generation};
        bool ok = pool_for(follower->pool, generation->manifest.logs.len, follow_one, &round, st) &&
                  catalog_reload(follower->catalog, st);
        bool done = ok && catalog_mark_fresh(follower->catalog, generation, began);
        generation_release(generation);
        if (done || !ok)
            return ok;
    }
    return status_fail(st, STATUS_UNAVAILABLE,
                       "the set of logs changes faster than it can be read");
}

static bool is_fresh(struct follower *follower, int64_t moment) {
    return !follower->others_write || catalog_fresh_as_of(follower->catalog) >= moment;
}

/* With the lock held. */
static bool catch_up(struct follower *follower, int64_t moment, int64_t arrived,
                     struct status *st) {
    if (is_fresh(follower, moment))
        return true;
    if (follower->failed_at >= arrived) {
        *st = follower->failure;
        return false;
    }
    struct mem_claim *claim = mem_set_claim(NULL); /* every query needs these copies */
    bool ok = follow_all(follower, st);
    mem_set_claim(claim);
    if (!ok) {
        follower->failed_at = clock_steady();
        follower->failure = *st;
        health_note(catalog_health(follower->catalog), st);
    }
    return ok;
}

bool follower_catch_up(struct follower *follower, int64_t moment, struct status *st) {
    if (is_fresh(follower, moment))
        return true;
    int64_t arrived = clock_steady();
    pool_wait_begin();
    pthread_mutex_lock(&follower->lock);
    pool_wait_end();
    bool ok = catch_up(follower, moment, arrived, st);
    pthread_mutex_unlock(&follower->lock);
    return ok;
}

bool follower_has_caught_up(struct follower *follower) {
    return is_fresh(follower, INT64_MIN + 1);
}

struct catalog_snapshot *follower_snapshot(struct follower *follower, bool latest,
                                           struct status *st) {
    int64_t moment = clock_steady() - (latest ? 0 : STALENESS);
    follower->queried = true;
    for (;;) {
        if (!follower_catch_up(follower, moment, st))
            return NULL;
        struct catalog_snapshot *snapshot = catalog_snapshot(follower->catalog, st);
        if (!snapshot || !follower->others_write || snapshot->fresh_as_of >= moment)
            return snapshot;
        catalog_snapshot_release(snapshot); /* a copy of a head was started afresh in between */
    }
}

bool follower_keep_up(struct follower *follower, struct status *st) {
    /* A directory is read only to learn whether that works again. */
    if (!follower->others_write && health_check(catalog_health(follower->catalog), st))
        return true;
    if (follower->others_write && follower->queried)
        return follower_catch_up(follower, clock_steady() - STALENESS, st);
    return catalog_reload(follower->catalog, st);
}

bool follower_check_log(struct follower *follower, struct head *head, bool close,
                        struct status *st) {
    if (head->own || !follower->logs->audit)
        return head_check(head, TIME_RANGE_ALL, st);
    pthread_mutex_lock(&follower->lock);
    bool ok = follower->logs->audit(follower->bucket, head, close, st);
    pthread_mutex_unlock(&follower->lock);
    if (!ok)
        return false;

    struct status damage;
    if (head_check(head, TIME_RANGE_ALL, &damage))
        return true;
    if (!catalog_reload(follower->catalog, st))
        return false;
    *st = damage;
    return !catalog_lists_log(follower->catalog, head);
}
