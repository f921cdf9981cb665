#include "querier/engine/answer.h"

#include "querier/engine/divisor.h"
#include "querier/engine/merge.h"
#include "querier/engine/merge_profile.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/cut.h"
#include "querier/graph/flamegraph.h"
#include "querier/graph/reshape.h"
#include "querier/graph/trim.h"

static struct tree *side_tree(const struct reader *reader, const struct query_side *side,
                              enum tree_detail detail, struct status *st) {
    if (side->view_is_applied)
        return merge_tree(reader, &side->selection, detail, st);
    struct tree *tree = merge_tree(reader, &side->selection, view_detail(side->view, detail), st);
    if (tree && !view_apply(side->view, &tree, detail, reader->cancel, st)) {
        tree_free(tree);
        return NULL;
    }
    return tree;
}

struct sides {
    enum tree_detail detail;
    const struct reader *readers[2];
    const struct query_side *sides[2];
    struct tree *trees[2];
};

static bool read_side(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct sides *s = arg;
    s->trees[i] = side_tree(s->readers[i], s->sides[i], s->detail, st);
    return s->trees[i] != NULL;
}

static struct tree *joined_tree(const struct reader *reader, const struct query *query,
                                enum tree_detail detail, struct status *st) {
    struct sides s = {.detail = detail,
                      .readers = {reader, reader_of_baseline(reader)},
                      .sides = {&query->current, &query->baseline}};
    struct tree *joined = NULL;
    if (pool_for(reader->querier->pool, 2, read_side, &s, st))
        joined = tree_join(s.trees[0], s.trees[1], st);
    tree_free(s.trees[0]);
    tree_free(s.trees[1]);
    return joined;
}

/* A view works on frames, so its profile has lost addresses and inlining. */
static struct profile *viewed_profile(const struct reader *reader, const struct query_side *side,
                                      struct status *st) {
    struct tree *tree = side_tree(reader, side, TREE_BY_LINE, st);
    if (!tree)
        return NULL;
    struct profile *profile = reshape_to_profile(tree, reader->cancel, st);
    tree_free(tree);
    return profile;
}

/* Leaves in *profile what the caller must free, also on failure. */
static bool trimmed_profile(const struct reader *reader, const struct query *query,
                            int64_t max_nodes, struct profile **profile, struct status *st) {
    const struct view_options *view = &query->current.view->options;
    struct trim_options trim = {.max_nodes = max_nodes};
    if (view_has_stack_steps(view)) {
        *profile = viewed_profile(reader, &query->current, st);
    } else {
        *profile = merge_profile(reader, &query->current.selection, st);
        trim.call_site = view->call_site;
        trim.call_site_len = view->call_site_len;
    }
    if (!*profile)
        return false;
    if ((trim.call_site_len || max_nodes > 0) && !trim_profile(profile, &trim, reader->cancel, st))
        return false;
    if (!query->go_pgo.wanted)
        return true;
    trim = (struct trim_options){.go_pgo = true,
                                 .keep_locations = query->go_pgo.keep_locations,
                                 .aggregate_callees = query->go_pgo.aggregate_callees};
    return trim_profile(profile, &trim, reader->cancel, st);
}

static bool make_pprof(const struct reader *reader, const struct query *query, struct answer *out,
                       struct status *st) {
    if (query->go_pgo.wanted && query->max_nodes > 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "max_nodes cannot be combined with go_pgo");
    if (!trimmed_profile(reader, query, query->max_nodes, &out->profile, st))
        return false;
    struct profile *profile = out->profile;
    profile->period = query->header.period;
    profile->time = query->header.time;
    profile->duration = query->header.duration;
    for (size_t i = 0; i < profile->values.len; i++)
        out->total += profile->values.at[i];
    return profile_set_type(profile, &query->current.type, st);
}

static struct tree *go_pgo_tree(const struct reader *reader, const struct query *query,
                                enum tree_detail detail, struct status *st) {
    struct profile *profile = NULL;
    struct tree *tree = NULL;
    if (trimmed_profile(reader, query, 0, &profile, st))
        tree = reshape_to_tree(profile, detail, reader->cancel, st);
    profile_free(profile);
    return tree;
}

/* Each reducer finds the whole tree, its totals and the divisors in the answer. */

static bool reduce_tree(const struct query *query, const struct cancel *cancel, struct answer *a,
                        struct status *st) {
    if (query->max_nodes <= 0)
        return true;
    struct tree *whole = a->tree;
    a->tree = cut_tree(whole, query->max_nodes, cancel, st);
    tree_free(whole);
    return a->tree != NULL;
}

