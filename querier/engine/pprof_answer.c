#include "querier/engine/pprof_answer.h"

#include "querier/engine/comparison.h"
#include "querier/engine/merge_profile.h"
#include "querier/graph/pprof/pgo.h"
#include "querier/graph/pprof/reshape.h"
#include "querier/graph/pprof/trim.h"
#include "querier/graph/unnamed.h"

/* A view works on frames, so its profile has lost addresses and inlining. */
static bool viewed_profile(struct side *side, struct form form, int64_t max_nodes,
                           struct merged_profile *out, struct status *st) {
    struct tree *tree = side_tree(side, (struct form){TREE_BY_LINE, .upright = form.upright}, st);
    bool ok = tree && reshape_to_profile(tree, out, st);
    tree_free(tree);
    return ok && trim_profile(out, &(struct trim_options){.max_nodes = max_nodes}, st);
}

/* Stacks that are only kept or dropped keep their locations. */
static bool filtered_profile(struct side *side, int64_t max_nodes, struct merged_profile *out,
                             struct status *st) {
    const struct view *view = side->asked->view;
    struct trim_options trim = {view->options.as_recorded, view->options.call_site,
                                view->options.call_site_len, view->frame_filter, max_nodes};
    if (!merge_profile(side->reader, &side->selection, out, st) ||
        (side->counts_unnamed && !unnamed_of_profile(&side->coverage.unnamed, out, st)))
        return false;
    int64_t untrimmed = stack_tree_total(&out->stacks);
    if (!trim_profile(out, &trim, st))
        return false;
    side->coverage.removed += untrimmed - stack_tree_total(&out->stacks);
    return true;
}

static bool trimmed_profile(const struct query *query, struct side *side, struct form form,
                            int64_t max_nodes, struct merged_profile *out, struct status *st) {
    if (view_has_stack_steps(&query->current.view->options)
            ? !viewed_profile(side, form, max_nodes, out, st)
            : !filtered_profile(side, max_nodes, out, st))
        return false;
    struct pgo_options pgo = {query->go_pgo.keep_locations, query->go_pgo.aggregate_callees};
    return !query->go_pgo.wanted || pgo_shorten(out, pgo, st);
}

bool pprof_answer(const struct query *query, struct side *side, struct form form,
                  struct merged_profile *out, struct status *st) {
    if (query->go_pgo.wanted && query->max_nodes > 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "max_nodes cannot be combined with go_pgo");
    if (!trimmed_profile(query, side, form, query->max_nodes, out, st))
        return false;
    struct profile *profile = out->profile;
    profile->period = query->header.period;
    profile->time = query->header.time;
    profile->duration = query->header.duration;
    profile->divisor = query->divisor == DIVISOR_SERIES_SECOND
                           ? comparison_divisor(query, side, stack_tree_total(&out->stacks))
                           : query->header.divisor;
    return profile_set_type(profile, &query->current.type, st);
}

struct tree *pprof_answer_tree(const struct query *query, struct side *side, struct form form,
                               struct merged_profile *out, struct status *st) {
    const struct cancel *cancel = side->reader->cancel;
    if (!trimmed_profile(query, side, form, 0, out, st))
        return NULL;
    return side_shape(reshape_to_tree(out, form.detail, cancel, st), form, cancel, st);
}
