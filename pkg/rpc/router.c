#include "pkg/rpc/router.h"

static struct str first_value(const struct rpc_header *pairs, size_t count, const char *name) {
    struct str wanted = str_from(name);
    for (size_t i = 0; i < count; i++)
        if (str_equal(pairs[i].name, wanted))
            return pairs[i].value;
    return STR("");
}

struct str rpc_call_header(const struct rpc_call *call, const char *name) {
    return first_value(call->headers, call->header_count, name);
}

bool rpc_call_check_one_tenant(const struct rpc_call *call, struct status *st) {
    return call->tenant_count == 1 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "this is kept for each tenant, and X-Scope-OrgID names %zu",
                       call->tenant_count);
}

struct str route_parameter(const struct route_request *request, const char *name) {
    return first_value(request->parameters, request->parameter_count, name);
}

struct router *router_new(struct status *st) {
    return mem_new(struct router, st);
}

void router_free(struct router *router) {
    if (!router)
        return;
    vec_release(&router->endpoints);
    arena_release(&router->paths);
    mem_free(router);
}

bool router_add_streams(struct router *router, const struct rpc_service *service,
                        enum endpoint_kind kind, void *self, struct status *st) {
    for (size_t i = 0; i < service->method_count; i++) {
        const struct rpc_method *method = &service->methods[i];
        const char *path = arena_printf(&router->paths, st, "/%s/%s", service->name, method->name);
        if (!path)
            return false;
        struct endpoint endpoint = {.path = str_from(path),
                                    .access = method->access,
                                    .kind = method->run || method->run_raw ? ENDPOINT_UNARY : kind,
                                    .self = self,
                                    .service = service,
                                    .method = method};
        if (service->descriptor)
            endpoint.types =
                protobuf_c_service_descriptor_get_method_by_name(service->descriptor, method->name);
        if (endpoint.kind == ENDPOINT_UNARY && !method->run_raw && !(method->run && endpoint.types))
            return status_fail(st, STATUS_INTERNAL, "%s lacks a function or a descriptor", path);
        if (router_find_method(router, endpoint.path))
            return status_fail(st, STATUS_ALREADY_EXISTS, "%s is served twice", path);
        if (!vec_push(&router->endpoints, endpoint, st))
            return false;
    }
    return true;
}

bool router_add_service(struct router *router, const struct rpc_service *service, void *self,
                        struct status *st) {
    return router_add_streams(router, service, ENDPOINT_UNARY, self, st);
}

bool router_add_routes(struct router *router, const struct route *routes, size_t count, void *self,
                       struct status *st) {
    for (const struct route *route = routes; route < routes + count; route++) {
        struct endpoint endpoint = {
            .path = str_from(route->path), .access = route->access, .self = self, .route = route};
        if (router_find_route(router, route->method, endpoint.path))
            return status_fail(st, STATUS_ALREADY_EXISTS, "%s %s is served twice", route->method,
                               route->path);
        if (!vec_push(&router->endpoints, endpoint, st))
            return false;
    }
    return true;
}

const struct endpoint *router_find_method(const struct router *router, struct str path) {
    for (size_t i = 0; i < router->endpoints.len; i++) {
        const struct endpoint *endpoint = &router->endpoints.at[i];
        if (endpoint->method && str_equal(endpoint->path, path))
            return endpoint;
    }
    return NULL;
}

static bool is_route_for(const struct endpoint *endpoint, const char *method) {
    return endpoint->route && (!method || strcmp(endpoint->route->method, method) == 0);
}

const struct endpoint *router_find_route(const struct router *router, const char *method,
                                         struct str path) {
    for (size_t i = 0; i < router->endpoints.len; i++) {
        const struct endpoint *endpoint = &router->endpoints.at[i];
        if (is_route_for(endpoint, method) && str_equal(endpoint->path, path))
            return endpoint;
    }
    return NULL;
}

const struct endpoint *router_find_prefix(const struct router *router, const char *method,
                                          struct str path) {
    const struct endpoint *best = NULL;
    for (size_t i = 0; i < router->endpoints.len; i++) {
        const struct endpoint *endpoint = &router->endpoints.at[i];
        if (is_route_for(endpoint, method) && str_has_suffix(endpoint->path, STR("*")) &&
            str_has_prefix(path, str_slice(endpoint->path, 0, endpoint->path.len - 1)) &&
            (!best || endpoint->path.len > best->path.len))
            best = endpoint;
    }
    return best;
}

void router_set_error_writer(struct router *router, const char *path, route_error_writer *writer) {
    for (size_t i = 0; i < router->endpoints.len; i++)
        if (router->endpoints.at[i].route && str_is(router->endpoints.at[i].path, path))
            router->endpoints.at[i].write_error = writer;
}

void router_set_gate(struct router *router, void *self, rpc_gate *gate) {
    for (size_t i = 0; i < router->endpoints.len; i++)
        if (router->endpoints.at[i].self == self)
            router->endpoints.at[i].gate = gate;
}

void router_set_spool(struct router *router, const char *path, uint64_t limit, const char *flag) {
    for (size_t i = 0; i < router->endpoints.len; i++) {
        struct endpoint *endpoint = &router->endpoints.at[i];
        if (endpoint->route && str_is(endpoint->path, path)) {
            endpoint->spool_limit = limit;
            endpoint->spool_flag = flag;
        }
    }
}
