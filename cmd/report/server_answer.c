#include "cmd/report/server_answer.h"

#include "cmd/report/listings.h"
#include "pkg/codec/when.h"
#include "querier/graph/unnamed.h"

/* Sets the selection, the view and the node limit of a request. */
#define FILL_REQUEST(request, server, view_, q) \
    (SERVER_SELECT(request, server), (request)->view = (view_), \
     (request)->max_nodes = (q)->query->max_nodes, \
     (request)->max_nodes_opt_case = 5 /* the number of max_nodes */)

#define INFERRED_OF(message) (int64_t)(message)->inferred, (int64_t)(message)->baseline_inferred

#define COST_OF(message) \
    ((struct cost){(int64_t)(message)->self, (int64_t)(message)->total, \
                   (int64_t)(message)->baseline_self, (int64_t)(message)->baseline_total, \
                   INFERRED_OF(message)})

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_DATA_LOSS, "the server's answer is malformed");
}

/* Fills `storage`, and points to it; NULL without a baseline. */
static Querier__V1__Baseline *baseline_of(const struct server_query *q,
                                          Querier__V1__Baseline *storage) {
    if (!q->baseline)
        return NULL;
    querier__v1__baseline__init(storage);
    storage->label_selector = q->baseline->selector;
    storage->start = q->baseline->start;
    storage->end = q->baseline->end;
    return storage;
}

static struct coverage coverage_of(const Querier__V1__Coverage *from) {
    if (!from)
        return (struct coverage){0};
    struct unnamed unnamed = {.value = (int64_t)(from->unnamed & INT64_MAX)};
    for (size_t i = 0; i < from->n_unnamed_files; i++)
        unnamed_add_file(&unnamed, str_from(from->unnamed_files[i]));
    return (struct coverage){from->profiles,
                             from->series,
                             when_scale(from->first_time, CLOCK_MILLISECOND),
                             when_scale(from->last_time, CLOCK_MILLISECOND),
                             from->seconds,
                             (int64_t)(from->removed & INT64_MAX),
                             from->is_level,
                             unnamed};
}

#define TAKE_COVERAGE(answer, response) \
    ((answer)->coverage = coverage_of((response)->coverage), \
     (answer)->baseline_coverage = coverage_of((response)->baseline_coverage))

/* For a drawing, which needs one only to compare. */
static Querier__V1__Divisor divisor_of(const struct server_query *q) {
    return (Querier__V1__Divisor)(q->baseline ? q->query->divisor : DIVISOR_UNSET);
}

static void take_scaling(const Querier__V1__Scaling *scaling, struct answer *out) {
    if (!scaling)
        return;
    out->divisors = (struct divisors){scaling->factor, 1};
    out->is_by_service = scaling->by_service;
}

static struct rates rates_of(const Querier__V1__FunctionRow *row) {
    const Querier__V1__Rates *rates = row->rates;
    if (rates)
        return (struct rates){rates->self, rates->total, rates->baseline_self,
                              rates->baseline_total};
    struct divisors by = divisors_in_use((struct divisors){row->divisor, row->baseline_divisor});
    return (struct rates){(double)row->self / by.current, (double)row->total / by.current,
                          (double)row->baseline_self / by.baseline,
                          (double)row->baseline_total / by.baseline};
}

static enum rate_kind kind_of_rates(const struct server_query *q) {
    bool is_level = server_side_wants_level(q->current);
    switch (q->query->divisor) {
    case DIVISOR_SERIES_SECOND:
        return is_level ? RATES_OF_INSTANCE : RATES_OF_INSTANCE_SECOND;
    case DIVISOR_SECOND:
        return is_level ? RATES_NONE : RATES_OF_SECOND;
    default:
        return q->query->divisor == DIVISOR_SHARE ? RATES_OF_TOTAL : RATES_NONE;
    }
}

