/* A tenant's limits on what it sends. Without --limits-file all that is done here is to count the
 * bytes. Any thread. */
#ifndef INGEST_QUOTA_H
#define INGEST_QUOTA_H
#include "ingest/ingester.h"
#include "pkg/rpc/rpc.h"

/* Whether the tenant is within its limits on stored bytes and on its rate. If so, `bytes` are
 * charged to the rate. `call` is NULL for a scrape. A refusal is counted and logged. */
bool quota_admit(const struct ingester *ingester, struct str tenant, struct rpc_call *call,
                 size_t bytes, struct status *st);

rpc_gate quota_gate; /* the same for no bytes, with an ingester as `self` */

/* For a request that was admitted with `taken` bytes, and has turned out to be `size`. */
void quota_charge(const struct ingester *ingester, struct str tenant, size_t taken, size_t size);

/* For a request that failed after it was admitted. */
void quota_note_failure(const struct ingester *ingester, struct rpc_call *call,
                        const struct status *failure);

/* Makes the series of these profiles active, or is STATUS_FAILED_PRECONDITION. */
bool quota_take_series(const struct ingester *ingester, const struct tenant_limits *own,
                       struct str tenant, const struct store_profile *profiles, size_t count,
                       struct status *st);
#endif
