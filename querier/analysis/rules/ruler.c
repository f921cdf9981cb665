/* One thread renews the lease, finds the tenants, and queues those that are due. */
#include "querier/analysis/rules/ruler.h"

#include "pkg/sys/thread.h"
#include "querier/analysis/rules/telemetry.h"
#include "querier/analysis/rules/tenant_run.h"

#define SHORTEST_TERM (2 * CLOCK_SECOND)
enum { WORKERS = 8, RENEWALS_A_TERM = 3, LEAST_TICKS_A_MINUTE = 10 };

struct tenant {
    struct tenant_state state; /* a worker's while it is busy */
    bool is_busy;              /* queued, or running */
    int64_t next, due;         /* as its last run left them */
    STAILQ_ENTRY(tenant) link;
};

struct worker {
    struct ruler *ruler;
    struct cancel cancel;
    pthread_t thread;
};

struct ruler {
    struct rules_options options;
    struct lease lease;
    struct worker workers[WORKERS];
    size_t worker_count;
    pthread_t thread;
    bool is_started;

    struct strtab names; /* this and the next are that thread's */
    VEC(struct tenant *) tenants;

    pthread_mutex_t lock;
    pthread_cond_t has_work, stop;
    STAILQ_HEAD(, tenant) queue;
    bool is_stopping;
};

/* With the lock held. */
static void queue_if_due(struct ruler *ruler, struct tenant *tenant) {
    if (tenant->is_busy || tenant->next > clock_unix() / CLOCK_MILLISECOND ||
        !lease_is_held(&ruler->lease))
        return;
    tenant->is_busy = true;
    STAILQ_INSERT_TAIL(&ruler->queue, tenant, link);
    pthread_cond_signal(&ruler->has_work);
}