static bool add_function(const struct server_query *q, const Querier__V1__FunctionRow *row,
                         struct function_table *out, struct status *st) {
    struct function_row plain = {.cost = COST_OF(row), .rates = rates_of(row)};
    out->divisors = (struct divisors){row->divisor, row->baseline_divisor};
    if (out->has_baseline && (row->rates || q->settings->group_by.len))
        out->rates = kind_of_rates(q);
    struct buf name = {0};
    buf_text(&name, row->name);
    if (q->settings->group_by.len) {
        buf_text(&name, "  ");
        listings_write_label_set(row->labels, row->n_labels, &name);
    }
    bool ok = buf_ok(&name, st) && arena_str(&q->current->arena, buf_view(&name), &plain.name, st);
    buf_release(&name);
    return ok && vec_push(&out->rows, plain, st);
}

/* Gives the response. */
static const void *fetch_table(const struct server_query *q, int64_t limit, struct answer *answer,
                               struct status *st) {
    struct function_table *out = &answer->table;
    const struct report_settings *settings = q->settings;
    Querier__V1__SelectFunctionsRequest request = QUERIER__V1__SELECT_FUNCTIONS_REQUEST__INIT;
    Querier__V1__StackView view = server_view(&settings->view);
    Querier__V1__Baseline baseline;
    SERVER_SELECT(&request, q->current);
    request.view = &view;
    request.baseline = baseline_of(q, &baseline);
    request.limit = limit;
    request.order_by = (Querier__V1__FunctionOrder)(settings->order + 1);
    request.name_filter = settings->filter ? (char *)settings->filter : request.name_filter;
    request.group_by = (char **)settings->group_by.at;
    request.n_group_by = settings->group_by.len;
    request.divisor = (Querier__V1__Divisor)q->query->divisor;
    const Querier__V1__SelectFunctionsResponse *response =
        server_side_call(q->current, QUERIER_METHOD("SelectFunctions"), &request,
                         &querier__v1__select_functions_response__descriptor, st);
    if (!response)
        return NULL;
    out->matched = response->functions_total;
    out->total = (int64_t)response->total;
    out->baseline_total = (int64_t)response->baseline_total;
    out->has_baseline = q->baseline;
    for (size_t i = 0; i < response->n_functions; i++)
        if (!add_function(q, response->functions[i], out, st))
            return NULL;
    answer->total = out->total;
    answer->baseline_total = out->baseline_total;
    answer->divisors = out->divisors;
    TAKE_COVERAGE(answer, response);
    return response;
}

static bool fetch_functions(const struct server_query *q, struct answer *out, struct status *st) {
    q->current->response = fetch_table(q, q->query->ranking.limit, out, st);
    return q->current->response != NULL;
}

static bool fetch_first_row(const struct view_options *view, struct server_side *server,
                            enum divisor divisor, struct answer *out, struct status *st) {
    struct report_settings settings = {.view = *view};
    struct query query = {.divisor = divisor};
    return fetch_table(&(struct server_query){&query, &settings, server, NULL}, 1, out, st);
}

bool server_cover(const struct view_options *view, struct server_side *server,
                  struct coverage *coverage, int64_t *kept, struct status *st) {
    struct answer answer = {0};
    bool ok = fetch_first_row(view, server, DIVISOR_NONE, &answer, st);
    *coverage = answer.coverage;
    *kept = answer.total;
    answer_release(&answer);
    return ok;
}

bool server_series_seconds(struct server_side *server, double *out, struct status *st) {
    struct answer answer = {0};
    bool ok =
        fetch_first_row(&(struct view_options){0}, server, DIVISOR_SERIES_SECOND, &answer, st);
    *out = answer.divisors.current;
    answer_release(&answer);
    return ok;
}

static bool copy_callgraph(const Querier__V1__CallGraph *graph, struct callgraph *out,
                           struct status *st) {
    if (!vec_resize(&out->nodes, graph->n_nodes, st) ||
        !vec_resize(&out->edges, graph->n_edges, st))
        return false;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const Querier__V1__CallGraphNode *n = graph->nodes[i];
        out->nodes.at[i] = (struct callgraph_node){str_from(n->name),
                                                   (int64_t)n->total,
                                                   (int64_t)n->self,
                                                   (int64_t)n->dropped_self,
                                                   (int64_t)n->baseline_total,
                                                   (int64_t)n->baseline_self,
                                                   INFERRED_OF(n)};
    }
    for (size_t i = 0; i < graph->n_edges; i++) {
        const Querier__V1__CallGraphEdge *e = graph->edges[i];
        if (e->caller >= graph->n_nodes || e->callee >= graph->n_nodes)
            return malformed(st);
        out->edges.at[i] = (struct callgraph_edge){e->caller,
                                                   e->callee,
                                                   (int64_t)e->weight,
                                                   (int64_t)e->direct,
                                                   (int64_t)e->baseline_weight,
                                                   INFERRED_OF(e)};
    }
    out->total = (int64_t)graph->total;
    out->baseline_total = (int64_t)graph->baseline_total;
    out->nodes_total = graph->nodes_total;
    out->nodes_dropped = graph->nodes_dropped;
    out->edges_dropped = graph->edges_dropped;
    return true;
}

