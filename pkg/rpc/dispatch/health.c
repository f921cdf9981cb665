#include "pkg/rpc/dispatch/health.h"

#include "pkg/codec/json.h"
#include "pkg/codec/proto.h"
#include "pkg/codec/wire.h"
#include "pkg/rpc/dispatch/scheduler.h"
#include "pkg/rpc/header.h"
#include "pkg/rpc/router.h"
#include "pkg/sys/metrics.h"

enum { REQUEST_SERVICE = 1, RESPONSE_STATUS = 1 };
enum { SERVING = 1, NOT_SERVING = 2, SERVICE_UNKNOWN = 3 };

static bool is_ready(const struct server_state *server, struct status *st) {
    if (server->phase != PHASE_SERVING)
        return status_fail(st, STATUS_UNAVAILABLE, "shutting down");
    return !server->options.ready || server->options.ready(server->options.ready_arg, st);
}

static int serving_status(const struct server_state *server) {
    struct status ignored;
    return is_ready(server, &ignored) ? SERVING : NOT_SERVING;
}

/* The empty name is the whole server. */
static bool check_service(const struct server_state *server, struct str name, struct status *st) {
    const struct router *router = server->options.router;
    for (size_t i = 0; i < router->endpoints.len; i++)
        if (router->endpoints.at[i].service && str_is(name, router->endpoints.at[i].service->name))
            return true;
    return !name.len || status_fail(st, STATUS_NOT_FOUND, "no service \"%.*s\"", STR_ARG(name));
}

static bool check_request(const struct server_state *server, struct str request,
                          struct status *st) {
    struct str name = {0};
    struct cursor c = cursor_over(request);
    for (struct wire_field field; wire_next(&c, &field);)
        if (field.number == REQUEST_SERVICE)
            name = field.bytes;
    if (c.left)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the bytes are not a HealthCheckRequest");
    return check_service(server, name, st);
}

static bool check_json_members(const struct server_state *server, struct json_reader *json,
                               struct status *st) {
    struct json_token key, value;
    if (!json_next(json, &value, st))
        return false;
    if (value.kind != JSON_OBJECT)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "expected a JSON object");
    while (json_next(json, &key, st)) {
        if (key.kind != JSON_KEY)
            return true;
        if (!json_next(json, &value, st))
            return false;
        if (str_is(key.text, "service") && !check_service(server, value.text, st))
            return false;
        if (!json_skip(json, &value, st))
            return false;
    }
    return false;
}

static bool check_json_request(const struct server_state *server, struct str request,
                               struct status *st) {
    struct json_reader *json = json_reader_new(request, PROTO_MAX_DEPTH, st);
    bool ok = json && check_json_members(server, json, st);
    json_reader_free(json);
    return ok;
}

static bool run_check(void *server, struct rpc_call *call, struct str request, struct buf *response,
                      struct status *st) {
    (void)call;
    wire_put_varint(response, RESPONSE_STATUS, (uint64_t)serving_status(server));
    return check_request(server, request, st);
}

/* Check in Connect. It is a route since there is no descriptor here to make its JSON from. */
static bool serve_check(void *server, struct rpc_call *call, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    if (header_is(header_main_value(rpc_call_header(call, "content-type")), "application/proto")) {
        response->content_type = "application/proto";
        return run_check(server, call, request->body, &response->body, st);
    }
    response->content_type = "application/json";
    buf_printf(&response->body, "{\"status\":\"%s\"}",
               serving_status(server) == SERVING ? "SERVING" : "NOT_SERVING");
    return check_json_request(server, request->body, st);
}

bool health_begin_watch(const struct server_state *server, struct str request, int *told,
                        struct buf *reply, struct status *st) {
    struct status found = {0};
    if (*told)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "Watch takes one request");
    if (!check_request(server, request, &found) && found.code != STATUS_NOT_FOUND) {
        *st = found;
        return false;
    }
    *told = found.code ? SERVICE_UNKNOWN : serving_status(server);
    wire_put_varint(reply, RESPONSE_STATUS, (uint64_t)*told);
    return true;
}

bool health_poll_watch(const struct server_state *server, int *told, struct buf *reply) {
    int now = *told == SERVICE_UNKNOWN ? SERVICE_UNKNOWN : serving_status(server);
    if (now == *told)
        return false;
    *told = now;
    wire_put_varint(reply, RESPONSE_STATUS, (uint64_t)now);
    return true;
}

static bool serve_ready(void *server, struct rpc_call *call, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    (void)call;
    (void)request;
    struct status reason;
    bool ready = is_ready(server, &reason);
    response->status = ready ? 200 : 503;
    response->content_type = "text/plain; charset=utf-8";
    buf_printf(&response->body, "%s\n", ready ? "ready" : reason.message);
    return buf_ok(&response->body, st);
}

static bool serve_metrics(void *self, struct rpc_call *call, const struct route_request *request,
                          struct route_response *response, struct status *st) {
    (void)call;
    (void)request;
    const struct server_state *server = self;
    scheduler_report(server->scheduler);
    response->content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_write(&response->body);
    return buf_ok(&response->body, st);
}

bool health_register(struct server_state *server, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "Check", .access = RPC_PUBLIC, .run_raw = run_check},
        {.name = "Watch", .access = RPC_PUBLIC},
    };
    static const struct rpc_service service = {
        .name = "grpc.health.v1.Health", .methods = methods, .method_count = COUNT_OF(methods)};
    static const struct route routes[] = {
        {"GET", "/ready", RPC_PUBLIC, serve_ready},
        {"GET", "/metrics", RPC_MONITOR, serve_metrics},
        {"POST", "/grpc.health.v1.Health/Check", RPC_PUBLIC, serve_check},
    };
    struct router *router = server->options.router;
    return router_add_streams(router, &service, ENDPOINT_HEALTH_WATCH, server, st) &&
           router_add_routes(router, routes, COUNT_OF(routes), server, st);
}
