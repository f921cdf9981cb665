#include "store/read/partition.h"

#include "store/encoding/series.h"

const struct selection select_everything = {
    .selector = &(const struct selector){0}, .start = INT64_MIN, .end = INT64_MAX};

void select_service(struct service_selection *out, const struct str *tenant, struct str service) {
    out->matcher =
        (struct matcher){.name = STR(LABEL_SERVICE), .op = MATCH_EQUAL, .value = service};
    out->selector = (struct selector){.at = &out->matcher, .len = 1};
    out->selection =
        (struct selection){tenant, 1, &out->selector, .start = INT64_MIN, .end = INT64_MAX};
}

bool selection_takes_tenant(const struct selection *selection, struct str tenant) {
    return selection == &select_everything || selection_has_tenant(selection, tenant);
}

bool selection_takes_service(const struct selection *selection, struct str service, bool *takes,
                             struct status *st) {
    *takes = true;
    for (size_t i = 0; *takes && i < selection->selector->len; i++) {
        const struct matcher *matcher = &selection->selector->at[i];
        if (str_equal(matcher->name, STR(LABEL_SERVICE)) &&
            !matcher_test(matcher, service, takes, st))
            return false;
    }
    return true;
}

bool selection_takes_profile(const struct selection *selection, const struct hash128 *id) {
    return !selection->profile_id_count ||
           selection_has_id(selection->profile_ids, selection->profile_id_count, sizeof *id, id);
}

bool partition_pick(const struct partition *partition, const struct selection *selection,
                    enum pick_detail detail, struct picked *out, struct status *st) {
    if (detail == PICK_ROWS && selection->profile_id_count)
        detail = PICK_ROWS_AND_IDS;
    return partition->ops->pick(partition, selection, detail, out, st);
}

struct column spans_in_page(const struct row *row) {
    struct column spans = row->column;
    spans.offset += spans.size;
    spans.size = row->span_size;
    return spans;
}

bool partition_plan_rows(const struct partition *partition, const struct row *rows, size_t count,
                         bool of_spans, struct columns *out, struct status *st) {
    if (!vec_reserve(out, count, st))
        return false;
    for (const struct row *row = rows; row < rows + count; row++) {
        if (of_spans && !row->span_size)
            continue;
        struct column column = of_spans ? partition->ops->spans_of(row) : row->column;
        if (!columns_add(out, column, row->time, st))
            return false;
    }
    return true;
}

bool columns_add(struct columns *columns, struct column column, int64_t time, struct status *st) {
    return vec_push(columns, column, st) &&
           (!columns->cuts.len ||
            vec_push(&columns->steps, time_cuts_step(columns->cuts, time), st));
}

bool columns_weigh(struct columns *columns, int64_t weight, struct status *st) {
    if (!vec_reserve(&columns->weights, columns->len - columns->weights.len, st))
        return false;
    while (columns->weights.len < columns->len)
        columns->weights.at[columns->weights.len++] = weight;
    return true;
}

uint64_t columns_entries(const struct columns *columns) {
    uint64_t entries = 0;
    for (size_t i = 0; i < columns->len; i++)
        entries += columns->at[i].count;
    return entries;
}

void columns_release(struct columns *columns) {
    vec_release(&columns->weights);
    vec_release(&columns->steps);
    vec_release(columns);
}

static bool plan_series(const struct partition *partition, const struct selection *selection,
                        const struct picked_series *series, const struct row *rows,
                        struct columns *out, struct status *st) {
    bool of_spans = selection_names_spans(selection);
    if (!selection->weights)
        return partition_plan_rows(partition, rows, series->count, of_spans, out, st);
    struct weight of_series =
        weights_of(selection->weights, partition->slice.tenant, series->labels);
    for (size_t i = 0; i < series->count; i++) {
        int64_t weight = weight_at(selection->weights, &of_series, rows[i].time);
        if (weight && !(partition_plan_rows(partition, &rows[i], 1, of_spans, out, st) &&
                        columns_weigh(out, weight, st)))
            return false;
    }
    return true;
}

bool partition_plan(const struct partition *partition, const struct selection *selection,
                    const struct series_visitor *by_series, struct columns *out,
                    struct status *st) {
    if (partition->ops->plan && !selection_names_spans(selection) && !selection->profile_id_count)
        return partition->ops->plan(partition, selection, by_series, out, st);
    struct picked picked = {0};
    bool ok = partition_pick(partition, selection, PICK_ROWS, &picked, st);
    for (size_t i = 0; ok && i < picked.series.len; i++) {
        const struct picked_series *series = &picked.series.at[i];
        ok = plan_series(partition, selection, series, &picked.rows.at[series->first], out, st);
        if (ok && by_series)
            ok = by_series->visit(by_series->arg, series->labels, st);
    }
    picked_release(&picked);
    return ok;
}

bool partition_visit(const struct partition *partition, const struct column *columns, size_t count,
                     const struct column_visitor *visitor, struct status *st) {
    if (!count)
        return true;
    struct column_visitor with_lanes = *visitor;
    if (!with_lanes.lanes)
        with_lanes.lanes = pool_cores(visitor->pool);
    return partition->ops->visit(partition, columns, count, &with_lanes, st);
}

bool partition_read_spans(const struct partition *partition, const struct selection *selection,
                          const struct column *spans, const char *bytes, struct span_samples *out,
                          struct status *st) {
    if (!spans_read(str_bytes(bytes, spans->size), partition->slice.stack_count, spans->total, out,
                    st))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < out->len; i++)
        if (selection_takes_span(selection, &out->at[i].span))
            out->at[kept++] = out->at[i];
    size_t read = out->len;
    out->len = kept;
    return cancel_step(read * CANCEL_STEP, st);
}

static int compare_partitions(const void *left, const void *right) {
    const struct slice *a = *(const struct slice *const *)left;
    const struct slice *b = *(const struct slice *const *)right;
    int order = str_compare(a->tenant, b->tenant);
    if (!order)
        order = str_compare(a->service, b->service);
    return order ? order : COMPARE(a->times.min, b->times.min);
}

void partitions_sort(struct slices *slices) {
    vec_sort(slices->at, slices->len, sizeof *slices->at, compare_partitions);
}

bool picked_add_series(struct picked *picked, const struct series_index *index, uint32_t id,
                       size_t first, struct status *st) {
    struct picked_series series = {.first = first, .count = picked->rows.len - first};
    return cancel_step(series.count * sizeof(struct row), st) &&
           series_labels(index, id, &picked->arena, &series.labels, st) &&
           vec_push(&picked->series, series, st);
}

void picked_drop(struct picked *picked, const bool *dropped) {
    size_t rows = 0, kept = 0;
    for (size_t s = 0; s < picked->series.len; s++) {
        struct picked_series series = picked->series.at[s];
        size_t first = rows;
        for (size_t i = series.first; i < series.first + series.count; i++) {
            if (dropped[i])
                continue;
            if (picked->ids.len)
                picked->ids.at[rows] = picked->ids.at[i];
            picked->rows.at[rows++] = picked->rows.at[i];
        }
        if (rows > first)
            picked->series.at[kept++] = (struct picked_series){series.labels, first, rows - first};
    }
    picked->series.len = kept;
    picked->rows.len = rows;
    picked->ids.len = picked->ids.len ? rows : 0;
}

void picked_release(struct picked *picked) {
    vec_release(&picked->series);
    vec_release(&picked->rows);
    vec_release(&picked->ids);
    arena_release(&picked->arena);
    cache_unpin(picked->pin);
    picked->pin = NULL;
}
