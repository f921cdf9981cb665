/* One lock guards every lane, and neither `run` nor `finish` is called under it.
 *
 * - A submitted job is in its tenant's queue, holds a slot, is put off, or is being finished.
 *   `unfinished` counts them all, and scheduler_wait waits for it to reach 0.
 * - No job waits while a slot is free that its tenant may take. So each freed slot starts at most
 *   one job, and so does each arrival, unless it raises its tenant's threads.
 * - A job gives up its slot before `finish`, which may free it. */
#include "pkg/rpc/dispatch/scheduler.h"

#include <stddef.h>

#include "pkg/base/mem.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/metrics.h"

/* Writes spend their time waiting for a group commit, so many run at once. */
enum { QUERIES_PER_CORE = 4, WRITE_SLOTS = 256, OTHER_SLOTS = 4 };
enum { HELD_PART = 4 }; /* of the memory limit, for one tenant in one lane */
#define PUT_OFF_TIME CLOCK_SECOND
#define PUT_OFF_GAP (10 * CLOCK_MILLISECOND)

METRIC(running_gauge, METRIC_GAUGE, "fornax_requests_running", "Requests being worked on.", "kind");
METRIC(queued_gauge, METRIC_GAUGE, "fornax_requests_queued", "Requests waiting to run.", "kind");

TAILQ_HEAD(jobs, job);

/* What one tenant has in one lane. It exists while it has anything. */
struct share {
    struct lane *lane;
    size_t running, queued;
    size_t held;                /* bytes of requests, and of replies that are not yet read */
    struct pool_ration threads; /* a `most` of 0 is any number */
    struct jobs queue;
    TAILQ_ENTRY(share) link;
    char tenant[TENANT_MAX_LENGTH + 1];
};

struct lane {
    struct scheduler *scheduler;
    const char *name;
    struct pool *pool;
    size_t slots, slots_per_tenant, running, queued;
    TAILQ_HEAD(, share) shares; /* the one served longest ago first */
};

struct scheduler {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    size_t max_queued, unfinished;
    bool many_tenants;
    atomic_bool is_ending; /* so that nothing is put off any more */
    struct lane lanes[LANE_COUNT];
    struct jobs put_off; /* the earliest first */
    size_t put_off_count;
};

struct scheduler *scheduler_new(struct pool *pool, size_t max_queued, bool many_tenants,
                                struct status *st) {
    struct scheduler *s = mem_new(struct scheduler, st);
    if (!s)
        return NULL;
    unsigned cores = pool_cores(pool);
    size_t query_slots = (size_t)cores * QUERIES_PER_CORE;
    *s = (struct scheduler){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .idle = PTHREAD_COND_INITIALIZER,
        .max_queued = max_queued,
        .many_tenants = many_tenants,
        .lanes = {[LANE_QUERY] = {.name = "query", .pool = pool, .slots = query_slots},
                  [LANE_PEER] = {.name = "peer", .pool = pool, .slots = query_slots},
                  [LANE_WRITE] = {.name = "write",
                                  .pool = pool_new(cores, st),
                                  .slots = WRITE_SLOTS},
                  [LANE_OTHER] = {.name = "other", .pool = pool_new(1, st), .slots = OTHER_SLOTS},
                  [LANE_ADMIN] = {.name = "admin", .pool = pool_new(1, st), .slots = 1}},
    };
    for (struct lane *lane = s->lanes; lane < s->lanes + LANE_COUNT; lane++) {
        lane->scheduler = s;
        lane->slots_per_tenant = many_tenants ? lane->slots - lane->slots / 4 : lane->slots;
        TAILQ_INIT(&lane->shares);
    }
    TAILQ_INIT(&s->put_off);
    if (s->lanes[LANE_WRITE].pool && s->lanes[LANE_OTHER].pool && s->lanes[LANE_ADMIN].pool)
        return s;
    scheduler_free(s);
    return NULL;
}

/* Without the lock. */
static void finish(struct scheduler *s, struct job *job, const struct status *refusal) {
    job->finish(job, refusal);
    pthread_mutex_lock(&s->lock);
    if (--s->unfinished == 0)
        pthread_cond_broadcast(&s->idle);
    pthread_mutex_unlock(&s->lock);
}

/* With the lock held. Clients that were answered together would come back together, and take every
 * core for a moment. */
static int64_t next_due(const struct scheduler *s) {
    const struct job *last = TAILQ_LAST(&s->put_off, jobs);
    int64_t earliest = clock_steady() + PUT_OFF_TIME, latest = earliest + PUT_OFF_TIME;
    int64_t spaced = last ? last->due + PUT_OFF_GAP : earliest;
    return spaced < earliest ? earliest : spaced < latest ? spaced : latest;
}

