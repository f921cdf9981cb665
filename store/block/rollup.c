#include "store/block/rollup.h"

static const int64_t widths[] = {CLOCK_MINUTE,      4 * CLOCK_MINUTE,   ROLLUP_WINDOW,
                                 64 * CLOCK_MINUTE, 256 * CLOCK_MINUTE, CLOCK_DAY};

enum {
    RUNGS = COUNT_OF(widths),
    WINDOW_RUNG = 2,  /* where a series' ladder starts */
    FEWEST_ROWS = 4,  /* a series with fewer gets no ladder */
    COLUMN_COST = 16, /* finding a column takes about as long as adding this many entries */
};

/* The sum of a run of a scope's rows. */
struct partial {
    struct column column; /* in memory; its total is -1 if that overflows, and it has no bytes */
    struct buf owned;     /* its bytes, unless they are a row's */
    uint32_t first, row_count;
    uint64_t cost; /* in entries, of reading the run from what is stored */
};

/* On each rung wait the parts of the span that is open there. */
struct ladder {
    uint32_t scope, row_count;
    bool in_window;
    struct rung {
        VEC(struct partial) parts;
        int64_t time; /* of one of them */
    } rungs[RUNGS];
};

void column_scratch_release(struct column_scratch *scratch) {
    accumulator_release(&scratch->accumulator);
    entries_release(&scratch->entries);
}

bool rollups_init(struct rollups *r, struct block_writer *writer, uint32_t stack_count,
                  struct column_scratch *scratch, struct status *st) {
    size_t scopes = writer->series.summaries.len + writer->series.type_sizes.len;
    *r = (struct rollups){.writer = writer, .stack_count = stack_count, .scratch = scratch};
    r->ladders = mem_array(scopes, sizeof *r->ladders, st);
    r->type_rows =
        r->ladders ? mem_array(writer->series.type_sizes.len, sizeof(uint32_t), st) : NULL;
    if (!r->type_rows)
        return false;
    for (size_t i = 0; i < writer->series.summaries.len; i++)
        r->type_rows[writer->series.summaries.at[i].type] += writer->series.summaries.at[i].rows;
    return accumulator_fit(&scratch->accumulator, stack_count, st);
}

static void release_partial(struct rollups *r, struct partial *partial) {
    r->held -= partial->owned.cap;
    buf_release(&partial->owned);
}

static void clear_rung(struct rollups *r, struct rung *rung) {
    for (size_t i = 0; i < rung->parts.len; i++)
        release_partial(r, &rung->parts.at[i]);
    vec_release(&rung->parts);
}

static void free_ladders(struct rollups *r) {
    for (size_t i = 0; i < r->in_type.len; i++) {
        struct ladder **ladder = &r->ladders[r->in_type.at[i]];
        for (size_t level = 0; level < RUNGS; level++)
            clear_rung(r, &(*ladder)->rungs[level]);
        mem_free(*ladder);
        *ladder = NULL;
    }
    r->in_type.len = 0;
}

void rollups_release(struct rollups *r) {
    free_ladders(r);
    mem_free(r->ladders);
    mem_free(r->type_rows);
    vec_release(&r->in_window);
    vec_release(&r->in_type);
}

/* Makes the partial own a copy of the bytes, of just the size that they need. */
static bool keep_bytes(struct rollups *r, struct partial *partial, const char *bytes,
                       struct status *st) {
    if (!buf_reserve(&partial->owned, partial->column.size + BITPACK_PADDING))
        return buf_ok(&partial->owned, st);
    buf_add(&partial->owned, bytes, partial->column.size);
    partial->column.bytes = partial->owned.ptr;
    r->held += partial->owned.cap;
    r->most_held = r->held > r->most_held ? r->held : r->most_held;
    return true;
}

static bool add_up(struct rollups *r, const struct rung *rung, struct partial *sum,
                   struct status *st) {
    struct accumulator *accumulator = &r->scratch->accumulator;
    struct entries *entries = &r->scratch->entries;
    for (size_t i = 0; i < rung->parts.len; i++) {
        const struct column *column = &rung->parts.at[i].column;
        if (!column_read(column, column->bytes, r->stack_count, entries, st))
            return false;
        for (size_t j = 0; j < column->count; j++)
            accumulator_add(accumulator, entries->stacks.at[j], entries->values.at[j]);
    }
    struct buf bytes = {0};
    bool ok = accumulator_drain(accumulator, entries, st) &&
              column_write(entries, &bytes, &sum->column, st) && keep_bytes(r, sum, bytes.ptr, st);
    buf_release(&bytes);
    return ok;
}

