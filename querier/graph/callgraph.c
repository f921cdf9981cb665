/* One walk counts every function and direct call. Once the nodes are chosen, a second counts the
 * calls that are left when the other functions are taken out of each stack. */
#include "querier/graph/callgraph.h"

#include "querier/graph/callgraph_choice.h"

#define DROPPED UINT32_MAX

/* An edge is shown if it carries more than one part in so many: */
enum {
    DIRECT_PARTS = 1000, /* of the profile, in direct calls */
    WEIGHT_PARTS = 100,  /* of the profile */
    NODE_PARTS = 4,      /* of its caller's or its callee's total */
};

/* A kept node on the path from the root, and where its span ends (see tally.h). */
struct kept_call {
    uint32_t node;
    int64_t end;
};

struct build {
    const struct tree *tree;
    const struct cancel *cancel;
    struct tallies sides[2];
    struct ids frames;              /* of each node of the graph */
    uint32_t *node_of;              /* each frame's node, or DROPPED */
    struct call_tallies bridged[2]; /* by frame ids, once the dropped frames are out */
    VEC(struct kept_call) path;
    struct callgraph *out;
};

static int compare_frames(const void *a, const void *b, void *arg) {
    const struct frame_tally *frames = arg;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    int order = COMPARE(frames[right].total.sum, frames[left].total.sum);
    return order ? order : COMPARE(left, right);
}

static bool list_frames(struct build *b, size_t wanted, struct status *st) {
    uint32_t count = b->tree->frame_count;
    bool *chosen = mem_array(count, sizeof *chosen, st);
    bool ok = chosen && vec_reserve(&b->frames, wanted, st) &&
              (wanted == count || callgraph_choose(b->tree, b->sides, wanted, chosen, st));
    for (uint32_t i = 0; ok && i < count; i++)
        if (chosen[i] || wanted == count)
            b->frames.at[b->frames.len++] = i;
    mem_free(chosen);
    vec_sort_with(b->frames.at, b->frames.len, sizeof *b->frames.at, compare_frames,
                  b->sides[0].frames);
    return ok;
}

static bool add_nodes(struct build *b, struct status *st) {
    if (!(b->node_of = mem_array_raw(b->tree->frame_count, sizeof *b->node_of, st)) ||
        !vec_resize(&b->out->nodes, b->frames.len, st))
        return false;
    memset(b->node_of, 0xff, b->tree->frame_count * sizeof *b->node_of);
    for (uint32_t i = 0; i < b->frames.len; i++) {
        uint32_t frame = b->frames.at[i];
        const struct frame_tally *now = &b->sides[0].frames[frame];
        const struct frame_tally *before = &b->sides[1].frames[frame];
        b->node_of[frame] = i;
        b->out->nodes.at[i] = (struct callgraph_node){.name = b->tree->frames[frame].name,
                                                      .total = now->total.sum,
                                                      .self = now->self,
                                                      .baseline_total = before->total.sum,
                                                      .baseline_self = before->self};
    }
    return true;
}

/* A node's dropped_self is what lies below it, less what lies in kept nodes below it. */
static bool meet_kept(struct build *b, size_t side, uint32_t at, int64_t x, struct status *st) {
    struct callgraph_node *nodes = b->out->nodes.at;
    uint32_t frame = b->tree->frame[at], node = b->node_of[frame];
    int64_t total = b->sides[side].totals[at];
    while (b->path.len && b->path.at[b->path.len - 1].end <= x)
        b->path.len--;
    if (b->path.len) {
        uint32_t caller = b->path.at[b->path.len - 1].node;
        struct call_tallies *calls = &b->bridged[side];
        if (!call_tallies_reserve(calls, 1, st))
            return false;
        tally_add(call_tallies_at(calls, call_key(b->frames.at[caller], frame)), x, total);
        if (side == 0)
            nodes[caller].dropped_self -= total;
    }
    if (side == 0)
        nodes[node].dropped_self += total - b->tree->self[at];
    return vec_push(&b->path, ((struct kept_call){node, x + total}), st);
}

