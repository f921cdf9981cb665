#include "store/read/block_plan.h"

#include "pkg/base/cancel.h"

static const struct row *row_of_scope(const struct block_rows *rows, uint32_t at) {
    return &rows->rows.at[rows->scope_rows.at[at]];
}

static bool is_one_step(struct time_cuts cuts, const struct row *first, const struct row *last) {
    return !cuts.len || time_cuts_step(cuts, first->time) == time_cuts_step(cuts, last->time);
}

/* Rollups nest, so taking the longest that fits at each row gives the fewest. */
static bool plan_scope(const struct block_rows *rows, uint32_t scope, struct time_range times,
                       struct columns *out, struct status *st) {
    uint32_t at, end, base = rows->row_starts.at[scope];
    uint32_t next = rows->rollup_starts.at[scope], last = rows->rollup_starts.at[scope + 1];
    block_rows_in_range(rows, scope, times, &at, &end);
    while (at < end) {
        const struct row *row = row_of_scope(rows, at);
        const struct column *column = &row->column;
        uint32_t covered = 1;
        for (; covered == 1 && next < last && base + rows->rollups.at[next].first <= at; next++) {
            const struct rollup *rollup = &rows->rollups.at[next];
            if (base + rollup->first == at && rollup->row_count <= end - at &&
                is_one_step(out->cuts, row, row_of_scope(rows, at + rollup->row_count - 1))) {
                column = &rollup->column;
                covered = rollup->row_count;
            }
        }
        if (!columns_add(out, *column, row->time, st))
            return false;
        at += covered;
    }
    return true;
}

struct planner {
    const struct block_series *series;
    const struct block_rows *rows;
    struct ids matched;
    struct time_range times;
    struct columns *out;

    const struct weights *weights; /* may be NULL */
    VEC(struct weight) of_matched;
    struct arena arena;
};

/* What is known of one type's series that match. */
struct vote {
    uint32_t matched;
    int64_t weight; /* that which more than half of them have, if any does */
    uint32_t lead;
};

static bool find_weights(struct planner *p, struct str tenant, struct status *st) {
    if (!vec_reserve(&p->of_matched, p->matched.len, st))
        return false;
    for (size_t i = 0; i < p->matched.len; i++) {
        struct labels labels;
        if (!cancel_step(0, st) ||
            !series_labels(&p->series->index, p->matched.at[i], &p->arena, &labels, st))
            return false;
        p->of_matched.at[p->of_matched.len++] = weights_of(p->weights, tenant, labels);
    }
    return true;
}

static int64_t weight_of_each(const struct planner *p, size_t i) {
    return p->weights ? p->of_matched.at[i].each : 1;
}

static bool plan_each(const struct planner *p, uint32_t scope, int64_t weight, struct status *st) {
    if (!weight)
        return true;
    if (!p->weights)
        return plan_scope(p->rows, scope, p->times, p->out, st);
    struct time_range times = time_range_overlap(p->times, p->weights->range);
    return times.min > times.max ||
           (plan_scope(p->rows, scope, times, p->out, st) && columns_weigh(p->out, weight, st));
}

/* What match `i` needs beyond the weight that its type's rollups gave it. */
static bool plan_series(const struct planner *p, size_t i, int64_t given, struct status *st) {
    uint32_t id = p->matched.at[i];
    if (!plan_each(p, id, weight_of_each(p, i) - given, st))
        return false;
    const struct weight *weight = p->weights ? &p->of_matched.at[i] : NULL;
    if (!weight || !weight->extra || !time_range_has(p->times, weight->time))
        return true;
    return plan_scope(p->rows, id, (struct time_range){weight->time, weight->time}, p->out, st) &&
           columns_weigh(p->out, weight->extra, st);
}

/* A series with no row in the range reads nothing under any weight, and so has no vote. */
static void take_votes(const struct planner *p, struct vote *votes) {
    for (size_t i = 0; i < p->matched.len; i++) {
        const struct series_summary *summary = &p->series->summaries.at[p->matched.at[i]];
        struct vote *vote = &votes[summary->type];
        vote->matched++;
        if (!time_range_meets(summary->times, p->times))
            continue;
        if (!vote->lead)
            vote->weight = weight_of_each(p, i);
        vote->lead += vote->weight == weight_of_each(p, i) ? 1 : -1U;
    }
}

/* A type whose every series matches is read as one scope, with the weight that most of them have.
 */
static bool plan_by_type(const struct planner *p, struct status *st) {
    const struct block_series *series = p->series;
    struct vote *votes = mem_array(series->type_sizes.len, sizeof *votes, st);
    if (!votes)
        return false;
    take_votes(p, votes);
    bool ok = true;
    for (uint32_t type = 0; ok && type < series->type_sizes.len; type++) {
        if (votes[type].matched != series->type_sizes.at[type])
            votes[type].weight = 0;
        ok = plan_each(p, (uint32_t)series->summaries.len + type, votes[type].weight, st);
    }
    for (size_t i = 0; ok && i < p->matched.len; i++)
        ok = plan_series(p, i, votes[series->summaries.at[p->matched.at[i]].type].weight, st);
    mem_free(votes);
    return ok;
}

static bool plan_by_series(struct planner *p, const struct series_visitor *visitor,
                           struct status *st) {
    for (size_t i = 0; i < p->matched.len; i++) {
        struct labels labels;
        if (!cancel_step(0, st) || !plan_series(p, i, 0, st) ||
            !series_labels(&p->series->index, p->matched.at[i], &p->arena, &labels, st) ||
            !visitor->visit(visitor->arg, labels, st))
            return false;
    }
    return true;
}

bool block_plan(const struct block *block, const struct selection *selection,
                struct time_range times, const struct series_visitor *by_series,
                struct columns *out, struct status *st) {
    struct cache_pin *series_pin, *rows_pin = NULL;
    struct planner p = {block_series(block, &series_pin, st), .times = times, .out = out,
                        .weights = selection->weights};
    if (!p.series)
        return false;
    bool ok = series_select(&p.series->index, selection->selector, &p.matched, st);
    if (ok && p.matched.len) {
        p.rows = block_rows(block, &rows_pin, st);
        ok = p.rows && (!p.weights || find_weights(&p, block->meta->tenant, st)) &&
             (by_series ? plan_by_series(&p, by_series, st) : plan_by_type(&p, st));
    }
    vec_release(&p.matched);
    vec_release(&p.of_matched);
    arena_release(&p.arena);
    cache_unpin(series_pin);
    cache_unpin(rows_pin);
    return ok;
}
