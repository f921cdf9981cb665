/* Every occurrence of the site adds one path of callers, or one subtree of callees, to the result.
 * In a recursion they overlap, so that a node of the source counts once for each level of the
 * result. Both directions are written so that this stays cheap. */
#include "querier/graph/call_tree/call_tree.h"

#define NO_NODE UINT32_MAX

/* What a node of the result needs while the tree grows. */
struct links {
    uint32_t depth;
    uint32_t last_frame, last_child; /* the child that was looked up last */
    /* For callees. A stack that follows the node's path may have a later occurrence on the way.
     * This is the node that the next such occurrence leads to, or NO_NODE. */
    uint32_t shorter;
};

struct growth {
    const struct forest *forest;
    const struct forest_side *side;
    uint32_t depth;
    struct call_tree *out;
    VEC(struct links) links;
    struct numtab paths; /* (parent, frame) of node i + 1 of the result */
    struct ids parents;  /* scratch */
    size_t text_size;
};

static bool too_large(const char *what, int limit, struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                       "the function tree is over the limit of %d %s: lower max_depth", limit,
                       what);
}

/* Appends a node that has the name of the source's node `source`. */
static bool add_node(struct growth *g, uint32_t parent, uint32_t source, uint32_t shorter,
                     struct status *st) {
    struct str name = source ? g->forest->frames[forest_frame(g->side, source)]->name : STR("");
    if (g->out->len == CALL_TREE_MAX_NODES)
        return too_large("nodes", CALL_TREE_MAX_NODES, st);
    g->text_size += name.len;
    if (g->text_size > CALL_TREE_MAX_TEXT)
        return too_large("bytes of names", CALL_TREE_MAX_TEXT, st);
    struct links links = {.depth = g->links.len ? g->links.at[parent].depth + 1 : 0,
                          .last_frame = TREE_NO_FRAME,
                          .shorter = shorter};
    return vec_push(&g->links, links, st) &&
           vec_push(g->out, ((struct call_tree_node){name, .parent = parent}), st);
}

static bool add_child(struct growth *g, uint32_t parent, uint32_t source, uint32_t shorter,
                      uint32_t *child, struct status *st) {
    uint32_t id;
    *child = (uint32_t)g->out->len;
    return add_node(g, parent, source, shorter, st) &&
           numtab_add(&g->paths, numtab_pair(parent, forest_frame(g->side, source)), &id, st);
}

static inline bool find_child(struct growth *g, uint32_t parent, uint32_t source, uint32_t *child) {
    struct links *links = &g->links.at[parent];
    uint32_t frame = forest_frame(g->side, source), id;
    if (links->last_frame != frame) {
        if (!numtab_find(&g->paths, numtab_pair(parent, frame), &id))
            return false;
        links->last_frame = frame;
        links->last_child = id + 1;
    }
    *child = links->last_child;
    return true;
}

static inline bool is_inferred(const struct tree *tree, uint32_t node) {
    return tree->has_inferred && node && tree->frames[tree->frame[node]].flags & FRAME_IS_INFERRED;
}

/* No caller has more than the root, so only the root's total can overflow. */
static bool add_callers(struct growth *g, struct occurrence found, struct status *st) {
    const struct tree *tree = g->side->tree;
    int64_t value = forest_total(g->side, found.last), root_total = g->out->at[0].total;
    if (!tree_add_value(&root_total, value, st))
        return false;
    if (found.first == found.last)
        g->out->at[0].self += g->side->self[found.last];
    for (uint32_t source = found.first, at = 0, level = 0;; level++) {
        struct call_tree_node *node = &g->out->at[at];
        node->total += value;
        node->inferred += is_inferred(tree, source) ? value : 0;
        source = tree->parent[source];
        node->has_children |= source != 0;
        if (!source || level == g->depth)
            return cancel_step(level * sizeof *node, st);
        if (!find_child(g, at, source, &at) && !add_child(g, at, source, NO_NODE, &at, st))
            return false;
    }
}

static bool grow_callers(struct growth *g, const struct occurrences *found, struct status *st) {
    if (!add_node(g, 0, found->at[0].first, NO_NODE, st))
        return false;
    for (size_t i = 0; i < found->len; i++)
        if (!add_callers(g, found->at[i], st))
            return false;
    return true;
}

