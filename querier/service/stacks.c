/* The methods that answer with stacks: flame graphs, trees, pprof and call graphs. */
#include "pkg/format/dot.h"
#include "pkg/format/tree_write.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/cut.h"
#include "querier/graph/flamegraph.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/samples.h"

enum {
    FORMAT_TREE = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_TREE,
    FORMAT_DOT = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_DOT,
    FORMAT_PPROF = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_PPROF,
};

static bool fill_tree(const struct context *context, const struct tree *tree, int64_t max_nodes,
                      ProtobufCBinaryData *out, struct status *st) {
    struct buf bytes = {0};
    struct tree *cut =
        cut_tree(tree, max_nodes ? max_nodes : FLAMEGRAPH_DEFAULT_NODES, context->cancel, st);
    bool ok = cut && tree_write(cut, context->cancel, &bytes, st) &&
              (out->data = (uint8_t *)arena_text(context->arena, buf_view(&bytes), st));
    out->len = ok ? bytes.len : 0;
    buf_release(&bytes);
    tree_free(cut);
    return ok;
}

static bool fill_dot(const struct context *context, const struct query *query,
                     const struct tree *tree, int64_t max_nodes, char **out, struct status *st) {
    if (!tree->total)
        return true;
    struct callgraph graph = {0};
    struct buf text = {0};
    struct dot_options options = {.title = query->type_id, .measure = query_measure(query)};
    bool ok = callgraph_build(tree, max_nodes, context->cancel, &graph, st) &&
              dot_write(&graph, &options, &text, st) &&
              (*out = arena_text(context->arena, buf_view(&text), st));
    buf_release(&text);
    callgraph_release(&graph);
    return ok;
}

static bool answer_from_tree(const struct context *context, const struct comparison *comparison,
                             int format, int64_t max_nodes,
                             Querier__V1__SelectMergeStacktracesResponse *response,
                             struct status *st) {
    struct tree *tree = samples_tree(context, comparison, TREE_BY_NAME, st);
    if (!tree)
        return false;
    bool ok;
    if (format == FORMAT_TREE)
        ok = fill_tree(context, tree, max_nodes, &response->tree, st);
    else if (format == FORMAT_DOT)
        ok = fill_dot(context, &comparison->current, tree, max_nodes, &response->dot, st);
    else
        ok = (response->flamegraph = reply_flamegraph(context, tree, max_nodes, st)) != NULL;
    tree_free(tree);
    return ok;
}

static bool answer_with_pprof(const struct context *context, const struct query *query,
                              int64_t max_nodes,
                              Querier__V1__SelectMergeStacktracesResponse *response,
                              struct status *st) {
    struct arena *arena = context->arena;
    struct profile *profile = samples_profile(context, query, max_nodes, st);
    bool ok = profile &&
              (response->pprof = proto_new(&querier__v1__pprof_profile__descriptor, arena, st)) &&
              (response->pprof->profile = proto_new(&google__v1__profile__descriptor, arena, st)) &&
              reply_profile(arena, profile, response->pprof->profile, st);
    profile_free(profile);
    return ok;
}

static bool answer(const struct context *context, struct query_fields fields, int format,
                   int64_t max_nodes, Querier__V1__SelectMergeStacktracesResponse *response,
                   struct status *st) {
    struct comparison comparison = {0};
    fields.takes_go_pgo = format == FORMAT_DOT || format == FORMAT_PPROF;
    bool ok = query_check_enum("format", format, FORMAT_PPROF, st) &&
              query_check_count("max_nodes", max_nodes, st) &&
              comparison_init(&comparison, context, fields, NULL, st) &&
              (format == FORMAT_PPROF
                   ? answer_with_pprof(context, &comparison.current, max_nodes, response, st)
                   : answer_from_tree(context, &comparison, format, max_nodes, response, st));
    comparison_release(&comparison);
    return ok;
}

bool method_select_merge_stacktraces(const struct context *context,
                                     const Querier__V1__SelectMergeStacktracesRequest *request,
                                     Querier__V1__SelectMergeStacktracesResponse *response,
                                     struct status *st) {
    return answer(context, QUERY_FIELDS(request), (int)request->format,
                  QUERY_OPTIONAL(request, max_nodes), response, st);
}

bool method_select_merge_span_profile(const struct context *context,
                                      const Querier__V1__SelectMergeSpanProfileRequest *request,
                                      Querier__V1__SelectMergeSpanProfileResponse *response,
                                      struct status *st) {
    if ((unsigned)request->format > FORMAT_TREE)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "format: this method gives FLAMEGRAPH or TREE; for the others, call "
                           "SelectMergeStacktraces with span_selector");
    struct query_fields fields = {QUERY_SERIES(request), .span_ids = TEXTS(request, span_selector)};
    Querier__V1__SelectMergeStacktracesResponse merged =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_RESPONSE__INIT;
    if (!answer(context, fields, (int)request->format, QUERY_OPTIONAL(request, max_nodes), &merged,
                st))
        return false;
    response->flamegraph = merged.flamegraph;
    response->tree = merged.tree;
    return true;
}

