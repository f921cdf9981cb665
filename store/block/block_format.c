/* docs/storage-format.md has the layout of each table. */
#include "store/block/block_format.h"
#include "store/encoding/format.h"

#define MAGIC "FORNAXBL"

static bool malformed(const char *what, struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "its %s", what);
}

void block_footer_encode(const struct block_footer *footer, struct buf *out) {
    buf_sized(out, footer->tenant);
    buf_varint(out, footer->parts.len);
    for (size_t i = 0; i < footer->parts.len; i++) {
        const struct block_part *part = &footer->parts.at[i];
        buf_sized(out, part->service);
        time_range_write(part->times, out);
        buf_varints(out, part->rows, part->stacks, (uint64_t)part->samples);
        for (int s = 0; s < SECTION_COUNT; s++)
            extent_encode(&part->sections[s], out);
        buf_varint(out, (uint64_t)part->weight);
        extent_encode(&part->totals, out);
    }
    buf_add(out, &footer->id, sizeof footer->id);
    buf_varints(out, (uint64_t)footer->created, footer->sources.len);
    buf_add(out, footer->sources.at, footer->sources.len * sizeof *footer->sources.at);
    buf_text(out, MAGIC);
    buf_u32le(out, STORE_FORMAT_VERSION);
    buf_u32le(out, (uint32_t)out->len + 12);
    buf_u64le(out, hash_checksum(buf_view(out)));
}

static bool decode_part(struct cursor *in, uint32_t version, struct block_part *part) {
    bool ok = cursor_sized(in, &part->service) && time_range_read(in, &part->times) &&
              cursor_below(in, INT32_MAX, &part->rows) && part->rows &&
              cursor_below(in, INT32_MAX, &part->stacks) && cursor_size(in, &part->samples) &&
              part->samples < BLOCK_MAX_COUNT;
    for (int s = 0; ok && s < SECTION_COUNT; s++)
        ok = extent_decode(in, &part->sections[s]);
    if (!ok || version < 2)
        return ok;
    return cursor_size(in, &part->weight) && part->weight < BLOCK_MAX_COUNT &&
           extent_decode(in, &part->totals);
}

/* The cache knows a section by its kind and its offset, so those of a kind must ascend. */
static bool may_follow(const struct block_part *before, const struct block_part *part) {
    for (int s = 0; s < SECTION_COUNT; s++)
        if (part->sections[s].offset <= before->sections[s].offset)
            return false;
    return str_compare(before->service, part->service) <= 0;
}

static bool decode_parts(struct block_footer *footer, struct cursor *in, struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count) || !count)
        return malformed("footer is malformed", st);
    footer->times = TIME_RANGE_EMPTY;
    for (uint32_t i = 0; i < count; i++) {
        struct block_part part = {0};
        if (!decode_part(in, footer->version, &part) ||
            (i && !may_follow(&footer->parts.at[i - 1], &part)) ||
            (footer->samples += part.samples) >= BLOCK_MAX_COUNT)
            return malformed("footer is malformed", st);
        footer->rows += part.rows;
        time_range_add(&footer->times, part.times);
        if (!vec_push(&footer->parts, part, st))
            return false;
    }
    return time_range_is_one_day(footer->times) || malformed("times cross midnight", st);
}

static bool decode_origin(struct block_footer *footer, struct cursor *in, struct status *st) {
    uint32_t count;
    if (!cursor_copy(in, &footer->id, sizeof footer->id) || !cursor_size(in, &footer->created) ||
        !cursor_count(in, &count))
        return malformed("footer is malformed", st);
    for (struct hash128 id; count--;) {
        if (!cursor_copy(in, &id, sizeof id))
            return malformed("footer is malformed", st);
        if (!vec_push(&footer->sources, id, st))
            return false;
    }
    return true;
}

