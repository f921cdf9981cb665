#include "querier/service/reply.h"

#include "pkg/base/cancel.h"

void *reply_messages(struct arena *arena, const ProtobufCMessageDescriptor *type, size_t count,
                     struct status *st) {
    void **pointers = arena_array(arena, count, sizeof *pointers, st);
    char *messages = pointers ? arena_array(arena, count, type->sizeof_message, st) : NULL;
    if (!messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (!cancel_step(0, st))
            return NULL;
        pointers[i] = messages + i * type->sizeof_message;
        type->message_init(pointers[i]);
    }
    return pointers;
}

Types__V1__LabelPair **reply_labels(struct arena *arena, struct labels labels, struct status *st) {
    Types__V1__LabelPair **pairs =
        reply_messages(arena, &types__v1__label_pair__descriptor, labels.len, st);
    for (size_t i = 0; pairs && i < labels.len; i++) {
        pairs[i]->name = (char *)labels.at[i].name.ptr;
        pairs[i]->value = (char *)labels.at[i].value.ptr;
    }
    return pairs;
}

static bool copy_numbers(struct arena *arena, const int64_t *from, size_t len, int64_t **list,
                         size_t *count, struct status *st) {
    if (!(*list = arena_array(arena, len, sizeof *from, st)))
        return false;
    memcpy(*list, from, len * sizeof *from);
    *count = len;
    return true;
}

static bool fill_flamegraph(struct arena *arena, const struct flamegraph *graph,
                            Querier__V1__FlameGraph *out, struct status *st) {
    out->total = graph->total;
    out->max_self = graph->max_self;
    out->n_names = graph->names.len;
    out->names = arena_array(arena, out->n_names, sizeof *out->names, st);
    if (!out->names || !REPLY_LIST(arena, out, levels, querier__v1__level, graph->levels.len, st))
        return false;
    for (size_t i = 0; i < out->n_names; i++)
        if (!(out->names[i] = arena_text(arena, graph->names.at[i], st)))
            return false;
    for (size_t i = 0; i < out->n_levels; i++) {
        struct flamegraph_level level = graph->levels.at[i];
        Querier__V1__Level *to = out->levels[i];
        if (!copy_numbers(arena, level.values, level.len, &to->values, &to->n_values, st) ||
            (level.inferred &&
             !copy_numbers(arena, level.inferred, flamegraph_inferred_len(graph, level.len),
                           &to->inferred, &to->n_inferred, st)))
            return false;
    }
    return true;
}

bool reply_flamegraph(struct arena *arena, const struct flamegraph *graph,
                      Querier__V1__FlameGraph **out, struct status *st) {
    *out = proto_new(&querier__v1__flame_graph__descriptor, arena, st);
    return *out && fill_flamegraph(arena, graph, *out, st);
}

bool reply_flamegraph_diff(struct arena *arena, const struct flamegraph *graph,
                           Querier__V1__FlameGraphDiff **out, struct status *st) {
    Querier__V1__FlameGraph both;
    *out = proto_new(&querier__v1__flame_graph_diff__descriptor, arena, st);
    if (!*out || !fill_flamegraph(arena, graph, &both, st))
        return false;
    **out = (Querier__V1__FlameGraphDiff){.base = (*out)->base,
                                          .n_names = both.n_names,
                                          .names = both.names,
                                          .n_levels = both.n_levels,
                                          .levels = both.levels,
                                          .total = both.total,
                                          .max_self = both.max_self,
                                          .leftticks = graph->left_total,
                                          .rightticks = graph->right_total};
    return true;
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
                                         .baseline_self = (uint64_t)node->baseline_self,
                                         REPLY_INFERRED(*node)};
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
                                         .baseline_weight = (uint64_t)edge->baseline_weight,
                                         REPLY_INFERRED(*edge)};
    }
    return true;
}

bool reply_callgraph(struct arena *arena, const struct callgraph *graph,
                     Querier__V1__CallGraph **out, struct status *st) {
    Querier__V1__CallGraph *message = proto_new(&querier__v1__call_graph__descriptor, arena, st);
    if (!message)
        return false;
    message->total = (uint64_t)graph->total;
    message->baseline_total = (uint64_t)graph->baseline_total;
    message->nodes_total = graph->nodes_total;
    message->nodes_dropped = graph->nodes_dropped;
    message->edges_dropped = graph->edges_dropped;
    *out = message;
    return fill_nodes(arena, graph, message, st) && fill_edges(arena, graph, message, st);
}

bool reply_coverage(struct arena *arena, const struct coverage *coverage,
                    Querier__V1__Coverage **out, struct status *st) {
    if (!(*out = proto_new(&querier__v1__coverage__descriptor, arena, st)))
        return false;
    **out = (Querier__V1__Coverage){.base = (*out)->base,
                                    .profiles = coverage->profiles,
                                    .series = coverage->series,
                                    .first_time = coverage->first / CLOCK_MILLISECOND,
                                    .last_time = coverage->last / CLOCK_MILLISECOND,
                                    .seconds = coverage->seconds,
                                    .removed = (uint64_t)coverage->removed,
                                    .is_level = coverage->is_level,
                                    .unnamed = (uint64_t)coverage->unnamed.value,
                                    .n_unnamed_files = coverage->unnamed.file_count};
    char **files = (*out)->unnamed_files = arena_array(arena, UNNAMED_MAX_FILES, sizeof *files, st);
    for (uint32_t i = 0; files && i < coverage->unnamed.file_count; i++)
        if (!(files[i] = arena_text(arena, str_from(coverage->unnamed.files[i]), st)))
            return false;
    return files != NULL;
}

bool reply_scaling(struct arena *arena, const struct query *query, const struct answer *answer,
                   Querier__V1__Scaling **out, struct status *st) {
    if (query->divisor == DIVISOR_UNSET)
        return true;
    if (!(*out = proto_new(&querier__v1__scaling__descriptor, arena, st)))
        return false;
    (*out)->factor = divisors_scale(answer->divisors);
    (*out)->by_service = answer->is_by_service;
    return true;
}
