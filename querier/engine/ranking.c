#include "querier/engine/ranking.h"

#include <math.h>

#include "querier/engine/answer.h"
#include "querier/engine/label_sets.h"
#include "querier/engine/side.h"
#include "querier/graph/select.h"
#include "querier/graph/unnamed.h"

struct group {
    struct labels labels;
    struct str service; /* of all its series; empty if they differ */
    struct function_table table;
    struct coverage coverage, baseline_coverage;
    struct buf names; /* of the table's rows, once their tree is gone */
};

struct ranker {
    const struct reader *reader;
    const struct query *query;
    struct arena *arena; /* only for the caller's thread */
    struct label_sets sets;
    VEC(struct group) groups; /* ascending by labels */
};

static bool visit_series(void *arg, struct labels labels, struct status *st) {
    struct ranker *r = arg;
    uint32_t id;
    if (!label_sets_project(&r->sets, labels, r->query->group_by, &id, st))
        return false;
    struct str service = labels_get(labels, STR(LABEL_SERVICE));
    if (id < r->groups.len) {
        if (!str_equal(r->groups.at[id].service, service))
            r->groups.at[id].service = STR("");
        return true;
    }
    if (id >= QUERY_MAX_GROUPS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "group_by makes more groups than the limit of %d", QUERY_MAX_GROUPS);
    return vec_resize(&r->groups, id + 1, st) &&
           arena_str(r->arena, service, &r->groups.at[id].service, st);
}

static int compare_groups(const void *a, const void *b) {
    return labels_compare(((const struct group *)a)->labels, ((const struct group *)b)->labels);
}

static bool find_groups(struct ranker *r, struct status *st) {
    const struct query *query = r->query;
    struct series_visitor visitor = {visit_series, r};
    if (!query->group_by.len)
        return vec_resize(&r->groups, 1, st);
    if (!read_series(r->reader, &query->current.selection, visitor, st))
        return false;
    if (query->has_baseline &&
        !read_series(reader_of_baseline(r->reader), &query->baseline.selection, visitor, st))
        return false;
    for (uint32_t i = 0; i < r->groups.len; i++)
        if (!label_sets_get(&r->sets, i, r->arena, &r->groups.at[i].labels, st))
            return false;
    vec_sort(r->groups.at, r->groups.len, sizeof *r->groups.at, compare_groups);
    return true;
}

/* The side then points to `narrowed`, which borrows its matchers' content. Naming the group's
 * service spares the source a look at all the others. */
static bool narrow(struct query_side *side, struct label_names names, const struct group *group,
                   struct selector *narrowed, struct status *st) {
    const struct selector *whole = side->selection.selector;
    side->selection.selector = narrowed;
    if (!vec_reserve(narrowed, whole->len + names.len, st))
        return false;
    for (size_t i = 0; i < whole->len; i++)
        narrowed->at[narrowed->len++] = whole->at[i];
    for (size_t i = 0; i < names.len; i++)
        narrowed->at[narrowed->len++] =
            (struct matcher){.name = names.at[i],
                             .op = MATCH_EQUAL,
                             .value = labels_get(group->labels, names.at[i])};
    struct matcher service = {
        .name = STR(LABEL_SERVICE), .op = MATCH_EQUAL, .value = group->service};
    return !group->service.len || vec_push(narrowed, service, st);
}

/* Cuts the table loose from its tree. A table has room for every function, so it is shrunk too. */
static bool keep_rows(struct group *group, struct status *st) {
    struct function_table *table = &group->table;
    struct function_row *rows = mem_resize(table->rows.at, table->rows.len, sizeof *rows, st);
    if (!rows)
        return false;
    table->rows.at = rows;
    table->rows.cap = table->rows.len;
    for (size_t i = 0; i < table->rows.len; i++)
        buf_str(&group->names, rows[i].name);
    if (!buf_ok(&group->names, st))
        return false;
    for (size_t i = 0, at = 0; i < table->rows.len; at += rows[i++].name.len)
        rows[i].name = str_slice(buf_view(&group->names), at, at + rows[i].name.len);
    return true;
}

