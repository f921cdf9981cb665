/* Rewriting and filtering stacks before anything is counted or cut: StackView and call_site.
 * docs/views.md has the rules. A view does not change once made, so threads may share it. */
#ifndef GRAPH_VIEW_H
#define GRAPH_VIEW_H
#include "pkg/model/annotated_tree.h"

enum view_runtime { /* StackRuntime's numbers */
                    VIEW_RUNTIME_NONE,
                    VIEW_RUNTIME_JAVA,
                    VIEW_RUNTIME_NODEJS,
                    VIEW_RUNTIME_NODEJS_PACKAGE,
};

/* The steps, in the order in which they apply. {0} changes nothing, nor does an empty string. */
struct view_options {
    bool package_name;
    bool invert;
    enum view_runtime runtime;
    struct str focus, ignore, hide; /* regular expressions, unanchored */
    struct str middle_out;
    const struct str *call_site; /* keeps the stacks that now begin with these names */
    size_t call_site_len;
    struct str function; /* keeps the stacks that now have a frame of exactly this name */
    bool ignore_kind;    /* frames lose their kind (libtype), which only TREE_BY_LINE shows */
};

/* Whether any step of a StackView, from `package_name` to `middle_out`, is asked for. */
bool view_has_stack_steps(const struct view_options *options);

struct view;

/* Borrows the strings and the array of `options`. A bad expression or runtime is
 * STATUS_INVALID_ARGUMENT, and the message names the field. */
struct view *view_new(const struct view_options *options, struct status *st);
void view_free(struct view *view); /* accepts NULL */

/* The detail to read a tree in, so that the view can give one in `wanted`. */
enum tree_detail view_detail(const struct view *view, enum tree_detail wanted);

/* Replaces *tree, which is not joined, by its view in `detail`, and frees the old one. Costs
 * nothing when there is nothing to do. A stack that loses all its frames stays, as the root's self.
 * A failure leaves *tree as it was. */
bool view_apply(const struct view *view, struct tree **tree, enum tree_detail detail,
                const struct cancel *cancel, struct status *st);

/* The view of a TREE_BY_LINE tree for d3_write, cut as by cut_tree. `tree` is not joined and must
 * outlive *out, which is left empty by a failure. */
bool view_annotate(const struct view *view, const struct tree *tree, int64_t max_nodes,
                   const struct cancel *cancel, struct annotated_tree *out, struct status *st);

/* Whether any stack can be left out. If none can, a sum needs no view_filter. */
bool view_drops_stacks(const struct view *view);

/* For point_query: `filter` is view_filter, `filter_arg` points to one of these, and
 * `filter_detail` is view_detail(view, TREE_BY_NAME). */
struct view_filter_arg {
    const struct view *view;
    const struct cancel *cancel;
};

/* Sets counted[node] to whether the view keeps the stack that ends at that node. */
bool view_filter(void *arg, const struct tree *stacks, bool *counted, struct status *st);
#endif