/* Without the lock, as is the next. */
static void finish_later(struct scheduler *s, struct job *job) {
    pthread_mutex_lock(&s->lock);
    bool waits = !s->is_ending && s->put_off_count < s->max_queued;
    if (waits) {
        job->due = next_due(s);
        TAILQ_INSERT_TAIL(&s->put_off, job, link);
        s->put_off_count++;
    }
    pthread_mutex_unlock(&s->lock);
    if (!waits)
        finish(s, job, NULL);
}

static void finish_due(struct scheduler *s, int64_t now) {
    for (bool is_due = true; is_due;) {
        pthread_mutex_lock(&s->lock);
        struct job *job = TAILQ_FIRST(&s->put_off);
        is_due = job && job->due <= now;
        if (is_due) {
            TAILQ_REMOVE(&s->put_off, job, link);
            s->put_off_count--;
        }
        pthread_mutex_unlock(&s->lock);
        if (is_due)
            finish(s, job, NULL);
    }
}

void scheduler_put_off(struct scheduler *scheduler, struct job *job) {
    pthread_mutex_lock(&scheduler->lock);
    scheduler->unfinished++;
    pthread_mutex_unlock(&scheduler->lock);
    finish_later(scheduler, job);
}

void scheduler_wait(struct scheduler *scheduler) {
    scheduler->is_ending = true;
    finish_due(scheduler, INT64_MAX);
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->unfinished)
        pthread_cond_wait(&scheduler->idle, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
}

void scheduler_free(struct scheduler *scheduler) {
    if (!scheduler)
        return;
    scheduler_wait(scheduler);
    pool_free(scheduler->lanes[LANE_WRITE].pool);
    pool_free(scheduler->lanes[LANE_OTHER].pool);
    pool_free(scheduler->lanes[LANE_ADMIN].pool);
    mem_free(scheduler);
}

/* From here to run_job, the lock is held. */
static struct share *find_share(struct lane *lane, struct str tenant, struct status *st) {
    struct share *share;
    TAILQ_FOREACH(share, &lane->shares, link) {
        if (str_is(tenant, share->tenant))
            return share;
    }
    share = mem_new(struct share, st);
    if (!share)
        return NULL;
    share->lane = lane;
    if (tenant.len)
        memcpy(share->tenant, tenant.ptr, tenant.len);
    TAILQ_INIT(&share->queue);
    TAILQ_INSERT_TAIL(&lane->shares, share, link);
    return share;
}

static void drop_if_unused(struct share *share) {
    if (share->running || share->queued || share->held)
        return;
    TAILQ_REMOVE(&share->lane->shares, share, link);
    mem_free(share);
}

static void dequeue(struct job *job) {
    TAILQ_REMOVE(&job->share->queue, job, link);
    job->share->queued--;
    job->share->lane->queued--;
}

static bool may_start(const struct share *share) {
    return share->queued && (!share->threads.most || share->running < share->threads.most);
}

/* `ended` is the share of the job that this thread has just run, if any. A tenant with few threads
 * keeps that one: a new thread would start on another core, in the way of the others' requests. */
static bool start_next(struct lane *lane, const struct share *ended) {
    if (lane->running == lane->slots)
        return false;
    struct share *best = NULL, *share;
    TAILQ_FOREACH(share, &lane->shares, link) {
        if (may_start(share) && share->running < (best ? best->running : lane->slots_per_tenant))
            best = share;
    }
    if (!best)
        return false;
    struct job *job = TAILQ_FIRST(&best->queue);
    dequeue(job);
    best->running++;
    best->threads.used++;
    lane->running++;
    TAILQ_REMOVE(&lane->shares, best, link);
    TAILQ_INSERT_TAIL(&lane->shares, best, link);
    if (best == ended && best->threads.most)
        pool_submit_successor(lane->pool, &job->task);
    else
        pool_submit(lane->pool, &job->task);
    return true;
}

static struct job *shed_one(struct lane *lane, struct share *newcomer, struct status *st) {
    struct share *longest = newcomer, *share;
    TAILQ_FOREACH(share, &lane->shares, link) {
        if (share->queued > longest->queued)
            longest = share;
    }
    struct job *job = TAILQ_LAST(&longest->queue, jobs);
    dequeue(job);
    drop_if_unused(longest);
    status_set(st, STATUS_RESOURCE_EXHAUSTED,
               "the server is overloaded: %zu %s requests are running and %zu are waiting, which "
               "is all that --max-queued allows",
               lane->running, lane->name, lane->queued);
    return job;
}

