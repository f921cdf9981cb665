#include "cmd/serve/limits.h"

#include "pkg/rpc/tenant.h"
#include "pkg/sys/log.h"
#include "tenant/quotas.h"

static unsigned query_threads(void *arg, const struct rpc_call *call, struct str *tenant) {
    const struct serve_limits *self = arg;
    return quotas_query_threads(self->quotas, call, tenant);
}

static bool run_query(void *arg, const struct rpc_call *call, bool may_repeat,
                      bool (*attempt)(void *query, struct status *st), void *query,
                      struct status *st) {
    const struct serve_limits *self = arg;
    return quotas_run_query(self->quotas, call, may_repeat, attempt, query, st);
}

static void refresh(void *arg) {
    const struct serve_limits *self = arg;
    if (!quotas_refresh(self->quotas))
        return;
    struct limits *limits = quotas_limits(self->quotas);
    store_follow_limits(self->store, limits, true);
    limits_release(limits);
}

bool serve_limits_open(struct serve_limits *self, const char *path, struct status *st) {
    *self = (struct serve_limits){.for_server = {self, query_threads, run_query, refresh}};
    if (!path)
        return true;
    self->quotas = quotas_open(path, st);
    return self->quotas || status_wrap(st, "--limits-file");
}

void serve_limits_attach(struct serve_limits *self, struct store *store, bool is_multi_tenant,
                         bool has_retention) {
    if (!self->quotas)
        return;
    struct limits *limits = quotas_limits(self->quotas);
    size_t reachable = limits_of(limits, STR(DEFAULT_TENANT))->tenant.len ? 2 : 1;
    if (!is_multi_tenant && limits->len > reachable)
        log_warn("without --multi-tenant, the limits file's only tenant is " DEFAULT_TENANT);
    if (has_retention && limits->at[0].retention >= 0)
        log_warn("the limits file's default retention holds, and not --retention");
    self->store = store;
    store_follow_limits(store, limits, false);
    limits_release(limits);
}

void serve_limits_close(struct serve_limits *self) {
    quotas_close(self->quotas);
}
