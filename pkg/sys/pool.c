/* Worker threads, which are started as they are needed and last as long as the pool.
 *
 * - Work is a queue of tasks, and a list of the loops of pool_for that could use a helper. Tasks go
 *   first. One lock guards both.
 * - Work starts only while fewer than TASKS_PER_CORE threads a core are running. A thread between
 *   pool_wait_begin and pool_wait_end is not counted, and does not wait to be counted again.
 * - The caller of pool_for works through the loop itself, so a loop ends even if nobody helps.
 * - Of several failures in a loop, the one with the lowest index is reported. */
#include "pkg/sys/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "pkg/base/cancel.h"
#include "pkg/base/mem.h"
#include "pkg/base/mem_claim.h"
#include "pkg/sys/thread.h"

enum { TASKS_PER_CORE = 4, MOST_WAITING = 256 };

/* One pool_for in progress. */
struct loop {
    bool (*run)(void *arg, size_t i, unsigned lane, struct status *st);
    void *arg;
    size_t count;
    struct mem_claim *claim;
    const struct cancel *cancel;
    struct pool_ration *ration;
    atomic_size_t next;
    /* The rest is under the pool's lock. */
    unsigned lanes, lanes_taken, helpers;
    size_t failed_at;
    struct status *failure;
    pthread_cond_t helpers_left;
    struct loop *later;
};

struct pool {
    unsigned cores;
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct pool_task *first, **last;
    struct loop *loops; /* those with a lane free */
    unsigned running;   /* tasks and helpers that are not waiting */
    unsigned idle;      /* threads that wait for `work` */
    unsigned woken;     /* those of them that have been signalled already */
    bool ending;
    size_t thread_count, thread_limit;
    pthread_t threads[];
};

static _Thread_local struct pool *own_pool;
static _Thread_local unsigned wait_depth;
static _Thread_local struct pool_ration *ration_here;

static bool must_give_way(const struct loop *loop, unsigned lane) {
    return lane && loop->ration && loop->ration->used > loop->ration->most;
}

/* Work that has all the threads that its ration allows gives way to any other thread that is
 * waiting for its core. That thread would otherwise wait for the end of a time slice, which is
 * longer than a small request takes. */
static void yield_if_rationed(void) {
    if (ration_here && ration_here->used >= ration_here->most)
        (void)sched_yield();
}

static void run_lane(struct pool *pool, struct loop *loop, unsigned lane) {
    struct status st;
    for (size_t i;
         !must_give_way(loop, lane) && (i = atomic_fetch_add(&loop->next, 1)) < loop->count;) {
        yield_if_rationed();
        if (cancel_check_current(&st) && loop->run(loop->arg, i, lane, &st))
            continue;
        atomic_store(&loop->next, loop->count);
        pthread_mutex_lock(&pool->lock);
        if (i < loop->failed_at) {
            loop->failed_at = i;
            *loop->failure = st;
        }
        pthread_mutex_unlock(&pool->lock);
    }
}

static void unlist(struct pool *pool, const struct loop *loop) {
    struct loop **link = &pool->loops;
    while (*link && *link != loop)
        link = &(*link)->later;
    if (*link)
        *link = loop->later;
}

/* These two are entered and left with the lock held. */
static void help_loop(struct pool *pool) {
    struct loop *loop = pool->loops;
    unsigned lane = loop->lanes_taken++;
    if (loop->lanes_taken == loop->lanes)
        unlist(pool, loop);
    loop->helpers++;
    pthread_mutex_unlock(&pool->lock);
    mem_set_claim(loop->claim);
    cancel_set_current(loop->cancel);
    pool_set_ration(loop->ration);
    if (ration_here)
        ration_here->used++;
    run_lane(pool, loop, lane);
    if (ration_here)
        ration_here->used--;
    pool_set_ration(NULL);
    cancel_set_current(NULL);
    mem_set_claim(NULL);
    pthread_mutex_lock(&pool->lock);
    if (--loop->helpers == 0)
        pthread_cond_signal(&loop->helpers_left);
}

static void run_task(struct pool *pool) {
    struct pool_task *task = pool->first;
    pool->first = task->next;
    if (!pool->first)
        pool->last = &pool->first;
    pthread_mutex_unlock(&pool->lock);
    task->run(task);
    pthread_mutex_lock(&pool->lock);
}

static bool can_start(const struct pool *pool) {
    return (pool->first || pool->loops) && pool->running < pool->cores * TASKS_PER_CORE;
}

