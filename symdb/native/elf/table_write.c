#include "symdb/native/elf/table_write.h"

#include <zstd.h>

enum { CHUNK_SIZE = 128 << 10, ZSTD_LEVEL = 6 };

/* Where something lies in the chunk under way, if it is there. */
struct copy {
    uint32_t chunk; /* its number, plus 1 */
    uint32_t place;
};

struct row {
    uint64_t address;
    struct code_place place; /* with places in the chunk */
};

struct writer {
    const struct code *code;
    struct table_footer *footer;
    struct buf *out;
    ZSTD_CCtx *zstd;
    struct copy *texts, *functions, *scopes;

    uint64_t first; /* the chunk's address */
    struct buf marks, body, plain;
    struct row run[TABLE_RUN_ROWS];
    size_t run_len;
};

static bool is_here(const struct writer *w, const struct copy *copy) {
    return copy->chunk == w->footer->chunks.len + 1;
}

static void begin_copy(const struct writer *w, struct copy *copy) {
    *copy = (struct copy){(uint32_t)w->footer->chunks.len + 1, (uint32_t)w->body.len};
}

static uint32_t put_text(struct writer *w, uint32_t text) {
    if (text && !is_here(w, &w->texts[text])) {
        begin_copy(w, &w->texts[text]);
        buf_sized(&w->body, w->code->texts.at[text]);
    }
    return w->texts[text].place;
}

static uint32_t put_function(struct writer *w, uint32_t id) {
    if (!is_here(w, &w->functions[id])) {
        struct code_function function = w->code->functions.at[id];
        uint32_t name = put_text(w, function.name);
        uint32_t system_name = put_text(w, function.system_name);
        begin_copy(w, &w->functions[id]);
        buf_varints(&w->body, name, system_name, function.start_line);
    }
    return w->functions[id].place;
}

static uint32_t put_scope(struct writer *w, uint32_t id) {
    uint32_t path[TABLE_MAX_DEPTH];
    size_t depth = 0;
    for (uint32_t at = id; at && !is_here(w, &w->scopes[at]);) {
        path[depth++] = at;
        at = w->code->scopes.at[at].call.scope;
    }
    while (depth--) {
        struct code_scope scope = w->code->scopes.at[path[depth]];
        uint32_t function = put_function(w, scope.function);
        uint32_t file = put_text(w, scope.call.file);
        begin_copy(w, &w->scopes[path[depth]]);
        buf_varints(&w->body, function, w->scopes[scope.call.scope].place);
        if (scope.call.scope)
            buf_varints(&w->body, file, scope.call.line);
    }
    return w->scopes[id].place;
}

static void end_run(struct writer *w) {
    if (!w->run_len)
        return;
    struct row before = {.address = w->run[0].address};
    buf_u32le(&w->marks, (uint32_t)(before.address - w->first));
    buf_u32le(&w->marks, (uint32_t)w->body.len);
    buf_varint(&w->body, w->run_len);
    for (const struct row *row = w->run; row < w->run + w->run_len; before = *row++) {
        unsigned flags = (row->place.scope != before.place.scope ? ROW_HAS_SCOPE : 0U) |
                         (row->place.file != before.place.file ? ROW_HAS_FILE : 0U);
        buf_varint(&w->body, (row->address - before.address) << ROW_FLAG_BITS | flags);
        if (flags & ROW_HAS_SCOPE)
            buf_varint(&w->body, row->place.scope);
        if (flags & ROW_HAS_FILE)
            buf_varint(&w->body, row->place.file);
        buf_zigzag(&w->body, (int64_t)row->place.line - before.place.line);
    }
    w->run_len = 0;
}