bool block_footer_decode(struct block_footer *footer, struct status *st) {
    struct str bytes = buf_view(&footer->bytes);
    if (bytes.len < BLOCK_TRAILER_SIZE)
        return malformed("footer is cut off", st);
    const uint8_t *trailer = (const uint8_t *)bytes.ptr + bytes.len - BLOCK_TRAILER_SIZE;
    if (load_u64le(trailer + 16) != hash_checksum(str_slice(bytes, 0, bytes.len - 8)))
        return malformed("footer's checksum does not match", st);
    footer->version = load_u32le(trailer + 8);
    if (!version_is_known(footer->version, st))
        return false;
    struct cursor in = cursor_over(str_slice(bytes, 0, bytes.len - BLOCK_TRAILER_SIZE));
    return (cursor_sized(&in, &footer->tenant) || malformed("footer is malformed", st)) &&
           decode_parts(footer, &in, st) && (footer->version < 2 || decode_origin(footer, &in, st));
}

size_t block_footer_size(const char *trailer) {
    return load_u32le((const uint8_t *)trailer + 12);
}

void block_footer_release(struct block_footer *footer) {
    vec_release(&footer->parts);
    vec_release(&footer->sources);
    buf_release(&footer->bytes);
}

static int compare_services(const void *left, const void *right) {
    const struct block_part *a = left, *b = right;
    return str_compare(a->service, b->service);
}

size_t block_footer_find(const struct block_footer *footer, struct str service) {
    return vec_seek(footer->parts.at, footer->parts.len, sizeof *footer->parts.at,
                    &(struct block_part){.service = service}, compare_services);
}

bool series_summary_proves_row(const struct series_summary *summary, struct time_range range) {
    if (time_range_has(range, summary->times.min) || time_range_has(range, summary->times.max))
        return true;
    return time_range_meets(range, summary->times) && range.max - range.min >= summary->longest_gap;
}

bool block_series_count_types(struct block_series *series, struct status *st) {
    for (size_t i = 0; i < series->summaries.len; i++) {
        uint32_t type = series->summaries.at[i].type;
        if (type >= series->type_sizes.len && !vec_resize(&series->type_sizes, type + 1, st))
            return false;
        series->type_sizes.at[type]++;
    }
    return true;
}

void block_series_encode(const struct block_series *series, struct buf *out) {
    series_encode(&series->index, 0, out);
    for (size_t i = 0; i < series->summaries.len; i++) {
        buf_varints(out, series->summaries.at[i].type, series->summaries.at[i].rows);
        time_range_write(series->summaries.at[i].times, out);
    }
    for (size_t i = 0; i < series->summaries.len; i++) /* in seconds, rounded up */
        buf_varint(out, (uint64_t)(series->summaries.at[i].longest_gap + CLOCK_SECOND - 1) /
                            CLOCK_SECOND);
}

bool block_series_decode(struct block_series *series, struct str bytes, bool has_gaps,
                         struct status *st) {
    struct cursor in = cursor_over(bytes);
    if (!series_decode(&series->index, 0, &in, st) ||
        !vec_resize(&series->summaries, series_count(&series->index), st))
        return false;
    for (size_t i = 0; i < series->summaries.len; i++) {
        struct series_summary *summary = &series->summaries.at[i];
        if (!cursor_below(&in, series->summaries.len, &summary->type) ||
            !cursor_below(&in, INT32_MAX, &summary->rows) || !time_range_read(&in, &summary->times))
            return malformed("series are malformed", st);
    }
    for (size_t i = 0; i < series->summaries.len; i++) {
        uint32_t seconds = CLOCK_DAY / CLOCK_SECOND;
        if (has_gaps && !cursor_below(&in, seconds + 1, &seconds))
            return malformed("series are malformed", st);
        series->summaries.at[i].longest_gap = seconds * CLOCK_SECOND;
    }
    return block_series_count_types(series, st);
}

size_t block_series_size(const struct block_series *series) {
    return series_size(&series->index) + vec_size(&series->summaries) +
           vec_size(&series->type_sizes);
}

void block_series_release(struct block_series *series) {
    series_release(&series->index);
    vec_release(&series->summaries);
    vec_release(&series->type_sizes);
}

static int compare_rollups(const void *left, const void *right) {
    const struct rollup *a = left, *b = right;
    if (a->scope != b->scope)
        return COMPARE(a->scope, b->scope);
    return a->first != b->first ? COMPARE(a->first, b->first) : COMPARE(b->row_count, a->row_count);
}

