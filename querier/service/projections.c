#include "querier/service/projections.h"

#include <inttypes.h>

#include "querier/service/reply.h"
#include "querier/service/request.h"

enum {
    FORMAT_FUNCTIONS = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_FUNCTIONS,
    FORMAT_FUNCTION_TREE = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_FUNCTION_TREE,
    FORMAT_SANDWICH = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_SANDWICH,
    CALLEES = TYPES__V1__FUNCTION_TREE_DIRECTION__FUNCTION_TREE_DIRECTION_CALLEES,
    CALLERS = TYPES__V1__FUNCTION_TREE_DIRECTION__FUNCTION_TREE_DIRECTION_CALLERS,
    BOTH = TYPES__V1__FUNCTION_TREE_DIRECTION__FUNCTION_TREE_DIRECTION_BOTH,
    CHAIN = TYPES__V1__FUNCTION_TREE_SELECTION__FUNCTION_TREE_SELECTION_FUNCTION_CHAIN,
};

enum { DEFAULT_DEPTH = 1, MAX_DEPTH = 128 };

typedef Querier__V1__SelectMergeStacktracesRequest side_request;

bool projections_are_asked(const side_request *request) {
    int format = (int)request->format;
    return format == FORMAT_FUNCTIONS || format == FORMAT_FUNCTION_TREE ||
           format == FORMAT_SANDWICH;
}

static bool is_table(const side_request *request) {
    return (int)request->format == FORMAT_FUNCTIONS;
}

static bool refuse(const char *cause, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", cause);
}

static bool read_table_options(const Querier__V1__FunctionsOptions *options, struct query *query,
                               struct status *st) {
    int64_t limit = options ? options->limit : 0;
    query->ranking = (struct functions_query){.limit = limit, .by_larger_side = true};
    return limit >= 0 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "limit is %" PRId64 ": give a positive number, or 0 for all", limit);
}

static bool read_tree_options(const Types__V1__FunctionTreeOptions *options, struct query *query,
                              struct status *st) {
    if (!options || !options->direction || !options->selection)
        return refuse("direction and selection must both be set", st);
    int direction = (int)options->direction, selection = (int)options->selection;
    if (!fields_check_enum("direction", direction, BOTH, st) ||
        !fields_check_enum("selection", selection, CHAIN, st))
        return false;
    if (selection != CHAIN && direction != CALLEES)
        return refuse("the selection ROOT_PATH needs the direction CALLEES", st);
    int32_t depth = options->max_depth_opt_case ? options->max_depth : DEFAULT_DEPTH;
    if (depth < 0 || depth > MAX_DEPTH)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "max_depth is %" PRId32 ": give a number from 0 to %d", depth,
                           MAX_DEPTH);
    query->call_tree = (struct call_tree_query){.is_chain = selection == CHAIN,
                                                .wants_callers = direction != CALLEES,
                                                .wants_callees = direction != CALLERS,
                                                .depth = (uint32_t)depth};
    return true;
}

static bool read_options(const side_request *request, struct query *query, struct status *st) {
    const Querier__V1__ProfileFormatOptions *options = request->format_options;
    if ((int)request->format == FORMAT_SANDWICH)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "format: for a sandwich, ask for FUNCTION_TREE, or call "
                           "SelectFunctionDetails");
    if (is_table(request))
        return read_table_options(options ? options->functions : NULL, query, st) ||
               status_wrap(st, "format_options.functions");
    return read_tree_options(options ? options->function_tree : NULL, query, st) ||
           status_wrap(st, "format_options.function_tree");
}

static bool check_side(const side_request *request, const struct query_side *side,
                       struct call_tree_query tree, struct status *st) {
    const struct view_options *view = &side->view->options;
    if (request->max_nodes_opt_case)
        return refuse("max_nodes does not apply to FUNCTIONS or FUNCTION_TREE: set limit or "
                      "max_depth in format_options",
                      st);
    for (size_t i = 0; i < view->call_site_len; i++)
        if (!view->call_site[i].len)
            return refuse("call_site has an empty name", st);
    if (tree.wants_callers && tree.wants_callees && view->call_site_len != 1)
        return refuse("call_site must have exactly one name for the direction BOTH", st);
    if (tree.is_chain && !view->call_site_len)
        return refuse("call_site must have a name for the selection FUNCTION_CHAIN", st);
    return true;
}

static bool reply_table(struct arena *arena, const struct function_table *table, bool of_baseline,
                        Types__V1__FunctionTable **out, struct status *st) {
    if (table->rows.len > QUERY_MAX_ROWS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "%zu rows are over the limit of %d: set format_options.functions.limit",
                           table->rows.len, QUERY_MAX_ROWS);
    Types__V1__FunctionTable *reply = proto_new(&types__v1__function_table__descriptor, arena, st);
    if (!reply ||
        !REPLY_LIST(arena, reply, functions, types__v1__function_stats, table->rows.len, st))
        return false;
    reply->total = of_baseline ? table->baseline_total : table->total;
    reply->total_functions = (int64_t)table->matched;
    for (size_t i = 0; i < table->rows.len; i++) {
        const struct function_row *row = &table->rows.at[i];
        Types__V1__FunctionStats *stats = reply->functions[i];
        if (!cancel_step(row->name.len, st) || !(stats->name = arena_text(arena, row->name, st)))
            return false;
        stats->total = of_baseline ? row->cost.baseline_total : row->cost.total;
        stats->self = of_baseline ? row->cost.baseline_self : row->cost.self;
        stats->inferred = of_baseline ? row->cost.baseline_inferred : row->cost.inferred;
    }
    *out = reply;
    return true;
}

