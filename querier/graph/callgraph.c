/* First every function is counted. Once the nodes are chosen, so are the calls among them. */
#include "querier/graph/callgraph.h"

#include "querier/graph/callgraph_choice.h"
#include "querier/graph/calls.h"
#include "querier/graph/inference.h"

/* An edge is shown if it carries more than one part in so many: */
enum {
    DIRECT_PARTS = 1000, /* of the profile, in direct calls */
    WEIGHT_PARTS = 200,  /* of the profile */
    CALLER_PARTS = 4,    /* of its caller's total */
    CALLEE_PARTS = 10,   /* of its callee's total, so that a hot leaf shows who calls it */
};

struct build {
    struct forest forest;
    struct tallies sides[FOREST_SIDES];
    struct ids frames; /* of each node of the graph */
    uint32_t *node_of; /* each frame's node, or CALLS_DROPPED */
    struct calls calls[FOREST_SIDES];
    struct callgraph *out;
};

static int compare_frames(const void *a, const void *b, void *arg) {
    const struct frame_tally *frames = arg;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = COMPARE(frames[right].total.sum, frames[left].total.sum);
    return order ? order : COMPARE(left, right);
}

/* Functions are ranked by what was measured. */
static bool list_frames(struct build *b, int64_t max_nodes, const struct regex *focus,
                        struct status *st) {
    if (!tallies_list(b->sides, b->forest.frame_count, &b->frames, st))
        return false;
    size_t used = b->frames.len;
    if (max_nodes > 0 && (uint64_t)max_nodes < used &&
        !callgraph_choose(&b->forest, b->sides, (size_t)max_nodes, focus, &b->frames, st))
        return false;
    b->out->nodes_total = used;
    b->out->nodes_dropped = used - b->frames.len;
    return cancel_sort_with(b->frames.at, b->frames.len, sizeof *b->frames.at, compare_frames,
                            b->sides[0].frames, st);
}

static bool count_calls(void *arg, size_t side, unsigned lane, struct status *st) {
    (void)lane;
    struct build *b = arg;
    return !b->forest.sides[side].tree ||
           calls_count(&b->calls[side], &b->forest.sides[side], b->node_of, b->frames.len, st);
}

static bool add_nodes(struct build *b, struct status *st) {
    if (!(b->node_of = mem_array_raw(b->forest.frame_count, sizeof *b->node_of, st)) ||
        !vec_resize(&b->out->nodes, b->frames.len, st))
        return false;
    memset(b->node_of, 0xff, b->forest.frame_count * sizeof *b->node_of);
    for (uint32_t i = 0; i < b->frames.len; i++)
        b->node_of[b->frames.at[i]] = i;
    if (!pool_for(b->forest.pool, FOREST_SIDES, count_calls, b, st))
        return false;
    for (uint32_t i = 0; i < b->frames.len; i++) {
        struct cost cost = tallies_cost(b->sides, b->frames.at[i]);
        b->out->nodes.at[i] =
            (struct callgraph_node){.name = b->forest.frames[b->frames.at[i]]->name,
                                    .total = cost.total,
                                    .self = cost.self,
                                    .dropped_self = b->calls[FOREST_OWN].dropped_self[i],
                                    .baseline_total = cost.baseline_total,
                                    .baseline_self = cost.baseline_self,
                                    .inferred = cost.inferred,
                                    .baseline_inferred = cost.baseline_inferred};
    }
    return true;
}

static int compare_edges(const void *a, const void *b) {
    const struct callgraph_edge *left = a, *right = b;
    return COMPARE(numtab_pair(left->caller, left->callee),
                   numtab_pair(right->caller, right->callee));
}

/* A side adds only the edges that those before it lack. */
static bool add_edge(struct build *b, size_t side, uint64_t key, struct status *st) {
    int64_t weights[FOREST_SIDES];
    for (size_t i = 0; i < FOREST_SIDES; i++) {
        weights[i] = calls_find(&b->calls[i], key).weight.sum;
        if (i < side && weights[i])
            return true;
    }
    struct callgraph_edge edge = {
        .caller = call_caller(key),
        .callee = call_callee(key),
        .weight = weights[FOREST_OWN],
        .direct = calls_find(&b->calls[FOREST_OWN], key).direct.sum,
        .baseline_weight = weights[FOREST_BASELINE],
        .inferred = inference_added(weights[FOREST_OWN], weights[FOREST_REPAIRED]),
        .baseline_inferred =
            inference_added(weights[FOREST_BASELINE], weights[FOREST_BASELINE_REPAIRED])};
    return vec_push(&b->out->edges, edge, st);
}

