/* The sum of a selection as a tree: each slice is summed by stack, named, and added to the others.
 * Nothing is cut here. Inlined calls are frames, and a location without symbols is named
 * `file!0xaddress`. An overflow is STATUS_OUT_OF_RANGE. */
#ifndef ENGINE_MERGE_H
#define ENGINE_MERGE_H
#include "querier/engine/read.h"

/* TREE_BY_NAME is the fast one. A large merge is shared among the peers. Under weights, the
 * whole sum is divided by their unit, and rounded in the order of its nodes. */
struct tree *merge_tree(const struct reader *reader, const struct selection *selection,
                        enum tree_detail detail, struct status *st);

/* The same, but it may be sparse, which saves passes over the largest trees. */
struct tree *merge_sparse_tree(const struct reader *reader, const struct selection *selection,
                               enum tree_detail detail, struct status *st);

/* The sum of those slices, on this machine, and not rounded. */
struct tree *merge_slices(const struct slice *const *slices, size_t count, const struct scan *scan,
                          enum tree_detail detail, struct status *st);

/* The slice's own `sum`, `sum_groups` and `sum_cells`, counted in the metrics. */
bool merge_sum_cells(const struct slice *slice, const struct scan *scan,
                     const struct cell_visitor *visitor, struct status *st);
bool merge_sum_groups(const struct slice *slice, const struct scan *scan,
                      const struct grouping *grouping, struct status *st);
bool merge_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
               struct status *st);
#endif
