#include "tenant/usage.h"

#include "pkg/sys/metrics.h"

enum { CHAINS = 1024 };
#define PEAK_PERIOD CLOCK_MINUTE

METRIC(series_gauge, METRIC_GAUGE, "fornax_tenant_active_series",
       "Series that were pushed to in the last 10 to 20 minutes.", "tenant");
METRIC(memory_gauge, METRIC_GAUGE, "fornax_tenant_query_memory_bytes",
       "The most that running queries held together in the last 1 to 2 minutes.", "tenant");

struct usages {
    int64_t peaks_began;
    pthread_mutex_t lock; /* over the chains and each entry's users; taken before an entry's own */
    LIST_HEAD(chain, usage) chains[CHAINS];
    size_t kept;
};

struct usages *usages_new(struct status *st) {
    struct usages *usages = mem_new(struct usages, st);
    if (usages)
        usages->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return usages;
}

static void forget(struct usages *usages, struct usage *usage) {
    usages->kept -= usage->is_kept;
    LIST_REMOVE(usage, link);
    active_series_release(&usage->series);
    mem_free(usage);
}

void usages_free(struct usages *usages) {
    for (size_t i = 0; usages && i < CHAINS; i++) {
        for (struct usage *usage = LIST_FIRST(&usages->chains[i]), *next; usage; usage = next) {
            next = LIST_NEXT(usage, link);
            forget(usages, usage);
        }
    }
    mem_free(usages);
}

static struct usage *find_or_add(struct chain *chain, struct str tenant, struct status *st) {
    struct usage *usage;
    LIST_FOREACH(usage, chain, link) {
        if (str_is(tenant, usage->tenant))
            return usage;
    }
    usage = mem_new(struct usage, st);
    if (!usage)
        return NULL;
    *usage = (struct usage){.pace_lock = PTHREAD_MUTEX_INITIALIZER,
                            .series_lock = PTHREAD_MUTEX_INITIALIZER,
                            .query_lock = PTHREAD_MUTEX_INITIALIZER,
                            .query_ended = PTHREAD_COND_INITIALIZER};
    memcpy(usage->tenant, tenant.ptr, tenant.len);
    LIST_INSERT_HEAD(chain, usage, link);
    return usage;
}

struct usage *usage_acquire(struct usages *usages, const struct limits *limits, struct str tenant,
                            struct status *st) {
    struct chain *chain = &usages->chains[hash_bytes(tenant.ptr, tenant.len) % CHAINS];
    int64_t now = clock_steady();
    pthread_mutex_lock(&usages->lock);
    struct usage *usage = find_or_add(chain, tenant, st);
    if (usage) {
        usage->users++;
        usage->last_used = now;
    }
    if (usage && !usage->is_kept) {
        usage->is_kept = usages->kept < USAGES_MOST || limits_of(limits, tenant)->tenant.len;
        usages->kept += usage->is_kept;
    }
    pthread_mutex_unlock(&usages->lock);
    return usage;
}

void usage_release(struct usages *usages, struct usage *usage) {
    pthread_mutex_lock(&usages->lock);
    if (!--usage->users && !usage->is_kept)
        forget(usages, usage);
    pthread_mutex_unlock(&usages->lock);
}

struct review {
    struct usages *usages;
    const struct limits *limits;
    int64_t now;
    bool ends_peaks;
    struct metric series, memory;
};

/* A large push can hold the entry for long, and all tenants would wait with the table. */
static size_t review_series(struct usage *usage, int64_t now) {
    if (pthread_mutex_trylock(&usage->series_lock) == 0) {
        active_series_expire(&usage->series, now);
        usage->series_seen = active_series_count(&usage->series);
        pthread_mutex_unlock(&usage->series_lock);
    }
    return usage->series_seen;
}

static ptrdiff_t review_peak(struct usage *usage, bool ends_period) {
    struct mem_budget *budget = &usage->query_memory;
    if (ends_period)
        usage->earlier_peak = atomic_exchange(&budget->peak, budget->held);
    return budget->peak > usage->earlier_peak ? budget->peak : usage->earlier_peak;
}

/* For an entry without users. */
static bool is_in_debt(struct usage *usage, const struct review *review) {
    const struct tenant_limits *own = limits_of(review->limits, str_from(usage->tenant));
    return own->ingest_rate &&
           pace_wait(&usage->bytes, (struct pace){own->ingest_rate, 0}, review->now) > 0;
}

static void review_one(struct usage *usage, struct review *review) {
    struct str tenant = str_from(usage->tenant);
    size_t series = review_series(usage, review->now);
    ptrdiff_t peak = review_peak(usage, review->ends_peaks);
    bool is_idle = !usage->users && review->now - usage->last_used > 2 * PEAK_PERIOD;
    if (is_idle && !series && !is_in_debt(usage, review)) {
        forget(review->usages, usage);
        return;
    }
    metric_add(&review->series, (double)series, &tenant);
    metric_add(&review->memory, (double)peak, &tenant);
}

void usages_review(struct usages *usages, const struct limits *limits, int64_t now) {
    struct review review = {usages,
                            limits,
                            now,
                            now - usages->peaks_began >= PEAK_PERIOD,
                            metric_draft(&series_gauge),
                            metric_draft(&memory_gauge)};
    if (review.ends_peaks)
        usages->peaks_began = now;
    for (size_t i = 0; i < CHAINS; i++) {
        pthread_mutex_lock(&usages->lock);
        for (struct usage *usage = LIST_FIRST(&usages->chains[i]), *next; usage; usage = next) {
            next = LIST_NEXT(usage, link);
            review_one(usage, &review);
        }
        pthread_mutex_unlock(&usages->lock);
    }
    metric_publish(&series_gauge, &review.series);
    metric_publish(&memory_gauge, &review.memory);
}
