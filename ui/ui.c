#include "ui/ui.h"

#include <inttypes.h>

#include "pkg/base/hash.h"
#include "pkg/base/mem.h"

#define PREFIX "/ui/"

/* Only our own files run, and no string can be turned into markup. */
#define POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types graphviz"

enum { HTTP_NOT_MODIFIED = 304 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator */
#define UI_FILE(name, symbol) extern const char symbol[];
#include "ui/files.inc"
#undef UI_FILE

static const struct file {
    const char *name, *text;
} files[] = {
#define UI_FILE(name, symbol) {name, symbol},
#include "ui/files.inc"
};

static const char *content_type(struct str name) {
    if (str_has_suffix(name, STR(".js")))
        return "text/javascript; charset=utf-8";
    if (str_has_suffix(name, STR(".css")))
        return "text/css; charset=utf-8";
    return str_has_suffix(name, STR(".svg")) ? "image/svg+xml" : "text/html; charset=utf-8";
}

/* Browsers ask again each time, so that no two releases' modules are ever mixed. */
static bool send_file(const struct file *file, struct rpc_call *call,
                      struct route_response *response, struct status *st) {
    struct str text = str_from(file->text);
    const char *tag = arena_printf(call->arena, st, "\"%016" PRIx64 "\"", hash_checksum(text));
    if (!tag)
        return false;
    *response = (struct route_response){.content_type = content_type(str_from(file->name)),
                                        .headers = {{STR("content-security-policy"), STR(POLICY)},
                                                    {STR("cache-control"), STR("no-cache")},
                                                    {STR("etag"), str_from(tag)}}};
    if (str_contains(rpc_call_header(call, "if-none-match"), str_from(tag)))
        response->status = HTTP_NOT_MODIFIED;
    else
        buf_str(&response->body, text);
    return buf_ok(&response->body, st);
}

static bool route_file(void *self, struct rpc_call *call, const struct route_request *request,
                       struct route_response *response, struct status *st) {
    (void)self;
    struct str path = request->path;
    struct str name =
        str_is(path, "/") ? STR("index.html") : str_slice(path, strlen(PREFIX), path.len);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (str_is(name, files[i].name))
            return send_file(&files[i], call, response, st);
    return status_fail(st, STATUS_NOT_FOUND, "the page has no file \"%.*s\"", STR_ARG(name));
}

static bool route_start(void *self, struct rpc_call *call, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    (void)call, (void)request;
    const size_t *file_count = self;
    *response = (struct route_response){.content_type = "application/json",
                                        .headers = {{STR("cache-control"), STR("no-cache")}}};
    buf_printf(&response->body, "{\"files\":%zu}\n", *file_count);
    return buf_ok(&response->body, st);
}

bool ui_register(struct router *router, const size_t *file_count, struct status *st) {
    static const struct route routes[] = {{"GET", "/", RPC_PUBLIC, route_file},
                                          {"GET", PREFIX "start.json", RPC_PUBLIC, route_start},
                                          {"GET", PREFIX "*", RPC_PUBLIC, route_file}};
    return router_add_routes(router, routes, COUNT_OF(routes), (void *)file_count, st);
}