static bool reduce_flamegraph(const struct query *query, const struct cancel *cancel,
                              struct answer *a, struct status *st) {
    return flamegraph_build(a->tree, query->max_nodes, cancel, &a->flamegraph, st);
}

static bool reduce_callgraph(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    return callgraph_build(a->tree, query->max_nodes, cancel, &a->callgraph, st);
}

static bool reduce_functions(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    struct functions_query ranking = query->ranking;
    ranking.divisors = a->divisors;
    if (!functions_top(a->tree, &ranking, cancel, &a->table, st))
        return false;
    a->table.divisors = a->divisors;
    return true;
}

static bool reduce_details(const struct query *query, const struct cancel *cancel, struct answer *a,
                           struct status *st) {
    return functions_details(a->tree, query->function, cancel, &a->details, st);
}

static bool reduce_sandwich(const struct query *query, const struct cancel *cancel,
                            struct answer *a, struct status *st) {
    struct sandwich *halves[] = {
        [SANDWICH_CALLERS] = &a->callers, [SANDWICH_CALLEES] = &a->callees};
    for (enum sandwich_half i = SANDWICH_CALLERS; i <= SANDWICH_CALLEES; i++) {
        struct sandwich *half = halves[i];
        half->tree = functions_sandwich(a->tree, query->function, i, cancel, st);
        if (!half->tree)
            return false;
        if (!flamegraph_build(half->tree, query->max_nodes, cancel, &half->flamegraph, st))
            return false;
    }
    return true;
}

static bool reduce_annotated(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    return view_annotate(query->current.view, a->tree, query->max_nodes, cancel, &a->annotated, st);
}

static const struct reducer {
    bool (*reduce)(const struct query *query, const struct cancel *cancel, struct answer *answer,
                   struct status *st);
    enum tree_detail detail;
    bool applies_view; /* itself, so that it is given the tree before the view */
} reducers[] = {
    [ANSWER_TREE] = {reduce_tree, TREE_BY_NAME, false},
    [ANSWER_FLAMEGRAPH] = {reduce_flamegraph, TREE_BY_NAME, false},
    [ANSWER_CALLGRAPH] = {reduce_callgraph, TREE_BY_NAME, false},
    [ANSWER_FUNCTIONS] = {reduce_functions, TREE_BY_NAME, false},
    [ANSWER_DETAILS] = {reduce_details, TREE_BY_LINE, false},
    [ANSWER_SANDWICH] = {reduce_sandwich, TREE_BY_NAME, false},
    [ANSWER_ANNOTATED_TREE] = {reduce_annotated, TREE_BY_LINE, true},
};

static struct tree *whole_tree(const struct reader *reader, const struct query *query,
                               const struct reducer *reducer, struct status *st) {
    if (reducer->applies_view)
        return merge_tree(reader, &query->current.selection, reducer->detail, st);
    if (query->has_baseline)
        return joined_tree(reader, query, reducer->detail, st);
    if (query->go_pgo.wanted)
        return go_pgo_tree(reader, query, reducer->detail, st);
    return side_tree(reader, &query->current, reducer->detail, st);
}

bool answer_make(const struct reader *reader, const struct query *query, enum answer_kind kind,
                 struct answer *out, struct status *st) {
    if (kind == ANSWER_PPROF) /* it keeps locations, which a tree of frames has lost */
        return make_pprof(reader, query, out, st);
    const struct reducer *reducer = &reducers[kind];
    out->tree = whole_tree(reader, query, reducer, st);
    if (!out->tree)
        return false;
    out->total = out->tree->total;
    out->baseline_total = out->tree->baseline_total;
    if (!divisor_measure(reader, query, out->tree, &out->divisors, st))
        return false;
    return reducer->reduce(query, reader->cancel, out, st);
}

void answer_release(struct answer *answer) {
    flamegraph_release(&answer->flamegraph);
    callgraph_release(&answer->callgraph);
    function_table_release(&answer->table);
    function_details_release(&answer->details);
    flamegraph_release(&answer->callers.flamegraph);
    flamegraph_release(&answer->callees.flamegraph);
    tree_free(answer->callers.tree);
    tree_free(answer->callees.tree);
    annotated_tree_release(&answer->annotated);
    profile_free(answer->profile);
    tree_free(answer->tree);
    *answer = (struct answer){0};
}
