#include "querier/graph/view.h"

#include "querier/graph/view_rewrite.h"

static bool compile(const char *field, struct str pattern, struct regex **out, struct status *st) {
    if (!pattern.len)
        return true;
    *out = regex_new(pattern.ptr, pattern.len, st);
    return *out || status_wrap(st, "%s", field);
}

bool view_has_stack_steps(const struct view_options *options) {
    return options->package_name || options->invert || options->runtime || options->focus.len ||
           options->ignore.len || options->hide.len || options->middle_out.len;
}

struct view *view_new(const struct view_options *options, struct status *st) {
    if ((unsigned)options->runtime > VIEW_RUNTIME_GO) {
        status_set(st, STATUS_INVALID_ARGUMENT, "runtime: there is none with the number %d",
                   (int)options->runtime);
        return NULL;
    }
    struct view *view = mem_new(struct view, st);
    if (!view || !compile("focus", options->focus, &view->focus, st) ||
        !compile("ignore", options->ignore, &view->ignore, st) ||
        !compile("hide", options->hide, &view->hide, st) ||
        (options->frame_filter_len &&
         !(view->frame_filter =
               frame_filter_new(options->frame_filter, options->frame_filter_len, st)))) {
        view_free(view);
        return NULL;
    }
    view->options = *options;
    return view;
}

void view_free(struct view *view) {
    if (!view)
        return;
    regex_free(view->focus);
    regex_free(view->ignore);
    regex_free(view->hide);
    frame_filter_free(view->frame_filter);
    mem_free(view);
}

struct view view_upright(const struct view *view) {
    struct view upright = *view;
    if (view->options.invert) {
        upright.inverted_site = view->options.call_site;
        upright.inverted_site_len = view->options.call_site_len;
        upright.options.call_site_len = 0;
        upright.options.invert = false;
    }
    return upright;
}

bool view_inverts_last(const struct view *view) {
    const struct view_options *o = &view->options;
    return o->invert && !o->package_name && !o->middle_out.len &&
           o->runtime != VIEW_RUNTIME_NODEJS_PACKAGE;
}

struct view view_as_recorded(const struct view *view) {
    struct view recorded = *view;
    recorded.options.as_recorded = true;
    return recorded;
}

enum tree_detail view_detail(const struct view *view, enum tree_detail wanted) {
    enum view_runtime runtime = view->options.runtime;
    bool reads_kind = runtime == VIEW_RUNTIME_JAVA || runtime == VIEW_RUNTIME_NODEJS_PACKAGE;
    return reads_kind ? TREE_BY_LINE : wanted;
}

static bool filter(const struct view *view, const struct tree *stacks, const struct cancel *cancel,
                   bool *counted, struct status *st) {
    struct rewrite rewrite = {.view = view,
                              .source = stacks,
                              .goal = REWRITE_FILTER,
                              .cancel = cancel,
                              .counted = counted};
    bool ok = rewrite_run(&rewrite, st);
    rewrite_release(&rewrite);
    return ok;
}

bool view_filter(const struct view *view, const struct tree *stacks, const struct cancel *cancel,
                 bool *counted, struct status *st) {
    if (view->met_inferred && stacks->has_inferred)
        *view->met_inferred = true;
    if (!view->only_by_repair)
        return filter(view, stacks, cancel, counted, st);
    struct view recorded = view_as_recorded(view);
    bool *measured = mem_array_raw(stacks->count, sizeof *measured, st);
    bool ok = measured && filter(view, stacks, cancel, counted, st) &&
              filter(&recorded, stacks, cancel, measured, st);
    for (uint32_t i = 0; ok && i < stacks->count; i++)
        counted[i] &= !measured[i];
    mem_free(measured);
    return ok;
}

static bool changes_frames(const struct view *view, const struct tree *tree,
                           enum tree_detail detail) {
    const struct view_options *o = &view->options;
    if (o->package_name || o->invert || o->runtime || o->hide.len || o->middle_out.len ||
        (o->as_recorded && tree->has_inferred))
        return true;
    return detail == TREE_BY_LINE ? o->ignore_kind : tree->has_details;
}

/* The tree keeps its order, and nothing is hashed. */
struct tree *view_stacks(const struct view *view, const struct tree *tree, bool kept,
                         const struct cancel *cancel, struct status *st) {
    bool *counted = mem_array_raw(tree->count, sizeof *counted, st);
    int64_t *self = counted ? mem_array_raw(tree->count, sizeof *self, st) : NULL;
    struct tree *out = NULL;
    if (self && view_filter(view, tree, cancel, counted, st)) {
        for (uint32_t i = 0; i < tree->count; i++)
            self[i] = counted[i] == kept ? tree->self[i] : 0;
        out = tree_with_values(tree, self, st);
    }
    mem_free(counted);
    mem_free(self);
    return out;
}

struct tree *view_rewritten(const struct view *view, const struct tree *tree,
                            enum tree_detail detail, const struct cancel *cancel,
                            struct status *st) {
    struct rewrite rewrite = {.view = view,
                              .source = tree,
                              .goal = detail == TREE_BY_LINE ? REWRITE_BY_LINE : REWRITE_BY_NAME,
                              .cancel = cancel};
    struct tree *out = rewrite_run(&rewrite, st) ? rewrite_finish(&rewrite, st) : NULL;
    rewrite_release(&rewrite);
    return out;
}

bool view_changes_nothing(const struct view *view, const struct tree *tree,
                          enum tree_detail detail) {
    return !changes_frames(view, tree, detail) && !view_drops_stacks(view);
}

static bool drop_stacks(const struct view *view, struct tree *tree, const struct cancel *cancel,
                        struct status *st) {
    bool *counted = mem_array_raw(tree->count, sizeof *counted, st);
    bool ok = counted && view_filter(view, tree, cancel, counted, st);
    if (ok) {
        int64_t *self = tree->self, total = 0;
        for (uint32_t i = 0, count = tree->count; i < count; i++)
            total += self[i] *= counted[i];
        tree->total = total;
        tree->order = tree->order == TREE_LOOSE ? TREE_LOOSE : TREE_SPARSE;
    }
    mem_free(counted);
    return ok;
}

bool view_apply(const struct view *view, struct tree **tree, enum tree_detail detail,
                const struct cancel *cancel, struct status *st) {
    if (!changes_frames(view, *tree, detail))
        return !view_drops_stacks(view) || drop_stacks(view, *tree, cancel, st);
    struct tree *out = view_rewritten(view, *tree, detail, cancel, st);
    if (!out)
        return false;
    tree_free(*tree);
    *tree = out;
    return true;
}
