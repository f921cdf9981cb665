#include "symdb/native/table.h"

#include <stdatomic.h>
#include <zstd.h>

#include "pkg/base/cursor.h"
#include "pkg/base/hash.h"
#include "pkg/codec/utf8.h"

enum { MARK_SIZE = 8, CHECKSUM_SIZE = 8 };

static bool damaged(const char *part, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "%s of a table of names is damaged", part);
}

bool table_footer_size(struct str tail, uint64_t size, size_t *out, struct status *st) {
    if (tail.len < TABLE_TRAILER_SIZE)
        return damaged("the end", st);
    struct str trailer = str_slice(tail, tail.len - TABLE_TRAILER_SIZE, tail.len);
    *out = load_u32le((const uint8_t *)trailer.ptr + 12);
    return (str_has_prefix(trailer, STR(TABLE_MAGIC)) && *out >= TABLE_TRAILER_SIZE &&
            *out <= size) ||
           damaged("the end", st);
}

static bool read_id(struct cursor *in, struct build_id *out) {
    struct str bytes;
    if (!cursor_sized(in, &bytes))
        return false;
    *out = build_id_of_bytes(bytes);
    return out->len == bytes.len;
}

static bool read_segments(struct cursor *in, struct table_segments *out, struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count))
        return damaged("the footer", st);
    if (!vec_resize(out, count, st))
        return false;
    for (struct table_segment *s = out->at; count--; s++)
        if (!cursor_varint(in, &s->offset) || !cursor_varint(in, &s->address) ||
            !cursor_varint(in, &s->size))
            return damaged("the footer", st);
    return true;
}

static bool read_chunks(struct cursor *in, uint64_t room, struct table_footer *out,
                        struct status *st) {
    uint32_t count;
    if (!cursor_below(in, in->left / CHECKSUM_SIZE + 1, &count))
        return damaged("the footer", st);
    if (!vec_resize(&out->chunks, count, st))
        return false;
    uint64_t address = 0, offset = 0, step;
    for (struct table_chunk *c = out->chunks.at; count--; offset += c++->size) {
        if (!cursor_varint(in, &step) || __builtin_add_overflow(address, step, &address) ||
            !cursor_varint(in, &c->size) || !cursor_u64le(in, &c->checksum) || !c->size ||
            c->size > room - offset || c->size > 2 * (uint64_t)TABLE_MAX_CHUNK)
            return damaged("the footer", st);
        c->address = address;
        c->offset = offset;
    }
    return true;
}

static bool has_checksum(struct str bytes, uint64_t checksum) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    checksum = hash_checksum(bytes);
#endif
    return hash_checksum(bytes) == checksum;
}

bool table_footer_read(struct table_footer *footer, struct str tail, uint64_t size,
                       struct status *st) {
    *footer = (struct table_footer){0};
    size_t len;
    if (!table_footer_size(tail, size, &len, st))
        return false;
    struct str bytes = str_slice(tail, tail.len - len, tail.len);
    const uint8_t *end = (const uint8_t *)tail.ptr + tail.len;
    if (len > tail.len ||
        !has_checksum(str_slice(bytes, 0, len - CHECKSUM_SIZE), load_u64le(end - CHECKSUM_SIZE)))
        return damaged("the footer", st);
    uint32_t version = load_u32le(end - 16);
    if (version != TABLE_VERSION)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "a table of names has version %u, and this release reads %d", version,
                           TABLE_VERSION);
    struct cursor in = cursor_over(str_slice(bytes, 0, len - TABLE_TRAILER_SIZE));
    if (!read_id(&in, &footer->id) || !read_id(&in, &footer->lacking) ||
        !cursor_varint(&in, &footer->origins))
        return damaged("the footer", st);
    return read_segments(&in, &footer->segments, st) && read_chunks(&in, size - len, footer, st);
}

void table_footer_release(struct table_footer *footer) {
    vec_release(&footer->segments);
    vec_release(&footer->chunks);
}

bool table_check(struct table_footer *footer, struct str table, struct status *st) {
    if (!table_footer_read(footer, table, table.len, st))
        return false;
    for (size_t i = 0; i < footer->chunks.len; i++) {
        const struct table_chunk *chunk = &footer->chunks.at[i];
        if (!has_checksum(str_bytes(table.ptr + chunk->offset, chunk->size), chunk->checksum))
            return damaged("a chunk", st);
    }
    return true;
}

/* How many of the items, which ascend by their first member, begin at or before `key`. */
static size_t count_up_to(const void *items, size_t count, size_t size, uint64_t key) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

bool table_address_at(const struct table_footer *footer, uint64_t offset, uint64_t *address) {
    const struct table_segments *all = &footer->segments;
    size_t count = count_up_to(all->at, all->len, sizeof *all->at, offset);
    if (!count)
        return false;
    const struct table_segment *segment = &all->at[count - 1];
    *address = offset - segment->offset + segment->address;
    return offset - segment->offset < segment->size;
}