static bool bridge(struct build *b, size_t side, struct status *st) {
    const int64_t *self = b->sides[side].self;
    const uint32_t *frame = b->tree->frame, *node_of = b->node_of, count = b->tree->count;
    if (!self)
        return true;
    b->path.len = 0;
    int64_t x = self[0];
    for (uint32_t i = 1; i < count; x += self[i++])
        if ((node_of[frame[i]] != DROPPED && !meet_kept(b, side, i, x, st)) ||
            !cancel_poll(b->cancel, i, st))
            return false;
    return true;
}

static int compare_edges(const void *a, const void *b) {
    const struct callgraph_edge *left = a, *right = b;
    return COMPARE(numtab_pair(left->caller, left->callee),
                   numtab_pair(right->caller, right->callee));
}

/* The baseline adds only the edges that the other side lacks. */
static bool add_edges(struct build *b, const struct call_tallies *now,
                      const struct call_tallies *before, struct status *st) {
    const struct call_tallies *sides[] = {now, before};
    for (size_t side = 0; side < COUNT_OF(sides); side++) {
        for (size_t i = 0; i < sides[side]->slot_count; i++) {
            uint64_t key = sides[side]->slots[i].key;
            if (!sides[side]->slots[i].tally.sum || call_caller(key) == call_callee(key))
                continue;
            struct callgraph_edge edge = {.caller = b->node_of[call_caller(key)],
                                          .callee = b->node_of[call_callee(key)],
                                          .weight = call_tallies_sum(now, key),
                                          .direct = call_tallies_sum(&b->sides[0].calls, key),
                                          .baseline_weight = call_tallies_sum(before, key)};
            if ((side == 0 || !edge.weight) && !vec_push(&b->out->edges, edge, st))
                return false;
        }
    }
    vec_sort(b->out->edges.at, b->out->edges.len, sizeof *b->out->edges.at, compare_edges);
    return true;
}

static bool is_major(const struct callgraph *graph, const struct callgraph_edge *edge) {
    const struct callgraph_node *caller = &graph->nodes.at[edge->caller];
    const struct callgraph_node *callee = &graph->nodes.at[edge->callee];
    int64_t now = edge->weight, before = edge->baseline_weight;
    return edge->direct > graph->total / DIRECT_PARTS || now > graph->total / WEIGHT_PARTS ||
           now > caller->total / NODE_PARTS || now > callee->total / NODE_PARTS ||
           before > graph->baseline_total / WEIGHT_PARTS ||
           before > caller->baseline_total / NODE_PARTS ||
           before > callee->baseline_total / NODE_PARTS;
}

static bool is_heavier(const struct callgraph_edge *a, const struct callgraph_edge *b) {
    return a->weight != b->weight ? a->weight > b->weight : a->baseline_weight > b->baseline_weight;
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

static bool connect_nodes(struct build *b, struct status *st) {
    if (!b->out->nodes_dropped)
        return add_edges(b, &b->sides[0].calls, &b->sides[1].calls, st);
    return bridge(b, 0, st) && bridge(b, 1, st) &&
           add_edges(b, &b->bridged[0], &b->bridged[1], st) && drop_minor_edges(b->out, st);
}

bool callgraph_build(const struct tree *tree, int64_t max_nodes, const struct cancel *cancel,
                     struct callgraph *out, struct status *st) {
    if (!max_nodes)
        max_nodes = CALLGRAPH_DEFAULT_NODES;
    size_t wanted =
        max_nodes < 0 || max_nodes > tree->frame_count ? tree->frame_count : (size_t)max_nodes;
    *out = (struct callgraph){.total = tree->total,
                              .baseline_total = tree->baseline_total,
                              .nodes_total = tree->frame_count,
                              .nodes_dropped = tree->frame_count - wanted,
                              .has_baseline = tree->baseline != NULL};
    struct build b = {.tree = tree, .cancel = cancel, .out = out};
    bool ok = tallies_count(b.sides, tree, TALLY_FRAMES_AND_CALLS, cancel, st) &&
              list_frames(&b, wanted, st) && add_nodes(&b, st) && connect_nodes(&b, st);
    tallies_release(b.sides);
    vec_release(&b.frames);
    mem_free(b.node_of);
    call_tallies_release(&b.bridged[0]);
    call_tallies_release(&b.bridged[1]);
    vec_release(&b.path);
    if (!ok)
        callgraph_release(out);
    return ok;
}