bool method_select_merge_profile(const struct context *context,
                                 const Querier__V1__SelectMergeProfileRequest *request,
                                 Google__V1__Profile *response, struct status *st) {
    struct query_fields fields = {QUERY_SERIES(request), .stacks = request->stack_trace_selector,
                                  .profile_ids = TEXTS(request, profile_id_selector),
                                  .trace_ids = TEXTS(request, trace_id_selector)};
    Querier__V1__SelectMergeStacktracesResponse merged =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_RESPONSE__INIT;
    if (!answer(context, fields, FORMAT_PPROF, QUERY_OPTIONAL(request, max_nodes), &merged, st))
        return false;
    *response = *merged.pprof->profile;
    return true;
}

static int64_t larger_limit(int64_t a, int64_t b) {
    if (a < 0 || b < 0)
        return -1;
    return a > b ? a : b;
}

bool method_diff(const struct context *context, const Querier__V1__DiffRequest *request,
                 Querier__V1__DiffResponse *response, struct status *st) {
    struct comparison comparison = {0};
    struct tree *tree = NULL;
    if (comparison_init_sides(&comparison, context, request->left, request->right, st))
        tree = samples_tree(context, &comparison, TREE_BY_NAME, st);
    if (tree) {
        int64_t max_nodes = larger_limit(QUERY_OPTIONAL(request->left, max_nodes),
                                         QUERY_OPTIONAL(request->right, max_nodes));
        response->flamegraph = reply_flamegraph_diff(context, tree, max_nodes, st);
    }
    tree_free(tree);
    comparison_release(&comparison);
    return response->flamegraph;
}

static bool fill_nodes(struct arena *arena, const struct callgraph *graph,
                       Querier__V1__CallGraph *out, struct status *st) {
    if (!REPLY_LIST(arena, out, nodes, querier__v1__call_graph_node, graph->nodes.len, st))
        return false;
    for (size_t i = 0; i < out->n_nodes; i++) {
        const struct callgraph_node *node = &graph->nodes.at[i];
        *out->nodes[i] =
            (Querier__V1__CallGraphNode){.base = out->nodes[i]->base,
                                         .name = arena_text(arena, node->name, st),
                                         .total = (uint64_t)node->total,
                                         .self = (uint64_t)node->self,
                                         .dropped_self = (uint64_t)node->dropped_self,
                                         .baseline_total = (uint64_t)node->baseline_total,
                                         .baseline_self = (uint64_t)node->baseline_self};
        if (!out->nodes[i]->name)
            return false;
    }
    return true;
}

static bool fill_edges(struct arena *arena, const struct callgraph *graph,
                       Querier__V1__CallGraph *out, struct status *st) {
    if (!REPLY_LIST(arena, out, edges, querier__v1__call_graph_edge, graph->edges.len, st))
        return false;
    for (size_t i = 0; i < out->n_edges; i++) {
        const struct callgraph_edge *edge = &graph->edges.at[i];
        *out->edges[i] =
            (Querier__V1__CallGraphEdge){.base = out->edges[i]->base,
                                         .caller = edge->caller,
                                         .callee = edge->callee,
                                         .weight = (uint64_t)edge->weight,
                                         .direct = (uint64_t)edge->direct,
                                         .baseline_weight = (uint64_t)edge->baseline_weight};
    }
    return true;
}

static Querier__V1__CallGraph *reply_callgraph(struct arena *arena, const struct callgraph *graph,
                                               struct status *st) {
    Querier__V1__CallGraph *out = proto_new(&querier__v1__call_graph__descriptor, arena, st);
    if (!out || !fill_nodes(arena, graph, out, st) || !fill_edges(arena, graph, out, st))
        return NULL;
    out->total = (uint64_t)graph->total;
    out->baseline_total = (uint64_t)graph->baseline_total;
    out->nodes_total = graph->nodes_total;
    out->nodes_dropped = graph->nodes_dropped;
    out->edges_dropped = graph->edges_dropped;
    return out;
}

bool method_select_call_graph(const struct context *context,
                              const Querier__V1__SelectCallGraphRequest *request,
                              Querier__V1__SelectCallGraphResponse *response, struct status *st) {
    struct comparison comparison = {0};
    struct tree *tree = NULL;
    struct callgraph graph = {0};
    int64_t max_nodes = QUERY_OPTIONAL(request, max_nodes);
    bool ok = query_check_count("max_nodes", max_nodes, st) &&
              comparison_init(&comparison, context, QUERY_FIELDS(request), request->baseline, st) &&
              (tree = samples_tree(context, &comparison, TREE_BY_NAME, st)) &&
              callgraph_build(tree, max_nodes, context->cancel, &graph, st) &&
              (response->call_graph = reply_callgraph(context->arena, &graph, st));
    callgraph_release(&graph);
    tree_free(tree);
    comparison_release(&comparison);
    return ok;
}
