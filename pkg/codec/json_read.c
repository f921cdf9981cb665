/* A pull reader on top of yajl, which calls back for each token.
 *
 * - yajl is fed a piece of the document at a time, and its tokens wait in a queue. The queue is
 *   refilled only when it is empty, so memory follows the longest token and not the document.
 * - Each refill writes the tokens' text into the other of two buffers. The text of the token before
 *   therefore stays valid across one refill.
 * - A failure is reported only after the tokens that came before it have been taken.
 * - All of yajl's memory is on the list `blocks`, and is freed from there. */
#include <math.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <yajl/yajl_parse.h>

#include "pkg/base/vec.h"
#include "pkg/codec/json.h"

enum { PIECE = 8192 };

struct queued {
    enum json_kind kind;
    size_t text_at, text_len, offset;
};

struct block {
    LIST_ENTRY(block) link;
    alignas(max_align_t) char bytes[];
};

struct json_reader {
    yajl_handle parser;
    LIST_HEAD(, block) blocks; /* all of the parser's memory */
    jmp_buf out_of_memory;
    struct str document;
    size_t fed, depth, max_depth, last_offset;
    bool finished, ends_early;
    VEC(struct queued) queue;
    size_t taken;
    struct buf texts[2];
    unsigned current_text;
    struct status failure; /* reported once the tokens before it are taken */
};

static struct block *block_of(void *bytes) {
    return bytes ? (struct block *)((char *)bytes - offsetof(struct block, bytes)) : NULL;
}

/* yajl copies a long token twice, and does not check what its allocator returns. So a refusal jumps
 * out of it, and the parser is never entered again, not even to free it. */
static void *on_realloc(void *arg, void *bytes, size_t size) {
    struct json_reader *r = arg;
    struct block *old = block_of(bytes);
    if (old)
        LIST_REMOVE(old, link);
    struct block *block = mem_resize(old, sizeof *block + size, 1, &r->failure);
    if (!block) {
        mem_free(old);
        longjmp(r->out_of_memory, 1);
    }
    LIST_INSERT_HEAD(&r->blocks, block, link);
    return block->bytes;
}

static void *on_malloc(void *arg, size_t size) {
    return on_realloc(arg, NULL, size);
}

static void on_free(void *arg, void *bytes) {
    (void)arg;
    struct block *block = block_of(bytes);
    if (block)
        LIST_REMOVE(block, link);
    mem_free(block);
}

/* Of the byte before `offset`, which is the last that the parser took. */
static size_t line_at(const struct json_reader *r, size_t offset) {
    return 1 + str_count(str_slice(r->document, 0, offset ? offset - 1 : 0), '\n');
}

static size_t position(const struct json_reader *r) {
    return r->fed + yajl_get_bytes_consumed(r->parser);
}

static int enqueue(void *arg, enum json_kind kind, const void *text, size_t len) {
    struct json_reader *r = arg;
    struct buf *texts = &r->texts[r->current_text];
    struct queued token = {kind, texts->len, len, position(r)};
    buf_add(texts, text, len);
    buf_byte(texts, '\0');
    if ((kind == JSON_OBJECT || kind == JSON_ARRAY) && ++r->depth > r->max_depth)
        return status_fail(&r->failure, STATUS_INVALID_ARGUMENT,
                           "JSON line %zu: nested more than %zu deep", line_at(r, token.offset),
                           r->max_depth);
    r->depth -= kind == JSON_CLOSE;
    return buf_ok(texts, &r->failure) && vec_push(&r->queue, token, &r->failure);
}

static int on_null(void *arg) {
    return enqueue(arg, JSON_NULL, NULL, 0);
}

static int on_boolean(void *arg, int value) {
    return enqueue(arg, value ? JSON_TRUE : JSON_FALSE, NULL, 0);
}

static int on_number(void *arg, const char *text, size_t len) {
    return enqueue(arg, JSON_NUMBER, text, len);
}

static int on_string(void *arg, const unsigned char *text, size_t len) {
    return enqueue(arg, JSON_STRING, text, len);
}

static int on_key(void *arg, const unsigned char *text, size_t len) {
    return enqueue(arg, JSON_KEY, text, len);
}

static int on_object(void *arg) {
    return enqueue(arg, JSON_OBJECT, NULL, 0);
}

static int on_array(void *arg) {
    return enqueue(arg, JSON_ARRAY, NULL, 0);
}

static int on_close(void *arg) {
    return enqueue(arg, JSON_CLOSE, NULL, 0);
}

