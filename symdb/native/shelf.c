#include "symdb/native/shelf.h"

#include "pkg/base/cancel.h"
#include "pkg/base/size.h"
#include "pkg/sys/file.h"
#include "pkg/sys/pool.h"

enum {
    FOOTER_GUESS = 64 << 10,
    REMOTE_GAP = 512 << 10, /* so much is fetched in vain to save a request */
    BATCH_SIZE = 16 << 20,
};

enum cache_kind { KIND_FOOTER, KIND_CHUNK };

bool table_blame(const struct open_table *table, struct status *st) {
    const struct table_place *place = &table->place;
    if (place->bucket && (st->code == STATUS_DATA_LOSS || st->code == STATUS_FAILED_PRECONDITION))
        status_prefix(st, "%s", upload_key_of_table(place->tenant, &place->id).text);
    return false;
}

static bool read_ranges(const struct table_place *place, const struct bucket_range *ranges,
                        size_t count, struct status *st) {
    if (place->bucket)
        return bucket_read(place->bucket, upload_key_of_table(place->tenant, &place->id).text,
                           ranges, count, st);
    for (size_t i = 0; i < count; i++)
        if (!file_read_at(place->fd, place->offset + ranges[i].offset, ranges[i].into,
                          ranges[i].len, st))
            return false;
    return true;
}

static bool read_tail(const struct table_place *place, size_t len, struct buf *out,
                      struct status *st) {
    out->len = 0;
    if (!buf_reserve(out, len))
        return buf_ok(out, st);
    out->len = len;
    return read_ranges(place, &(struct bucket_range){place->size - len, len, out->ptr}, 1, st);
}

static bool read_footer(const struct open_table *table, struct buf *tail, struct table_footer *out,
                        struct status *st) {
    const struct table_place *place = &table->place;
    size_t size;
    if (!read_tail(place, size_min(place->size, FOOTER_GUESS), tail, st))
        return false;
    if (!table_footer_size(buf_view(tail), place->size, &size, st))
        return table_blame(table, st);
    if (size > tail->len && !read_tail(place, size, tail, st))
        return false;
    return table_footer_read(out, buf_view(tail), place->size, st) || table_blame(table, st);
}

static void free_footer(void *footer) {
    table_footer_release(footer);
    mem_free(footer);
}

static bool load_footer(void *table, struct cache_value *out, struct status *st) {
    struct table_footer *footer = mem_new(struct table_footer, st);
    if (!footer)
        return false;
    struct buf tail = {0};
    bool ok = read_footer(table, &tail, footer, st);
    buf_release(&tail);
    size_t size = sizeof *footer + vec_size(&footer->segments) + vec_size(&footer->chunks);
    if (ok)
        *out = (struct cache_value){footer, size, free_footer, false};
    else
        free_footer(footer);
    return ok;
}

bool table_open(struct open_table *table, const struct table_place *place, struct cache *cache,
                struct status *st) {
    *table = (struct open_table){.place = *place, .cache = cache};
    struct cache_key key = {place->id, 0, KIND_FOOTER};
    if (!vec_reserve(&table->pins, 1, st))
        return false;
    table->footer = cache_get(cache, &key, load_footer, table, table->pins.at, st);
    if (!table->footer)
        return false;
    table->pins.len++;
    size_t count = table->footer->chunks.len;
    return (table->chunks = mem_array(count, sizeof *table->chunks, st)) &&
           (table->is_wanted = mem_array(count, sizeof *table->is_wanted, st));
}

void table_close(struct open_table *table) {
    cache_pins_release(&table->pins);
    mem_free(table->chunks);
    mem_free(table->is_wanted);
}

/* A chunk that is not at hand. */
struct missing {
    uint32_t chunk;
    size_t at; /* in the batch's bytes */
    struct cache_pin *pin;
};

struct batch {
    struct open_table *table;
    VEC(struct missing) missing;
    VEC(struct bucket_range) ranges;
    size_t size;
    char *bytes;
};

