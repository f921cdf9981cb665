#include "pkg/rpc/http/resolve.h"

#include "pkg/rpc/dispatch/access.h"
#include "pkg/rpc/header.h"

static const struct media_type {
    const char *name;
    enum protocol protocol;
    bool json;
} media_types[] = {
    {"application/proto", PROTOCOL_CONNECT, false},
    {"application/json", PROTOCOL_CONNECT, true},
    {"application/connect+proto", PROTOCOL_CONNECT_STREAM, false},
    {"application/grpc", PROTOCOL_GRPC, false},
    {"application/grpc+proto", PROTOCOL_GRPC, false},
    {"application/grpc+json", PROTOCOL_GRPC, true},
    {"application/grpc-web", PROTOCOL_GRPC_WEB, false},
    {"application/grpc-web+proto", PROTOCOL_GRPC_WEB, false},
    {"application/grpc-web+json", PROTOCOL_GRPC_WEB, true},
};

#define UNARY_TYPES \
    "application/grpc, application/grpc+json, application/grpc+proto, application/grpc-web, " \
    "application/grpc-web+json, application/grpc-web+proto, application/json, application/proto"
#define STREAM_TYPES "application/connect+proto, application/grpc, application/grpc-web"

static struct str header(const struct call *call, const char *name) {
    return rpc_call_header(&call->view, name);
}

static const struct media_type *find_media_type(const struct call *call) {
    struct str name = header_main_value(header(call, "content-type"));
    for (size_t i = 0; i < COUNT_OF(media_types); i++)
        if (header_is(name, media_types[i].name))
            return &media_types[i];
    return NULL;
}

static bool is_grpc(enum protocol protocol) {
    return protocol == PROTOCOL_GRPC || protocol == PROTOCOL_GRPC_WEB;
}

static void use_media_type(struct call *call, struct reply *reply, const struct media_type *type) {
    call->json = type->json;
    reply->protocol = type->protocol;
    reply->content_type = type->name;
    /* Clients compare the reply's type with their own, to the letter. */
    static const char with_charset[] = "application/json; charset=utf-8";
    if (header_is(header(call, "content-type"), with_charset))
        reply->content_type = with_charset;
}

static bool choose_connect(struct call *call, struct reply *reply, const struct media_type *type,
                           int *http_status) {
    bool unary = call->endpoint->kind == ENDPOINT_UNARY;
    if (type && type->protocol == (unary ? PROTOCOL_CONNECT : PROTOCOL_CONNECT_STREAM)) {
        use_media_type(call, reply, type);
        return true;
    }
    *http_status = 415;
    reply_add_header(reply, "accept-post", unary ? STR(UNARY_TYPES) : STR(STREAM_TYPES));
    return status_fail(&call->status, STATUS_INVALID_ARGUMENT,
                       "the Content-Type must be %s or gRPC's, not \"%.*s\"",
                       unary ? "application/json, application/proto" : "application/connect+proto",
                       STR_ARG(header(call, "content-type")));
}

static bool wrong_method(struct call *call, struct reply *reply, int *http_status) {
    const struct router *router = call->server->options.router;
    bool gets = router_find_route(router, "GET", call->path) != NULL;
    bool posts = router_find_route(router, "POST", call->path) != NULL;
    const char *allowed = "POST";
    if (gets)
        allowed = posts ? "GET, HEAD, POST" : "GET, HEAD";
    *http_status = 405;
    reply_add_header(reply, "allow", str_from(allowed));
    return status_fail(&call->status, STATUS_UNIMPLEMENTED, "%.*s takes %s, not %.*s",
                       STR_ARG(call->path), allowed, STR_ARG(call->method));
}

