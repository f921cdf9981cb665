/* From a tree to its exact call graph: counted from every sample, and trimmed last. */
#ifndef GRAPH_CALLGRAPH_H
#define GRAPH_CALLGRAPH_H
#include "pkg/base/regex.h"
#include "pkg/model/callgraph.h"
#include "pkg/model/tree.h"

enum { CALLGRAPH_DEFAULT_NODES = 100 };

/* A `max_nodes` of 0 is the default, and a negative one is every node and edge. `tree` is
 * any tree in TREE_BY_NAME, as inference_apply_view gives it, with or without a baseline. It must
 * outlive *out, which is left empty by a failure. Of the functions that match `focus`, which may be
 * NULL, the largest is always kept. */
bool callgraph_build(const struct tree *tree, int64_t max_nodes, const struct regex *focus,
                     const struct cancel *cancel, struct callgraph *out, struct status *st);
#endif
