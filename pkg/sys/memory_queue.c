#include "pkg/sys/memory_queue.h"

#include <sys/queue.h>

#include "pkg/base/mem.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

enum { LARGE_FRACTION = 32 };                  /* of the limit */
#define POLL_INTERVAL (20 * CLOCK_MILLISECOND) /* neither cancelling nor freeing wakes a waiter */

METRIC(second_runs, METRIC_COUNTER, "fornax_query_memory_waits_total",
       "Queries that lacked memory beside others, and waited to run again.", NULL);

struct query {
    struct mem_claim claim;
    bool ran_beside_others;
    TAILQ_ENTRY(query) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, query) first_attempts = TAILQ_HEAD_INITIALIZER(first_attempts);
static TAILQ_HEAD(, query) queue = TAILQ_HEAD_INITIALIZER(queue); /* its head may be running */

static ptrdiff_t large(void) {
    return (ptrdiff_t)(mem_limit() / LARGE_FRACTION);
}

/* With the lock held, after any change to the lists. */
static void update_caps(void) {
    struct query *query;
    TAILQ_FOREACH(query, &first_attempts, link) {
        query->claim.cap = TAILQ_EMPTY(&queue) ? 0 : large();
    }
    pthread_cond_broadcast(&changed);
}

/* With the lock held. */
static bool may_run_again(const struct query *query) {
    const struct query *other;
    TAILQ_FOREACH(other, &first_attempts, link) {
        if (other->claim.held > large())
            return false;
    }
    return query == TAILQ_FIRST(&queue);
}

static bool wait_to_run(const struct query *query, const struct cancel *cancel, struct status *st) {
    pool_wait_begin();
    pthread_mutex_lock(&lock);
    bool ok = cancel_check(cancel, st);
    while (ok && !may_run_again(query)) {
        (void)clock_wait_until(&changed, &lock, clock_steady() + POLL_INTERVAL);
        ok = cancel_check(cancel, st);
    }
    pthread_mutex_unlock(&lock);
    pool_wait_end();
    return ok || status_wrap(st, "while waiting for memory");
}

static void begin_first_attempt(struct query *query) {
    pthread_mutex_lock(&lock);
    query->ran_beside_others = !TAILQ_EMPTY(&first_attempts) || !TAILQ_EMPTY(&queue);
    if (!TAILQ_EMPTY(&first_attempts)) /* any later one has the flag already */
        TAILQ_FIRST(&first_attempts)->ran_beside_others = true;
    TAILQ_INSERT_TAIL(&first_attempts, query, link);
    update_caps();
    pthread_mutex_unlock(&lock);
}

/* Whether the query has joined the queue, to run again. */
static bool end_first_attempt(struct query *query, bool lacked_memory) {
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&first_attempts, query, link);
    bool again = lacked_memory && query->ran_beside_others;
    if (again) {
        query->claim = (struct mem_claim){.tab = query->claim.tab};
        TAILQ_INSERT_TAIL(&queue, query, link);
    }
    update_caps();
    pthread_mutex_unlock(&lock);
    return again;
}

static void leave_queue(struct query *query) {
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&queue, query, link);
    update_caps();
    pthread_mutex_unlock(&lock);
}

bool memory_queue_run(const struct cancel *cancel, bool (*attempt)(void *arg, struct status *st),
                      void *arg, struct status *st) {
    struct query query = {.claim.tab = mem_claim() ? mem_claim()->tab : NULL};
    struct mem_claim *outer = mem_set_claim(&query.claim);
    begin_first_attempt(&query);
    bool ok = attempt(arg, st);
    bool lacked_memory = !ok && st->code == STATUS_RESOURCE_EXHAUSTED && query.claim.refused;
    if (end_first_attempt(&query, lacked_memory)) {
        metric_add(&second_runs, 1, NULL);
        ok = wait_to_run(&query, cancel, st) && attempt(arg, st);
        leave_queue(&query);
    }
    mem_set_claim(outer);
    return ok;
}
