/* Who may make a call. */
#ifndef RPC_DISPATCH_ACCESS_H
#define RPC_DISPATCH_ACCESS_H
#include "pkg/rpc/dispatch/server_state.h"

/* Checks the call's credentials and sets its grant and its tenants. A malformed tenant is
 * STATUS_INVALID_ARGUMENT on a route and STATUS_UNAUTHENTICATED on a method, as in Pyroscope. */
bool access_check(const struct server_state *server, enum rpc_access access, bool is_route,
                  struct rpc_call *call, struct status *st);

/* Refuses what a browser sends for a page of another origin, other than following a link. */
bool access_check_origin(const struct rpc_call *call, bool is_get, struct status *st);

/* Whether a request without TLS could be that of a page which has pointed its own name here (DNS
 * rebinding). */
bool access_may_be_rebound(const struct rpc_call *call, bool is_get);

/* Refuses a Host that an outsider could own. `allowed` is a list with commas, or NULL. */
bool access_check_host(struct str host, const char *allowed, struct status *st);
#endif
