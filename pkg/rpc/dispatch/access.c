#include "pkg/rpc/dispatch/access.h"

#include "pkg/base/mem.h"
#include "pkg/rpc/auth.h"
#include "pkg/rpc/header.h"
#include "pkg/rpc/tenant.h"

static bool has_header(const struct rpc_call *call, const char *name) {
    return rpc_call_header(call, name).len;
}

/* An agent may send an Authorization header that is meant for a proxy, or for the service that it
 * pushed to before. So a push whose credential is unknown counts as one that has none. */
static bool find_grant(const struct server_state *server, enum rpc_access access,
                       struct rpc_call *call, struct status *st) {
    struct status refusal = {0};
    if (auth_verify(server->auth, rpc_call_header(call, "authorization"), call->arena, &call->grant,
                    &refusal))
        return true;
    struct str open_tenants = str_from(server->options.anonymous_push);
    if (access != RPC_WRITE || !open_tenants.len || refusal.code != STATUS_UNAUTHENTICATED) {
        *st = refusal;
        return false;
    }
    call->grant = (struct auth_grant){.scopes = AUTH_WRITE, .tenants = open_tenants};
    return true;
}

static bool check_tenant(const struct auth_grant *grant, struct str tenant, struct status *st) {
    if (auth_allows_tenant(grant, tenant))
        return true;
    if (auth_is_anonymous(grant))
        return status_fail(st, STATUS_UNAUTHENTICATED,
                           "a push to the tenant %s needs valid credentials", tenant.ptr);
    return status_fail(st, STATUS_PERMISSION_DENIED, "the credential %.*s is not for the tenant %s",
                       STR_ARG(grant->name), tenant.ptr);
}

static bool check_scope(const struct auth_grant *grant, enum rpc_access access, struct status *st) {
    static const struct {
        enum auth_scope scope;
        const char *name;
    } needs[] = {[RPC_READ] = {AUTH_READ, "read"},          [RPC_WRITE] = {AUTH_WRITE, "write"},
                 [RPC_EDIT] = {AUTH_WRITE, "write"},        [RPC_PEER] = {AUTH_ADMIN, "admin"},
                 [RPC_MONITOR] = {AUTH_METRICS, "metrics"}, [RPC_ADMIN] = {AUTH_ADMIN, "admin"}};
    if (!(grant->scopes & needs[access].scope))
        return status_fail(st, STATUS_PERMISSION_DENIED, "the credential %.*s lacks the %s scope",
                           STR_ARG(grant->name), needs[access].name);
    return access != RPC_MONITOR || str_is(grant->tenants, "*") ||
           status_fail(st, STATUS_PERMISSION_DENIED,
                       "this covers every tenant, and the credential %.*s does not",
                       STR_ARG(grant->name));
}

/* Whether a call without X-Scope-OrgID is for the only tenant of its grant. That is not so for an
 * anonymous push that shows an unknown credential: it may be one that was withdrawn, of another
 * tenant, whose profiles must not land in the open one. */
static bool implies_tenant(const struct rpc_call *call) {
    const struct auth_grant *grant = &call->grant;
    return !str_is(grant->tenants, "*") && !str_contains(grant->tenants, STR(",")) &&
           (grant->name.len || !has_header(call, "authorization"));
}

/* Two X-Scope-OrgID headers that differ are refused: if a proxy adds its own to the client's, the
 * client's must not win. Without any, a grant of just one tenant names that tenant. */
static bool named_tenants(const struct rpc_call *call, struct str *list, struct status *st) {
    *list = rpc_call_header(call, "x-scope-orgid");
    for (size_t i = 0; i < call->header_count; i++)
        if (str_is(call->headers[i].name, "x-scope-orgid") &&
            !str_equal(call->headers[i].value, *list))
            return status_fail(st, STATUS_UNAUTHENTICATED, "X-Scope-OrgID is given twice");
    if (!list->len && implies_tenant(call))
        *list = call->grant.tenants;
    return list->len || status_fail(st, STATUS_UNAUTHENTICATED,
                                    "no tenant: this server needs the header X-Scope-OrgID");
}

/* A proxy on this machine lets callers from elsewhere reach a port on loopback. */
static bool may_be_proxied(const struct server_state *server, const struct rpc_call *call) {
    return str_from(server->options.allowed_hosts).len || has_header(call, "forwarded") ||
           has_header(call, "x-forwarded-for") || has_header(call, "x-real-ip") ||
           has_header(call, "via");
}

/* A browser adds a remembered password by itself, and a proxy can put any page at our origin. So no
 * page is let in, whatever its origin. */