static bool rank_group(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct ranker *r = arg;
    struct group *group = &r->groups.at[i];
    struct query query = *r->query;
    query.wants_unnamed |= query.wants_coverage;
    query.wants_coverage &= !query.group_by.len;
    struct selector current = {0}, baseline = {0};
    struct answer answer = {0};
    bool ok = false;
    if (!cancel_check(r->reader->cancel, st))
        goto done;
    if (!narrow(&query.current, query.group_by, group, &current, st))
        goto done;
    if (query.has_baseline && !narrow(&query.baseline, query.group_by, group, &baseline, st))
        goto done;
    if (!answer_make(r->reader, &query, ANSWER_FUNCTIONS, &answer, st))
        goto done;
    group->coverage = answer.coverage;
    group->baseline_coverage = answer.baseline_coverage;
    group->table = answer.table;
    answer.table = (struct function_table){0};
    ok = keep_rows(group, st);
done:
    answer_release(&answer);
    vec_release(&current);
    vec_release(&baseline);
    return ok;
}

struct scored_row {
    double score;
    uint32_t place, group; /* its place within its group settles ties, whatever the limit */
};

static double change_of(const struct query *query, const struct function_row *row) {
    return query->ranking.order == FUNCTIONS_BY_SELF ? row->self_change : row->total_change;
}

static double score_of(const struct query *query, const struct function_table *table,
                       const struct function_row *row) {
    if (!query->has_baseline) {
        bool by_self = query->ranking.order == FUNCTIONS_BY_SELF;
        return divisors_change(table->divisors, by_self ? row->cost.self : row->cost.total, 0);
    }
    double change = change_of(query, row);
    if (query->ranking.direction == FUNCTIONS_EITHER_WAY)
        return fabs(change);
    return query->ranking.direction == FUNCTIONS_INCREASES ? change : -change;
}

static int compare_rows(const void *left, const void *right) {
    const struct scored_row *a = left, *b = right;
    int order = COMPARE(b->score, a->score);
    if (!order)
        order = COMPARE(a->place, b->place);
    return order ? order : COMPARE(a->group, b->group);
}

/* Drops most of the rows that will be past the limit, so that they need no sorting. */
static bool shortlist(struct scored_row *rows, size_t *count, size_t limit, struct status *st) {
    size_t all = *count;
    int64_t *ranks = mem_array_raw(all, sizeof *ranks, st), least;
    for (size_t i = 0; ranks && i < all; i++)
        ranks[i] = select_rank_of(rows[i].score);
    bool ok = ranks && select_nth_largest(ranks, all, limit, &least, st);
    *count = 0;
    for (size_t i = 0; ok && i < all; i++)
        if (ranks[i] >= least)
            rows[(*count)++] = rows[i];
    mem_free(ranks);
    return ok;
}

static struct scored_row *rank_rows(const struct ranker *r, size_t *count, struct status *st) {
    *count = 0;
    for (size_t g = 0; g < r->groups.len; g++)
        *count += r->groups.at[g].table.rows.len;
    struct scored_row *rows = arena_array(r->arena, *count, sizeof *rows, st);
    if (!rows)
        return NULL;
    struct scored_row *next = rows;
    for (uint32_t g = 0; g < r->groups.len; g++) {
        const struct function_table *table = &r->groups.at[g].table;
        for (uint32_t i = 0; i < table->rows.len; i++)
            *next++ = (struct scored_row){score_of(r->query, table, &table->rows.at[i]), i, g};
    }
    size_t limit = (size_t)r->query->ranking.limit;
    bool is_limited = r->query->ranking.limit > 0 && limit < *count;
    if ((is_limited && !shortlist(rows, count, limit, st)) ||
        !cancel_sort(rows, *count, sizeof *rows, compare_rows, st))
        return NULL;
    *count = is_limited ? limit : *count;
    return rows;
}

static bool fill_rows(const struct ranker *r, struct ranking *out, struct status *st) {
    const struct scored_row *scored = rank_rows(r, &out->count, st);
    if (!scored)
        return false;
    if (out->count > QUERY_MAX_ROWS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "%zu rows are over the limit of %d: set limit or name_filter",
                           out->count, QUERY_MAX_ROWS);
    out->rows = arena_array(r->arena, out->count, sizeof *out->rows, st);
    if (!out->rows)
        return false;
    bool by_total = r->query->ranking.order == FUNCTIONS_BY_TOTAL;
    for (size_t i = 0; i < out->count; i++) {
        const struct group *group = &r->groups.at[scored[i].group];
        const struct function_row *row = &group->table.rows.at[scored[i].place];
        out->rows[i] = (struct ranked_function){
            .labels = group->labels,
            .cost = row->cost,
            .divisors = function_row_divisors(&group->table, row, by_total),
            .has_rates = group->table.rates != RATES_NONE,
            .rates = row->rates,
            .change = change_of(r->query, row)};
        if (!cancel_step(row->name.len, st) ||
            !arena_str(r->arena, row->name, &out->rows[i].name, st))
            return false;
    }
    return true;
}

