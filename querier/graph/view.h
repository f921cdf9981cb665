/* Rewriting and filtering stacks before anything is counted or cut: StackView and call_site.
 * docs/views.md has the rules. A view does not change once made, so threads may share it. */
#ifndef GRAPH_VIEW_H
#define GRAPH_VIEW_H
#include "pkg/model/annotated_tree.h"
#include "querier/graph/view_options.h"

/* Whether any step of a StackView, from `package_name` to `middle_out`, is asked for. */
bool view_has_stack_steps(const struct view_options *options);

/* Borrows the strings and the array of `options`. A bad expression or runtime is
 * STATUS_INVALID_ARGUMENT, and the message names the field. */
struct view *view_new(const struct view_options *options, struct status *st);
void view_free(struct view *view); /* accepts NULL */

/* The view without `invert`, for answers that inverting must not change, such as a function's self,
 * callers and callees. It borrows from `view`, and is not freed. */
struct view view_upright(const struct view *view);

/* Whether the view's stacks are those of its upright view, turned around. */
bool view_inverts_last(const struct view *view);

/* The same view of the stacks as they were recorded. It borrows likewise. */
struct view view_as_recorded(const struct view *view);

/* The detail to read a tree in, so that the view can give one in `wanted`. */
enum tree_detail view_detail(const struct view *view, enum tree_detail wanted);

/* Replaces *tree, which is of one side and may be sparse, by its view in `detail`, which may be
 * loose. Costs nothing when there is nothing to do. A stack that loses all its frames stays, as the
 * root's self. Inferred frames keep their marks. A failure leaves *tree as it was. */
bool view_apply(const struct view *view, struct tree **tree, enum tree_detail detail,
                const struct cancel *cancel, struct status *st);

/* Whether that has nothing to do. */
bool view_changes_nothing(const struct view *view, const struct tree *tree,
                          enum tree_detail detail);

/* As view_apply, but as a new tree, whether or not there is anything to do. */
struct tree *view_rewritten(const struct view *view, const struct tree *tree,
                            enum tree_detail detail, const struct cancel *cancel,
                            struct status *st);

/* The stacks that the view keeps, or else those that it drops, just as they are. */
struct tree *view_stacks(const struct view *view, const struct tree *tree, bool kept,
                         const struct cancel *cancel, struct status *st);

/* The view of a TREE_BY_LINE tree for d3_write, cut as by cut_tree. `tree` is not joined and must
 * outlive *out, which is left empty by a failure. */
bool view_annotate(const struct view *view, const struct tree *tree, int64_t max_nodes,
                   const struct cancel *cancel, struct annotated_tree *out, struct status *st);

/* Sets counted[node] to whether the view keeps the stack that ends at that node. `stacks` needs no
 * values, and has the detail view_detail(view, TREE_BY_NAME). */
bool view_filter(const struct view *view, const struct tree *stacks, const struct cancel *cancel,
                 bool *counted, struct status *st);
#endif
