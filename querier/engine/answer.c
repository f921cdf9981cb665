#include "querier/engine/answer.h"

#include "querier/engine/comparison.h"
#include "querier/engine/merge.h"
#include "querier/engine/pprof_answer.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/cut_tree.h"
#include "querier/graph/flamegraph.h"

/* The sides of one answer, on their way to one tree. */
struct making {
    const struct query *query;
    struct form form;
    struct side sides[SIDES];
    bool scales_by_service;
    struct tree *trees[SIDES];
};

static bool open_side(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct making *m = arg;
    const struct query_side *asked = i == CURRENT ? &m->query->current : &m->query->baseline;
    return side_open(&m->sides[i], m->sides[i].reader, m->query, asked, st);
}

static bool read_side(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct making *m = arg;
    struct side *side = &m->sides[i];
    if (i == BASELINE && m->scales_by_service)
        m->trees[i] =
            side_view(side, side_cover(side, comparison_scaled_baseline(m->sides, m->form, st), st),
                      m->form, &side->coverage.removed, st);
    else
        m->trees[i] = side_tree(side, m->form, st);
    return m->trees[i] != NULL;
}

static struct tree *paired_tree(struct making *m, struct status *st) {
    bool ok = pool_for(m->sides->reader->querier->pool, SIDES, read_side, m, st);
    if (ok && m->query->scales_baseline && !m->scales_by_service)
        ok = comparison_scale(m->query, m->sides, m->trees, st);
    if (ok) {
        tree_pair(m->trees[CURRENT], m->trees[BASELINE]);
        return m->trees[CURRENT];
    }
    tree_free(m->trees[CURRENT]);
    tree_free(m->trees[BASELINE]);
    return NULL;
}

/* Each reducer finds the whole tree, its totals and the divisors in the answer. */

static bool turns_later(const struct query_side *side) {
    return !side->view_is_applied && view_inverts_last(side->view);
}

/* Turning every stack around costs far more than turning those that survive the cut. */
static struct cut cut_of(const struct query *query, enum answer_kind kind) {
    bool is_cut = kind == ANSWER_FLAMEGRAPH || (kind == ANSWER_TREE && query->max_nodes > 0);
    return (struct cut){query->max_nodes,
                        .inverted = is_cut && !query->go_pgo.wanted &&
                                    turns_later(&query->current) &&
                                    (!query->has_baseline || turns_later(&query->baseline))};
}

static bool reduce_tree(const struct query *query, const struct cancel *cancel, struct answer *a,
                        struct status *st) {
    struct tree *whole = a->tree;
    a->tree = cut_tree(whole, cut_of(query, ANSWER_TREE), cancel, st);
    tree_free(whole);
    return a->tree != NULL;
}

static bool reduce_flamegraph(const struct query *query, const struct cancel *cancel,
                              struct answer *a, struct status *st) {
    return flamegraph_build(a->tree, cut_of(query, ANSWER_FLAMEGRAPH), cancel, &a->flamegraph, st);
}

static bool reduce_callgraph(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    return callgraph_build(a->tree, query->max_nodes, query->current.view->focus, cancel,
                           &a->callgraph, st);
}

static bool reduce_functions(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    struct functions_query ranking = query->ranking;
    ranking.divisors = a->divisors;
    return functions_top(a->tree, &ranking, cancel, &a->table, st);
}

static bool reduce_details(const struct query *query, const struct cancel *cancel, struct answer *a,
                           struct status *st) {
    return functions_details(a->tree, query->function, cancel, &a->details, st);
}

struct sandwich {
    const struct query *query;
    const struct cancel *cancel;
    struct answer *answer;
};

static bool draw_half(void *arg, size_t of_callers, unsigned lane, struct status *st) {
    (void)lane;
    const struct sandwich *s = arg;
    struct cut cut = {s->query->max_nodes, .inverted = of_callers, .from = &s->query->function};
    return flamegraph_build(s->answer->tree, cut, s->cancel,
                            of_callers ? &s->answer->callers : &s->answer->callees, st);
}

static bool reduce_sandwich(const struct query *query, const struct cancel *cancel,
                            struct answer *a, struct status *st) {
    return pool_for(pool_current(), 2, draw_half, &(struct sandwich){query, cancel, a}, st);
}

static bool build_call_trees(const struct query *query, const struct query_side *side,
                             const struct forest *forest, size_t forest_side,
                             struct call_trees *out, struct status *st) {
    const struct view_options *view = &side->view->options;
    struct call_tree_site site = {view->call_site, view->call_site_len};
    return call_trees_build(forest, forest_side, site, query->call_tree, out, st);
}

static bool reduce_call_trees(const struct query *query, const struct cancel *cancel,
                              struct answer *a, struct status *st) {
    struct forest forest;
    bool ok =
        forest_open(&forest, a->tree, FOREST_TO_COUNT, cancel, st) &&
        build_call_trees(query, &query->current, &forest, FOREST_OWN, &a->call_trees, st) &&
        (!query->has_baseline || build_call_trees(query, &query->baseline, &forest, FOREST_BASELINE,
                                                  &a->baseline_call_trees, st));
    forest_release(&forest);
    return ok;
}

static bool reduce_annotated(const struct query *query, const struct cancel *cancel,
                             struct answer *a, struct status *st) {
    if (!view_annotate(query->current.view, a->tree, query->max_nodes, cancel, &a->annotated, st))
        return false;
    a->total = a->annotated.tree->total;
    a->coverage.removed = a->tree->total - a->total;
    return true;
}

