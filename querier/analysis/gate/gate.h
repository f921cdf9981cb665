/* Whether a function grew between two sets of runs, and which. docs/gate.md has the method. */
#ifndef GATE_GATE_H
#define GATE_GATE_H
#include "querier/analysis/gate/question.h"

enum {
    GATE_MOST_CAUSES = 20,
    GATE_MOST_CALLERS = 5,
    GATE_LEAST_SAMPLES = 30, /* of a side, for a pass */
};

struct gate_cause {
    struct str name; /* empty for the whole */
    bool is_new;     /* the values then include what it took the place of */
    bool is_self;    /* the values leave out its callees */
    bool is_uniform; /* the whole grew, and nothing in it more than the rest */
    double growth, margin;
    double values[GATE_SIDES];             /* the means of the runs, as recorded */
    struct str callers[GATE_MOST_CALLERS]; /* through which the growth came, the nearest first */
    size_t caller_count;
};

enum gate_outcome {
    GATE_PASS,
    GATE_UNSURE,  /* nothing was found, but the noise could hide a growth above the threshold */
    GATE_UNKNOWN, /* likewise, and that growth is too large to let pass */
    GATE_FAIL,
};

struct gate_verdict {
    enum gate_outcome outcome;
    struct gate_cause causes[GATE_MOST_CAUSES]; /* the largest first */
    size_t cause_count;
    bool has_suspect; /* without a cause: this grew by more than the threshold, but within noise */
    struct gate_cause suspect;
    bool is_exact; /* the counts were not taken for samples, and have no noise */

    size_t runs[GATE_SIDES];
    double samples[GATE_SIDES]; /* of all runs together */
    double totals[GATE_SIDES];  /* the means of the runs, as recorded */

    /* The least growth that would show in every function, which may be infinite, and the function
     * that needs it. */
    double resolution;
    struct str hardest;
    bool is_coarse; /* that function's margin is above the threshold */

    double unjudged_growth; /* of the whole, if the runs cannot tell it from the machine */
    struct str rival;       /* if this got cheaper instead, the profiles would look the same */
};

/* The names are borrowed from the trees. Sides with no function in common, and too few samples
 * if nothing grew, are STATUS_FAILED_PRECONDITION. It heeds the thread's current cancel. */
bool gate_judge(const struct gate_question *question, struct gate_verdict *out, struct status *st);
#endif
