#include "store/catalog/follower.h"

#include "pkg/base/cancel.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/log.h"
#include "pkg/sys/pool.h"

#define STALENESS (CLOCK_SECOND / 2)
#define ATTENTION CLOCK_MINUTE /* for so long after a query, another is expected */

struct follower {
    struct catalog *catalog;
    struct fetcher fetcher;
    const struct headlog_ops *logs;
    bool others_write;
    atomic_bool keeps_copies; /* they are worth their memory only where queries come */
    _Atomic int64_t attentive_until;
    int64_t next_idle_reading; /* only follower_keep_up uses it */

    /* The turn to read logs is a lock that a query can stop waiting for. It is taken before the
     * catalog's. */
    pthread_mutex_t lock; /* over `is_taken` */
    pthread_cond_t turn_ended;
    bool is_taken;
    struct status failure; /* these two belong to whoever has the turn */
    int64_t failed_at;
};

static bool take_turn(struct follower *follower, struct status *st) {
    bool ok = true;
    pool_wait_begin();
    pthread_mutex_lock(&follower->lock);
    while (ok && follower->is_taken)
        ok = cancel_wait(&follower->turn_ended, &follower->lock, st);
    follower->is_taken = true; /* by this thread or, if it gave up, still by another */
    pthread_mutex_unlock(&follower->lock);
    pool_wait_end();
    return ok;
}

static void end_turn(struct follower *follower) {
    pthread_mutex_lock(&follower->lock);
    follower->is_taken = false;
    pthread_cond_broadcast(&follower->turn_ended);
    pthread_mutex_unlock(&follower->lock);
}

static bool recover(struct follower *follower, struct status *st) {
    struct generation *generation = catalog_acquire(follower->catalog);
    size_t count = generation->manifest.logs.len;
    bool ok = !count ||
              follower->logs->follow(follower->fetcher, generation->heads, count, LOG_INDEXES, st);
    for (size_t i = 0; ok && i < count; i++) {
        struct status damage;
        if (!head_check(generation->heads[i], TIME_RANGE_ALL, &damage))
            log_error("a log is damaged; see fornax admin verify",
                      LOG_TEXT("error", damage.message));
    }
    generation_release(generation);
    return ok;
}

struct follower *follower_new(struct catalog *catalog, bool eager, struct status *st) {
    struct follower *follower = mem_new(struct follower, st);
    if (!follower)
        return NULL;
    *follower = (struct follower){.catalog = catalog,
                                  .fetcher = catalog_fetcher(catalog),
                                  .logs = catalog_options(catalog)->logs,
                                  .others_write = catalog_is_shared(catalog),
                                  .keeps_copies = eager,
                                  .attentive_until = INT64_MIN,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .turn_ended = PTHREAD_COND_INITIALIZER};
    if (follower->others_write || recover(follower, st))
        return follower;
    follower_free(follower);
    return NULL;
}

void follower_free(struct follower *follower) {
    mem_free(follower);
}

void follower_expect_queries(struct follower *follower) {
    follower->keeps_copies = true;
    follower->attentive_until = clock_steady() + ATTENTION;
}

static bool is_attentive(const struct follower *follower) {
    return clock_steady() < follower->attentive_until;
}

/* The manifest is read after the logs: a log that is still listed then was not being deleted while
 * it was read, and one that is not has left its rows in a block. */
static bool follow_all(struct follower *follower, struct status *st) {
    enum { MOST_ROUNDS = 16 };
    int64_t began = clock_steady();
    enum log_depth depth = is_attentive(follower) ? LOG_WITH_TAIL : LOG_INDEXES;
    for (int i = 0; i < MOST_ROUNDS; i++) {
        struct generation *generation = catalog_acquire(follower->catalog);
        bool ok = follower->logs->follow(follower->fetcher, generation->heads,
                                         generation->manifest.logs.len, depth, st) &&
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

/* With the turn taken. A query that runs out of time has learnt nothing about the bucket. What it
 * has read stays in the copies, and the next thread goes on from there. */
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
    if (!ok && st->code != STATUS_DEADLINE_EXCEEDED && st->code != STATUS_CANCELLED) {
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
    if (!take_turn(follower, st))
        return false;
    bool ok = catch_up(follower, moment, arrived, st);
    end_turn(follower);
    return ok;
}

struct catalog_snapshot *follower_snapshot(struct follower *follower, bool latest,
                                           struct status *st) {
    int64_t moment = clock_steady() - (latest ? 0 : STALENESS);
    follower_expect_queries(follower);
    for (;;) {
        if (!follower_catch_up(follower, moment, st))
            return NULL;
        struct catalog_snapshot *snapshot = catalog_snapshot(follower->catalog, st);
        if (!snapshot || !follower->others_write || snapshot->fresh_as_of >= moment)
            return snapshot;
        catalog_snapshot_release(snapshot); /* a copy of a head was started afresh in between */
    }
}

bool follower_keep_up(struct follower *follower, int64_t idle_period, struct status *st) {
    /* A directory is read only to learn whether that works again. */
    if (!follower->others_write && health_check(catalog_health(follower->catalog), st))
        return true;
    int64_t now = clock_steady();
    bool is_awaited = follower->others_write && is_attentive(follower);
    if (!is_awaited && now < follower->next_idle_reading)
        return true;
    follower->next_idle_reading = now + idle_period;
    if (follower->others_write && follower->keeps_copies)
        return follower_catch_up(follower, now - STALENESS / 5, st);
    return catalog_reload(follower->catalog, st);
}

/* A log that is being deleted seems damaged, but is then no longer listed. */
static bool judge(struct follower *follower, struct head *head, struct status *st) {
    struct status damage;
    if (head_check(head, TIME_RANGE_ALL, &damage))
        return true;
    if (!catalog_reload(follower->catalog, st))
        return false;
    *st = damage;
    return !catalog_lists_log(follower->catalog, head);
}

bool follower_close_log(struct follower *follower, struct head *head, struct status *st) {
    if (head->own || !follower->logs->audit)
        return head_check(head, TIME_RANGE_ALL, st);
    if (!take_turn(follower, st))
        return false;
    bool ok = follower->logs->audit(follower->fetcher, head, LOG_INDEXES, true, st);
    end_turn(follower);
    return ok && judge(follower, head, st);
}

bool follower_check_log(struct follower *follower, struct head *head, struct head **sound,
                        struct status *st) {
    if (head->own || !follower->logs->audit) {
        *sound = head_retain(head);
        return head_check(head, TIME_RANGE_ALL, st);
    }
    *sound = head_new(head->id, head->created, false, head->cache, st);
    return *sound && follower->logs->audit(follower->fetcher, *sound, LOG_EVERY_BYTE, false, st) &&
           judge(follower, *sound, st);
}