void block_rows_sort_rollups(struct block_rows *rows) {
    vec_sort(rows->rollups.at, rows->rollups.len, sizeof *rows->rollups.at, compare_rollups);
}

void block_rows_encode(const struct block_rows *rows, struct buf *out) {
    buf_varint(out, rows->pages.len);
    for (size_t i = 0; i < rows->pages.len; i++)
        extent_encode(&rows->pages.at[i], out);
    buf_varint(out, rows->rows.len);
    struct row previous = {0};
    for (size_t i = 0; i < rows->rows.len; previous = rows->rows.at[i++]) {
        row_encode(&rows->rows.at[i], previous.time, out);
        buf_varint(out, rows->rows.at[i].column.page - previous.column.page);
    }
    buf_varint(out, rows->rollups.len);
    for (size_t i = 0; i < rows->rollups.len; i++) {
        const struct rollup *r = &rows->rollups.at[i];
        buf_varints(out, r->scope, r->first, r->row_count, r->column.count,
                    (uint64_t)r->column.total, r->column.size, r->column.page, r->column.offset);
    }
}

static bool decode_pages(struct block_rows *rows, struct cursor *in, struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count))
        return malformed("pages are malformed", st);
    if (!vec_reserve(&rows->pages, (size_t)count + 1, st) || !vec_resize(&rows->pages, count, st))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!extent_decode(in, &rows->pages.at[i]))
            return malformed("pages are malformed", st);
    return true;
}

static bool decode_rows(struct block_rows *rows, struct cursor *in, size_t series_count,
                        struct status *st) {
    uint32_t count, page = 0, step;
    if (!cursor_count(in, &count) || count > INT32_MAX)
        return malformed("rows are malformed", st);
    if (!vec_reserve(&rows->rows, count, st))
        return false;
    for (int64_t time = 0, offset = 0; rows->rows.len < count; rows->rows.len++) {
        struct row *row = &rows->rows.at[rows->rows.len];
        if (!row_decode(in, series_count, time, row) ||
            !cursor_below(in, rows->pages.len - page, &step))
            return malformed("rows are malformed", st);
        row->column.page = page += step;
        row->column.offset = step ? 0 : (uint32_t)offset;
        offset = (int64_t)row->column.offset + row->column.size + row->span_size;
        time = row->time;
        if (offset > rows->pages.at[page].size)
            return malformed("rows lie outside their pages", st);
    }
    return true;
}

static bool index_scopes(struct block_rows *rows, const struct block_series *series,
                         struct status *st) {
    uint32_t types_from = (uint32_t)series->summaries.len;
    size_t scopes = types_from + series->type_sizes.len;
    if (!vec_resize(&rows->row_starts, scopes + 2, st) ||
        !vec_resize(&rows->rollup_starts, scopes + 1, st) ||
        !vec_resize(&rows->scope_rows, 2 * rows->rows.len, st))
        return false;
    uint32_t *ends = rows->row_starts.at + 1; /* a start, until its scope has been filled */
    for (size_t i = 0; i < rows->rows.len; i++) {
        uint32_t id = rows->rows.at[i].series;
        ends[id + 1]++;
        ends[types_from + series->summaries.at[id].type + 1]++;
    }
    for (size_t s = 0; s < scopes; s++)
        ends[s + 1] += ends[s];
    for (uint32_t i = 0; i < rows->rows.len; i++) {
        uint32_t id = rows->rows.at[i].series;
        rows->scope_rows.at[ends[id]++] = i;
        rows->scope_rows.at[ends[types_from + series->summaries.at[id].type]++] = i;
    }
    return true;
}