static bool find_endpoint(struct call *call, struct reply *reply, int *http_status) {
    const struct router *router = call->server->options.router;
    const struct media_type *type = find_media_type(call);
    const struct endpoint *method = router_find_method(router, call->path);
    const char *verb = str_is(call->method, "HEAD") ? "GET" : call->method.ptr;
    bool is_post = str_is(call->method, "POST");

    if (is_post && type && is_grpc(type->protocol)) {
        use_media_type(call, reply, type);
        call->endpoint = method;
        if (!method)
            return status_fail(&call->status, STATUS_UNIMPLEMENTED, "no method %.*s",
                               STR_ARG(call->path));
        return true;
    }
    call->endpoint = router_find_route(router, verb, call->path);
    if (call->endpoint)
        return true;
    if (is_post && method) {
        call->endpoint = method;
        return choose_connect(call, reply, type, http_status);
    }
    if (method || router_find_route(router, NULL, call->path))
        return wrong_method(call, reply, http_status);
    call->endpoint = router_find_prefix(router, verb, call->path);
    if (call->endpoint)
        return true;
    *http_status = 404;
    return status_fail(&call->status, is_post ? STATUS_UNIMPLEMENTED : STATUS_NOT_FOUND,
                       "nothing is served at %.*s", STR_ARG(call->path));
}

static bool read_grpc_headers(struct call *call, enum protocol protocol, int64_t *timeout) {
    struct status *st = &call->status;
    call->accepts_gzip = header_accepts_gzip(header(call, "grpc-accept-encoding"));
    if (!header_read_encoding(header(call, "grpc-encoding"), &call->compression, st))
        return false;
    if (protocol == PROTOCOL_GRPC) /* as on the gRPC port: compressed only if the request was */
        call->accepts_gzip &= call->compression == COMPRESSION_GZIP;
    struct str time = header(call, "grpc-timeout");
    return !time.len || header_read_grpc_timeout(time, timeout, st);
}

static bool read_protocol_headers(struct call *call, enum protocol protocol, int64_t *timeout) {
    struct status *st = &call->status;
    if (is_grpc(protocol))
        return read_grpc_headers(call, protocol, timeout);
    call->accepts_gzip = header_accepts_gzip(header(call, "accept-encoding"));
    if (protocol == PROTOCOL_PLAIN)
        return true;
    const char *encoding =
        protocol == PROTOCOL_CONNECT ? "content-encoding" : "connect-content-encoding";
    if (!header_read_encoding(header(call, encoding), &call->compression, st))
        return false;
    struct str version = header(call, "connect-protocol-version");
    if (version.len && !str_is(version, "1"))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "Connect-Protocol-Version must be 1, not \"%.*s\"", STR_ARG(version));
    struct str time = header(call, "connect-timeout-ms");
    return !time.len || header_read_connect_timeout(time, timeout, st);
}

static bool check_host(struct call *call) {
    return access_check_host(header(call, "host"), call->server->options.allowed_hosts,
                             &call->status);
}

/* Beyond loopback a server cannot know its own names, so programs may use any Host. But a browser
 * may reach it too, through a container's port, a tunnel or an office's network. So the Host is
 * checked for a request that could be a page's. */
static bool check_rebinding(struct call *call, bool is_get) {
    bool is_guarded = call->server->tls || call->view.grant.name.len;
    return is_guarded || call->endpoint->access == RPC_PUBLIC ||
           !access_may_be_rebound(&call->view, is_get) || check_host(call);
}

bool resolve_request(struct call *call, struct reply *reply, bool checks_host, int *http_status) {
    struct status *st = &call->status;
    if (!find_endpoint(call, reply, http_status))
        return false;
    if (checks_host && !check_host(call))
        return false;
    bool is_get = !str_is(call->method, "POST");
    bool is_for_any_origin = is_get && call->endpoint->access == RPC_PUBLIC;
    if (!is_for_any_origin && !access_check_origin(&call->view, is_get, st))
        return false;
    int64_t timeout = -1;
    return read_protocol_headers(call, reply->protocol, &timeout) && call_admit(call, timeout) &&
           check_rebinding(call, is_get);
}
