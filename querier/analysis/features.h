/* A feature is one figure that is watched for changes: the self of a heavy function, or its total
 * along its heavy paths.
 *
 * More traffic raises every feature, so each is divided by a reference that traffic raises just as
 * much, and that a change of the function leaves alone. For each place where the function is
 * called, that is the nearest large caller, its anchor, without the function itself. */
#ifndef ANALYSIS_FEATURES_H
#define ANALYSIS_FEATURES_H
#include "querier/analysis/layout.h"

struct anchor { /* it stands for `factor` times the total of `path` */
    uint32_t path;
    double factor;
};

struct feature {
    struct str name; /* borrowed from the layout */
    bool with_callees;

    bool is_plumbing; /* of Go's runtime, and so a poor name for a cause */
    uint32_t rank;    /* by value, from 1, among the selves or among the totals */
    double value;     /* in the whole selection */
    double breadth;   /* how many of the program's functions it spans, from 0 to 1: its part of all
                         selves, where each counts with the square root of its value; 0 for a self */
    double exposure;  /* to the mix of requests: the part of it that has no near caller */
    double nearness;  /* its depth over that of its stacks: 1 for a self */

    size_t first_column, column_count; /* its own, or the subtrees that it is the sum of */

    /* Its reference is the sum of its anchors, less so many times itself. In the whole selection
     * the two are equal. A feature with no anchors has no reference. */
    size_t first_anchor, anchor_count;
    double own_factor;
};

struct pair { /* the value of the stacks that have one place */
    struct place place;
    double value;
};

struct features {           /* {0} may be released */
    VEC_OF(struct feature); /* the largest first */
    struct ids columns;
    VEC(struct anchor) anchors;

    const struct layout *layout;
    double grain; /* what one sample weighs at least */
    uint32_t parents[LAYOUT_MOST_PATHS];
    double totals[LAYOUT_MOST_COLUMNS]; /* for a path, of its subtree */
    VEC(struct pair) pairs;             /* by self, then path */
};

/* A total of more breadth than this spans so much of the program that its growth is taken for more
 * traffic. */
#define FEATURE_BROAD 0.4

/* From the tree that the layout was chosen from. It borrows the layout. The grain is the greatest
 * common divisor of the values, but at most `most_grain`, since values that never vary have a large
 * divisor by chance. */
bool features_find(const struct tree *tree, const struct layout *layout, double most_grain,
                   struct features *out, struct status *st);
void features_release(struct features *features);

/* For each column, the part of the feature that lies in it, from 0 to 1. */
void features_spread(const struct features *features, const struct feature *feature,
                     double parts[LAYOUT_MOST_COLUMNS]);
#endif
