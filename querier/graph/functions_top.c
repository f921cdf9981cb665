#include <math.h>

#include "querier/graph/functions.h"
#include "querier/graph/inference.h"
#include "querier/graph/select.h"
#include "querier/graph/tally.h"

static int64_t ranked_value(const struct functions_query *query, int64_t value, int64_t baseline) {
    return query->by_larger_side && baseline > value ? baseline : value;
}

static int compare_values(const void *a, const void *b, void *arg) {
    const struct functions_query *query = arg;
    const struct function_row *left = a, *right = b;
    int by_self = COMPARE(ranked_value(query, right->cost.self, right->cost.baseline_self),
                          ranked_value(query, left->cost.self, left->cost.baseline_self));
    int by_total = COMPARE(ranked_value(query, right->cost.total, right->cost.baseline_total),
                           ranked_value(query, left->cost.total, left->cost.baseline_total));
    int order = by_self && (query->order == FUNCTIONS_BY_SELF || !by_total) ? by_self : by_total;
    return order ? order : str_compare(left->name, right->name);
}

/* Of an increase and a decrease of one size, the increase comes first. */
static int compare_change(double left, double right, enum functions_direction direction) {
    if (direction == FUNCTIONS_DECREASES)
        return COMPARE(left, right);
    if (direction == FUNCTIONS_EITHER_WAY && fabs(left) != fabs(right))
        return COMPARE(fabs(right), fabs(left));
    return COMPARE(right, left);
}

static int compare_changes(const void *a, const void *b, void *arg) {
    const struct functions_query *query = arg;
    const struct function_row *left = a, *right = b;
    int by_self = compare_change(left->self_change, right->self_change, query->direction);
    int by_total = compare_change(left->total_change, right->total_change, query->direction);
    int order = by_self && (query->order == FUNCTIONS_BY_SELF || !by_total) ? by_self : by_total;
    return order ? order : compare_values(a, b, arg);
}

static struct function_row row_of(const struct forest *forest, const struct tallies *sides,
                                  uint32_t frame, const struct function_table *table) {
    struct cost cost = tallies_cost(sides, frame);
    struct function_row row = {forest->frames[frame]->name, .cost = cost};
    if (table->has_baseline) {
        row.self_change = divisors_change(table->divisors, cost.self, cost.baseline_self);
        row.total_change = divisors_change(table->divisors, cost.total, cost.baseline_total);
    }
    return row;
}

static bool match_frames(const struct forest *forest, const struct tallies *sides,
                         const struct regex *filter, struct ids *out, struct status *st) {
    if (!tallies_list(sides, forest->frame_count, out, st))
        return false;
    if (!filter)
        return true;
    size_t count = out->len;
    out->len = 0;
    for (size_t i = 0; i < count; i++) {
        struct str name = forest->frames[out->at[i]]->name;
        if (!cancel_check_current(st))
            return false;
        if (regex_matches_part(filter, name.ptr, name.len))
            out->at[out->len++] = out->at[i];
    }
    return true;
}

static int64_t value_with_any(const struct forest_side *side, const bool *is_matched) {
    struct tally tally = {0};
    for (uint32_t i = 1; side->tree && i < side->tree->count; i++)
        if (is_matched[forest_frame(side, i)])
            tally_node(&tally, side, i);
    return tally.sum;
}

static bool add_matched(const struct forest *forest, const struct ids *frames,
                        struct function_table *out, struct status *st) {
    bool *is_matched = mem_array(forest->frame_count, sizeof *is_matched, st);
    if (!is_matched)
        return false;
    for (size_t i = 0; i < frames->len; i++)
        is_matched[frames->at[i]] = true;
    out->matched_total = value_with_any(&forest->sides[FOREST_OWN], is_matched);
    int64_t repaired = value_with_any(&forest->sides[FOREST_REPAIRED], is_matched);
    out->matched_inferred = inference_added(out->matched_total, repaired);
    mem_free(is_matched);
    return true;
}

