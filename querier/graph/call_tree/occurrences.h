/* Where the stacks of a tree have a sequence of names, in one pass whatever the sequence. */
#ifndef GRAPH_CALL_TREE_OCCURRENCES_H
#define GRAPH_CALL_TREE_OCCURRENCES_H
#include "querier/graph/forest.h"

struct call_tree_site {
    const struct str *at; /* the outermost caller first */
    size_t len;
};

struct occurrence {
    uint32_t first, last; /* the nodes of the site's first and last name */
};

struct occurrences {
    VEC_OF(struct occurrence); /* each has a value; they ascend by `last` */
};

/* Appends those of one side of a forest to count, whose trees are TREE_BY_NAME. With `anywhere`
 * they may overlap. Without it they begin at the root, which is the occurrence of an empty site. */
bool occurrences_find(const struct forest *forest, const struct forest_side *side,
                      struct call_tree_site site, bool anywhere, struct occurrences *out,
                      struct status *st);
#endif
