#include "querier/service/reply.h"

#include "querier/graph/flamegraph.h"

void *reply_messages(struct arena *arena, const ProtobufCMessageDescriptor *type, size_t count,
                     struct status *st) {
    void **pointers = arena_array(arena, count, sizeof *pointers, st);
    char *messages = pointers ? arena_array(arena, count, type->sizeof_message, st) : NULL;
    if (!messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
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
        int64_t *values = arena_array(arena, level.len, sizeof *values, st);
        if (!values)
            return false;
        out->levels[i]->values = memcpy(values, level.values, level.len * sizeof *values);
        out->levels[i]->n_values = level.len;
    }
    return true;
}

Querier__V1__FlameGraph *reply_flamegraph(const struct context *context, const struct tree *tree,
                                          int64_t max_nodes, struct status *st) {
    struct flamegraph graph = {0};
    Querier__V1__FlameGraph *out =
        proto_new(&querier__v1__flame_graph__descriptor, context->arena, st);
    bool ok = out && flamegraph_build(tree, max_nodes, context->cancel, &graph, st) &&
              fill_flamegraph(context->arena, &graph, out, st);
    flamegraph_release(&graph);
    return ok ? out : NULL;
}

Querier__V1__FlameGraphDiff *reply_flamegraph_diff(const struct context *context,
                                                   const struct tree *tree, int64_t max_nodes,
                                                   struct status *st) {
    const Querier__V1__FlameGraph *both = reply_flamegraph(context, tree, max_nodes, st);
    Querier__V1__FlameGraphDiff *out =
        both ? proto_new(&querier__v1__flame_graph_diff__descriptor, context->arena, st) : NULL;
    if (out)
        *out = (Querier__V1__FlameGraphDiff){.base = out->base,
                                             .n_names = both->n_names,
                                             .names = both->names,
                                             .n_levels = both->n_levels,
                                             .levels = both->levels,
                                             .total = both->total,
                                             .max_self = both->max_self,
                                             .leftticks = tree->baseline_total,
                                             .rightticks = tree->total};
    return out;
}
