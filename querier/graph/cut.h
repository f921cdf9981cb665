/* Cutting a tree to its largest nodes, once, after everything is merged.
 *
 * The threshold is the `max_nodes`-th largest total, and every node that reaches it stays, so ties
 * survive. What a node loses is summed in one leaf under it, named `other`. In a joined tree a node
 * has the larger of its two totals, and the root counts as a node, as in Pyroscope's Diff.
 * A `max_nodes` below 1 keeps every node: defaults are the caller's. */
#ifndef GRAPH_CUT_H
#define GRAPH_CUT_H
#include "pkg/model/tree.h"

#define CUT_OTHER "other"

/* The tree as cut, for formats that have only names: where a function that is really called `other`
 * survives beside the leaf, the leaf is added to its self. */
struct tree *cut_tree(const struct tree *tree, int64_t max_nodes, const struct cancel *cancel,
                      struct status *st);

/* Which nodes stay, for those who lay out the result themselves. */
struct cut {
    int64_t *totals, *baseline_totals; /* of each node; the second is NULL unless joined */
    int64_t threshold;
};

/* Release it after a failure too. */
bool cut_init(struct cut *cut, const struct tree *tree, int64_t max_nodes,
              const struct cancel *cancel, struct status *st);
void cut_release(struct cut *cut);

static inline bool cut_keeps(const struct cut *cut, uint32_t node) {
    return cut->totals[node] >= cut->threshold ||
           (cut->baseline_totals && cut->baseline_totals[node] >= cut->threshold);
}

struct graft;

/* Adds what stays of one side (`self` is the source's own, or its baseline) to a graft, and sets
 * graft->nodes for the nodes that stay. */
bool cut_graft(const struct cut *cut, struct graft *graft, const int64_t *self, struct status *st);
#endif
