/* Choosing which columns to add up. */
#include "store/read/snapshot_internal.h"

/* Rollups nest, so taking the longest that fits at each row gives the fewest. */
static bool plan_scope(const struct block_rows *rows, uint32_t scope, struct time_range times,
                       struct columns *out, struct status *st) {
    uint32_t at, end, base = rows->row_starts.at[scope];
    uint32_t next = rows->rollup_starts.at[scope], last = rows->rollup_starts.at[scope + 1];
    scope_range(rows, scope, times, &at, &end);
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

static bool plan_block(const struct slice *slice, const struct selection *selection,
                       struct columns *out, struct status *st) {
    struct cache_pin *series_pin, *rows_pin = NULL;
    const struct block_series *series = block_series(&slice->block, &series_pin, st);
    const struct block_rows *rows;
    struct ids matched = {0};
    bool ok = series && series_select(&series->index, selection->selector, &matched, st) &&
              (!matched.len || ((rows = block_rows(&slice->block, &rows_pin, st)) &&
                                plan_matched(series, rows, &matched, slice->times, out, st)));
    vec_release(&matched);
    cache_unpin(series_pin);
    cache_unpin(rows_pin);
    return ok;
}

struct column slice_spans_of(const struct slice *slice, const struct row *row) {
    struct column spans = row->column;
    if (slice->part)
        spans.bytes += spans.size;
    else
        spans.offset += spans.size;
    spans.size = row->span_size;
    return spans;
}

bool slice_plan(const struct slice *slice, const struct selection *selection, struct columns *out,
                struct status *st) {
    bool spans = selection_names_spans(selection);
    if (!slice->part && !spans && !selection->profile_id_count)
        return plan_block(slice, selection, out, st);
    struct picked picked = {0};
    bool ok =
        slice_pick(slice, selection, false, &picked, st) && vec_reserve(out, picked.rows.len, st);
    for (size_t i = 0; ok && i < picked.rows.len; i++) {
        const struct row *row = &picked.rows.at[i];
        if (!spans || row->span_size)
            out->at[out->len++] = spans ? slice_spans_of(slice, row) : row->column;
    }
    picked_release(&picked);
    return ok;
}