static void *work(void *arg) {
    struct worker *worker = arg;
    struct ruler *ruler = worker->ruler;
    pthread_mutex_lock(&ruler->lock);
    while (!ruler->is_stopping) {
        struct tenant *tenant = STAILQ_FIRST(&ruler->queue);
        if (!tenant) {
            pthread_cond_wait(&ruler->has_work, &ruler->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&ruler->queue, link);
        pthread_mutex_unlock(&ruler->lock);
        if (lease_is_held(&ruler->lease))
            tenant_run(&ruler->options, &ruler->lease, &worker->cancel, &tenant->state);
        pthread_mutex_lock(&ruler->lock);
        tenant->next = tenant->state.next;
        tenant->due = tenant->state.due;
        tenant->is_busy = false;
        queue_if_due(ruler, tenant);
    }
    pthread_mutex_unlock(&ruler->lock);
    return NULL;
}

static bool add_tenant(void *arg, struct str name, struct status *st) {
    struct ruler *ruler = arg;
    uint32_t id;
    if (strtab_find(&ruler->names, name, &id))
        return true;
    struct tenant *tenant = mem_new(struct tenant, st);
    if (!tenant || !vec_reserve(&ruler->tenants, 1, st) ||
        !strtab_intern(&ruler->names, name, &id, st)) {
        mem_free(tenant);
        return false;
    }
    tenant->state.tenant = ruler->names.at[id];
    ruler->tenants.at[ruler->tenants.len++] = tenant;
    return true;
}

static bool find_tenants(struct ruler *ruler, struct status *st) {
    const struct rules_options *options = &ruler->options;
    return options->multi_tenant ? document_list_tenants(options->bucket, add_tenant, ruler, st)
                                 : add_tenant(ruler, options->home_tenant, st);
}

/* With the lock held. A tenant that waits longer than any run asks for has met a clock that was
 * ahead. */
static void look_at_tenants(struct ruler *ruler) {
    int64_t now = clock_unix() / CLOCK_MILLISECOND;
    int64_t longest = (ruler->options.interval + ruler->options.delay) / CLOCK_MILLISECOND;
    bool is_held = lease_is_held(&ruler->lease);
    telemetry_evaluating(is_held);
    for (size_t i = 0; i < ruler->tenants.len; i++) {
        struct tenant *tenant = ruler->tenants.at[i];
        if (tenant->next > now + longest)
            tenant->next = now;
        int64_t lag = now > tenant->due ? now - tenant->due : 0;
        telemetry_lag(ruler->names.at[i], is_held && tenant->due ? lag : -1);
        queue_if_due(ruler, tenant);
    }
}

static bool has_come(int64_t *next, int64_t period) {
    int64_t now = clock_steady();
    if (now < *next)
        return false;
    *next = now + period;
    return true;
}

static void *schedule(void *arg) {
    struct ruler *ruler = arg;
    int64_t interval = ruler->options.interval, renewal = 0, listing = 0;
    int64_t tick = interval / LEAST_TICKS_A_MINUTE;
    tick = tick < CLOCK_SECOND ? tick : CLOCK_SECOND;
    for (bool goes_on = true; goes_on;) {
        struct status st;
        if (has_come(&renewal, ruler->lease.term / RENEWALS_A_TERM) &&
            !lease_renew(&ruler->lease, &st))
            telemetry_failed((struct rule_subject){0}, STAGE_BUCKET, &st);
        if (lease_is_held(&ruler->lease) && has_come(&listing, interval) &&
            !find_tenants(ruler, &st))
            telemetry_failed((struct rule_subject){0}, STAGE_BUCKET, &st);
        pthread_mutex_lock(&ruler->lock);
        look_at_tenants(ruler);
        int64_t next = clock_steady() + tick;
        while (!ruler->is_stopping && clock_wait_until(&ruler->stop, &ruler->lock, next))
            continue;
        goes_on = !ruler->is_stopping;
        pthread_mutex_unlock(&ruler->lock);
    }
    return NULL;
}

static bool start_threads(struct ruler *ruler, struct status *st) {
    for (; ruler->worker_count < WORKERS; ruler->worker_count++) {
        struct worker *worker = &ruler->workers[ruler->worker_count];
        worker->ruler = ruler;
        if (!thread_start(&worker->thread, "rule worker", work, worker, st))
            return false;
    }
    ruler->is_started = thread_start(&ruler->thread, "ruler", schedule, ruler, st);
    return ruler->is_started;
}

struct ruler *ruler_start(const struct rules_options *options, struct status *st) {
    struct ruler *ruler = mem_new(struct ruler, st);
    if (!ruler)
        return NULL;
    *ruler = (struct ruler){.options = *options,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .has_work = PTHREAD_COND_INITIALIZER,
                            .stop = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&ruler->queue);
    int64_t term = options->interval < CLOCK_MINUTE ? options->interval / 2 : CLOCK_MINUTE / 2;
    lease_init(&ruler->lease, options->bucket, options->home_tenant,
               term > SHORTEST_TERM ? term : SHORTEST_TERM);
    if (start_threads(ruler, st))
        return ruler;
    ruler_free(ruler);
    return NULL;
}

void ruler_stop(struct ruler *ruler) {
    if (!ruler)
        return;
    pthread_mutex_lock(&ruler->lock);
    ruler->is_stopping = true;
    for (size_t i = 0; i < ruler->worker_count; i++)
        cancel_raise(&ruler->workers[i].cancel);
    pthread_cond_broadcast(&ruler->has_work);
    pthread_cond_broadcast(&ruler->stop);
    pthread_mutex_unlock(&ruler->lock);
}

void ruler_free(struct ruler *ruler) {
    if (!ruler)
        return;
    ruler_stop(ruler);
    if (ruler->is_started)
        pthread_join(ruler->thread, NULL);
    for (size_t i = 0; i < ruler->worker_count; i++)
        pthread_join(ruler->workers[i].thread, NULL);
    struct status st;
    if (!lease_give_up(&ruler->lease, &st))
        telemetry_failed((struct rule_subject){0}, STAGE_BUCKET, &st);
    for (size_t i = 0; i < ruler->tenants.len; i++) {
        vec_release(&ruler->tenants.at[i]->state.progress);
        mem_free(ruler->tenants.at[i]);
    }
    vec_release(&ruler->tenants);
    strtab_release(&ruler->names);
    mem_free(ruler);
}
