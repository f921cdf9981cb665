/* A sum of trees in the making. Those of like size are merged first, so that many small trees cost
 * no more than sorting them would. */
#ifndef GRAPH_TREE_SUM_H
#define GRAPH_TREE_SUM_H
#include "pkg/model/tree.h"

struct tree_sum { /* {0} is empty */
    VEC_OF(struct tree *);
};

/* Takes the tree over, also on failure. */
bool tree_sum_add(struct tree_sum *sum, struct tree *tree, struct status *st);

/* The caller owns the tree, and releases the sum either way. */
struct tree *tree_sum_finish(struct tree_sum *sum, struct status *st);
void tree_sum_release(struct tree_sum *sum);
#endif
