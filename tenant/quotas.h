/* Holds each tenant to the limits of --limits-file, within this process. A refusal names the tenant
 * and the limit, and is counted. Any thread. */
#ifndef TENANT_QUOTAS_H
#define TENANT_QUOTAS_H
#include "pkg/base/intern.h"
#include "pkg/rpc/rpc.h"
#include "tenant/limits.h"

struct quotas;

/* `path` is borrowed. */
struct quotas *quotas_open(const char *path, struct status *st);
void quotas_close(struct quotas *quotas); /* accepts NULL */

struct limits *quotas_limits(struct quotas *quotas); /* those in force; release them */

/* For one thread, each second: reads the file, and sets the gauges. True if the limits changed. */
bool quotas_refresh(struct quotas *quotas);

/* Fails with STATUS_FAILED_PRECONDITION if `stored` bytes have reached the limit stored_bytes. */
bool quotas_check_stored(const struct tenant_limits *own, struct str tenant, int64_t stored,
                         struct status *st);

/* Takes `bytes` of the tenant's rate. If nothing is left of it, that is STATUS_UNAVAILABLE, and
 * *retry_after is the seconds until something is. With a NULL `retry_after` they are taken anyway.
 */
bool quotas_take_bytes(struct quotas *quotas, const struct tenant_limits *own, struct str tenant,
                       size_t bytes, unsigned *retry_after, struct status *st);

/* Makes all of `series` active, or none: STATUS_FAILED_PRECONDITION if the new ones do not fit. */
bool quotas_take_series(struct quotas *quotas, const struct tenant_limits *own, struct str tenant,
                        const struct numtab *series, struct status *st);

/* Notes one more refused push, and tells whether they come faster than a sound client's would. */
bool quotas_note_refusal(struct quotas *quotas, struct str tenant);

/* The next two go by the tightest limit among the call's tenants, and count for the one that has
 * it. 0 is any number, and leaves *tenant alone. */
unsigned quotas_query_threads(struct quotas *quotas, const struct rpc_call *call,
                              struct str *tenant);

/* Runs `attempt` within the query memory, under the thread's claim. If it lacks some beside the
 * tenant's other queries and `may_repeat`, it runs once more when they have ended. Past the limit
 * it is STATUS_RESOURCE_EXHAUSTED. */
bool quotas_run_query(struct quotas *quotas, const struct rpc_call *call, bool may_repeat,
                      bool (*attempt)(void *arg, struct status *st), void *arg, struct status *st);
#endif