bool table_chunk_of(const struct table_footer *footer, uint64_t address, uint32_t *chunk) {
    size_t count =
        count_up_to(footer->chunks.at, footer->chunks.len, sizeof *footer->chunks.at, address);
    *chunk = (uint32_t)count - 1;
    return count;
}

bool table_expand(const struct table_chunk *chunk, struct str stored, struct buf *out,
                  struct status *st) {
    static _Atomic(ZSTD_DCtx *) spare; /* making one takes about as long as a chunk does */
    unsigned long long size = ZSTD_getFrameContentSize(stored.ptr, stored.len);
    if (!has_checksum(stored, chunk->checksum) || size > TABLE_MAX_CHUNK)
        return damaged("a chunk", st);
    buf_release(out);
    if (!(out->ptr = mem_array_raw(size + 1, 1, st)))
        return false;
    out->cap = size + 1;
    ZSTD_DCtx *context = atomic_exchange(&spare, NULL);
    if (!context && !(context = ZSTD_createDCtx()))
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for zstd");
    size_t made = ZSTD_decompressDCtx(context, out->ptr, size, stored.ptr, stored.len);
    ZSTD_freeDCtx(atomic_exchange(&spare, context));
    out->len = made == size ? made : 0;
    return made == size || damaged("a chunk", st);
}

/* What follows the marks. Places count from its start. */
static bool body_of(struct str chunk, struct str *marks, struct str *body) {
    struct cursor in = cursor_over(chunk);
    uint32_t count;
    if (!cursor_u32le(&in, &count) || !cursor_bytes(&in, (uint64_t)count * MARK_SIZE, marks))
        return false;
    *body = str_bytes(in.next, in.left);
    return true;
}

static struct cursor cursor_at(struct str body, uint32_t place) {
    return cursor_over(str_slice(body, place, body.len));
}

/* The last mark at or before the address, or NULL. */
static const uint8_t *find_mark(struct str marks, uint64_t address) {
    const uint8_t *first = (const uint8_t *)marks.ptr;
    size_t low = 0, high = marks.len / MARK_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (load_u32le(first + middle * MARK_SIZE) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? first + (low - 1) * MARK_SIZE : NULL;
}

struct row {
    uint32_t scope, file;
    uint64_t line;
};

static bool find_row(struct str body, const uint8_t *mark, uint64_t address, struct row *row) {
    struct cursor in = cursor_at(body, load_u32le(mark + 4));
    uint64_t left = address - load_u32le(mark), head;
    uint32_t count;
    if (!cursor_below(&in, TABLE_RUN_ROWS + 1, &count))
        return false;
    for (int64_t step; count--; row->line += (uint64_t)step) {
        if (!cursor_varint(&in, &head))
            return false;
        if (head >> ROW_FLAG_BITS > left)
            return true;
        left -= head >> ROW_FLAG_BITS;
        if ((head & ROW_HAS_SCOPE && !cursor_below(&in, body.len, &row->scope)) ||
            (head & ROW_HAS_FILE && !cursor_below(&in, body.len, &row->file)) ||
            !cursor_zigzag(&in, &step))
            return false;
    }
    return true;
}

/* Turns the row into that of the call which its scope was inlined at. */
static bool step_out(struct str body, struct row *row, struct table_frame *frame) {
    struct cursor in = cursor_at(body, row->scope);
    frame->file = row->file;
    frame->line = (int64_t)(row->line & INT64_MAX);
    if (!cursor_below(&in, body.len, &frame->function) || !cursor_below(&in, body.len, &row->scope))
        return false;
    return !row->scope ||
           (cursor_below(&in, body.len, &row->file) && cursor_varint(&in, &row->line));
}

bool table_frames(struct str chunk, uint64_t address, struct table_frame frames[TABLE_MAX_DEPTH],
                  size_t *count, struct status *st) {
    struct str marks, body;
    struct row row = {0};
    *count = 0;
    if (!body_of(chunk, &marks, &body))
        return damaged("a chunk", st);
    const uint8_t *mark = find_mark(marks, address);
    if (mark && !find_row(body, mark, address, &row))
        return damaged("a row", st);
    while (row.scope)
        if (*count == TABLE_MAX_DEPTH || !step_out(body, &row, &frames[(*count)++]))
            return damaged("a scope", st);
    return true;
}

static bool text_at(struct str body, uint32_t place, struct str *out) {
    struct cursor in = cursor_at(body, place);
    return cursor_sized(&in, out) && out->len <= TABLE_MAX_TEXT && utf8_is_clean(*out);
}

bool table_function(struct str chunk, const struct table_frame *frame, struct table_function *out,
                    struct status *st) {
    struct str marks, body;
    uint32_t name, system_name;
    if (!body_of(chunk, &marks, &body))
        return damaged("a chunk", st);
    struct cursor in = cursor_at(body, frame->function);
    return (cursor_below(&in, body.len, &name) && cursor_below(&in, body.len, &system_name) &&
            cursor_size(&in, &out->start_line) && text_at(body, name, &out->name) &&
            text_at(body, system_name, &out->system_name) &&
            text_at(body, frame->file, &out->file)) ||
           damaged("a function", st);
}
