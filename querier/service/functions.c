/* SelectFunctions. Each group is merged and ranked on its own, side by side with the others, and
 * keeps no more rows than the limit; then the rows of all groups are ranked together. */
#include "querier/graph/functions.h"

#include <math.h>

#include "querier/service/divisor.h"
#include "querier/service/label_sets.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/samples.h"

enum { DEFAULT_ROWS = 100 };

struct group {
    struct labels labels;
    Types__V1__LabelPair **pairs; /* the same, for the reply */
    struct str service;           /* of all its series; empty if they differ */
    struct function_table table;
    struct buf names; /* of the table's rows, once their tree is gone */
};

struct ranking {
    const struct context *context;
    struct comparison comparison;
    struct functions_query query;
    struct regex *filter;
    Querier__V1__Divisor divisor;
    struct label_names group_by;
    struct label_sets sets;
    VEC(struct group) groups; /* ascending by labels */
};

static bool init_options(struct ranking *ranking,
                         const Querier__V1__SelectFunctionsRequest *request, struct status *st) {
    static const enum functions_direction directions[] = {FUNCTIONS_EITHER_WAY, FUNCTIONS_INCREASES,
                                                          FUNCTIONS_DECREASES};
    enum { BY_TOTAL = QUERIER__V1__FUNCTION_ORDER__FUNCTION_ORDER_TOTAL };
    ranking->divisor = request->divisor;
    if (!query_check_count("limit", request->limit, st) ||
        !query_check_enum("order_by", (int)request->order_by, BY_TOTAL, st) ||
        !query_check_enum("direction", (int)request->direction, COUNT_OF(directions) - 1, st) ||
        !divisor_choose(&ranking->comparison, &ranking->divisor, st) ||
        !label_names_init(&ranking->group_by, "group_by", TEXTS(request, group_by),
                          ranking->context->arena, st))
        return false;
    if (request->direction && !request->baseline)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "direction needs a baseline");
    struct str filter = str_from(request->name_filter);
    if (filter.len && !(ranking->filter = regex_new(filter.ptr, filter.len, st)))
        return status_wrap(st, "name_filter");
    ranking->query = (struct functions_query){
        .order = (int)request->order_by == BY_TOTAL ? FUNCTIONS_BY_TOTAL : FUNCTIONS_BY_SELF,
        .filter = ranking->filter,
        .limit = request->limit ? request->limit : DEFAULT_ROWS,
        .direction = directions[request->direction]};
    return true;
}

static bool visit_series(void *arg, struct labels labels, struct status *st) {
    struct ranking *ranking = arg;
    uint32_t id;
    if (!label_sets_project(&ranking->sets, labels, ranking->group_by, &id, st))
        return false;
    struct str service = labels_get(labels, STR(LABEL_SERVICE));
    if (id < ranking->groups.len) {
        if (!str_equal(ranking->groups.at[id].service, service))
            ranking->groups.at[id].service = STR("");
        return true;
    }
    if (id >= SERVICE_MAX_GROUPS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "group_by makes more groups than the limit of %d", SERVICE_MAX_GROUPS);
    return vec_resize(&ranking->groups, id + 1, st) &&
           arena_str(ranking->context->arena, service, &ranking->groups.at[id].service, st);
}

static int compare_groups(const void *a, const void *b) {
    return labels_compare(((const struct group *)a)->labels, ((const struct group *)b)->labels);
}

static bool find_groups(struct ranking *ranking, struct status *st) {
    const struct context *context = ranking->context;
    const struct comparison *sides = &ranking->comparison;
    if (!ranking->group_by.len)
        return vec_resize(&ranking->groups, 1, st);
    if (!read_series(context->reader, &sides->current.selection, visit_series, ranking, st) ||
        (sides->has_baseline &&
         !read_series(context->reader, &sides->baseline.selection, visit_series, ranking, st)))
        return false;
    for (uint32_t i = 0; i < ranking->groups.len; i++) {
        struct group *group = &ranking->groups.at[i];
        if (!label_sets_get(&ranking->sets, i, context->arena, &group->labels, st) ||
            !(group->pairs = reply_labels(context->arena, group->labels, st)))
            return false;
    }
    vec_sort(ranking->groups.at, ranking->groups.len, sizeof *ranking->groups.at, compare_groups);
    return true;
}

/* Points a copy of a query at one group's series. Naming its service spares the store a look at all
 * the others. `narrowed` borrows its matchers' content, so only its array is to be released. */
static bool narrow(struct query *query, struct label_names names, const struct group *group,
                   struct selector *narrowed, struct status *st) {
    const struct selector *whole = query->selection.selector;
    query->selection.selector = narrowed;
    if (!vec_reserve(narrowed, whole->len + names.len + 1, st))
        return false;
    for (size_t i = 0; i < whole->len; i++)
        narrowed->at[narrowed->len++] = whole->at[i];
    for (size_t i = 0; i < names.len; i++)
        narrowed->at[narrowed->len++] =
            (struct matcher){.name = names.at[i],
                             .op = MATCH_EQUAL,
                             .value = labels_get(group->labels, names.at[i])};
    if (group->service.len)
        narrowed->at[narrowed->len++] = (struct matcher){
            .name = STR(LABEL_SERVICE), .op = MATCH_EQUAL, .value = group->service};
    return true;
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
    const struct ranking *ranking = arg;
    const struct context *context = ranking->context;
    struct group *group = &ranking->groups.at[i];
    struct comparison sides = ranking->comparison;
    struct selector current = {0}, baseline = {0};
    struct functions_query query = ranking->query;
    struct tree *tree = NULL;
    bool ok =
        cancel_check(context->cancel, st) &&
        narrow(&sides.current, ranking->group_by, group, &current, st) &&
        (!sides.has_baseline || narrow(&sides.baseline, ranking->group_by, group, &baseline, st)) &&
        (tree = samples_tree(context, &sides, TREE_BY_NAME, st)) &&
        divisor_measure(context, &sides, tree, ranking->divisor, &query.divisors, st) &&
        functions_top(tree, &query, context->cancel, &group->table, st) && keep_rows(group, st);
    group->table.divisors = query.divisors;
    tree_free(tree);
    vec_release(&current);
    vec_release(&baseline);
    return ok;
}

