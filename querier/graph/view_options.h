/* What a view does. docs/views.md has the rules. */
#ifndef GRAPH_VIEW_OPTIONS_H
#define GRAPH_VIEW_OPTIONS_H
#include <stdatomic.h>

#include "pkg/base/regex.h"
#include "pkg/base/str.h"
#include "querier/graph/frame_filter.h"

/* These are the numbers of the API's StackRuntime. */
enum view_runtime {
    VIEW_RUNTIME_NONE,
    VIEW_RUNTIME_JAVA,
    VIEW_RUNTIME_NODEJS,
    VIEW_RUNTIME_NODEJS_PACKAGE,
    VIEW_RUNTIME_GO,
};

/* The steps, in the order in which they apply, but that the frame filter comes straight after
 * `as_recorded`. {0} changes nothing, nor does an empty string. */
struct view_options {
    bool as_recorded; /* inferred frames are left out */
    bool package_name;
    bool invert;
    enum view_runtime runtime;
    const struct frame_filter_entry *frame_filter; /* an empty stack passes none */
    size_t frame_filter_len;
    struct str focus, ignore, hide; /* regular expressions, unanchored */
    struct str middle_out;
    const struct str *call_site; /* keeps the stacks that now begin with these names */
    size_t call_site_len;
    struct str function; /* keeps the stacks that now have a frame of exactly this name */
    bool ignore_kind;    /* frames lose their kind (libtype), which only TREE_BY_LINE shows */
};

/* The options, with their expressions compiled. view_new makes one. */
struct view {
    struct view_options options;
    struct regex *focus, *ignore, *hide; /* NULL where not asked for */
    struct frame_filter *frame_filter;   /* likewise */

    /* From view_upright: the call site of the inverted view, which still chooses the stacks. */
    const struct str *inverted_site;
    size_t inverted_site_len;

    /* For view_filter, in a caller's own copy of a view. */
    bool only_by_repair;       /* it keeps just the stacks that it would not keep as recorded */
    atomic_bool *met_inferred; /* if not NULL, this is set when a tree has an inferred frame */
};

/* Whether any stack can be left out. If none can, a sum needs no view_filter. */
static inline bool view_drops_stacks(const struct view *view) {
    const struct view_options *o = &view->options;
    return o->focus.len || o->ignore.len || o->call_site_len || o->function.len ||
           view->frame_filter || view->inverted_site_len;
}
#endif
