#include "store/read/block_plan.h"

#include "pkg/base/cancel.h"

/* Rollups nest, so taking the longest that fits at each row gives the fewest. */
static bool plan_scope(const struct block_rows *rows, uint32_t scope, struct time_range times,
                       struct columns *out, struct status *st) {
    uint32_t at, end, base = rows->row_starts.at[scope];
    uint32_t next = rows->rollup_starts.at[scope], last = rows->rollup_starts.at[scope + 1];
    block_rows_in_range(rows, scope, times, &at, &end);
    while (at < end) {
        const struct column *column = &rows->rows.at[rows->scope_rows.at[at]].column;
        uint32_t covered = 1;
        for (; covered == 1 && next < last && base + rows->rollups.at[next].first <= at; next++) {
            const struct rollup *rollup = &rows->rollups.at[next];
            if (base + rollup->first == at && rollup->row_count <= end - at) {
                column = &rollup->column;
                covered = rollup->row_count;
            }
        }
        if (!vec_push(out, *column, st))
            return false;
        at += covered;
    }
    return true;
}

/* A type whose every series matches is read as one scope. */
static bool plan_matched(const struct block_series *series, const struct block_rows *rows,
                         const struct ids *matched, struct time_range times, struct columns *out,
                         struct status *st) {
    const struct ids *sizes = &series->type_sizes;
    uint32_t *counts = mem_array(sizes->len, sizeof *counts, st);
    bool ok = counts != NULL;
    for (size_t i = 0; ok && i < matched->len; i++)
        counts[series->summaries.at[matched->at[i]].type]++;
    for (uint32_t type = 0; ok && type < sizes->len; type++)
        if (counts[type] == sizes->at[type])
            ok = plan_scope(rows, (uint32_t)series->summaries.len + type, times, out, st);
    for (size_t i = 0; ok && i < matched->len; i++) {
        uint32_t type = series->summaries.at[matched->at[i]].type;
        if (counts[type] != sizes->at[type])
            ok = plan_scope(rows, matched->at[i], times, out, st);
    }
    mem_free(counts);
    return ok;
}

static bool plan_each_series(const struct block_series *series, const struct block_rows *rows,
                             const struct ids *matched, struct time_range times,
                             const struct series_visitor *visitor, struct columns *out,
                             struct status *st) {
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < matched->len; i++) {
        struct labels labels;
        ok = cancel_step(0, st) && plan_scope(rows, matched->at[i], times, out, st) &&
             series_labels(&series->index, matched->at[i], &arena, &labels, st) &&
             visitor->visit(visitor->arg, labels, st);
    }
    arena_release(&arena);
    return ok;
}

bool block_plan(const struct block *block, const struct selector *selector, struct time_range times,
                const struct series_visitor *by_series, struct columns *out, struct status *st) {
    struct cache_pin *series_pin, *rows_pin = NULL;
    const struct block_series *series = block_series(block, &series_pin, st);
    if (!series)
        return false;
    struct ids matched = {0};
    bool ok = series_select(&series->index, selector, &matched, st);
    if (ok && matched.len) {
        const struct block_rows *rows = block_rows(block, &rows_pin, st);
        if (by_series)
            ok = rows && plan_each_series(series, rows, &matched, times, by_series, out, st);
        else
            ok = rows && plan_matched(series, rows, &matched, times, out, st);
    }
    vec_release(&matched);
    cache_unpin(series_pin);
    cache_unpin(rows_pin);
    return ok;
}
