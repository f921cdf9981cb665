/* How much one part of a program changed, and how much of that can be chance. */
#ifndef GATE_NOISE_H
#define GATE_NOISE_H
#include "querier/analysis/gate/question.h"

/* The value of one sample of the run, from its period or else from its values. */
bool noise_sample_value(const struct gate_run *run, double *out, struct status *st);

/* How many standard errors chance will hardly reach in any of so many comparisons. */
double noise_sigmas(size_t comparisons);

/* What the runs of one side show of a part, beside the code that it is measured against. */
struct reading { /* {0} has no runs */
    double runs;
    double value, value_squares, value_variance; /* sums over the runs; the last is of counting */
    double rest;
    double share, share_squares; /* of the part and the rest together */
    double sample_share;         /* what one sample adds to that */
    bool has_gap;                /* a run has neither */
};

void noise_read(struct reading *reading, double value, double rest, double sample_value);

static inline double reading_mean(const struct reading *reading) {
    return reading->value / reading->runs;
}

struct change {
    double growth; /* in the unit of the values, at the old side's scale; negative if it shrank */
    double margin; /* likewise: a change that is no larger may be chance */
    double score;  /* the change in standard errors of counting, for choosing among explanations */
};

/* Both take a reading of each side. This one holds that the rest has not changed. */
struct change noise_compare_shares(const struct reading sides[GATE_SIDES], double sigmas);
struct change noise_compare_values(const struct reading sides[GATE_SIDES], double sigmas);

/* The least growth from the old side that each would find; it may be infinite. */
double noise_least_by_shares(const struct reading sides[GATE_SIDES], double sigmas);
double noise_least_by_values(const struct reading sides[GATE_SIDES], double sigmas);
#endif
