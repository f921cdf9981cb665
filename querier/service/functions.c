/* SelectFunctions and SelectFunctionDetails. */
#include "querier/engine/ranking.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"

enum { DEFAULT_ROWS = 100 };

static bool read_ranking(struct context *context,
                         const Querier__V1__SelectFunctionsRequest *request, struct query *query,
                         struct status *st) {
    static const enum functions_direction directions[] = {FUNCTIONS_EITHER_WAY, FUNCTIONS_INCREASES,
                                                          FUNCTIONS_DECREASES};
    enum { BY_TOTAL = QUERIER__V1__FUNCTION_ORDER__FUNCTION_ORDER_TOTAL };
    if (!fields_check_count("limit", request->limit, st) ||
        !fields_check_enum("order_by", (int)request->order_by, BY_TOTAL, st) ||
        !fields_check_enum("direction", (int)request->direction, COUNT_OF(directions) - 1, st) ||
        !fields_read_divisor((int)request->divisor, query, st) ||
        !fields_read_label_names(context, "group_by", TEXTS(request, group_by), &query->group_by,
                                 st))
        return false;
    if (request->direction && !request->baseline)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "direction needs a baseline");
    if (*request->name_filter) {
        context->name_filter = regex_new(request->name_filter, strlen(request->name_filter), st);
        if (!context->name_filter)
            return status_wrap(st, "name_filter");
    }
    query->ranking = (struct functions_query){
        .order = (int)request->order_by == BY_TOTAL ? FUNCTIONS_BY_TOTAL : FUNCTIONS_BY_SELF,
        .filter = context->name_filter,
        .limit = request->limit ? request->limit : DEFAULT_ROWS,
        .direction = directions[request->direction]};
    return true;
}

static bool fill_row(struct arena *arena, const struct ranked_function *row,
                     Querier__V1__FunctionRow *out, struct status *st) {
    *out = (Querier__V1__FunctionRow){.base = out->base,
                                      .name = (char *)row->name.ptr,
                                      .self = (uint64_t)row->cost.self,
                                      .total = (uint64_t)row->cost.total,
                                      .baseline_self = (uint64_t)row->cost.baseline_self,
                                      .baseline_total = (uint64_t)row->cost.baseline_total,
                                      .divisor = row->divisors.current,
                                      .baseline_divisor = row->divisors.baseline,
                                      .change = row->change,
                                      REPLY_INFERRED(row->cost)};
    if (row->has_rates) {
        if (!(out->rates = proto_new(&querier__v1__rates__descriptor, arena, st)))
            return false;
        *out->rates = (Querier__V1__Rates){out->rates->base, row->rates.self, row->rates.total,
                                           row->rates.baseline_self, row->rates.baseline_total};
    }
    return !row->labels.len || REPLY_LABELS(arena, out, row->labels, st);
}

bool method_select_functions(struct context *context,
                             const Querier__V1__SelectFunctionsRequest *request,
                             Querier__V1__SelectFunctionsResponse *response, struct status *st) {
    struct request fields = {REQUEST_STACKS(request), .baseline = request->baseline};
    struct query query = {.wants_coverage = true};
    if (!request_read(context, fields, &query, st) || !read_ranking(context, request, &query, st))
        return false;
    struct ranking ranking;
    if (!ranking_make(context->reader, &query, context->arena, &ranking, st))
        return false;
    response->functions_total = ranking.matched;
    response->total = (uint64_t)ranking.total;
    response->baseline_total = (uint64_t)ranking.baseline_total;
    response->matched_total = (uint64_t)ranking.matched_total;
    response->matched_inferred = (uint64_t)ranking.matched_inferred;
    response->divisor = (Querier__V1__Divisor)query.divisor;
    if (!REPLY_COVERAGE(context->arena, response, &query, &ranking, st) ||
        !REPLY_LIST(context->arena, response, functions, querier__v1__function_row, ranking.count,
                    st))
        return false;
    for (size_t i = 0; i < ranking.count; i++)
        if (!fill_row(context->arena, &ranking.rows[i], response->functions[i], st))
            return false;
    return true;
}

