#include "querier/engine/side.h"

#include "querier/engine/merge.h"
#include "querier/graph/inference.h"
#include "querier/graph/unnamed.h"

static bool weigh(struct side *side, struct status *st) {
    struct level *level = &side->level;
    if (!level_weigh(&side->census, level, st))
        return false;
    side->selection.weights = &level->weights;
    side->selection.start = level->reach.min;
    side->selection.end = level->reach.max;
    wide present = 0;
    for (size_t i = 0; i < level->present.len; i++)
        present += side->census.instances.at[i].is_guessed ? 0 : level->present.at[i];
    /* Both ends of a range count, so it is a nanosecond longer than it seems. */
    wide milliseconds = present / CLOCK_MILLISECOND;
    side->coverage.seconds = (double)milliseconds / 1000;
    side->coverage.is_level = true;
    return true;
}

bool side_open(struct side *side, const struct reader *reader, const struct query *query,
               const struct query_side *asked, struct status *st) {
    *side = (struct side){reader, asked, .selection = asked->selection,
                          .counts_unnamed = query->wants_coverage || query->wants_unnamed};
    enum census_use use = CENSUS_COVERAGE;
    if (asked->is_level)
        use = CENSUS_LEVEL;
    else if (query->divisor == DIVISOR_SERIES_SECOND)
        use = CENSUS_COMPARISON;
    else if (!query->wants_coverage)
        return true;
    if (!census_take(reader, &asked->selection, use, &side->census, st))
        return false;
    side->coverage = side->census.coverage;
    return !asked->is_level || weigh(side, st);
}

void side_close(struct side *side) {
    census_release(&side->census);
    level_release(&side->level);
}

static struct view view_of(const struct side *side, struct form form) {
    if (side->asked->view_is_applied)
        return (struct view){0};
    struct view view = *side->asked->view;
    if (form.ignores_call_site)
        view.options.call_site_len = 0;
    return form.upright ? view_upright(&view) : view;
}

struct tree *side_merge(const struct side *side, struct form form, const struct str *service,
                        struct status *st) {
    struct view view = view_of(side, form);
    enum tree_detail detail = view_detail(&view, form.detail);
    if (!service)
        return merge_sparse_tree(side->reader, &side->selection, detail, st);
    struct selection selection = side->selection;
    struct selector narrowed = {0};
    struct matcher matcher = {.name = STR(LABEL_SERVICE), .op = MATCH_EQUAL};
    struct str tenant;
    (void)str_cut(*service, '\0', &tenant, &matcher.value);
    selection.tenants = &tenant;
    selection.tenant_count = 1;
    bool ok = selector_borrow(&narrowed, selection.selector, &matcher, 1, st);
    selection.selector = &narrowed;
    struct tree *tree = ok ? merge_sparse_tree(side->reader, &selection, detail, st) : NULL;
    vec_release(&narrowed);
    return tree;
}

/* A view judges every frame, used or not, and that costs as much as tidying many nodes. */
static bool shed_frames(struct tree **tree, const struct view *view, enum tree_detail detail,
                        struct status *st) {
    enum { NODES_PER_FRAME = 32 };
    return (*tree)->count / NODES_PER_FRAME > (*tree)->frame_count ||
           view_changes_nothing(view, *tree, detail) || tree_tidy(tree, st);
}

static struct tree *apply(struct tree *tree, const struct view *view, struct form form,
                          const struct cancel *cancel, struct status *st) {
    if (tree && shed_frames(&tree, view, form.detail, st) &&
        (form.counts ? inference_apply_view : view_apply)(view, &tree, form.detail, cancel, st) &&
        (form.is_untidy || tree_tidy(&tree, st)))
        return tree;
    tree_free(tree);
    return NULL;
}

struct tree *side_shape(struct tree *tree, struct form form, const struct cancel *cancel,
                        struct status *st) {
    return apply(tree, &(struct view){0}, form, cancel, st);
}

struct tree *side_view(const struct side *side, struct tree *sum, struct form form,
                       int64_t *removed, struct status *st) {
    struct view view = view_of(side, form);
    int64_t selected = sum ? sum->total : 0;
    struct tree *tree = apply(sum, &view, form, side->reader->cancel, st);
    *removed = tree ? selected - tree->total : 0;
    return tree;
}

struct tree *side_cover(struct side *side, struct tree *sum, struct status *st) {
    if (!sum || !side->counts_unnamed || unnamed_of_tree(&side->coverage.unnamed, sum, st))
        return sum;
    tree_free(sum);
    return NULL;
}

struct tree *side_tree(struct side *side, struct form form, struct status *st) {
    struct tree *sum = side_cover(side, side_merge(side, form, NULL, st), st);
    return side_view(side, sum, form, &side->coverage.removed, st);
}