static yajl_handle new_parser(struct json_reader *r) {
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_map_key = on_key,
        .yajl_start_map = on_object,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    return yajl_alloc(&callbacks, &(yajl_alloc_funcs){on_malloc, on_realloc, on_free, r}, r);
}

struct json_reader *json_reader_new(struct str document, size_t max_depth, struct status *st) {
    struct json_reader *r = mem_new(struct json_reader, st);
    if (!r)
        return NULL;
    r->document = document;
    r->max_depth = max_depth;
    return r;
}

void json_reader_free(struct json_reader *reader) {
    if (!reader)
        return;
    for (struct block *block = LIST_FIRST(&reader->blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        mem_free(block);
    }
    vec_release(&reader->queue);
    buf_release(&reader->texts[0]);
    buf_release(&reader->texts[1]);
    mem_free(reader);
}

static void note_syntax_error(struct json_reader *r) {
    unsigned char *text = yajl_get_error(r->parser, 0, NULL, 0);
    struct str cause = str_trim(str_from((const char *)text));
    status_set(&r->failure, STATUS_INVALID_ARGUMENT, "JSON line %zu: %.*s", line_at(r, position(r)),
               STR_ARG(cause));
    yajl_free_error(r->parser, text);
}

static void feed(struct json_reader *r) {
    if (!r->parser)
        r->parser = new_parser(r);
    /* yajl scans an unfinished token again with each piece, so pieces double until one ends. */
    for (size_t size = PIECE; !r->queue.len && !r->finished; size *= 2) {
        struct str piece = str_slice(r->document, r->fed, r->fed + size);
        yajl_status result = piece.len
                                 ? yajl_parse(r->parser, (const uint8_t *)piece.ptr, piece.len)
                                 : yajl_complete_parse(r->parser);
        if (result == yajl_status_error)
            note_syntax_error(r);
        r->ends_early = result == yajl_status_error && !piece.len;
        r->finished = !piece.len || result != yajl_status_ok;
        r->fed += piece.len;
    }
}

static void refill(struct json_reader *r) {
    r->current_text ^= 1;
    r->texts[r->current_text].len = r->queue.len = r->taken = 0;
    if (setjmp(r->out_of_memory))
        r->finished = true;
    else
        feed(r);
}

bool json_next(struct json_reader *reader, struct json_token *token, struct status *st) {
    if (reader->taken == reader->queue.len && !reader->finished)
        refill(reader);
    if (reader->taken < reader->queue.len) {
        const struct queued *next = &reader->queue.at[reader->taken++];
        token->kind = next->kind;
        token->text =
            (struct str){reader->texts[reader->current_text].ptr + next->text_at, next->text_len};
        reader->last_offset = next->offset;
        return true;
    }
    *token = (struct json_token){JSON_END, STR("")};
    if (reader->failure.code)
        *st = reader->failure;
    return !reader->failure.code;
}

bool json_skip(struct json_reader *reader, const struct json_token *first, struct status *st) {
    struct json_token token;
    for (size_t open = first->kind == JSON_OBJECT || first->kind == JSON_ARRAY; open;) {
        if (!json_next(reader, &token, st))
            return false;
        open += token.kind == JSON_OBJECT || token.kind == JSON_ARRAY;
        open -= token.kind == JSON_CLOSE || token.kind == JSON_END;
    }
    return true;
}

bool json_ends_early(const struct json_reader *reader) {
    return reader->ends_early;
}

size_t json_line(const struct json_reader *reader) {
    return line_at(reader, reader->last_offset);
}

static bool may_be_number(const struct json_token *token) {
    return token->kind == JSON_NUMBER || token->kind == JSON_STRING;
}

bool json_to_double(const struct json_token *token, double *out) {
    if (!may_be_number(token) || !token->text.len ||
        strspn(token->text.ptr, "0123456789+-.eE") != token->text.len)
        return false;
    char *end;
    *out = strtod(token->text.ptr, &end);
    return !*end && isfinite(*out);
}

bool json_to_i64(const struct json_token *token, int64_t *out) {
    double value;
    if (may_be_number(token) && str_to_i64(token->text, out))
        return true;
    if (!json_to_double(token, &value) || fabs(value) >= 0x1p53 || value != trunc(value))
        return false;
    *out = (int64_t)value;
    return true;
}

bool json_to_u64(const struct json_token *token, uint64_t *out) {
    int64_t value;
    if (may_be_number(token) && str_to_u64(token->text, out))
        return true;
    if (!json_to_i64(token, &value) || value < 0)
        return false;
    *out = (uint64_t)value;
    return true;
}