static bool end_chunk(struct writer *w, struct status *st) {
    end_run(w);
    w->plain.len = 0;
    buf_u32le(&w->plain, (uint32_t)(w->marks.len / 8));
    buf_str(&w->plain, buf_view(&w->marks));
    buf_str(&w->plain, buf_view(&w->body));
    size_t room = ZSTD_compressBound(w->plain.len);
    (void)buf_reserve(w->out, room);
    if (!buf_ok(&w->marks, st) || !buf_ok(&w->body, st) || !buf_ok(&w->plain, st) ||
        !buf_ok(w->out, st))
        return false;
    char *to = w->out->ptr + w->out->len;
    size_t size = ZSTD_compressCCtx(w->zstd, to, room, w->plain.ptr, w->plain.len, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "zstd: %s", ZSTD_getErrorName(size));
    struct table_chunk chunk = {w->first, w->out->len, size, hash_checksum(str_bytes(to, size))};
    w->out->len += size;
    w->marks.len = w->body.len = 0;
    return vec_push(&w->footer->chunks, chunk, st);
}

static bool add_row(struct writer *w, uint64_t address, struct code_place place,
                    struct status *st) {
    bool is_full = w->body.len >= CHUNK_SIZE || address - w->first > UINT32_MAX;
    if (w->body.len && is_full && !end_chunk(w, st))
        return false;
    if (!w->body.len) {
        w->first = address;
        buf_byte(&w->body, 0); /* the empty text, where no scope can lie */
    }
    place.scope = put_scope(w, place.scope);
    place.file = put_text(w, place.file);
    w->run[w->run_len++] = (struct row){address, place};
    if (w->run_len == TABLE_RUN_ROWS)
        end_run(w);
    return true;
}

static bool write_chunks(struct writer *w, struct status *st) {
    const struct code_span *spans = w->code->spans.at;
    size_t count = w->code->spans.len;
    for (size_t i = 0; i < count; i++) {
        uint64_t end = spans[i].start + spans[i].size;
        bool has_gap = i + 1 == count || spans[i + 1].start != end;
        if (!add_row(w, spans[i].start, spans[i].place, st) ||
            (has_gap && !add_row(w, end, (struct code_place){0}, st)))
            return false;
    }
    return !count || end_chunk(w, st);
}

static void write_footer(const struct table_footer *footer, struct buf *out) {
    size_t start = out->len;
    buf_sized(out, str_bytes(footer->id.bytes, footer->id.len));
    buf_sized(out, str_bytes(footer->lacking.bytes, footer->lacking.len));
    buf_varints(out, footer->origins, footer->segments.len);
    for (size_t i = 0; i < footer->segments.len; i++) {
        struct table_segment segment = footer->segments.at[i];
        buf_varints(out, segment.offset, segment.address, segment.size);
    }
    buf_varint(out, footer->chunks.len);
    for (size_t i = 0; i < footer->chunks.len; i++) {
        const struct table_chunk *chunk = &footer->chunks.at[i];
        buf_varints(out, chunk->address - (i ? chunk[-1].address : 0), chunk->size);
        buf_u64le(out, chunk->checksum);
    }
    size_t size = out->len - start + TABLE_TRAILER_SIZE;
    buf_text(out, TABLE_MAGIC);
    buf_u32le(out, TABLE_VERSION);
    buf_u32le(out, (uint32_t)size);
    buf_u64le(out, hash_checksum(str_slice(buf_view(out), start, out->len)));
}

bool table_write(const struct code *code, struct table_footer *footer, struct buf *out,
                 struct status *st) {
    struct writer w = {.code = code, .footer = footer, .out = out};
    w.texts =
        mem_array(code->texts.len + code->functions.len + code->scopes.len, sizeof *w.texts, st);
    if (!w.texts)
        return false;
    w.functions = w.texts + code->texts.len;
    w.scopes = w.functions + code->functions.len;
    w.zstd = ZSTD_createCCtx();
    bool ok = w.zstd ? write_chunks(&w, st)
                     : status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for zstd");
    if (ok)
        write_footer(footer, out);
    ZSTD_freeCCtx(w.zstd);
    mem_free(w.texts);
    buf_release(&w.marks);
    buf_release(&w.body);
    buf_release(&w.plain);
    return ok && buf_ok(out, st);
}