/* A node of the source belongs to one node of the result for each occurrence above it, within the
 * depth. These form a chain by `shorter`, as the suffix links of Aho and Corasick's automaton do.
 * This finds the head of the chain from that of the parent, which is *place at first, and makes
 * whatever the chain lacks. */
static bool place_callee(struct growth *g, uint32_t source, bool ends_occurrence, uint32_t *place,
                         struct status *st) {
    uint32_t parent = *place;
    if (parent != NO_NODE && g->links.at[parent].depth == g->depth)
        parent = g->links.at[parent].shorter;
    *place = ends_occurrence ? 0 : NO_NODE;
    g->parents.len = 0;
    for (; parent != NO_NODE && !find_child(g, parent, source, place);
         parent = g->links.at[parent].shorter)
        if (!vec_push(&g->parents, parent, st))
            return false;
    while (g->parents.len)
        if (!add_child(g, g->parents.at[--g->parents.len], source, *place, place, st))
            return false;
    return true;
}

static bool add_values(struct call_tree_node *node, struct call_tree_node more, struct status *st) {
    if (!tree_add_value(&node->total, more.total, st))
        return false;
    node->self += more.self;
    node->inferred += more.inferred;
    node->has_children |= more.has_children;
    return true;
}

static struct call_tree_node values_of(const struct forest_side *side, uint32_t source) {
    int64_t total = forest_total(side, source), self = side->self[source];
    return (struct call_tree_node){.total = total,
                                   .self = self,
                                   .inferred = is_inferred(side->tree, source) ? total : 0,
                                   .has_children = total > self};
}

/* Adds each node of the source to the head of its chain, and passes over the subtrees that have
 * nothing to add. `heads` starts as zeros, and gets each node's head plus 1. */
static bool add_to_heads(struct growth *g, const struct occurrences *found, uint32_t *heads,
                         struct status *st) {
    const struct forest_side *side = g->side;
    const struct occurrence *next = found->at, *end = next + found->len;
    for (uint32_t source = next->last; source < side->tree->count;) {
        bool ends_occurrence = next < end && next->last == source;
        next += ends_occurrence;
        struct call_tree_node values = values_of(side, source);
        uint32_t place = values.total ? heads[side->tree->parent[source]] - 1 : NO_NODE;
        if (!cancel_step(0, st) || !place_callee(g, source, ends_occurrence, &place, st))
            return false;
        if (place == NO_NODE) {
            source =
                next < end && next->last < side->ends[source] ? next->last : side->ends[source];
            continue;
        }
        if (!add_values(&g->out->at[place], values, st))
            return false;
        heads[source++] = place + 1;
    }
    return true;
}

static bool grow_callees(struct growth *g, const struct occurrences *found, struct status *st) {
    uint32_t *heads = mem_array(g->side->tree->count, sizeof *heads, st);
    bool ok = heads && add_node(g, 0, found->at[0].last, NO_NODE, st) &&
              add_to_heads(g, found, heads, st);
    mem_free(heads);
    /* A node is made after its `shorter`, so one pass hands the values down every chain. */
    for (size_t i = g->out->len; ok && i-- > 1;) {
        uint32_t shorter = g->links.at[i].shorter;
        ok = shorter == NO_NODE || add_values(&g->out->at[shorter], g->out->at[i], st);
    }
    return ok;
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

static bool grow(struct growth g, bool of_callers, const struct occurrences *found,
                 struct call_tree *out, struct status *st) {
    if (!found->len)
        return true;
    g.out = out;
    bool ok = (of_callers ? grow_callers(&g, found, st) : grow_callees(&g, found, st)) &&
              sort_siblings(&g, st);
    vec_release(&g.links);
    vec_release(&g.parents);
    numtab_release(&g.paths);
    return ok;
}

bool call_trees_build(const struct forest *forest, size_t side, struct call_tree_site site,
                      struct call_tree_query query, struct call_trees *out, struct status *st) {
    *out = (struct call_trees){0};
    struct growth g = {forest, &forest->sides[side], .depth = query.depth};
    struct occurrences found = {0};
    bool ok = occurrences_find(forest, g.side, site, query.is_chain, &found, st) &&
              (!query.wants_callers || grow(g, true, &found, &out->callers, st)) &&
              (!query.wants_callees || grow(g, false, &found, &out->callees, st));
    vec_release(&found);
    return ok;
}

void call_trees_release(struct call_trees *trees) {
    vec_release(&trees->callers);
    vec_release(&trees->callees);
}
