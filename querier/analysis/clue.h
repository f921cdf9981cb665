/* A finding as the statistics give it, before evidence.h has checked and completed it. It borrows
 * from the roster and the layout. */
#ifndef ANALYSIS_CLUE_H
#define ANALYSIS_CLUE_H
#include "querier/analysis/cohorts.h"
#include "querier/analysis/finding.h"

/* Which instances show it, and which are their baseline. */
enum clue_sides {
    CLUE_ALL,      /* all, at two times */
    CLUE_COHORT,   /* two values of the cohort's label */
    CLUE_SIBLINGS, /* the instance, and the others */
    CLUE_INSTANCE, /* the instance, at two times */
};

struct clue {
    struct finding finding; /* without its labels, callers and sides */
    enum clue_sides sides;
    struct labels instance;
    bool is_alone;               /* no other instance has it */
    const struct cohort *cohort; /* whose label explains it; may be NULL */
    struct time_range now, then;
    bool may_follow_load; /* a leak that also falls at times */

    /* The sheet has a function's total only along its heavy paths, so the evidence works it out
     * again exactly. For that it needs, on the old side and on the new, the rate of the whole
     * service and that of the function's reference. */
    double wholes[2], references[2];
};

struct clues {
    VEC_OF(struct clue);
};
#endif