static bool add_edges(struct build *b, struct status *st) {
    for (size_t side = 0; side < FOREST_SIDES; side++) {
        const struct calls *calls = &b->calls[side];
        for (size_t i = 0; i < calls->slot_count; i++) {
            uint64_t key = calls->slots[i].key;
            if (calls->slots[i].weight.sum && call_caller(key) != call_callee(key) &&
                !(cancel_step(0, st) && add_edge(b, side, key, st)))
                return false;
        }
    }
    return cancel_sort(b->out->edges.at, b->out->edges.len, sizeof *b->out->edges.at, compare_edges,
                       st);
}

static bool is_major(const struct callgraph *graph, const struct callgraph_edge *edge) {
    const struct callgraph_node *caller = &graph->nodes.at[edge->caller];
    const struct callgraph_node *callee = &graph->nodes.at[edge->callee];
    int64_t now = edge->weight + edge->inferred;
    int64_t before = edge->baseline_weight + edge->baseline_inferred;
    return edge->direct > graph->total / DIRECT_PARTS || now > graph->total / WEIGHT_PARTS ||
           now > caller->total / CALLER_PARTS || now > callee->total / CALLEE_PARTS ||
           before > graph->baseline_total / WEIGHT_PARTS ||
           before > caller->baseline_total / CALLER_PARTS ||
           before > callee->baseline_total / CALLEE_PARTS;
}

static bool is_heavier(const struct callgraph_edge *a, const struct callgraph_edge *b) {
    int order = COMPARE(a->weight + a->inferred, b->weight + b->inferred);
    return order ? order > 0
                 : a->baseline_weight + a->baseline_inferred >
                       b->baseline_weight + b->baseline_inferred;
}

/* Each node keeps its heaviest incoming edge, however light. */
static bool drop_minor_edges(struct callgraph *graph, struct status *st) {
    struct callgraph_edge *heaviest = mem_array(graph->nodes.len, sizeof *heaviest, st);
    if (!heaviest)
        return false;
    struct callgraph_edge *edges = graph->edges.at;
    for (size_t i = 0; i < graph->edges.len; i++)
        if (is_heavier(&edges[i], &heaviest[edges[i].callee]))
            heaviest[edges[i].callee] = edges[i];
    size_t kept = 0;
    for (size_t i = 0; i < graph->edges.len; i++)
        if (heaviest[edges[i].callee].caller == edges[i].caller || is_major(graph, &edges[i]))
            edges[kept++] = edges[i];
    graph->edges_dropped = graph->edges.len - kept;
    graph->edges.len = kept;
    mem_free(heaviest);
    return true;
}

bool callgraph_build(const struct tree *tree, int64_t max_nodes, const struct regex *focus,
                     const struct cancel *cancel, struct callgraph *out, struct status *st) {
    if (!max_nodes)
        max_nodes = CALLGRAPH_DEFAULT_NODES;
    *out = (struct callgraph){.total = tree->total,
                              .baseline_total = tree->baseline_total,
                              .has_baseline = tree->baseline || tree->before};
    struct build b = {.out = out};
    bool ok =
        forest_open(&b.forest, tree, FOREST_TO_COUNT, cancel, st) &&
        tallies_count(b.sides, &b.forest, max_nodes > 0 && max_nodes < b.forest.frame_count, st) &&
        list_frames(&b, max_nodes, focus, st) && add_nodes(&b, st) && add_edges(&b, st) &&
        (!out->nodes_dropped || drop_minor_edges(out, st));
    forest_release(&b.forest);
    tallies_release(b.sides);
    vec_release(&b.frames);
    mem_free(b.node_of);
    for (size_t side = 0; side < FOREST_SIDES; side++)
        calls_release(&b.calls[side]);
    if (!ok)
        callgraph_release(out);
    return ok;
}
