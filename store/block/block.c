#include "store/block/block.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "pkg/sys/metrics.h"
#include "store/encoding/keys.h"

METRIC(bytes_read, METRIC_COUNTER, "fornax_store_block_read_bytes_total", "Bytes read from blocks.",
       NULL);

bool block_blame(const struct block *block, struct status *st) {
    if (st->code == STATUS_DATA_LOSS || st->code == STATUS_FAILED_PRECONDITION)
        status_prefix(st, "%s/%s%s", bucket_name(block->bucket),
                      key_of_block(&block->meta->id).text,
                      st->code == STATUS_DATA_LOSS ? " is damaged" : "");
    return false;
}

static bool damaged(const struct block *block, const char *what, int64_t offset,
                    struct status *st) {
    status_set(st, STATUS_DATA_LOSS, "%s at byte %lld", what, (long long)offset);
    return block_blame(block, st);
}

static bool read_ranges(const struct block *block, const struct bucket_range *ranges, size_t count,
                        struct status *st) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += ranges[i].len;
    metric_add(&bytes_read, (double)total, NULL);
    if (bucket_read(block->bucket, key_of_block(&block->meta->id).text, ranges, count, st))
        return true;
    if (st->code == STATUS_NOT_FOUND)
        st->code = STATUS_STALE;
    return false;
}

/* A place for the extent's bytes, which the caller frees. */
static bool prepare(const struct block *block, const struct extent *extent,
                    struct bucket_range *range, struct status *st) {
    if (extent->offset > block->meta->size - extent->size)
        return damaged(block, "it ends before what it lists", extent->offset, st);
    *range = (struct bucket_range){(uint64_t)extent->offset, (size_t)extent->size, NULL};
    range->into = mem_array_raw(range->len + BITPACK_PADDING, 1, st);
    if (range->into)
        memset((char *)range->into + range->len, 0, BITPACK_PADDING);
    return range->into != NULL;
}

static bool check(const struct block *block, const struct extent *extent,
                  const struct bucket_range *range, struct status *st) {
    return hash_checksum(str_bytes(range->into, range->len)) == extent->checksum ||
           damaged(block, "a checksum does not match", extent->offset, st);
}

static bool expand(const struct block *block, const struct bucket_range *range, struct buf *out,
                   struct status *st) {
    unsigned long long size = ZSTD_getFrameContentSize(range->into, range->len);
    if (size > UINT32_MAX)
        return damaged(block, "a section is no zstd frame", (int64_t)range->offset, st);
    if (!buf_reserve(out, size))
        return buf_ok(out, st);
    size_t made = ZSTD_decompress(out->ptr, size, range->into, range->len);
    if (ZSTD_isError(made) && ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for zstd");
    out->len = size;
    return made == size || damaged(block, "a section does not expand", (int64_t)range->offset, st);
}

static bool read_section(const struct block *block, enum section section, struct buf *out,
                         struct status *st) {
    const struct extent *extent = &block->part.sections[section];
    struct bucket_range range = {0};
    bool ok = prepare(block, extent, &range, st) && read_ranges(block, &range, 1, st) &&
              check(block, extent, &range, st) && expand(block, &range, out, st);
    mem_free(range.into);
    return ok;
}

static bool footer_agrees(bool agrees, struct status *st) {
    return agrees || status_fail(st, STATUS_DATA_LOSS, "a section disagrees with the footer");
}

static void destroy_footer(void *footer) {
    block_footer_release(footer);
    mem_free(footer);
}

static void destroy_series(void *series) {
    block_series_release(series);
    mem_free(series);
}

static void destroy_rows(void *rows) {
    block_rows_release(rows);
    mem_free(rows);
}

static void destroy_symbols(void *db) {
    symdb_free(db);
}

/* Each of these may set `out` and still fail; load() cleans up. */
static bool load_footer(const struct block *block, struct cache_value *out, struct status *st) {
    struct block_footer *footer = mem_new(struct block_footer, st);
    *out = (struct cache_value){footer, 0, destroy_footer, false};
    size_t size = (size_t)block->meta->footer_size;
    if (!footer || (!buf_reserve(&footer->bytes, size) && !buf_ok(&footer->bytes, st)))
        return false;
    struct bucket_range range = {(uint64_t)block->meta->size - size, size, footer->bytes.ptr};
    footer->bytes.len = size;
    if (!read_ranges(block, &range, 1, st))
        return false;
    bool ok = block_footer_decode(footer, st) || block_blame(block, st);
    out->size = footer->bytes.cap + vec_size(&footer->parts);
    return ok;
}

static bool decode_series(const struct block *block, struct str bytes, struct cache_value *out,
                          struct status *st) {
    struct block_series *series = mem_new(struct block_series, st);
    *out = (struct cache_value){series, 0, destroy_series, false};
    if (!series || !block_series_decode(series, bytes, st))
        return false;
    out->size = block_series_size(series);
    struct time_range times = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < series->summaries.len; i++)
        time_range_add(&times, series->summaries.at[i].times);
    return footer_agrees(time_range_equal(times, block->part.times), st);
}

