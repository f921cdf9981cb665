#include "pkg/sys/memory_queue.h"

#include <sys/queue.h>

#include "pkg/base/mem.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

enum { LARGE_FRACTION = 32 };               /* of the limit */
#define LOOK_AGAIN (20 * CLOCK_MILLISECOND) /* neither cancelling nor freeing wakes a waiter */

METRIC(second_runs, METRIC_COUNTER, "fornax_query_memory_waits_total",
       "Queries that lacked memory beside others, and waited to run again.", NULL);

struct runner {
    struct mem_claim claim;
    bool had_company;
    TAILQ_ENTRY(runner) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, runner) newcomers = TAILQ_HEAD_INITIALIZER(newcomers), /* first attempts */
    line = TAILQ_HEAD_INITIALIZER(line); /* its head may be running */

static ptrdiff_t large(void) {
    return (ptrdiff_t)(mem_limit() / LARGE_FRACTION);
}

/* With the lock held, after any change to the lists. */
static void publish(void) {
    struct runner *runner;
    TAILQ_FOREACH(runner, &newcomers, link) {
        runner->claim.cap = TAILQ_EMPTY(&line) ? 0 : large();
    }
    pthread_cond_broadcast(&changed);
}

/* With the lock held. */
static bool has_turn(const struct runner *runner) {
    const struct runner *other;
    TAILQ_FOREACH(other, &newcomers, link) {
        if (other->claim.held > large())
            return false;
    }
    return runner == TAILQ_FIRST(&line);
}

static bool await_turn(const struct runner *runner, const struct cancel *cancel,
                       struct status *st) {
    bool ok;
    pool_wait_begin();
    pthread_mutex_lock(&lock);
    while ((ok = cancel_check(cancel, st)) && !has_turn(runner))
        (void)clock_wait_until(&changed, &lock, clock_steady() + LOOK_AGAIN);
    pthread_mutex_unlock(&lock);
    pool_wait_end();
    return ok || status_wrap(st, "while waiting for memory");
}

static void arrive(struct runner *runner) {
    pthread_mutex_lock(&lock);
    runner->had_company = !TAILQ_EMPTY(&newcomers) || !TAILQ_EMPTY(&line);
    if (!TAILQ_EMPTY(&newcomers)) /* any later one came after it, and so knows */
        TAILQ_FIRST(&newcomers)->had_company = true;
    TAILQ_INSERT_TAIL(&newcomers, runner, link);
    publish();
    pthread_mutex_unlock(&lock);
}

/* Ends the first attempt, and tells whether the runner has joined the line. */
static bool step_aside(struct runner *runner, bool lacked_memory) {
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&newcomers, runner, link);
    bool again = lacked_memory && runner->had_company;
    if (again) {
        runner->claim = (struct mem_claim){0};
        TAILQ_INSERT_TAIL(&line, runner, link);
    }
    publish();
    pthread_mutex_unlock(&lock);
    return again;
}

static void leave_line(struct runner *runner) {
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&line, runner, link);
    publish();
    pthread_mutex_unlock(&lock);
}

bool memory_queue_run(const struct cancel *cancel, bool (*attempt)(void *arg, struct status *st),
                      void *arg, struct status *st) {
    struct runner runner = {0};
    struct mem_claim *outer = mem_set_claim(&runner.claim);
    arrive(&runner);
    bool ok = attempt(arg, st);
    if (step_aside(&runner, !ok && st->code == STATUS_RESOURCE_EXHAUSTED && runner.claim.refused)) {
        metric_add(&second_runs, 1, NULL);
        ok = await_turn(&runner, cancel, st) && attempt(arg, st);
        leave_line(&runner);
    }
    mem_set_claim(outer);
    return ok;
}
