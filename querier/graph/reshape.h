/* Between a tree and a merged profile, which has one type, no labels and no negative value. */
#ifndef GRAPH_RESHAPE_H
#define GRAPH_RESHAPE_H
#include "pkg/model/profile.h"
#include "pkg/model/tree.h"

/* For pprof output of a view. It is like merge_profile's: the strings of its type are empty. Each
 * frame is a location, and the root's self is a sample with none. It borrows nothing. */
struct profile *reshape_to_profile(const struct tree *tree, const struct cancel *cancel,
                                   struct status *st);

/* The tree that merge_tree would give for these samples. */
struct tree *reshape_to_tree(const struct profile *profile, enum tree_detail detail,
                             const struct cancel *cancel, struct status *st);
#endif
