/* A tree grows a level at a time. Each occurrence of the site starts a walker, which moves to its
 * node's parent or divides among its children, and adds its value to the result as it goes. No
 * level has more walkers than the source has nodes. */
#include "querier/graph/call_tree/call_tree.h"

struct walker {
    uint32_t node;   /* of the source */
    uint32_t result; /* the node that it has added to */
    int64_t value;
};

struct walkers {
    VEC_OF(struct walker);
};

struct growth {
    const struct forest *forest;
    const struct forest_side *side;
    bool of_callers;
    bool goes_on; /* the level that is being made is not the last */
    struct walkers walkers, next;
    struct numtab paths; /* (parent, frame) of node i + 1 of the result */
    size_t text_size;
    struct call_tree *out;
};

static bool too_large(const char *what, int limit, struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                       "the function tree is over the limit of %d %s: lower max_depth", limit,
                       what);
}

static bool add_node(struct growth *g, uint32_t parent, uint32_t source, struct status *st) {
    struct str name = source ? g->forest->frames[forest_frame(g->side, source)]->name : STR("");
    if (g->out->len == CALL_TREE_MAX_NODES)
        return too_large("nodes", CALL_TREE_MAX_NODES, st);
    g->text_size += name.len;
    if (g->text_size > CALL_TREE_MAX_TEXT)
        return too_large("bytes of names", CALL_TREE_MAX_TEXT, st);
    return vec_push(g->out, ((struct call_tree_node){name, .parent = parent}), st);
}

static bool arrive(struct growth *g, struct walker walker, int64_t self, struct status *st) {
    const struct tree *tree = g->side->tree;
    struct call_tree_node *node = &g->out->at[walker.result];
    if (!tree_add_value(&node->total, walker.value, st))
        return false;
    node->self += self;
    if (walker.node && tree->frames[tree->frame[walker.node]].flags & FRAME_IS_INFERRED)
        node->inferred += walker.value;
    bool has_more = g->of_callers ? tree->parent[walker.node] != 0 : walker.value > self;
    node->has_children |= has_more;
    return !has_more || !g->goes_on || vec_push(&g->next, walker, st);
}

static bool plant(struct growth *g, const struct occurrences *occurrences, struct status *st) {
    for (size_t i = 0; i < occurrences->len; i++) {
        struct occurrence found = occurrences->at[i];
        struct walker walker = {g->of_callers ? found.first : found.last, 0,
                                forest_total(g->side, found.last)};
        int64_t self = walker.node == found.last ? g->side->self[found.last] : 0;
        if (!cancel_step(0, st) || (!i && !add_node(g, 0, walker.node, st)) ||
            !arrive(g, walker, self, st))
            return false;
    }
    return true;
}

static bool step_to(struct growth *g, uint32_t parent, uint32_t node, int64_t value,
                    struct status *st) {
    uint32_t id;
    if (!numtab_intern(&g->paths, numtab_pair(parent, forest_frame(g->side, node)), &id, st))
        return false;
    struct walker walker = {node, id + 1, value};
    return (walker.result < g->out->len || add_node(g, parent, node, st)) &&
           arrive(g, walker, g->of_callers ? 0 : g->side->self[node], st);
}

static bool move(struct growth *g, struct walker walker, struct status *st) {
    const struct forest_side *side = g->side;
    if (g->of_callers)
        return cancel_step(0, st) &&
               step_to(g, walker.result, side->tree->parent[walker.node], walker.value, st);
    for (uint32_t child = walker.node + 1; child < side->ends[walker.node];
         child = side->ends[child]) {
        int64_t value = forest_total(side, child);
        if (!cancel_step(0, st) || (value && !step_to(g, walker.result, child, value, st)))
            return false;
    }
    return true;
}

static bool add_level(struct growth *g, struct status *st) {
    struct walkers spent = g->walkers;
    g->walkers = g->next;
    g->next = spent;
    g->next.len = 0;
    for (size_t i = 0; i < g->walkers.len; i++)
        if (!move(g, g->walkers.at[i], st))
            return false;
    return true;
}

struct placing {
    int64_t total;
    uint64_t path;
    uint32_t node;
};

/* Frames ascend by name, so siblings' paths do. */
static int compare_placings(const void *a, const void *b) {
    const struct placing *left = a, *right = b;
    if (left->path >> 32 == right->path >> 32 && left->total != right->total)
        return COMPARE(right->total, left->total);
    return COMPARE(left->path, right->path);
}

static bool sort_siblings(struct growth *g, struct status *st) {
    size_t count = g->out->len;
    struct call_tree sorted = {0};
    struct placing *order = mem_array(count, sizeof *order, st);
    uint32_t *places = order ? mem_array(count, sizeof *places, st) : NULL;
    for (uint32_t i = 1; places && i < count; i++)
        order[i] = (struct placing){g->out->at[i].total, g->paths.at[i - 1], i};
    bool ok = places && cancel_sort(order + 1, count - 1, sizeof *order, compare_placings, st) &&
              vec_resize(&sorted, count, st);
    for (uint32_t i = 0; ok && i < count; i++) { /* a parent is placed before its children */
        places[order[i].node] = i;
        sorted.at[i] = g->out->at[order[i].node];
        sorted.at[i].parent = places[sorted.at[i].parent];
    }
    mem_free(order);
    mem_free(places);
    vec_release(g->out);
    *g->out = sorted;
    return ok;
}

static bool grow(struct growth g, const struct occurrences *occurrences, uint32_t depth,
                 struct status *st) {
    g.goes_on = depth > 0;
    bool ok = plant(&g, occurrences, st);
    for (uint32_t level = 1; ok && g.next.len; level++) {
        g.goes_on = level < depth;
        ok = add_level(&g, st);
    }
    vec_release(&g.walkers);
    vec_release(&g.next);
    ok = ok && (!g.paths.len || sort_siblings(&g, st));
    numtab_release(&g.paths);
    return ok;
}

bool call_trees_build(const struct forest *forest, size_t side, struct call_tree_site site,
                      struct call_tree_query query, struct call_trees *out, struct status *st) {
    *out = (struct call_trees){0};
    struct growth callers = {forest, &forest->sides[side], true, .out = &out->callers};
    struct growth callees = {forest, &forest->sides[side], false, .out = &out->callees};
    struct occurrences found = {0};
    bool ok = occurrences_find(forest, &forest->sides[side], site, query.is_chain, &found, st) &&
              (!query.wants_callers || grow(callers, &found, query.depth, st)) &&
              (!query.wants_callees || grow(callees, &found, query.depth, st));
    vec_release(&found);
    return ok;
}

void call_trees_release(struct call_trees *trees) {
    vec_release(&trees->callers);
    vec_release(&trees->callees);
}