static void *work(void *arg) {
    struct pool *pool = own_pool = arg;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        if (can_start(pool)) {
            pool->running++;
            if (pool->first)
                run_task(pool);
            else
                help_loop(pool);
            pool->running--;
        } else if (pool->ending) {
            break;
        } else {
            pool->idle++;
            pthread_cond_wait(&pool->work, &pool->lock);
            pool->idle--;
            pool->woken -= pool->woken > 0;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* With the lock held. */
static bool start_thread(struct pool *pool, struct status *st) {
    bool ok = thread_start(&pool->threads[pool->thread_count], "worker", work, pool, st);
    pool->thread_count += ok;
    return ok;
}

/* With the lock held. If no thread can be had, the work waits for one that exists. */
static void wake_one(struct pool *pool) {
    if (!can_start(pool))
        return;
    if (pool->idle > pool->woken) {
        pool->woken++;
        pthread_cond_signal(&pool->work);
    } else if (!pool->ending && pool->thread_count < pool->thread_limit) {
        (void)start_thread(pool, &(struct status){0});
    }
}

struct pool *pool_new(unsigned cores, struct status *st) {
    cores = cores ? cores : 1;
    size_t limit = (size_t)cores * TASKS_PER_CORE + MOST_WAITING;
    struct pool *pool = mem_array(1, sizeof *pool + limit * sizeof(pthread_t), st);
    if (!pool)
        return NULL;
    pool->cores = cores;
    pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool->work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pool->last = &pool->first;
    pool->thread_limit = limit;
    pthread_mutex_lock(&pool->lock);
    bool ok = start_thread(pool, st);
    pthread_mutex_unlock(&pool->lock);
    if (ok)
        return pool;
    mem_free(pool);
    return NULL;
}

unsigned pool_cores(const struct pool *pool) {
    return pool ? pool->cores : 1;
}

struct pool *pool_current(void) {
    return own_pool;
}

static void enqueue(struct pool *pool, struct pool_task *task, bool wakes) {
    task->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *pool->last = task;
    pool->last = &task->next;
    if (wakes)
        wake_one(pool);
    pthread_mutex_unlock(&pool->lock);
}

void pool_submit(struct pool *pool, struct pool_task *task) {
    enqueue(pool, task, true);
}

void pool_submit_successor(struct pool *pool, struct pool_task *task) {
    enqueue(pool, task, false);
}

void pool_set_ration(struct pool_ration *ration) {
    ration_here = ration;
    cancel_set_pause(ration ? yield_if_rationed : NULL);
    yield_if_rationed();
}

static unsigned within_ration(unsigned lanes) {
    if (!ration_here)
        return lanes;
    unsigned most = ration_here->most, used = ration_here->used;
    unsigned spare = most > used ? most - used : 0;
    return lanes <= spare ? lanes : spare + 1;
}

bool pool_for(struct pool *pool, size_t count,
              bool (*run)(void *arg, size_t i, unsigned lane, struct status *st), void *arg,
              struct status *st) {
    return pool_for_lanes(pool, pool_cores(pool), count, run, arg, st);
}

bool pool_for_lanes(struct pool *pool, unsigned lanes, size_t count,
                    bool (*run)(void *arg, size_t i, unsigned lane, struct status *st), void *arg,
                    struct status *st) {
    lanes = within_ration(lanes < pool_cores(pool) ? lanes : pool_cores(pool));
    if (lanes < 2 || count < 2) {
        for (size_t i = 0; i < count; i++) {
            yield_if_rationed();
            if (!cancel_check_current(st) || !run(arg, i, 0, st))
                return false;
        }
        return true;
    }
    struct loop loop = {
        .run = run,
        .arg = arg,
        .count = count,
        .claim = mem_claim(),
        .cancel = cancel_current(),
        .ration = ration_here,
        .lanes = count < lanes ? (unsigned)count : lanes,
        .lanes_taken = 1,
        .failed_at = SIZE_MAX,
        .failure = st,
        .helpers_left = PTHREAD_COND_INITIALIZER,
    };
    pthread_mutex_lock(&pool->lock);
    loop.later = pool->loops;
    pool->loops = &loop;
    for (unsigned lane = 1; lane < loop.lanes; lane++)
        wake_one(pool);
    pthread_mutex_unlock(&pool->lock);

    run_lane(pool, &loop, 0);

    pthread_mutex_lock(&pool->lock);
    unlist(pool, &loop);
    while (loop.helpers)
        pthread_cond_wait(&loop.helpers_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_destroy(&loop.helpers_left);
    return loop.failed_at == SIZE_MAX;
}

void pool_wait_begin(void) {
    if (!own_pool || wait_depth++)
        return;
    pthread_mutex_lock(&own_pool->lock);
    own_pool->running--;
    if (own_pool->first)
        wake_one(own_pool);
    pthread_mutex_unlock(&own_pool->lock);
}

void pool_wait_end(void) {
    if (!own_pool || --wait_depth)
        return;
    pthread_mutex_lock(&own_pool->lock);
    own_pool->running++;
    pthread_mutex_unlock(&own_pool->lock);
}

void pool_free(struct pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->ending = true;
    pthread_cond_broadcast(&pool->work);
    size_t count = pool->thread_count;
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->work);
    pthread_mutex_destroy(&pool->lock);
    mem_free(pool);
}