/* The levels of groups that are there at different times do not add up to that of the whole. */
static bool total_levels(const struct ranker *r, struct ranking *out, struct status *st) {
    struct query query = *r->query;
    struct answer whole = {0};
    query.divisor = DIVISOR_NONE;
    bool ok = answer_make(r->reader, &query, ANSWER_FUNCTIONS, &whole, st);
    out->total = whole.total;
    out->baseline_total = whole.baseline_total;
    out->matched_total = whole.table.matched_total;
    out->matched_inferred = whole.table.matched_inferred;
    out->coverage = whole.coverage;
    out->baseline_coverage = whole.baseline_coverage;
    answer_release(&whole);
    return ok;
}

static bool cover_side(const struct reader *reader, const struct query *query,
                       const struct query_side *asked, struct coverage *out, struct status *st) {
    struct side side;
    bool ok = side_open(&side, reader, query, asked, st);
    *out = side.coverage;
    side_close(&side);
    return ok;
}

static bool add_totals(const struct ranker *r, struct ranking *out, struct status *st) {
    const struct query *query = r->query;
    if (!query->group_by.len) {
        out->coverage = r->groups.at->coverage;
        out->baseline_coverage = r->groups.at->baseline_coverage;
        out->coverage.removed = out->baseline_coverage.removed = 0;
        out->coverage.unnamed = out->baseline_coverage.unnamed = (struct unnamed){0};
    } else if (!cover_side(r->reader, query, &query->current, &out->coverage, st) ||
               (query->has_baseline &&
                !cover_side(reader_of_baseline(r->reader), query, &query->baseline,
                            &out->baseline_coverage, st))) {
        return false;
    }
    for (const struct group *g = r->groups.at; g < r->groups.at + r->groups.len; g++)
        if (!tree_add_value(&out->total, g->table.total, st) ||
            !tree_add_value(&out->baseline_total, g->table.baseline_total, st) ||
            !tree_add_value(&out->matched_total, g->table.matched_total, st) ||
            !tree_add_value(&out->matched_inferred, g->table.matched_inferred, st) ||
            !tree_add_value(&out->coverage.removed, g->coverage.removed, st) ||
            !tree_add_value(&out->baseline_coverage.removed, g->baseline_coverage.removed, st) ||
            !unnamed_add(&out->coverage.unnamed, &g->coverage.unnamed, st) ||
            !unnamed_add(&out->baseline_coverage.unnamed, &g->baseline_coverage.unnamed, st))
            return false;
    return true;
}

static bool fill_totals(const struct ranker *r, struct ranking *out, struct status *st) {
    for (size_t g = 0; g < r->groups.len; g++)
        out->matched += r->groups.at[g].table.matched;
    return r->query->group_by.len && r->query->current.is_level ? total_levels(r, out, st)
                                                                : add_totals(r, out, st);
}

/* Each group is a query of its own, and would make requests of its own. */
static bool read_side_ahead(const struct ranker *r, const struct reader *reader,
                            const struct query_side *side, struct cache_pins *pins,
                            struct status *st) {
    struct label_names names = r->query->group_by;
    bool whole_services = names.len == 1 && str_is(names.at[0], LABEL_SERVICE);
    unsigned needs = (whole_services ? NEED_SUM : NEED_GROUP_SUMS) | NEED_SYMBOLS;
    return r->groups.len < 2 || read_ahead(reader, &side->selection, needs,
                                           view_detail(side->view, TREE_BY_NAME), pins, st);
}

static bool rank(struct ranker *r, struct ranking *out, struct status *st) {
    const struct query *query = r->query;
    struct cache_pins pins = {0};
    bool ok = find_groups(r, st) && read_side_ahead(r, r->reader, &query->current, &pins, st) &&
              (!query->has_baseline ||
               read_side_ahead(r, reader_of_baseline(r->reader), &query->baseline, &pins, st)) &&
              pool_for(r->reader->querier->pool, r->groups.len, rank_group, r, st);
    cache_pins_release(&pins);
    return ok && fill_rows(r, out, st) && fill_totals(r, out, st);
}

bool ranking_make(const struct reader *reader, const struct query *query, struct arena *arena,
                  struct ranking *out, struct status *st) {
    struct ranker r = {.reader = reader, .query = query, .arena = arena};
    *out = (struct ranking){0};
    bool ok = rank(&r, out, st);
    for (size_t i = 0; i < r.groups.len; i++) {
        function_table_release(&r.groups.at[i].table);
        buf_release(&r.groups.at[i].names);
    }
    vec_release(&r.groups);
    label_sets_release(&r.sets);
    return ok;
}
