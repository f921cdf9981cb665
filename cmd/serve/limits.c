#include "cmd/serve/limits.h"

#include "pkg/rpc/tenant.h"
#include "pkg/sys/log.h"
#include "tenant/quotas.h"

static unsigned query_threads(void *arg, const struct rpc_call *call, struct str *tenant) {
    const struct limits_side *side = arg;
    return quotas_query_threads(side->quotas, call, tenant);
}

static bool run_query(void *arg, const struct rpc_call *call, bool may_repeat,
                      bool (*attempt)(void *query, struct status *st), void *query,
                      struct status *st) {
    const struct limits_side *side = arg;
    return quotas_run_query(side->quotas, call, may_repeat, attempt, query, st);
}

static void refresh(void *arg) {
    const struct limits_side *side = arg;
    if (!quotas_refresh(side->quotas))
        return;
    struct limits *limits = quotas_limits(side->quotas);
    store_follow_limits(side->store, limits, true);
    limits_release(limits);
}

bool limits_side_open(struct limits_side *side, const char *path, struct status *st) {
    *side = (struct limits_side){.for_server = {side, query_threads, run_query, refresh}};
    if (!path)
        return true;
    side->quotas = quotas_open(path, st);
    return side->quotas || status_wrap(st, "--limits-file");
}

void limits_side_attach(struct limits_side *side, struct store *store, bool is_multi_tenant,
                        bool has_retention) {
    if (!side->quotas)
        return;
    struct limits *limits = quotas_limits(side->quotas);
    size_t reachable = limits_of(limits, STR(DEFAULT_TENANT))->tenant.len ? 2 : 1;
    if (!is_multi_tenant && limits->len > reachable)
        log_warn("without --multi-tenant, the limits file's only tenant is " DEFAULT_TENANT);
    if (has_retention && limits->at[0].retention >= 0)
        log_warn("the limits file's default retention holds, and not --retention");
    side->store = store;
    store_follow_limits(store, limits, false);
    limits_release(limits);
}

void limits_side_close(struct limits_side *side) {
    quotas_close(side->quotas);
}
