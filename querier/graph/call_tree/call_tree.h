/* The callees and the callers of a call site, to a given depth: the API's FunctionTree. Like a
 * flame graph, they show the repaired stacks. */
#ifndef GRAPH_CALL_TREE_CALL_TREE_H
#define GRAPH_CALL_TREE_CALL_TREE_H
#include "querier/graph/call_tree/occurrences.h"

/* Of one tree. A larger one is STATUS_RESOURCE_EXHAUSTED, and is given up as soon as that shows. */
enum {
    CALL_TREE_MAX_NODES = 500000,
    CALL_TREE_MAX_TEXT = 64 << 20, /* bytes in the names of all its nodes */
};

struct call_tree_query {
    bool is_chain; /* the site counts wherever a stack has it, and not only at the root */
    bool wants_callers, wants_callees; /* callers need a site that is not empty */
    uint32_t depth;                    /* levels below the root */
};

struct call_tree_node {
    struct str name; /* borrowed from the forest's trees; empty for the root of an empty site */
    int64_t total, self;
    int64_t inferred;  /* the part of the total in which its frame was inferred */
    uint32_t parent;   /* an index; 0 for the root */
    bool has_children; /* within the depth or beyond it */
};

/* The root comes first, and is missing if no stack has the site. Siblings lie together, descending
 * by total and then ascending by name. */
struct call_tree {
    VEC_OF(struct call_tree_node);
};

struct call_trees { /* {0} is empty */
    struct call_tree callers, callees;
};

/* Of one side of a forest to count, whose trees are TREE_BY_NAME. A stack counts once for each
 * occurrence, so the total can overflow: STATUS_OUT_OF_RANGE. Callees take one pass over the side,
 * and callers a step for each occurrence and level. Release `out` either way. */
bool call_trees_build(const struct forest *forest, size_t side, struct call_tree_site site,
                      struct call_tree_query query, struct call_trees *out, struct status *st);
void call_trees_release(struct call_trees *trees);
#endif