static bool decode_rows(const struct block *block, const struct block_series *series,
                        struct str bytes, struct cache_value *out, struct status *st) {
    struct block_rows *rows = mem_new(struct block_rows, st);
    *out = (struct cache_value){rows, 0, destroy_rows, false};
    if (!rows || !block_rows_decode(rows, bytes, series, st))
        return false;
    out->size = block_rows_size(rows);
    return footer_agrees(rows->rows.len == block->part.rows, st);
}

static bool decode_symbols(const struct block *block, struct str bytes, struct cache_value *out,
                           struct status *st) {
    struct symdb *db = symdb_new(st);
    struct cursor in = cursor_over(bytes);
    *out = (struct cache_value){db, 0, destroy_symbols, false};
    if (!db || !symdb_decode(db, &in, st))
        return false;
    out->size = symdb_size(db);
    return footer_agrees(db->nodes.len == block->part.stacks, st);
}

static bool take_ids(const struct block *block, struct buf *bytes, struct cache_value *out,
                     struct status *st) {
    *out = (struct cache_value){bytes->ptr, bytes->cap, mem_free, false};
    size_t size = bytes->len;
    *bytes = (struct buf){0};
    return footer_agrees(size == block->part.rows * sizeof(struct hash128), st);
}

static bool decode_section(const struct block *block, enum section section,
                           const struct block_series *series, struct buf *bytes,
                           struct cache_value *out, struct status *st) {
    switch (section) {
    case SECTION_SERIES:
        return decode_series(block, buf_view(bytes), out, st);
    case SECTION_ROWS:
        return decode_rows(block, series, buf_view(bytes), out, st);
    case SECTION_IDS:
        return take_ids(block, bytes, out, st);
    default:
        return decode_symbols(block, buf_view(bytes), out, st);
    }
}

static bool load_section(const struct block *block, enum section section, struct cache_value *out,
                         struct status *st) {
    struct cache_pin *pin = NULL;
    const struct block_series *series = NULL;
    if (section == SECTION_ROWS) {
        series = block_series(block, &pin, st);
        if (!series)
            return false;
    }
    struct buf bytes = {0};
    bool ok = read_section(block, section, &bytes, st);
    if (ok && !decode_section(block, section, series, &bytes, out, st))
        ok = block_blame(block, st);
    buf_release(&bytes);
    cache_unpin(pin);
    return ok;
}

struct request {
    const struct block *block;
    unsigned kind;
};

static bool load(void *arg, struct cache_value *out, struct status *st) {
    const struct request *r = arg;
    bool ok = r->kind == CACHED_FOOTER ? load_footer(r->block, out, st)
                                       : load_section(r->block, (enum section)r->kind, out, st);
    if (!ok && out->object)
        out->destroy(out->object);
    return ok;
}

