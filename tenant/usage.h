/* What each tenant is using of this process. A tenant has an entry only while there is something to
 * remember, so names that come and go leave nothing behind. Any thread. */
#ifndef TENANT_USAGE_H
#define TENANT_USAGE_H
#include <sys/queue.h>

#include "pkg/base/mem_claim.h"
#include "pkg/rpc/tenant.h"
#include "tenant/active_series.h"
#include "tenant/limits.h"
#include "tenant/pace.h"

struct usage {
    struct mem_budget query_memory;

    pthread_mutex_t pace_lock; /* over the next two; the ports take it, so it is held briefly */
    struct spending bytes, refusals;

    pthread_mutex_t series_lock;
    struct active_series series;

    pthread_mutex_t query_lock; /* over the next two */
    size_t queries;             /* that are running */
    size_t turns;               /* queries that run alone, or wait to */
    pthread_cond_t query_ended;

    /* Private. */
    size_t users;
    bool is_kept; /* it stays when it has no users */
    int64_t last_used;
    ptrdiff_t earlier_peak;
    size_t series_seen;
    LIST_ENTRY(usage) link;
    char tenant[TENANT_MAX_LENGTH + 1];
};

struct usages;

enum { USAGES_MOST = 20000 };

struct usages *usages_new(struct status *st);
void usages_free(struct usages *usages); /* accepts NULL */

/* Clients can invent names. So past USAGES_MOST a new entry lasts only while it is held, unless the
 * limits name its tenant. */
struct usage *usage_acquire(struct usages *usages, const struct limits *limits, struct str tenant,
                            struct status *st);
void usage_release(struct usages *usages, struct usage *usage);

/* Forgets what is over, and sets the gauges. One thread at a time; `now` is on the steady clock. */
void usages_review(struct usages *usages, const struct limits *limits, int64_t now);
#endif
