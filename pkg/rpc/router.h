/* The router as the ports see it. Once filled, it may be read by any thread. */
#ifndef RPC_ROUTER_H
#define RPC_ROUTER_H
#include "pkg/base/vec.h"
#include "pkg/rpc/rpc.h"

/* The streams that the ports serve themselves; handlers have only the first kind. */
enum endpoint_kind { ENDPOINT_UNARY, ENDPOINT_REFLECTION, ENDPOINT_HEALTH_WATCH };

/* A method or a route. */
struct endpoint {
    struct str path; /* "/package.Service/Method", or the route's */
    enum rpc_access access;
    enum endpoint_kind kind;
    void *self;
    const struct rpc_service *service; /* NULL for a route */
    const struct rpc_method *method;
    const ProtobufCMethodDescriptor *types; /* NULL if the service has no descriptor */
    const struct route *route;
    route_error_writer *write_error; /* NULL for Connect's */
    rpc_gate *gate;                  /* may be NULL */
    uint64_t spool_limit;            /* 0 if the body is held in memory */
    const char *spool_flag;
};

struct router {
    VEC(struct endpoint) endpoints;
    struct arena paths;
};

/* Adds a service whose methods without a function are streams of `kind`. */
bool router_add_streams(struct router *router, const struct rpc_service *service,
                        enum endpoint_kind kind, void *self, struct status *st);

/* Each gives NULL if there is none. A `method` of NULL matches any. */
const struct endpoint *router_find_method(const struct router *router, struct str path);
const struct endpoint *router_find_route(const struct router *router, const char *method,
                                         struct str path);
const struct endpoint *router_find_prefix(const struct router *router, const char *method,
                                          struct str path); /* the longest */
#endif