#define COUNTED .upright = true, .counts = true, .is_untidy = true

static const struct reducer {
    bool (*reduce)(const struct query *query, const struct cancel *cancel, struct answer *answer,
                   struct status *st);
    struct form form;
    bool applies_view; /* itself, so that it is given the tree before the view */
} reducers[] = {
    [ANSWER_TREE] = {reduce_tree, .form = {TREE_BY_NAME, .is_untidy = true}},
    [ANSWER_FLAMEGRAPH] = {reduce_flamegraph, .form = {TREE_BY_NAME, .is_untidy = true}},
    [ANSWER_CALLGRAPH] = {reduce_callgraph, .form = {TREE_BY_NAME, COUNTED}},
    [ANSWER_FUNCTIONS] = {reduce_functions, .form = {TREE_BY_NAME, COUNTED}},
    [ANSWER_DETAILS] = {reduce_details, .form = {TREE_BY_LINE, COUNTED}},
    [ANSWER_SANDWICH] = {reduce_sandwich,
                         .form = {TREE_BY_NAME, .upright = true, .is_untidy = true}},
    [ANSWER_CALL_TREES] = {reduce_call_trees,
                           .form = {TREE_BY_NAME, .is_untidy = true, .ignores_call_site = true}},
    [ANSWER_ANNOTATED_TREE] = {reduce_annotated, .form.detail = TREE_BY_LINE, .applies_view = true},
    [ANSWER_PPROF] = {.form.detail = TREE_BY_LINE},
};

bool answer_counts_functions(enum answer_kind kind) {
    return reducers[kind].form.counts;
}

static struct tree *whole_tree(struct making *m, const struct reducer *reducer, struct answer *out,
                               struct status *st) {
    struct side *current = &m->sides[CURRENT];
    if (reducer->applies_view)
        return side_cover(current,
                          merge_tree(current->reader, &current->selection, m->form.detail, st), st);
    if (m->query->has_baseline)
        return paired_tree(m, st);
    return m->query->go_pgo.wanted ? pprof_answer_tree(m->query, current, m->form, &out->pprof, st)
                                   : side_tree(current, m->form, st);
}

static bool rank_by_service(const struct making *m, struct answer *a, struct status *st) {
    struct functions_query ranking = m->query->ranking;
    ranking.divisors = a->divisors;
    struct functions_query all = {.filter = ranking.filter, .divisors = a->divisors};
    return functions_list(a->tree, &all, m->sides->reader->cancel, &a->table, st) &&
           comparison_add_rates(m->sides, m->form, ranking.filter, &a->table, st) &&
           functions_rank(&ranking, &a->table, st);
}

static bool make_from_sides(struct making *m, enum answer_kind kind, struct answer *out,
                            struct status *st) {
    const struct reducer *reducer = &reducers[kind];
    out->is_by_service = comparison_is_by_service(m->query, m->sides);
    m->scales_by_service = out->is_by_service && kind != ANSWER_FUNCTIONS;
    /* pprof keeps locations, which a tree of frames has lost. */
    if (kind == ANSWER_PPROF ? !pprof_answer(m->query, &m->sides[CURRENT], m->form, &out->pprof, st)
                             : !(out->tree = whole_tree(m, reducer, out, st)))
        return false;
    out->coverage = m->sides[CURRENT].coverage;
    out->baseline_coverage = m->sides[BASELINE].coverage;
    if (!out->tree) {
        out->total = stack_tree_total(&out->pprof.stacks);
        return true;
    }
    out->total = out->tree->total;
    out->baseline_total = out->tree->baseline_total;
    out->divisors = comparison_divisors(m->query, m->sides, out->tree);
    if (m->scales_by_service || m->query->scales_baseline)
        out->divisors.baseline = out->divisors.current;
    else if (out->is_by_service)
        return rank_by_service(m, out, st);
    return reducer->reduce(m->query, m->sides->reader->cancel, out, st);
}

bool answer_make(const struct reader *reader, const struct query *query, enum answer_kind kind,
                 struct answer *out, struct status *st) {
    struct making m = {query, reducers[kind].form,
                       .sides = {{.reader = reader}, {.reader = reader_of_baseline(reader)}}};
    m.form.upright |= cut_of(query, kind).inverted;
    /* A chain's callers and callees are facts, as a sandwich is. A path is one of the drawing. */
    m.form.upright |= kind == ANSWER_CALL_TREES && query->call_tree.is_chain;
    bool ok = pool_for(reader->querier->pool, query->has_baseline ? SIDES : 1, open_side, &m, st) &&
              make_from_sides(&m, kind, out, st);
    side_close(&m.sides[CURRENT]);
    side_close(&m.sides[BASELINE]);
    return ok;
}

void answer_release(struct answer *answer) {
    flamegraph_release(&answer->flamegraph);
    callgraph_release(&answer->callgraph);
    function_table_release(&answer->table);
    function_details_release(&answer->details);
    flamegraph_release(&answer->callers);
    flamegraph_release(&answer->callees);
    call_trees_release(&answer->call_trees);
    call_trees_release(&answer->baseline_call_trees);
    annotated_tree_release(&answer->annotated);
    merged_profile_release(&answer->pprof);
    tree_free(answer->tree);
    *answer = (struct answer){0};
}
