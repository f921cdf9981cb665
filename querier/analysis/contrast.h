/* A contrast divides the cells of a sheet into a new side, which may have changed, and an old side
 * to compare it with. This file also has what the tests of steps.h and outliers.h share. */
#ifndef ANALYSIS_CONTRAST_H
#define ANALYSIS_CONTRAST_H
#include "querier/analysis/cohorts.h"
#include "querier/analysis/fit.h"
#include "querier/analysis/sheet.h"

enum contrast_kind {
    CONTRAST_TIME,   /* from a step on, against before it */
    CONTRAST_COHORT, /* its newer instances against its older ones */
    CONTRAST_MEMBER, /* one instance from a step on, against the others at the same times */
};

struct contrast {
    enum contrast_kind kind;
    uint32_t step;
    uint32_t which; /* cohort or member */
};

static inline int contrast_side(const struct roster *roster, struct contrast contrast,
                                const struct cell *cell) {
    if (contrast.kind == CONTRAST_TIME)
        return cell->step >= contrast.step;
    if (contrast.kind == CONTRAST_COHORT)
        return (int)member_standing(&roster->members.at[cell->member], contrast.which);
    const struct member *member = &roster->members.at[contrast.which];
    if (cell->step < contrast.step || cell->step >= member->first_step + member->cell_count)
        return NEITHER;
    return cell->member == contrast.which;
}

/* The sums of a curve's values and references over some cells. */
struct amount {
    double value, reference;
};

static inline void amount_add(struct amount *sum, struct amount more) {
    sum->value += more.value;
    sum->reference += more.reference;
}

void contrast_amounts(const struct roster *roster, struct contrast contrast,
                      const struct curve *curve, struct amount out[2]);

/* How much more the new side has than its reference gives at the old side's ratio. */
static inline double amounts_excess(const struct amount sides[2]) {
    return sides[NEW].value - sides[NEW].reference * sides[OLD].value / sides[OLD].reference;
}

/* The logarithm of the new ratio over the old one, which is finite if a side has no value. */
double amounts_change(const struct amount sides[2]);

/* Poisson's deviance of one ratio from two, in the values' unit. Of explanations that overlap, the
 * true one has the most. 0 if a side has no reference. */
double amounts_deviance(const struct amount sides[2]);

/* A contrast as it was judged for one feature. */
struct verdict {
    const struct feature *feature;
    struct contrast contrast;
    struct amount sides[2];
    double deviance;
    double strength; /* the square of the change over its standard error; 0 if it is no change */
    double needed;   /* the strength that makes it a finding */
};

/* The largest selves of the service, which serve as the controls of an experiment. If they too move
 * across a contrast, its sides differ in something else, such as their machines, and a change must
 * be that much larger to count. */
enum { MOST_CONTROLS = 32 };

struct controls {
    const struct sheet *sheet;
    struct curve *curves;
    size_t count;
    struct curve *spare; /* scratch */
    double *scratch;     /* four for each member */
};

/* Open it again when the sheet has changed, and close it either way. */
bool controls_open(struct controls *controls, const struct sheet *sheet, struct status *st);
void controls_close(struct controls *controls);

/* The strength that a feature's contrast needs to be a finding, if it was the best of `tries`. The
 * allowance for false alarms is shared out by rank, so a large feature needs less than a small one.
 */
double feature_needed_strength(const struct feature *feature, double tries);

/* Lowers the verdict's strength for noise that the feature's own series cannot show. `change` is
 * the logarithm of the new ratio over the old. Three variances of it are added: `more`, the least
 * that any function has, and what the controls show across the same contrast. */
void verdict_discount(const struct controls *controls, const struct curve *curve,
                      struct verdict *verdict, double change, double more);
double feature_least_variance(const struct feature *feature);

/* Whether the readings from `first` up to `end` are enough, and span enough time, for a change to
 * count as lasting. */
bool readings_are_long(const struct controls *controls, const struct readings *readings,
                       size_t first, size_t end);

/* How many thirds of the readings have clearly gone more than halfway back to `other`, the other
 * side's level. A lasting change has none. */
unsigned readings_relapses(const struct readings *readings, double other, double scatter);
#endif
