/* SelectFunctionDetails. */
#include "querier/graph/functions.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/samples.h"

static Querier__V1__FunctionPlace **reply_places(struct arena *arena, struct function_places places,
                                                 struct status *st) {
    Querier__V1__FunctionPlace **out =
        reply_messages(arena, &querier__v1__function_place__descriptor, places.len, st);
    for (size_t i = 0; out && i < places.len; i++) {
        const struct function_place *place = &places.at[i];
        *out[i] =
            (Querier__V1__FunctionPlace){.base = out[i]->base,
                                         .file = arena_text(arena, place->file, st),
                                         .line = place->line,
                                         .self = (uint64_t)place->cost.self,
                                         .total = (uint64_t)place->cost.total,
                                         .baseline_self = (uint64_t)place->cost.baseline_self,
                                         .baseline_total = (uint64_t)place->cost.baseline_total};
        if (!out[i]->file)
            return NULL;
    }
    return out;
}

static Querier__V1__FunctionCall **reply_calls(struct arena *arena, struct function_calls calls,
                                               struct status *st) {
    Querier__V1__FunctionCall **out =
        reply_messages(arena, &querier__v1__function_call__descriptor, calls.len, st);
    for (size_t i = 0; out && i < calls.len; i++) {
        out[i]->weight = (uint64_t)calls.at[i].weight;
        out[i]->baseline_weight = (uint64_t)calls.at[i].baseline_weight;
        if (!(out[i]->name = arena_text(arena, calls.at[i].name, st)))
            return NULL;
    }
    return out;
}

static bool fill_details(struct arena *arena, const struct tree *tree,
                         const struct function_details *details,
                         Querier__V1__SelectFunctionDetailsResponse *out, struct status *st) {
    out->self = (uint64_t)details->cost.self;
    out->total = (uint64_t)details->cost.total;
    out->selection_total = (uint64_t)tree->total;
    out->baseline_self = (uint64_t)details->cost.baseline_self;
    out->baseline_total = (uint64_t)details->cost.baseline_total;
    out->baseline_selection_total = (uint64_t)tree->baseline_total;
    out->n_files = details->files.len;
    out->n_lines = details->lines.len;
    out->n_callers = details->callers.len;
    out->n_callees = details->callees.len;
    return (out->files = reply_places(arena, details->files, st)) &&
           (out->lines = reply_places(arena, details->lines, st)) &&
           (out->callers = reply_calls(arena, details->callers, st)) &&
           (out->callees = reply_calls(arena, details->callees, st));
}

static bool answer_details(const struct context *context, const struct comparison *comparison,
                           struct str name, Querier__V1__SelectFunctionDetailsResponse *response,
                           struct status *st) {
    struct function_details details = {0};
    struct tree *tree = samples_tree(context, comparison, TREE_BY_LINE, st);
    bool ok = tree && functions_details(tree, name, context->cancel, &details, st) &&
              fill_details(context->arena, tree, &details, response, st);
    function_details_release(&details);
    tree_free(tree);
    return ok;
}

static bool answer_sandwich(const struct context *context, const struct comparison *comparison,
                            struct str name, int64_t max_nodes,
                            Querier__V1__SelectFunctionDetailsResponse *out, struct status *st) {
    struct tree *callers = NULL, *callees = NULL;
    struct tree *tree = samples_tree(context, comparison, TREE_BY_NAME, st);
    bool ok = tree &&
              (callers = functions_sandwich(tree, name, SANDWICH_CALLERS, context->cancel, st)) &&
              (callees = functions_sandwich(tree, name, SANDWICH_CALLEES, context->cancel, st));
    if (ok && comparison->has_baseline)
        ok = (out->callers_diff = reply_flamegraph_diff(context, callers, max_nodes, st)) &&
             (out->callees_diff = reply_flamegraph_diff(context, callees, max_nodes, st));
    else if (ok)
        ok = (out->callers_flamegraph = reply_flamegraph(context, callers, max_nodes, st)) &&
             (out->callees_flamegraph = reply_flamegraph(context, callees, max_nodes, st));
    tree_free(callers);
    tree_free(callees);
    tree_free(tree);
    return ok;
}

bool method_select_function_details(const struct context *context,
                                    const Querier__V1__SelectFunctionDetailsRequest *request,
                                    Querier__V1__SelectFunctionDetailsResponse *response,
                                    struct status *st) {
    struct str name = str_from(request->function);
    int64_t max_nodes = QUERY_OPTIONAL(request, max_nodes);
    if (!name.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "function is missing: say which one");
    struct comparison comparison = {0};
    bool ok = query_check_count("max_nodes", max_nodes, st) &&
              comparison_init(&comparison, context, QUERY_FIELDS(request), request->baseline, st) &&
              answer_details(context, &comparison, name, response, st) &&
              (!request->sandwich ||
               answer_sandwich(context, &comparison, name, max_nodes, response, st));
    comparison_release(&comparison);
    return ok;
}