/* A rollup earns its place by halving what a query must read. */
static bool store_if_useful(struct rollups *r, uint32_t scope, struct partial *sum,
                            struct status *st) {
    uint64_t cost = (uint64_t)sum->column.count + COLUMN_COST;
    if (cost > sum->cost / 2)
        return true;
    sum->cost = cost;
    struct rollup rollup = {scope, sum->first, sum->row_count, sum->column};
    size_t series = r->writer->series.summaries.len;
    enum stream stream = STREAM_SERIES_ROLLUPS;
    if (scope >= series)
        stream =
            sum->row_count == r->type_rows[scope - series] ? STREAM_TOTALS : STREAM_TYPE_ROLLUPS;
    return block_writer_add(r->writer, stream, buf_view(&sum->owned), &rollup.column, st) &&
           vec_push(&r->writer->rows.rollups, rollup, st);
}

static bool sum_rung(struct rollups *r, uint32_t scope, struct rung *rung, struct partial *sum,
                     struct status *st) {
    if (rung->parts.len == 1) {
        *sum = rung->parts.at[--rung->parts.len];
        return sum->owned.ptr || sum->column.total < 0 || keep_bytes(r, sum, sum->column.bytes, st);
    }
    sum->first = rung->parts.at[0].first;
    for (size_t i = 0; i < rung->parts.len; i++) {
        const struct partial *part = &rung->parts.at[i];
        int64_t *total = &sum->column.total;
        sum->row_count += part->row_count;
        sum->cost += part->cost;
        if (*total < 0 || part->column.total < 0 ||
            __builtin_add_overflow(*total, part->column.total, total))
            *total = -1;
    }
    return sum->column.total < 0 ||
           (add_up(r, rung, sum, st) && store_if_useful(r, scope, sum, st));
}

static bool close_rung(struct rollups *r, struct ladder *ladder, size_t level, struct status *st);

static int64_t span_of(int64_t time, size_t level) {
    return time % CLOCK_DAY / widths[level];
}

/* Takes the partial over, also on failure. */
static bool put_on_rung(struct rollups *r, struct ladder *ladder, size_t level, int64_t time,
                        struct partial partial, struct status *st) {
    struct rung *rung = &ladder->rungs[level];
    bool ok =
        (span_of(rung->time, level) == span_of(time, level) || close_rung(r, ladder, level, st)) &&
        vec_push(&rung->parts, partial, st);
    rung->time = time;
    if (!ok)
        release_partial(r, &partial);
    return ok;
}

static bool close_rung(struct rollups *r, struct ladder *ladder, size_t level, struct status *st) {
    struct rung *rung = &ladder->rungs[level];
    if (!rung->parts.len)
        return true;
    struct partial sum = {0};
    bool ok = sum_rung(r, ladder->scope, rung, &sum, st);
    clear_rung(r, rung);
    if (ok && level + 1 < RUNGS)
        return put_on_rung(r, ladder, level + 1, rung->time, sum, st);
    release_partial(r, &sum);
    return ok;
}

static bool add_to_scope(struct rollups *r, uint32_t scope, size_t level, const struct row *row,
                         struct status *st) {
    struct ladder *ladder = r->ladders[scope];
    if (!ladder) {
        if (!vec_reserve(&r->in_type, 1, st) || !(ladder = mem_new(struct ladder, st)))
            return false;
        ladder->scope = r->in_type.at[r->in_type.len++] = scope;
        r->ladders[scope] = ladder;
    }
    if (!ladder->in_window && !vec_push(&r->in_window, scope, st))
        return false;
    ladder->in_window = true;
    struct partial partial = {.column = row->column,
                              .first = ladder->row_count++,
                              .row_count = 1,
                              .cost = (uint64_t)row->column.count + COLUMN_COST};
    return put_on_rung(r, ladder, level, row->time, partial, st);
}

bool rollups_add(struct rollups *r, const struct row *row, struct status *st) {
    const struct block_series *series = &r->writer->series;
    const struct series_summary *summary = &series->summaries.at[row->series];
    bool has_ladder = summary->rows >= FEWEST_ROWS && series->type_sizes.at[summary->type] > 1;
    return add_to_scope(r, (uint32_t)series->summaries.len + summary->type, 0, row, st) &&
           (!has_ladder || add_to_scope(r, row->series, WINDOW_RUNG, row, st));
}

static bool close_up_to(struct rollups *r, const struct ids *scopes, size_t top,
                        struct status *st) {
    for (size_t i = 0; i < scopes->len; i++) {
        struct ladder *ladder = r->ladders[scopes->at[i]];
        ladder->in_window = false;
        for (size_t level = 0; level <= top; level++)
            if (!close_rung(r, ladder, level, st))
                return false;
    }
    return true;
}

bool rollups_end_window(struct rollups *r, bool ends_type, struct status *st) {
    bool ok = ends_type ? close_up_to(r, &r->in_type, RUNGS - 1, st)
                        : close_up_to(r, &r->in_window, WINDOW_RUNG, st);
    r->in_window.len = 0;
    if (ends_type)
        free_ladders(r);
    return ok;
}