static struct cache_key key_of(const struct block *block, unsigned kind) {
    int64_t place = kind == CACHED_FOOTER ? 0 : block->part.sections[kind].offset;
    return (struct cache_key){block->meta->id, (uint64_t)place, kind};
}

void block_forget_sections(const struct block *block) {
    for (unsigned kind = 0; kind < SECTION_COUNT; kind++) {
        struct cache_key key = key_of(block, kind);
        cache_forget(block->cache, &key);
    }
}

static const void *get(const struct block *block, unsigned kind, struct cache_pin **pin,
                       struct status *st) {
    struct cache_key key = key_of(block, kind);
    return cache_get(block->cache, &key, load, &(struct request){block, kind}, pin, st);
}

const struct block_footer *block_footer(const struct block *block, struct cache_pin **pin,
                                        struct status *st) {
    const struct block_meta *meta = block->meta;
    const struct block_footer *footer = get(block, CACHED_FOOTER, pin, st);
    if (!footer ||
        (str_equal(footer->tenant, meta->tenant) && time_range_equal(footer->times, meta->times) &&
         footer->rows == meta->rows && footer->samples == meta->samples))
        return footer;
    cache_unpin(*pin);
    *pin = NULL;
    status_set(st, STATUS_DATA_LOSS, "it is not the block that the manifest lists");
    block_blame(block, st);
    return NULL;
}

const struct block_series *block_series(const struct block *block, struct cache_pin **pin,
                                        struct status *st) {
    return get(block, SECTION_SERIES, pin, st);
}

const struct block_rows *block_rows(const struct block *block, struct cache_pin **pin,
                                    struct status *st) {
    return get(block, SECTION_ROWS, pin, st);
}

const struct hash128 *block_ids(const struct block *block, struct cache_pin **pin,
                                struct status *st) {
    return get(block, SECTION_IDS, pin, st);
}

const struct symdb *block_symbols(const struct block *block, struct cache_pin **pin,
                                  struct status *st) {
    return get(block, SECTION_SYMBOLS, pin, st);
}

/* The size is part of the key, so that a page is never taken for a longer one. */
static struct cache_key page_key(const struct block *block, const struct extent *extent) {
    return (struct cache_key){block->meta->id, (uint64_t)extent->offset,
                              numtab_pair((uint32_t)extent->size, CACHED_PAGE)};
}

/* Takes over the range's bytes if they are sound. */
static bool adopt_page(const struct block *block, struct page *page, struct bucket_range *range,
                       bool keep, struct status *st) {
    if (!check(block, page->extent, range, st))
        return false;
    struct cache_key key = page_key(block, page->extent);
    struct cache_value value = {range->into, range->len + BITPACK_PADDING, mem_free, false};
    range->into = NULL;
    page->bytes = cache_put(block->cache, &key, value, &page->pin, st);
    if (!keep)
        cache_forget(block->cache, &key);
    return page->bytes != NULL;
}

bool block_pages(const struct block *block, struct page *pages, size_t count, bool keep,
                 struct status *st) {
    struct bucket_range ranges[BLOCK_MAX_PAGES] = {0};
    struct page *missing[BLOCK_MAX_PAGES];
    size_t misses = 0;
    for (size_t i = 0; i < count; i++) {
        struct cache_key key = page_key(block, pages[i].extent);
        pages[i].bytes = cache_find(block->cache, &key, &pages[i].pin);
        if (!pages[i].bytes)
            missing[misses++] = &pages[i];
    }
    bool ok = true;
    for (size_t i = 0; ok && i < misses; i++)
        ok = prepare(block, missing[i]->extent, &ranges[i], st);
    ok = ok && (!misses || read_ranges(block, ranges, misses, st));
    for (size_t i = 0; i < misses; i++) {
        ok = ok && adopt_page(block, missing[i], &ranges[i], keep, st);
        mem_free(ranges[i].into);
    }
    return ok;
}