static void run_job(struct pool_task *task) {
    struct job *job = (struct job *)((char *)task - offsetof(struct job, task));
    struct lane *lane = job->share->lane;
    pool_set_ration(job->share->threads.most ? &job->share->threads : NULL);
    job->run(job);
    pool_set_ration(NULL);
    pthread_mutex_lock(&lane->scheduler->lock);
    job->share->running--;
    job->share->threads.used--;
    lane->running--;
    (void)start_next(lane, job->share);
    drop_if_unused(job->share);
    pthread_mutex_unlock(&lane->scheduler->lock);
    if (job->is_put_off)
        finish_later(lane->scheduler, job);
    else
        finish(lane->scheduler, job, NULL);
}

/* With the lock held. One request may always be as large as its own limit allows. */
static bool hold(struct share *share, struct job *job, size_t bytes, struct status *st) {
    size_t others = share->held - job->held, most = mem_limit() / HELD_PART;
    if (bytes > job->held && most && others > most)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "the server is overloaded: the tenant's other requests hold more than "
                           "the %zu MiB of --memory-limit that are its part",
                           most >> 20);
    share->held = others + bytes;
    job->held = bytes;
    drop_if_unused(share);
    return true;
}

bool scheduler_hold(struct scheduler *scheduler, struct job *job, size_t bytes, struct status *st) {
    if (bytes == job->held || !scheduler->many_tenants)
        return true;
    pthread_mutex_lock(&scheduler->lock);
    if (!job->held)
        job->share = find_share(&scheduler->lanes[job->lane], job->tenant, st);
    bool ok = job->share && hold(job->share, job, bytes, st);
    pthread_mutex_unlock(&scheduler->lock);
    return ok;
}

void scheduler_submit(struct scheduler *scheduler, struct job *job) {
    struct lane *lane = &scheduler->lanes[job->lane];
    struct status refusal;
    struct job *refused = job;
    job->task.run = run_job;
    pthread_mutex_lock(&scheduler->lock);
    scheduler->unfinished++;
    struct share *share = job->share = find_share(lane, job->tenant, &refusal);
    if (share) {
        TAILQ_INSERT_TAIL(&share->queue, job, link);
        share->queued++;
        lane->queued++;
        share->threads.most = job->most_threads;
        while (start_next(lane, NULL) && share->queued)
            continue;
        refused = lane->queued > scheduler->max_queued ? shed_one(lane, share, &refusal) : NULL;
    }
    pthread_mutex_unlock(&scheduler->lock);
    if (refused)
        finish(scheduler, refused, &refusal);
}

static void collect_stopped(struct share *share, struct jobs *stopped) {
    struct status ignored;
    for (struct job *job = TAILQ_FIRST(&share->queue), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (cancel_check(job->cancel, &ignored))
            continue;
        dequeue(job);
        TAILQ_INSERT_TAIL(stopped, job, link);
    }
    drop_if_unused(share);
}

void scheduler_sweep(struct scheduler *scheduler) {
    struct jobs stopped = TAILQ_HEAD_INITIALIZER(stopped);
    pthread_mutex_lock(&scheduler->lock);
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + LANE_COUNT; lane++) {
        for (struct share *share = TAILQ_FIRST(&lane->shares), *next; share; share = next) {
            next = TAILQ_NEXT(share, link);
            collect_stopped(share, &stopped);
        }
    }
    pthread_mutex_unlock(&scheduler->lock);
    for (struct job *job = TAILQ_FIRST(&stopped), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        struct status reason;
        (void)cancel_check(job->cancel, &reason);
        status_prefix(&reason, "while waiting to run");
        finish(scheduler, job, &reason);
    }
    finish_due(scheduler, clock_steady());
}

int64_t scheduler_next_sweep(struct scheduler *scheduler, int64_t latest) {
    pthread_mutex_lock(&scheduler->lock);
    const struct job *first = TAILQ_FIRST(&scheduler->put_off);
    int64_t next = first && first->due < latest ? first->due : latest;
    pthread_mutex_unlock(&scheduler->lock);
    return next;
}

void scheduler_report(struct scheduler *scheduler) {
    for (struct lane *lane = scheduler->lanes; lane < scheduler->lanes + LANE_COUNT; lane++) {
        pthread_mutex_lock(&scheduler->lock);
        size_t running = lane->running, queued = lane->queued;
        pthread_mutex_unlock(&scheduler->lock);
        metric_set(&running_gauge, (double)running, METRIC_LABELS(str_from(lane->name)));
        metric_set(&queued_gauge, (double)queued, METRIC_LABELS(str_from(lane->name)));
    }
}
