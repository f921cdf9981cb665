#include "pkg/codec/json.h"

#include "pkg/bucket/cloud/document.h"
#include "pkg/codec/utf8.h"

enum { MAX_DEPTH = 16 };

struct walk {
    struct json_reader *reader;
    struct buf path;
    size_t depth;
    struct {
        size_t path_len; /* of its own name */
        bool is_object;
    } open[MAX_DEPTH + 1];
};

static bool next(struct walk *walk, struct json_token *token, struct status *st) {
    if (json_next(walk->reader, token, st))
        return true;
    if (st->code == STATUS_INVALID_ARGUMENT)
        st->code = STATUS_UNAVAILABLE;
    return false;
}

/* Keeps the path, and says whether the token is one to visit. */
static bool follow(struct walk *walk, struct json_token *token) {
    switch (token->kind) {
    case JSON_OBJECT:
    case JSON_ARRAY:
        walk->open[walk->depth].path_len = walk->path.len;
        walk->open[walk->depth++].is_object = token->kind == JSON_OBJECT;
        return false;
    case JSON_KEY:
        walk->path.len = walk->open[walk->depth - 1].path_len;
        if (walk->depth > 1)
            buf_byte(&walk->path, '.');
        buf_str(&walk->path, token->text);
        return false;
    case JSON_CLOSE:
        walk->path.len = walk->open[--walk->depth].path_len;
        token->text = STR("");
        return walk->open[walk->depth].is_object;
    default:
        return token->kind == JSON_STRING || token->kind == JSON_NUMBER;
    }
}

static bool visit_all(struct walk *walk, cloud_visitor *visit, void *arg, struct status *st) {
    struct json_token token;
    if (!next(walk, &token, st))
        return false;
    if (token.kind != JSON_OBJECT)
        return status_fail(st, STATUS_UNAVAILABLE, "the JSON is not an object");
    while (token.kind != JSON_END) {
        bool is_visited = follow(walk, &token);
        const char *name = buf_terminated(&walk->path);
        if (!buf_ok(&walk->path, st) || (is_visited && !visit(arg, name, token.text, st)))
            return false;
        if (!next(walk, &token, st))
            return false;
    }
    return true;
}

bool cloud_json_read(struct str document, cloud_visitor *visit, void *arg, struct status *st) {
    struct walk walk = {.reader = json_reader_new(utf8_without_bom(document), MAX_DEPTH, st)};
    bool ok = walk.reader && visit_all(&walk, visit, arg, st);
    json_reader_free(walk.reader);
    buf_release(&walk.path);
    return ok;
}