/* Not negative, and no less for a row that ranks before another. */
static int64_t rough_rank(const struct functions_query *query, const struct tallies *sides,
                          uint32_t frame) {
    bool by_self = query->order == FUNCTIONS_BY_SELF;
    const struct frame_tally *now = &sides[FOREST_OWN].frames[frame];
    int64_t value = by_self ? now->self : now->total.sum;
    if (!sides[FOREST_BASELINE].frames)
        return value;
    const struct frame_tally *before = &sides[FOREST_BASELINE].frames[frame];
    int64_t baseline = by_self ? before->self : before->total.sum;
    if (query->by_larger_side)
        return ranked_value(query, value, baseline);
    double change = divisors_change(query->divisors, value, baseline);
    if (query->direction != FUNCTIONS_INCREASES)
        change = query->direction == FUNCTIONS_DECREASES ? -change : fabs(change);
    return select_rank_of(change);
}

/* Drops most of the frames that will be past the limit, so that they need no row and no sorting. */
static bool shortlist(const struct functions_query *query, const struct tallies *sides,
                      struct ids *frames, struct status *st) {
    size_t count = frames->len;
    if (query->limit < 1 || (uint64_t)query->limit >= count)
        return true;
    int64_t *ranks = mem_array_raw(count, sizeof *ranks, st), least;
    for (size_t i = 0; ranks && i < count; i++)
        ranks[i] = rough_rank(query, sides, frames->at[i]);
    bool ok = ranks && select_nth_largest(ranks, count, (size_t)query->limit, &least, st);
    frames->len = 0;
    for (size_t i = 0; ok && i < count; i++) {
        frames->at[frames->len] = frames->at[i];
        frames->len += ranks[i] >= least;
    }
    mem_free(ranks);
    return ok;
}

static bool add_rows(const struct forest *forest, const struct tallies sides[FOREST_SIDES],
                     const struct functions_query *query, struct function_table *out,
                     struct status *st) {
    struct ids frames = {0};
    bool ok = match_frames(forest, sides, query->filter, &frames, st);
    out->matched = frames.len;
    if (ok && query->filter)
        ok = add_matched(forest, &frames, out, st);
    ok = ok && shortlist(query, sides, &frames, st) && vec_reserve(&out->rows, frames.len, st);
    for (size_t i = 0; ok && i < frames.len; i++)
        out->rows.at[out->rows.len++] = row_of(forest, sides, frames.at[i], out);
    vec_release(&frames);
    return ok;
}

bool functions_list(const struct tree *tree, const struct functions_query *query,
                    const struct cancel *cancel, struct function_table *out, struct status *st) {
    *out = (struct function_table){.total = tree->total,
                                   .baseline_total = tree->baseline_total,
                                   .has_baseline = tree->baseline || tree->before,
                                   .divisors = query->divisors};
    struct forest forest;
    struct tallies sides[FOREST_SIDES] = {0};
    bool ok = forest_open(&forest, tree, FOREST_TO_COUNT, cancel, st) &&
              tallies_count(sides, &forest, false, st) && add_rows(&forest, sides, query, out, st);
    forest_release(&forest);
    tallies_release(sides);
    if (!ok)
        function_table_release(out);
    return ok;
}

bool functions_rank(const struct functions_query *query, struct function_table *table,
                    struct status *st) {
    bool by_change = table->has_baseline && !query->by_larger_side;
    if (!cancel_sort_with(table->rows.at, table->rows.len, sizeof *table->rows.at,
                          by_change ? compare_changes : compare_values, (void *)query, st)) {
        function_table_release(table);
        return false;
    }
    if (query->limit > 0 && (uint64_t)query->limit < table->rows.len)
        table->rows.len = (size_t)query->limit;
    return true;
}

bool functions_top(const struct tree *tree, const struct functions_query *query,
                   const struct cancel *cancel, struct function_table *out, struct status *st) {
    return functions_list(tree, query, cancel, out, st) && functions_rank(query, out, st);
}
