#include "pkg/rpc/dispatch/reflection.h"

#include "pkg/base/intern.h"
#include "pkg/codec/wire.h"
#include "pkg/rpc/router.h"

/* Field numbers, of descriptor.proto and then of reflection.proto. */
enum { SET_FILE = 1, NAME = 1, FILE_PACKAGE = 2, FILE_DEPENDENCY = 3 };
enum { ASK_HOST = 1, ASK_FILE = 3, ASK_SYMBOL, ASK_EXTENSION, ASK_EXTENSION_NUMBERS, ASK_SERVICES };
enum { REPLY_HOST = 1, REPLY_REQUEST, REPLY_FILES = 4, REPLY_NUMBERS, REPLY_SERVICES, REPLY_ERROR };
enum { ITEM = 1, ERROR_CODE = 1, ERROR_MESSAGE = 2 };

/* Where the named things of a descriptor are. */
enum part { PART_FILE, PART_MESSAGE, PART_SERVICE, PART_LEAF };
static const struct {
    enum part parent;
    uint32_t field;
    enum part child;
} nestings[] = {
    {PART_FILE, 4, PART_MESSAGE},    {PART_FILE, 5, PART_LEAF},    {PART_FILE, 6, PART_SERVICE},
    {PART_MESSAGE, 2, PART_LEAF},    {PART_MESSAGE, 4, PART_LEAF}, {PART_SERVICE, 2, PART_LEAF},
    {PART_MESSAGE, 3, PART_MESSAGE},
};

struct reflection {
    const struct router *router;
    VEC(struct str) files;
    struct strtab symbols;
    struct ids symbol_files;
};

/* It belongs to the file that was added last, unless an earlier one has it too. */
static bool add_symbol(struct reflection *r, struct str name, struct status *st) {
    uint32_t id;
    if (!strtab_intern(&r->symbols, name, &id, st))
        return false;
    if (id < r->symbol_files.len)
        return true;
    return vec_push(&r->symbol_files, (uint32_t)r->files.len - 1, st);
}

/* `path` holds the name of the parent. It may recurse, since the descriptors are our own. */
static bool index_part(struct reflection *r, struct str descriptor, enum part part,
                       struct buf *path, struct status *st) {
    size_t parent_len = path->len;
    if (parent_len)
        buf_byte(path, '.');
    buf_str(path, wire_find(descriptor, part == PART_FILE ? FILE_PACKAGE : NAME));
    if (!buf_ok(path, st))
        return false;
    if (part != PART_FILE && !add_symbol(r, buf_view(path), st))
        return false;
    struct cursor c = cursor_over(descriptor);
    for (struct wire_field field; wire_next(&c, &field);) {
        for (size_t i = 0; i < COUNT_OF(nestings); i++) {
            bool is_nested = nestings[i].parent == part && nestings[i].field == field.number;
            if (is_nested && !index_part(r, field.bytes, nestings[i].child, path, st))
                return false;
        }
    }
    path->len = parent_len;
    return true;
}

static bool index_files(struct reflection *r, struct str descriptors, struct status *st) {
    struct buf path = {0};
    struct cursor c = cursor_over(descriptors);
    bool ok = true;
    for (struct wire_field field; ok && wire_next(&c, &field);)
        if (field.number == SET_FILE)
            ok = vec_push(&r->files, field.bytes, st) &&
                 index_part(r, field.bytes, PART_FILE, &path, st);
    buf_release(&path);
    if (ok && c.left)
        return status_fail(st, STATUS_INTERNAL, "the descriptor set is malformed");
    return ok;
}

struct reflection *reflection_new(struct str descriptors, struct router *router,
                                  struct status *st) {
    static const struct rpc_method method = {.name = "ServerReflectionInfo", .access = RPC_PUBLIC};
    static const struct rpc_service services[] = {
        {.name = "grpc.reflection.v1.ServerReflection", .methods = &method, .method_count = 1},
        {.name = "grpc.reflection.v1alpha.ServerReflection", .methods = &method, .method_count = 1},
    };
    struct reflection *r = mem_new(struct reflection, st);
    if (!r)
        return NULL;
    r->router = router;
    if (index_files(r, descriptors, st) &&
        router_add_streams(router, &services[0], ENDPOINT_REFLECTION, NULL, st) &&
        router_add_streams(router, &services[1], ENDPOINT_REFLECTION, NULL, st))
        return r;
    reflection_free(r);
    return NULL;
}