static bool check_admin(const struct server_state *server, const struct rpc_call *call,
                        struct status *st) {
    if (has_header(call, "origin") || has_header(call, "sec-fetch-site"))
        return status_fail(st, STATUS_PERMISSION_DENIED, "a web page may not send admin commands");
    if (server->auth || (server->is_local && !may_be_proxied(server, call)))
        return true;
    return status_fail(st, STATUS_PERMISSION_DENIED,
                       "this server %s, so it takes admin commands only if it has an --auth-file",
                       server->is_local ? "is behind a proxy" : "listens beyond loopback");
}

bool access_check(const struct server_state *server, enum rpc_access access, bool is_route,
                  struct rpc_call *call, struct status *st) {
    if (access == RPC_PUBLIC)
        return true;
    call->grant = (struct auth_grant){.tenants = STR("*")};
    if (server->auth &&
        !(find_grant(server, access, call, st) && check_scope(&call->grant, access, st)))
        return false;
    if (access == RPC_MONITOR)
        return true;
    if (access == RPC_ADMIN)
        return check_admin(server, call, st);

    struct str list = STR(DEFAULT_TENANT);
    if (server->options.multi_tenant && !named_tenants(call, &list, st))
        return false;
    if (!tenant_read_list(list, call->arena, &call->tenants, &call->tenant_count, st)) {
        if (st->code == STATUS_INVALID_ARGUMENT && !is_route)
            st->code = STATUS_UNAUTHENTICATED;
        return status_wrap(st, "X-Scope-OrgID");
    }
    for (size_t i = 0; i < call->tenant_count; i++)
        if (!check_tenant(&call->grant, call->tenants[i], st))
            return false;
    return !rpc_access_writes(access) || call->tenant_count == 1 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "a write goes to one tenant, and X-Scope-OrgID names %zu",
                       call->tenant_count);
}

/* Sec-Fetch-Site goes first because it stays true through a proxy, such as Grafana's, where Origin
 * and Host no longer agree. Clients that are no browsers send neither. */
bool access_check_origin(const struct rpc_call *call, bool is_get, struct status *st) {
    struct str fetch_site = rpc_call_header(call, "sec-fetch-site");
    struct str origin = rpc_call_header(call, "origin");
    size_t scheme_end = str_find(origin, STR("://"));
    bool ok;
    if (fetch_site.len)
        ok = str_is(fetch_site, "same-origin") || str_is(fetch_site, "none") ||
             (is_get && str_is(rpc_call_header(call, "sec-fetch-dest"), "document"));
    else
        ok = !origin.len || (scheme_end != STR_NONE &&
                             str_equal_ignoring_case(str_slice(origin, scheme_end + 3, origin.len),
                                                     rpc_call_header(call, "host")));
    return ok || status_fail(st, STATUS_PERMISSION_DENIED,
                             "requests from a web page of another origin are refused");
}

/* An IPv4 address, a name without dots, or one in a domain that nobody can register. */
static bool is_beyond_public_dns(struct str name) {
    static const char *const domains[] = {".localhost", ".internal", ".svc", ".cluster.local"};
    size_t dot = str_find_last(name, STR("."));
    if (dot == STR_NONE)
        return true;
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        size_t len = strlen(domains[i]);
        if (name.len > len && header_is(str_slice(name, name.len - len, name.len), domains[i]))
            return true;
    }
    uint64_t number;
    return str_to_u64(str_slice(name, dot + 1, name.len), &number);
}

/* A browser sends Origin with every POST. It sends Sec-Fetch-Site only to loopback's own names and
 * over HTTPS, where a proxy has shown a certificate for the name. A page can neither set nor remove
 * these two. Its plain GET, though, looks like that of any program. */
bool access_may_be_rebound(const struct rpc_call *call, bool is_get) {
    return !has_header(call, "sec-fetch-site") && (is_get || has_header(call, "origin"));
}

bool access_check_host(struct str host, const char *allowed, struct status *st) {
    struct str name, port;
    /* Of an IPv6 address this leaves a start without dots, such as "[", which passes. */
    (void)str_cut(host, ':', &name, &port);
    if (str_has_suffix(name, STR(".")))
        name.len--;
    if (is_beyond_public_dns(name))
        return true;
    for (struct str rest = str_from(allowed), entry; rest.len;) {
        (void)str_cut(rest, ',', &entry, &rest);
        if (str_is(entry, "*") || str_equal_ignoring_case(str_trim(entry), name))
            return true;
    }
    return status_fail(st, STATUS_PERMISSION_DENIED,
                       "without credentials, this server does not answer to the name \"%.*s\", "
                       "which a web page could have pointed at it; add it to --allowed-hosts",
                       STR_ARG(name));
}