static bool reply_tree(struct arena *arena, const struct call_tree *tree, Types__V1__CallTree **out,
                       struct status *st) {
    Types__V1__CallTreeNode **nodes =
        reply_messages(arena, &types__v1__call_tree_node__descriptor, tree->len, st);
    if (!nodes || !(*out = proto_new(&types__v1__call_tree__descriptor, arena, st)))
        return false;
    for (size_t i = 0; i < tree->len; i++) {
        const struct call_tree_node *node = &tree->at[i];
        *nodes[i] = (Types__V1__CallTreeNode){.base = nodes[i]->base,
                                              .name = arena_text(arena, node->name, st),
                                              .total = node->total,
                                              .self = node->self,
                                              .has_children = node->has_children,
                                              .inferred = node->inferred};
        if (!nodes[i]->name || !cancel_step(node->name.len, st))
            return false;
        if (i && !nodes[node->parent]->n_children++)
            nodes[node->parent]->children = &nodes[i];
    }
    (*out)->root = tree->len ? nodes[0] : NULL;
    return true;
}

static bool reply_trees(struct arena *arena, struct call_tree_query asked,
                        const struct call_trees *trees, Types__V1__FunctionTree **out,
                        struct status *st) {
    return (*out = proto_new(&types__v1__function_tree__descriptor, arena, st)) &&
           (!asked.wants_callers || reply_tree(arena, &trees->callers, &(*out)->callers, st)) &&
           (!asked.wants_callees || reply_tree(arena, &trees->callees, &(*out)->callees, st));
}

static const struct answer *make_answer(struct context *context, const side_request *request,
                                        const struct query *query, struct status *st) {
    return context_answer(context, query, is_table(request) ? ANSWER_FUNCTIONS : ANSWER_CALL_TREES,
                          st);
}

bool projections_answer(struct context *context, const side_request *request,
                        Querier__V1__SelectMergeStacktracesResponse *response, struct status *st) {
    /* A draft of Profiles Drilldown asks this way, and falls back to making its own table only if
     * the answer is `unimplemented`. */
    if (is_table(request) && request->max_nodes_opt_case && !request->format_options)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "max_nodes does not limit a table: set format_options.functions.limit");
    struct query query = {0};
    if (!read_options(request, &query, st) ||
        !request_read(context, (struct request){REQUEST_STACKS(request)}, &query, st) ||
        !check_side(request, &query.current, query.call_tree, st))
        return false;
    const struct answer *answer = make_answer(context, request, &query, st);
    if (!answer)
        return false;
    if (is_table(request))
        return reply_table(context->arena, &answer->table, false, &response->functions, st);
    return reply_trees(context->arena, query.call_tree, &answer->call_trees,
                       &response->function_tree, st);
}

static bool read_diff(struct context *context, const Querier__V1__DiffRequest *request,
                      struct query *query, struct status *st) {
    if (!read_options(request->left, query, st))
        return status_wrap(st, "left");
    if (request->divisor)
        return refuse("divisor applies only to a flame graph: SelectFunctions scales a table", st);
    if (!request_read_diff(context, request, query, st))
        return false;
    if (!check_side(request->left, &query->baseline, query->call_tree, st))
        return status_wrap(st, "left");
    if (!check_side(request->right, &query->current, query->call_tree, st))
        return status_wrap(st, "right");
    return strcmp(request->left->profile_typeid, request->right->profile_typeid) == 0 ||
           refuse("profile_typeID must be the same on both sides", st);
}

bool projections_answer_diff(struct context *context, const Querier__V1__DiffRequest *request,
                             Querier__V1__DiffResponse *response, struct status *st) {
    struct query query = {0};
    if (!read_diff(context, request, &query, st))
        return false;
    const struct answer *answer = make_answer(context, request->left, &query, st);
    if (!answer)
        return false;
    struct arena *arena = context->arena;
    if (is_table(request->left)) {
        Querier__V1__FunctionTableDiff *tables = response->functions =
            proto_new(&querier__v1__function_table_diff__descriptor, arena, st);
        return tables && reply_table(arena, &answer->table, true, &tables->left, st) &&
               reply_table(arena, &answer->table, false, &tables->right, st);
    }
    Querier__V1__FunctionTreeDiff *trees = response->function_tree =
        proto_new(&querier__v1__function_tree_diff__descriptor, arena, st);
    return trees &&
           reply_trees(arena, query.call_tree, &answer->baseline_call_trees, &trees->left, st) &&
           reply_trees(arena, query.call_tree, &answer->call_trees, &trees->right, st);
}