struct ranked_row {
    double score;
    uint32_t place, group; /* its place within its group settles ties, whatever the limit */
};

static double change_of(const struct ranking *ranking, const struct function_row *row) {
    return ranking->query.order == FUNCTIONS_BY_SELF ? row->self_change : row->total_change;
}

static double score_of(const struct ranking *ranking, const struct function_table *table,
                       const struct function_row *row) {
    if (!ranking->comparison.has_baseline) {
        bool by_self = ranking->query.order == FUNCTIONS_BY_SELF;
        return divisors_change(table->divisors, by_self ? row->cost.self : row->cost.total, 0);
    }
    double change = change_of(ranking, row);
    if (ranking->query.direction == FUNCTIONS_EITHER_WAY)
        return fabs(change);
    return ranking->query.direction == FUNCTIONS_INCREASES ? change : -change;
}

static int compare_rows(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    int order = COMPARE(b->score, a->score);
    if (!order)
        order = COMPARE(a->place, b->place);
    return order ? order : COMPARE(a->group, b->group);
}

static struct ranked_row *rank_rows(const struct ranking *ranking, size_t *count,
                                    struct status *st) {
    *count = 0;
    for (size_t g = 0; g < ranking->groups.len; g++)
        *count += ranking->groups.at[g].table.rows.len;
    struct ranked_row *rows = arena_array(ranking->context->arena, *count, sizeof *rows, st);
    if (!rows)
        return NULL;
    struct ranked_row *next = rows;
    for (uint32_t g = 0; g < ranking->groups.len; g++) {
        const struct function_table *table = &ranking->groups.at[g].table;
        for (uint32_t i = 0; i < table->rows.len; i++)
            *next++ = (struct ranked_row){score_of(ranking, table, &table->rows.at[i]), i, g};
    }
    vec_sort(rows, *count, sizeof *rows, compare_rows);
    if (ranking->query.limit > 0 && (uint64_t)ranking->query.limit < *count)
        *count = (size_t)ranking->query.limit;
    return rows;
}

static bool fill_row(const struct ranking *ranking, struct ranked_row ranked,
                     Querier__V1__FunctionRow *out, struct status *st) {
    const struct group *group = &ranking->groups.at[ranked.group];
    const struct function_row *row = &group->table.rows.at[ranked.place];
    *out = (Querier__V1__FunctionRow){.base = out->base,
                                      .name = arena_text(ranking->context->arena, row->name, st),
                                      .n_labels = group->labels.len,
                                      .labels = group->pairs,
                                      .self = (uint64_t)row->cost.self,
                                      .total = (uint64_t)row->cost.total,
                                      .baseline_self = (uint64_t)row->cost.baseline_self,
                                      .baseline_total = (uint64_t)row->cost.baseline_total,
                                      .divisor = group->table.divisors.current,
                                      .baseline_divisor = group->table.divisors.baseline,
                                      .change = change_of(ranking, row)};
    return out->name;
}

static bool fill_rows(const struct ranking *ranking, Querier__V1__SelectFunctionsResponse *response,
                      struct status *st) {
    size_t count;
    const struct ranked_row *rows = rank_rows(ranking, &count, st);
    if (!rows)
        return false;
    if (count > SERVICE_MAX_ROWS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "%zu rows are over the limit of %d: set limit or name_filter", count,
                           SERVICE_MAX_ROWS);
    if (!REPLY_LIST(ranking->context->arena, response, functions, querier__v1__function_row, count,
                    st))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fill_row(ranking, rows[i], response->functions[i], st))
            return false;
    return true;
}

static bool fill_totals(const struct ranking *ranking,
                        Querier__V1__SelectFunctionsResponse *response, struct status *st) {
    int64_t total = 0, baseline_total = 0;
    for (size_t g = 0; g < ranking->groups.len; g++) {
        const struct function_table *table = &ranking->groups.at[g].table;
        response->functions_total += table->matched;
        if (!tree_add_value(&total, table->total, st) ||
            !tree_add_value(&baseline_total, table->baseline_total, st))
            return false;
    }
    response->total = (uint64_t)total;
    response->baseline_total = (uint64_t)baseline_total;
    response->divisor = ranking->divisor;
    return true;
}

static void ranking_release(struct ranking *ranking) {
    for (size_t i = 0; i < ranking->groups.len; i++) {
        function_table_release(&ranking->groups.at[i].table);
        buf_release(&ranking->groups.at[i].names);
    }
    vec_release(&ranking->groups);
    label_sets_release(&ranking->sets);
    regex_free(ranking->filter);
    comparison_release(&ranking->comparison);
}

bool method_select_functions(const struct context *context,
                             const Querier__V1__SelectFunctionsRequest *request,
                             Querier__V1__SelectFunctionsResponse *response, struct status *st) {
    struct ranking ranking = {.context = context};
    bool ok =
        comparison_init(&ranking.comparison, context, QUERY_FIELDS(request), request->baseline,
                        st) &&
        init_options(&ranking, request, st) && find_groups(&ranking, st) &&
        pool_for(context->reader->querier->pool, ranking.groups.len, rank_group, &ranking, st) &&
        fill_rows(&ranking, response, st) && fill_totals(&ranking, response, st);
    ranking_release(&ranking);
    return ok;
}
