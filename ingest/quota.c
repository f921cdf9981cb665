#include "ingest/quota.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "tenant/quotas.h"

METRIC(ingested, METRIC_COUNTER, "fornax_tenant_ingested_bytes_total",
       "Bytes of profiles that were read, once decompressed.", "tenant");

static bool check_limits(const struct ingester *ingester, struct str tenant, size_t bytes,
                         unsigned *retry_after, struct status *st) {
    struct limits *limits = quotas_limits(ingester->quotas);
    const struct tenant_limits *own = limits_of(limits, tenant);
    int64_t stored = own->stored_bytes ? store_size_of(ingester->store, tenant) : 0;
    bool ok = quotas_check_stored(own, tenant, stored, st) &&
              quotas_take_bytes(ingester->quotas, own, tenant, bytes, retry_after, st);
    limits_release(limits);
    return ok;
}

bool quota_admit(const struct ingester *ingester, struct str tenant, struct rpc_call *call,
                 size_t bytes, struct status *st) {
    static struct log_limit budgets[4];
    unsigned retry_after = 0;
    if (!ingester->quotas || check_limits(ingester, tenant, bytes, &retry_after, st))
        return true;
    if (st->code == STATUS_RESOURCE_EXHAUSTED) /* a lack of memory, which will pass */
        st->code = STATUS_UNAVAILABLE;
    if (call) {
        call->retry_after = retry_after;
        call->is_flood = quotas_note_refusal(ingester->quotas, tenant);
    }
    if (log_allowed(&budgets[hash_checksum(tenant) % COUNT_OF(budgets)]))
        log_warn("push refused", LOG_STR("tenant", tenant), LOG_TEXT("reason", "quota"),
                 LOG_TEXT("error", st->message));
    return false;
}

bool quota_gate(void *self, struct rpc_call *call, struct status *st) {
    return quota_admit(self, call->tenants[0], call, 0, st);
}

void quota_charge(const struct ingester *ingester, struct str tenant, size_t taken, size_t size) {
    metric_add(&ingested, (double)(size > taken ? size : taken), &tenant);
    if (!ingester->quotas || size <= taken)
        return;
    struct limits *limits = quotas_limits(ingester->quotas);
    struct status ignored; /* without memory, these bytes go uncharged */
    (void)quotas_take_bytes(ingester->quotas, limits_of(limits, tenant), tenant, size - taken, NULL,
                            &ignored);
    limits_release(limits);
}

void quota_note_failure(const struct ingester *ingester, struct rpc_call *call,
                        const struct status *failure) {
    if (ingester->quotas && failure->code == STATUS_FAILED_PRECONDITION)
        call->is_flood = quotas_note_refusal(ingester->quotas, call->tenants[0]);
}

static uint64_t hash_labels(struct labels labels) {
    uint64_t hash = 0;
    for (size_t i = 0; i < labels.len; i++) {
        hash = hash_u64(hash ^ hash_bytes(labels.at[i].name.ptr, labels.at[i].name.len));
        hash = hash_u64(hash ^ hash_bytes(labels.at[i].value.ptr, labels.at[i].value.len));
    }
    return hash;
}

bool quota_take_series(const struct ingester *ingester, const struct tenant_limits *own,
                       struct str tenant, const struct store_profile *profiles, size_t count,
                       struct status *st) {
    struct numtab series = {0};
    uint32_t id;
    bool ok = true;
    for (size_t p = 0; p < count; p++)
        for (size_t r = 0; ok && r < profiles[p].row_count; r++)
            ok = numtab_intern(&series, hash_labels(profiles[p].rows[r].labels), &id, st);
    ok = ok && quotas_take_series(ingester->quotas, own, tenant, &series, st);
    numtab_release(&series);
    return ok;
}