static bool fill_places(struct arena *arena, struct function_places places,
                        Querier__V1__FunctionPlace ***list, size_t *count, struct status *st) {
    Querier__V1__FunctionPlace **out =
        reply_messages(arena, &querier__v1__function_place__descriptor, places.len, st);
    if (!out)
        return false;
    for (size_t i = 0; i < places.len; i++) {
        const struct function_place *place = &places.at[i];
        *out[i] =
            (Querier__V1__FunctionPlace){.base = out[i]->base,
                                         .file = arena_text(arena, place->file, st),
                                         .line = place->line,
                                         .self = (uint64_t)place->cost.self,
                                         .total = (uint64_t)place->cost.total,
                                         .baseline_self = (uint64_t)place->cost.baseline_self,
                                         .baseline_total = (uint64_t)place->cost.baseline_total,
                                         REPLY_INFERRED(place->cost)};
        if (!out[i]->file)
            return false;
    }
    *list = out;
    *count = places.len;
    return true;
}

static bool fill_calls(struct arena *arena, struct function_calls calls,
                       Querier__V1__FunctionCall ***list, size_t *count, struct status *st) {
    Querier__V1__FunctionCall **out =
        reply_messages(arena, &querier__v1__function_call__descriptor, calls.len, st);
    if (!out)
        return false;
    for (size_t i = 0; i < calls.len; i++) {
        const struct function_call *call = &calls.at[i];
        *out[i] = (Querier__V1__FunctionCall){.base = out[i]->base,
                                              .name = arena_text(arena, call->name, st),
                                              .weight = (uint64_t)call->weight,
                                              .baseline_weight = (uint64_t)call->baseline_weight,
                                              REPLY_INFERRED(*call)};
        if (!out[i]->name)
            return false;
    }
    *list = out;
    *count = calls.len;
    return true;
}

static bool answer_details(struct context *context, const struct query *query,
                           Querier__V1__SelectFunctionDetailsResponse *out, struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_DETAILS, st);
    if (!answer)
        return false;
    const struct function_details *details = &answer->details;
    struct arena *arena = context->arena;
    out->self = (uint64_t)details->cost.self;
    out->total = (uint64_t)details->cost.total;
    out->inferred = (uint64_t)details->cost.inferred;
    out->baseline_inferred = (uint64_t)details->cost.baseline_inferred;
    out->selection_total = (uint64_t)answer->total;
    out->baseline_self = (uint64_t)details->cost.baseline_self;
    out->baseline_total = (uint64_t)details->cost.baseline_total;
    out->baseline_selection_total = (uint64_t)answer->baseline_total;
    return REPLY_COVERAGE(arena, out, query, answer, st) &&
           reply_scaling(arena, query, answer, &out->scaling, st) &&
           fill_places(arena, details->files, &out->files, &out->n_files, st) &&
           fill_places(arena, details->lines, &out->lines, &out->n_lines, st) &&
           fill_calls(arena, details->callers, &out->callers, &out->n_callers, st) &&
           fill_calls(arena, details->callees, &out->callees, &out->n_callees, st);
}

static bool answer_sandwich(struct context *context, const struct query *query,
                            Querier__V1__SelectFunctionDetailsResponse *out, struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_SANDWICH, st);
    if (!answer)
        return false;
    const struct flamegraph *callers = &answer->callers;
    const struct flamegraph *callees = &answer->callees;
    if (query->has_baseline)
        return reply_flamegraph_diff(context->arena, callers, &out->callers_diff, st) &&
               reply_flamegraph_diff(context->arena, callees, &out->callees_diff, st);
    return reply_flamegraph(context->arena, callers, &out->callers_flamegraph, st) &&
           reply_flamegraph(context->arena, callees, &out->callees_flamegraph, st);
}

bool method_select_function_details(struct context *context,
                                    const Querier__V1__SelectFunctionDetailsRequest *request,
                                    Querier__V1__SelectFunctionDetailsResponse *response,
                                    struct status *st) {
    struct query query = {.max_nodes = REQUEST_OPTIONAL(request, max_nodes),
                          .function = str_from(request->function),
                          .wants_coverage = true};
    if (!query.function.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "function is missing: say which one");
    if (!fields_check_count("max_nodes", query.max_nodes, st))
        return false;
    struct request fields = {REQUEST_STACKS(request), .baseline = request->baseline};
    if (!request_read(context, fields, &query, st) ||
        !fields_read_optional_divisor((int)request->divisor, &query, st) ||
        !answer_details(context, &query, response, st))
        return false;
    query.wants_coverage = false;
    return !request->sandwich || answer_sandwich(context, &query, response, st);
}
