/* The runs of one judgement, and what is left of them as it goes on. */
#ifndef GATE_TRIAL_H
#define GATE_TRIAL_H
#include "querier/analysis/gate/noise.h"
#include "querier/analysis/gate/parts.h"

/* The stacks of a run that count. */
enum trial_set {
    TRIAL_LEFT,   /* those that no cause has explained yet */
    TRIAL_STEADY, /* those that seem not to have changed: the yardstick */
    TRIAL_SETS,
};

struct trial_run {
    double sample_value;
    int64_t *self[TRIAL_SETS]; /* of each node; 0 if it is not in the set */
};

struct trial_part {
    struct reading sides[GATE_SIDES]; /* over the runs' divisors */
    double recorded[GATE_SIDES];      /* the means, without divisors */
};

struct trial { /* {0} may be released */
    const struct gate_question *question;
    enum gate_basis basis; /* the question's, at first */
    struct parts parts;
    VEC(struct trial_run) runs;
    struct trial_part *seen; /* of each part, from trial_read */
    uint32_t hottest;        /* likewise: the own part that costs most on the old side */
    int64_t *sums[TRIAL_SETS];
    double whole; /* the mean of the old runs, over their divisors */
    double sigmas;
};

/* Both sets start whole, and have been read. Release it either way. */
bool trial_open(struct trial *trial, const struct gate_question *question, struct status *st);
void trial_release(struct trial *trial);

/* Reads each part in that set. Its rest is what the yardstick has outside it. */
bool trial_read(struct trial *trial, enum trial_set set, struct status *st);

void trial_remove(struct trial *trial, enum trial_set set, uint32_t part);

/* Within what is left of one part: the growth of every part, with the new side's values divided by
 * `scale`, and the mean depth of every function. Both arrays start as zeros. */
bool trial_look_into(struct trial *trial, uint32_t part, double scale, double *growths,
                     double *depths, struct status *st);
#endif