static bool fetch_callgraph(const struct server_query *q, struct answer *out, struct status *st) {
    Querier__V1__SelectCallGraphRequest request = QUERIER__V1__SELECT_CALL_GRAPH_REQUEST__INIT;
    Querier__V1__StackView view = server_view(&q->settings->view);
    Querier__V1__Baseline baseline;
    FILL_REQUEST(&request, q->current, &view, q);
    request.baseline = baseline_of(q, &baseline);
    request.divisor = divisor_of(q);
    const Querier__V1__SelectCallGraphResponse *response =
        server_side_call(q->current, QUERIER_METHOD("SelectCallGraph"), &request,
                         &querier__v1__select_call_graph_response__descriptor, st);
    if (!response)
        return false;
    if (!response->call_graph)
        return malformed(st);
    const Querier__V1__CallGraph *graph = response->call_graph;
    out->callgraph.has_baseline = q->baseline;
    out->total = (int64_t)graph->total;
    out->baseline_total = (int64_t)graph->baseline_total;
    TAKE_COVERAGE(out, response);
    take_scaling(response->scaling, out);
    return copy_callgraph(graph, &out->callgraph, st);
}

/* Writers index by what the levels hold, so that is checked. */
static bool copy_levels(char *const *names, size_t name_count, Querier__V1__Level *const *levels,
                        size_t level_count, struct flamegraph *out, struct status *st) {
    if (!level_count || levels[0]->n_values != out->stride)
        return malformed(st);
    for (size_t i = 0; i < name_count; i++)
        if (!vec_push(&out->names, str_from(names[i]), st))
            return false;
    for (size_t i = 0; i < level_count; i++) {
        struct flamegraph_level level = {levels[i]->values, levels[i]->n_values,
                                         levels[i]->n_inferred ? levels[i]->inferred : NULL};
        if (level.len % out->stride ||
            (level.inferred && levels[i]->n_inferred != flamegraph_inferred_len(out, level.len)))
            return malformed(st);
        for (size_t j = 0; j < level.len; j++) {
            bool is_name = (j + 1) % out->stride == 0;
            int64_t most = is_name ? (int64_t)name_count - 1 : out->total;
            if (level.values[j] < 0 || level.values[j] > most)
                return malformed(st);
        }
        if (!vec_push(&out->levels, level, st))
            return false;
    }
    return true;
}

static bool fetch_diff(const struct server_query *q,
                       Querier__V1__SelectMergeStacktracesRequest *right, struct answer *answer,
                       struct status *st) {
    Querier__V1__SelectMergeStacktracesRequest left = *right;
    Querier__V1__DiffRequest request = QUERIER__V1__DIFF_REQUEST__INIT;
    SERVER_SELECT(&left, q->baseline);
    request.left = &left;
    request.right = right;
    request.divisor = divisor_of(q);
    const Querier__V1__DiffResponse *response = server_side_call(
        q->current, QUERIER_METHOD("Diff"), &request, &querier__v1__diff_response__descriptor, st);
    if (!response)
        return false;
    if (!response->flamegraph)
        return malformed(st);
    const Querier__V1__FlameGraphDiff *graph = response->flamegraph;
    struct flamegraph *out = &answer->flamegraph;
    take_scaling(response->scaling, answer);
    answer->total = graph->rightticks;
    answer->baseline_total = graph->leftticks;
    *out = (struct flamegraph){.stride = FLAMEGRAPH_DOUBLE,
                               .total = graph->total,
                               .max_self = graph->max_self,
                               .left_total = graph->leftticks,
                               .right_total = graph->rightticks};
    return copy_levels(graph->names, graph->n_names, graph->levels, graph->n_levels, out, st);
}