/* Queries search the rows by time, and trust a series' summary in place of its rows. */
static bool check_scopes(const struct block_rows *rows, const struct block_series *series,
                         struct status *st) {
    for (size_t s = 0; s + 1 < rows->rollup_starts.len; s++) {
        uint32_t first = rows->row_starts.at[s], end = rows->row_starts.at[s + 1];
        struct time_range times = TIME_RANGE_EMPTY;
        int64_t gap = 0;
        for (uint32_t i = first; i < end; i++) {
            int64_t time = rows->rows.at[rows->scope_rows.at[i]].time;
            if (time < times.max)
                return malformed("rows are out of order", st);
            if (i > first && time - times.max > gap)
                gap = time - times.max;
            time_range_add(&times, (struct time_range){time, time});
        }
        if (s < series->summaries.len && (series->summaries.at[s].rows != end - first ||
                                          series->summaries.at[s].longest_gap < gap ||
                                          !time_range_equal(series->summaries.at[s].times, times)))
            return malformed("rows disagree with their series", st);
    }
    return true;
}

static bool decode_rollup(const struct block_rows *rows, struct cursor *in, struct rollup *r) {
    if (!cursor_below(in, rows->rollup_starts.len - 1, &r->scope))
        return false;
    uint32_t in_scope = rows->row_starts.at[r->scope + 1] - rows->row_starts.at[r->scope];
    return cursor_below(in, in_scope, &r->first) &&
           cursor_below(in, in_scope - r->first + 1, &r->row_count) && r->row_count &&
           cursor_below(in, INT32_MAX, &r->column.count) && cursor_size(in, &r->column.total) &&
           cursor_below(in, INT32_MAX, &r->column.size) &&
           cursor_below(in, rows->pages.len, &r->column.page) &&
           cursor_below(in, UINT32_MAX, &r->column.offset) &&
           (int64_t)r->column.offset + r->column.size <= rows->pages.at[r->column.page].size;
}

static bool decode_rollups(struct block_rows *rows, struct cursor *in, struct status *st) {
    uint32_t count;
    if (!cursor_count(in, &count))
        return malformed("rollups are malformed", st);
    if (!vec_resize(&rows->rollups, count, st))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        struct rollup *rollup = &rows->rollups.at[i];
        if (!decode_rollup(rows, in, rollup) || (i && compare_rollups(rollup - 1, rollup) > 0))
            return malformed("rollups are malformed", st);
        rows->rollup_starts.at[rollup->scope + 1]++;
    }
    for (size_t s = 1; s < rows->rollup_starts.len; s++)
        rows->rollup_starts.at[s] += rows->rollup_starts.at[s - 1];
    return true;
}

bool block_rows_decode(struct block_rows *rows, struct str bytes, const struct block_series *series,
                       const struct extent *totals, struct status *st) {
    struct cursor in = cursor_over(bytes);
    return decode_pages(rows, &in, st) && decode_rows(rows, &in, series->summaries.len, st) &&
           (!totals->size || vec_push(&rows->pages, *totals, st)) &&
           index_scopes(rows, series, st) && check_scopes(rows, series, st) &&
           decode_rollups(rows, &in, st);
}

size_t block_rows_size(const struct block_rows *rows) {
    return vec_size(&rows->pages) + vec_size(&rows->rows) + vec_size(&rows->rollups) +
           vec_size(&rows->scope_rows) + vec_size(&rows->row_starts) +
           vec_size(&rows->rollup_starts);
}

void block_rows_release(struct block_rows *rows) {
    vec_release(&rows->pages);
    vec_release(&rows->rows);
    vec_release(&rows->rollups);
    vec_release(&rows->scope_rows);
    vec_release(&rows->row_starts);
    vec_release(&rows->rollup_starts);
}

/* The first of a scope's rows that is not before `time`, as a place in scope_rows. */
static uint32_t scope_find(const struct block_rows *rows, uint32_t scope, int64_t time) {
    uint32_t low = rows->row_starts.at[scope], high = rows->row_starts.at[scope + 1];
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (rows->rows.at[rows->scope_rows.at[middle]].time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void block_rows_in_range(const struct block_rows *rows, uint32_t scope, struct time_range times,
                         uint32_t *first, uint32_t *end) {
    *first = scope_find(rows, scope, times.min);
    *end = times.max == INT64_MAX ? rows->row_starts.at[scope + 1]
                                  : scope_find(rows, scope, times.max + 1);
    if (*end < *first)
        *end = *first;
}
