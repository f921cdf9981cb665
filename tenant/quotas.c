#include "tenant/quotas.h"

#include <limits.h>

#include "pkg/codec/quantity.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"
#include "tenant/limits_file.h"
#include "tenant/usage.h"

enum {
    MOST_COUNTED = 1000000, /* series of a tenant that has no limit on them */
    LONGEST_RETRY = 86400,  /* seconds */
};
#define POLL_INTERVAL (20 * CLOCK_MILLISECOND) /* cancelling wakes no waiter */

METRIC(refusals, METRIC_COUNTER, "fornax_tenant_refusals_total",
       "Requests, and OTLP profiles, that a tenant's limit refused.", "tenant", "limit");

struct quotas {
    struct limits_file *file;
    struct usages *usages;
};

struct quotas *quotas_open(const char *path, struct status *st) {
    struct quotas *quotas = mem_new(struct quotas, st);
    if (!quotas)
        return NULL;
    quotas->file = limits_file_open(path, st);
    quotas->usages = quotas->file ? usages_new(st) : NULL;
    if (quotas->usages)
        return quotas;
    quotas_close(quotas);
    return NULL;
}

void quotas_close(struct quotas *quotas) {
    if (!quotas)
        return;
    usages_free(quotas->usages);
    limits_file_close(quotas->file);
    mem_free(quotas);
}

struct limits *quotas_limits(struct quotas *quotas) {
    return limits_file_acquire(quotas->file);
}

bool quotas_refresh(struct quotas *quotas) {
    bool has_changed = limits_file_refresh(quotas->file);
    struct limits *limits = quotas_limits(quotas);
    usages_review(quotas->usages, limits, clock_steady());
    limits_release(limits);
    return has_changed;
}

static struct usage *acquire(struct quotas *quotas, struct str tenant, struct status *st) {
    struct limits *limits = quotas_limits(quotas);
    struct usage *usage = usage_acquire(quotas->usages, limits, tenant, st);
    limits_release(limits);
    return usage;
}

/* `st` has the code, and says how the limit was met. */
static bool refuse(struct str tenant, const char *limit, struct status *st) {
    metric_add(&refusals, 1, METRIC_LABELS(tenant, str_from(limit)));
    return status_wrap(st, "tenant \"%.*s\" has reached its limit %s", (int)tenant.len, tenant.ptr,
                       limit);
}

bool quotas_check_stored(const struct tenant_limits *own, struct str tenant, int64_t stored,
                         struct status *st) {
    if (!own->stored_bytes || stored < own->stored_bytes)
        return true;
    status_set(st, STATUS_FAILED_PRECONDITION,
               "it may store %s, and has %lld bytes; pushes are refused until some expire or are "
               "deleted",
               quantity_of_size(own->stored_bytes).text, (long long)stored);
    return refuse(tenant, "stored_bytes", st);
}

bool quotas_take_bytes(struct quotas *quotas, const struct tenant_limits *own, struct str tenant,
                       size_t bytes, unsigned *retry_after, struct status *st) {
    if (!own->ingest_rate)
        return true;
    struct pace pace = {own->ingest_rate, limits_burst(own)};
    struct usage *usage = acquire(quotas, tenant, st);
    if (!usage)
        return false;
    pthread_mutex_lock(&usage->pace_lock);
    double wait = pace_wait(&usage->bytes, pace, clock_steady());
    bool is_taken = wait <= 0 || !retry_after;
    usage->bytes.spent += is_taken ? (double)bytes : 0;
    pthread_mutex_unlock(&usage->pace_lock);
    usage_release(quotas->usages, usage);
    if (is_taken)
        return true;
    *retry_after = wait < LONGEST_RETRY ? (unsigned)wait + 1 : LONGEST_RETRY;
    status_set(st, STATUS_UNAVAILABLE,
               "it may send %s/s to each server, with a burst of %s; send this again in %u s",
               quantity_of_size(pace.rate).text, quantity_of_size(pace.burst).text, *retry_after);
    return refuse(tenant, "ingest_rate", st);
}

bool quotas_take_series(struct quotas *quotas, const struct tenant_limits *own, struct str tenant,
                        const struct numtab *series, struct status *st) {
    struct usage *usage = acquire(quotas, tenant, st);
    if (!usage)
        return false;
    size_t most = own->series ? (size_t)own->series : MOST_COUNTED;
    pthread_mutex_lock(&usage->series_lock);
    active_series_expire(&usage->series, clock_steady());
    size_t active = active_series_count(&usage->series);
    size_t added = own->series ? active_series_count_new(&usage->series, series) : 0;
    bool fits = !added || active + added <= most;
    bool ok = fits && (active_series_add(&usage->series, series, most, st) || !own->series);
    pthread_mutex_unlock(&usage->series_lock);
    usage_release(quotas->usages, usage);
    if (fits)
        return ok;
    status_set(st, STATUS_FAILED_PRECONDITION,
               "it may have %zu active series on each server, has %zu, and this would add %zu",
               most, active, added);
    return refuse(tenant, "series", st);
}