static bool fetch_flamegraph(const struct server_query *q, struct answer *answer,
                             struct status *st) {
    Querier__V1__SelectMergeStacktracesRequest request =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_REQUEST__INIT;
    Querier__V1__StackView view = server_view(&q->settings->view);
    FILL_REQUEST(&request, q->current, &view, q);
    if (q->baseline)
        return fetch_diff(q, &request, answer, st);
    const Querier__V1__SelectMergeStacktracesResponse *response =
        server_side_call(q->current, QUERIER_METHOD("SelectMergeStacktraces"), &request,
                         &querier__v1__select_merge_stacktraces_response__descriptor, st);
    if (!response)
        return false;
    if (!response->flamegraph)
        return malformed(st);
    const Querier__V1__FlameGraph *graph = response->flamegraph;
    struct flamegraph *out = &answer->flamegraph;
    answer->total = graph->total;
    *out = (struct flamegraph){
        .stride = FLAMEGRAPH_SINGLE, .total = graph->total, .max_self = graph->max_self};
    return copy_levels(graph->names, graph->n_names, graph->levels, graph->n_levels, out, st);
}

static bool copy_calls(Querier__V1__FunctionCall *const *calls, size_t count,
                       struct function_calls *out, struct status *st) {
    if (!vec_resize(out, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        out->at[i] =
            (struct function_call){str_from(calls[i]->name), (int64_t)calls[i]->weight,
                                   (int64_t)calls[i]->baseline_weight, INFERRED_OF(calls[i])};
    return true;
}

static bool fetch_details(const struct server_query *q, struct answer *answer, struct status *st) {
    struct function_details *out = &answer->details;
    Querier__V1__SelectFunctionDetailsRequest request =
        QUERIER__V1__SELECT_FUNCTION_DETAILS_REQUEST__INIT;
    Querier__V1__StackView view = server_view(&q->settings->view);
    FILL_REQUEST(&request, q->current, &view, q);
    Querier__V1__Baseline baseline;
    request.baseline = baseline_of(q, &baseline);
    request.function = (char *)q->settings->function;
    request.divisor = divisor_of(q);
    const Querier__V1__SelectFunctionDetailsResponse *response =
        server_side_call(q->current, QUERIER_METHOD("SelectFunctionDetails"), &request,
                         &querier__v1__select_function_details_response__descriptor, st);
    if (!response || !vec_resize(&out->lines, response->n_lines, st))
        return false;
    answer->total = (int64_t)response->selection_total;
    answer->baseline_total = (int64_t)response->baseline_selection_total;
    TAKE_COVERAGE(answer, response);
    take_scaling(response->scaling, answer);
    q->current->response = response;
    out->cost = COST_OF(response);
    for (size_t i = 0; i < response->n_lines; i++) {
        const Querier__V1__FunctionPlace *line = response->lines[i];
        out->lines.at[i] = (struct function_place){str_from(line->file), line->line, COST_OF(line)};
    }
    return copy_calls(response->callers, response->n_callers, &out->callers, st) &&
           copy_calls(response->callees, response->n_callees, &out->callees, st);
}

typedef bool fetcher(const struct server_query *query, struct answer *out, struct status *st);

static fetcher *const fetchers[] = {
    [ANSWER_FLAMEGRAPH] = fetch_flamegraph,
    [ANSWER_CALLGRAPH] = fetch_callgraph,
    [ANSWER_FUNCTIONS] = fetch_functions,
    [ANSWER_DETAILS] = fetch_details,
};

bool server_can_answer(const struct server_query *query, enum answer_kind kind) {
    if (kind >= COUNT_OF(fetchers) || !fetchers[kind])
        return false;
    if (!query->current || !query->current->remote->is_fornax)
        return false;
    if (!query->query->has_baseline)
        return true;
    return query->baseline && strcmp(query->baseline->type_id, query->current->type_id) == 0;
}

bool server_answer(const struct server_query *query, enum answer_kind kind, struct answer *out,
                   struct status *st) {
    return fetchers[kind](query, out, st);
}