static void free_chunk(void *chunk) {
    buf_release(chunk);
    mem_free(chunk);
}

static bool expand_chunk(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct batch *batch = arg;
    struct open_table *table = batch->table;
    struct missing *missing = &batch->missing.at[i];
    const struct table_chunk *chunk = &table->footer->chunks.at[missing->chunk];
    struct buf *plain = mem_new(struct buf, st);
    if (!plain)
        return false;
    if (!table_expand(chunk, str_bytes(batch->bytes + missing->at, chunk->size), plain, st)) {
        free_chunk(plain);
        return table_blame(table, st);
    }
    struct cache_key key = {table->place.id, missing->chunk, KIND_CHUNK};
    struct cache_value value = {plain, plain->cap, free_chunk, false};
    struct cache_pin *pin;
    if (!(plain = cache_put(table->cache, &key, value, &pin, st)))
        return false;
    missing->pin = pin;
    table->chunks[missing->chunk] = buf_view(plain);
    return true;
}

static bool load_batch(struct batch *batch, struct status *st) {
    struct open_table *table = batch->table;
    if (!batch->missing.len)
        return true;
    if (!vec_reserve(&table->pins, batch->missing.len, st) ||
        !(batch->bytes = mem_array_raw(batch->size, 1, st)))
        return false;
    for (size_t i = 0, at = 0; i < batch->ranges.len; at += batch->ranges.at[i++].len)
        batch->ranges.at[i].into = batch->bytes + at;
    bool ok = read_ranges(&table->place, batch->ranges.at, batch->ranges.len, st) &&
              pool_for(pool_current(), batch->missing.len, expand_chunk, batch, st);
    for (size_t i = 0; i < batch->missing.len; i++)
        table->pins.at[table->pins.len++] = batch->missing.at[i].pin;
    mem_free(batch->bytes);
    batch->missing.len = batch->ranges.len = batch->size = 0;
    return ok;
}

static bool add_missing(struct batch *batch, uint32_t number, struct status *st) {
    const struct table_place *place = &batch->table->place;
    const struct table_chunk *chunk = &batch->table->footer->chunks.at[number];
    uint64_t widest = place->bucket && bucket_is_remote(place->bucket) ? REMOTE_GAP : 0;
    struct bucket_range *last = batch->ranges.len ? &batch->ranges.at[batch->ranges.len - 1] : NULL;
    uint64_t gap = last ? chunk->offset - last->offset - last->len : UINT64_MAX;
    if (last && gap <= widest) {
        last->len += gap + chunk->size;
        batch->size += gap;
    } else if (!vec_push(&batch->ranges, ((struct bucket_range){chunk->offset, chunk->size, NULL}),
                         st)) {
        return false;
    }
    struct missing missing = {.chunk = number, .at = batch->size};
    batch->size += chunk->size;
    return vec_push(&batch->missing, missing, st) &&
           (batch->size < BATCH_SIZE || load_batch(batch, st));
}

static bool want_chunk(struct batch *batch, uint32_t number, struct status *st) {
    struct open_table *table = batch->table;
    struct cache_key key = {table->place.id, number, KIND_CHUNK};
    if (!vec_reserve(&table->pins, 1, st))
        return false;
    const struct buf *plain = cache_find(table->cache, &key, &table->pins.at[table->pins.len]);
    if (!plain)
        return add_missing(batch, number, st);
    table->pins.len++;
    table->chunks[number] = buf_view(plain);
    return true;
}

bool table_load_wanted(struct open_table *table, struct status *st) {
    struct batch batch = {.table = table};
    bool ok = true;
    for (uint32_t i = 0; ok && i < table->footer->chunks.len; i++)
        ok = !table->is_wanted[i] || want_chunk(&batch, i, st);
    ok = ok && load_batch(&batch, st);
    vec_release(&batch.missing);
    vec_release(&batch.ranges);
    return ok;
}