bool quotas_note_refusal(struct quotas *quotas, struct str tenant) {
    static const struct pace sound = {.rate = 2, .burst = 20};
    struct status ignored;
    struct usage *usage = acquire(quotas, tenant, &ignored);
    if (!usage)
        return true;
    pthread_mutex_lock(&usage->pace_lock);
    bool is_flood = pace_wait(&usage->refusals, sound, clock_steady()) > 0;
    usage->refusals.spent += !is_flood;
    pthread_mutex_unlock(&usage->pace_lock);
    usage_release(quotas->usages, usage);
    return is_flood;
}

static bool is_tighter(int64_t limit, int64_t other) {
    return limit && (!other || limit < other);
}

unsigned quotas_query_threads(struct quotas *quotas, const struct rpc_call *call,
                              struct str *tenant) {
    struct limits *limits = quotas_limits(quotas);
    int64_t fewest = 0;
    for (size_t i = 0; i < call->tenant_count; i++) {
        int64_t threads = limits_of(limits, call->tenants[i])->query_threads;
        if (is_tighter(threads, fewest)) {
            *tenant = call->tenants[i];
            fewest = threads;
        }
    }
    limits_release(limits);
    return fewest < INT_MAX ? (unsigned)fewest : 0;
}

struct query {
    const struct rpc_call *call;
    bool (*attempt)(void *arg, struct status *st);
    void *arg;
    struct str tenant; /* that pays for it */
    int64_t most;
    struct usage *usage;
    bool is_over;
};

static void choose_payer(struct quotas *quotas, struct query *query) {
    struct limits *limits = quotas_limits(quotas);
    query->tenant = query->call->tenants[0];
    for (size_t i = 0; i < query->call->tenant_count; i++) {
        int64_t most = limits_of(limits, query->call->tenants[i])->query_memory;
        if (is_tighter(most, query->most)) {
            query->tenant = query->call->tenants[i];
            query->most = most;
        }
    }
    limits_release(limits);
}

/* With the lock held, which it lets go of meanwhile. */
static bool wait_for_none(struct query *query, const size_t *count, struct status *st) {
    struct usage *usage = query->usage;
    while (*count) {
        if (!cancel_check(query->call->cancel, st))
            return status_wrap(st, "while waiting for the tenant's query_memory");
        pool_wait_begin();
        (void)clock_wait_until(&usage->query_ended, &usage->query_lock,
                               clock_steady() + POLL_INTERVAL);
        pool_wait_end();
    }
    return true;
}

/* With the lock held, which it lets go of meanwhile. */
static bool run_once(struct query *query, bool *was_crowded, struct status *st) {
    struct usage *usage = query->usage;
    struct mem_tab tab = {&usage->query_memory, .cap = (ptrdiff_t)query->most};
    usage->queries++;
    pthread_mutex_unlock(&usage->query_lock);
    mem_claim()->tab = &tab;
    bool ok = query->attempt(query->arg, st);
    mem_claim()->tab = NULL;
    usage->query_memory.held -= tab.held; /* what is left is its reply */
    query->is_over = !ok && tab.is_over && st->code == STATUS_RESOURCE_EXHAUSTED;
    *was_crowded = tab.was_crowded;
    pthread_mutex_lock(&usage->query_lock);
    usage->queries--;
    pthread_cond_broadcast(&usage->query_ended);
    return ok;
}

/* With the lock held. New queries wait while any has a turn, or that might never come. A query that
 * cannot be repeated is a peer's share, and waits for nothing: a query here may wait for that peer.
 */
static bool run_in_turn(struct query *query, bool may_repeat, struct status *st) {
    struct usage *usage = query->usage;
    bool was_crowded;
    if (may_repeat && !wait_for_none(query, &usage->turns, st))
        return false;
    if (run_once(query, &was_crowded, st))
        return true;
    if (!may_repeat || !query->is_over || !was_crowded)
        return false;
    query->is_over = false;
    usage->turns++;
    bool ok = wait_for_none(query, &usage->queries, st) && run_once(query, &was_crowded, st);
    usage->turns--;
    pthread_cond_broadcast(&usage->query_ended);
    return ok;
}

bool quotas_run_query(struct quotas *quotas, const struct rpc_call *call, bool may_repeat,
                      bool (*attempt)(void *arg, struct status *st), void *arg, struct status *st) {
    struct query query = {call, attempt, .arg = arg};
    if (!call->tenant_count)
        return attempt(arg, st);
    choose_payer(quotas, &query);
    query.usage = acquire(quotas, query.tenant, st);
    if (!query.usage)
        return false;
    pthread_mutex_lock(&query.usage->query_lock);
    bool ok = run_in_turn(&query, may_repeat, st);
    pthread_mutex_unlock(&query.usage->query_lock);
    usage_release(quotas->usages, query.usage);
    if (!query.is_over)
        return ok;
    status_set(st, STATUS_RESOURCE_EXHAUSTED,
               "its queries may hold %s on each server, and this one needs more; ask for a shorter "
               "time or fewer series",
               quantity_of_size(query.most).text);
    return refuse(query.tenant, "query_memory", st);
}