void reflection_free(struct reflection *reflection) {
    if (!reflection)
        return;
    vec_release(&reflection->files);
    strtab_release(&reflection->symbols);
    vec_release(&reflection->symbol_files);
    mem_free(reflection);
}

static bool find_file(const struct reflection *r, struct str name, uint32_t *file) {
    for (*file = 0; *file < r->files.len; ++*file)
        if (str_equal(wire_find(r->files.at[*file], NAME), name))
            return true;
    return false;
}

/* The file, and after it all that it imports, directly or not. */
static bool write_files(const struct reflection *r, uint32_t first, struct buf *out,
                        struct status *st) {
    struct numtab files = {0};
    uint32_t id, import;
    bool ok = numtab_intern(&files, first, &id, st);
    size_t begun = wire_begin(out, REPLY_FILES);
    for (size_t i = 0; ok && i < files.len; i++) {
        struct str file = r->files.at[files.at[i]];
        wire_put_bytes(out, ITEM, file);
        struct cursor c = cursor_over(file);
        for (struct wire_field field; ok && wire_next(&c, &field);)
            if (field.number == FILE_DEPENDENCY && find_file(r, field.bytes, &import))
                ok = numtab_intern(&files, import, &id, st);
    }
    wire_end(out, begun);
    numtab_release(&files);
    return ok;
}

static void write_services(const struct reflection *r, struct buf *out) {
    size_t list = wire_begin(out, REPLY_SERVICES);
    const struct rpc_service *previous = NULL;
    for (size_t i = 0; i < r->router->endpoints.len; i++) {
        const struct rpc_service *service = r->router->endpoints.at[i].service;
        uint32_t id;
        if (service && service != previous &&
            strtab_find(&r->symbols, str_from(service->name), &id)) {
            size_t item = wire_begin(out, ITEM);
            wire_put_bytes(out, NAME, str_from(service->name));
            wire_end(out, item);
        }
        previous = service;
    }
    wire_end(out, list);
}

static void write_not_found(struct buf *out) {
    size_t begun = wire_begin(out, REPLY_ERROR);
    wire_put_varint(out, ERROR_CODE, STATUS_NOT_FOUND);
    wire_put_bytes(out, ERROR_MESSAGE, STR("no such file, symbol or extension"));
    wire_end(out, begun);
}

bool reflection_answer(const struct reflection *reflection, struct str request, struct buf *reply,
                       struct status *st) {
    struct wire_field ask = {0};
    struct cursor c = cursor_over(request);
    for (struct wire_field field; wire_next(&c, &field);)
        if (field.number >= ASK_FILE && field.number <= ASK_SERVICES)
            ask = field;
    if (c.left || !ask.number)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the bytes are not a ServerReflectionRequest");
    wire_put_bytes(reply, REPLY_HOST, wire_find(request, ASK_HOST));
    wire_put_bytes(reply, REPLY_REQUEST, request);

    uint32_t id;
    if (ask.number == ASK_FILE && find_file(reflection, ask.bytes, &id))
        return write_files(reflection, id, reply, st);
    bool is_symbol = strtab_find(&reflection->symbols, ask.bytes, &id);
    if (ask.number == ASK_SYMBOL && is_symbol)
        return write_files(reflection, reflection->symbol_files.at[id], reply, st);
    if (ask.number == ASK_SERVICES) {
        write_services(reflection, reply);
    } else if (ask.number == ASK_EXTENSION_NUMBERS && is_symbol) { /* proto3 has none */
        size_t begun = wire_begin(reply, REPLY_NUMBERS);
        wire_put_bytes(reply, NAME, ask.bytes);
        wire_end(reply, begun);
    } else {
        write_not_found(reply);
    }
    return true;
}
