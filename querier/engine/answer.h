/* From a query to an answer about stacks. Every kind is made in the same steps: each side is
 * selected, summed and named into one whole tree; its view is applied; the sides are paired; and
 * only then is the tree reduced and cut. A new kind is a row and a function in answer.c. */
#ifndef ENGINE_ANSWER_H
#define ENGINE_ANSWER_H
#include "pkg/model/callgraph.h"
#include "pkg/model/coverage.h"
#include "pkg/model/flamegraph.h"
#include "pkg/model/merged_profile.h"
#include "querier/engine/query.h"
#include "querier/engine/read.h"

enum answer_kind {
    ANSWER_TREE, /* whole, unless `max_nodes` is above 0 */
    ANSWER_FLAMEGRAPH,
    ANSWER_CALLGRAPH,
    ANSWER_FUNCTIONS, /* one table; ranking.h has those with groups */
    ANSWER_DETAILS,
    ANSWER_SANDWICH,
    ANSWER_CALL_TREES, /* around the call site of each side's view */
    /* These two take no baseline, and are whole unless `max_nodes` is above 0. */
    ANSWER_ANNOTATED_TREE,
    ANSWER_PPROF,
};

struct answer {                    /* {0} is empty */
    int64_t total, baseline_total; /* of all that the view keeps */
    /* Nothing counts as removed from a side whose source has applied the view. */
    struct coverage coverage, baseline_coverage;
    struct divisors divisors;
    /* Several services were each compared under divisors of their own. A table then has rates. Any
     * other kind has the baseline's values at the current side's scale, and equal divisors. */
    bool is_by_service;

    /* Only those of its kind are filled. They may borrow from the tree. */
    struct tree *tree;
    struct flamegraph flamegraph;
    struct callgraph callgraph;
    struct function_table table;
    struct function_details details;
    struct flamegraph callers, callees;
    struct call_trees call_trees, baseline_call_trees;
    struct annotated_tree annotated;
    struct merged_profile pprof;
};

/* Whether that kind counts functions and calls. These are facts of the program: the same under
 * `invert`, and measured apart from what is inferred. The other kinds show repaired stacks. */
bool answer_counts_functions(enum answer_kind kind);

/* Any thread. Release the answer either way. */
bool answer_make(const struct reader *reader, const struct query *query, enum answer_kind kind,
                 struct answer *out, struct status *st);
void answer_release(struct answer *answer);
#endif
