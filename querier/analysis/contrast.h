/* A contrast sets some cells, which may have changed, against others that have not. */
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

/* What a curve comes to in some cells. */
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
    double needed;   /* for a finding, given how much was tried */
};

/* What contrasts are judged by. */
enum { WITNESSES = 32 };

struct court {
    const struct sheet *sheet;
    struct curve *witnesses; /* the largest selves */
    size_t witness_count;
    struct curve *spare;
    double *scratch; /* four for each member */
};

/* Open it again when the sheet has changed, and close it either way. */
bool court_open(struct court *court, const struct sheet *sheet, struct status *st);
void court_close(struct court *court);

/* The strength that a feature's contrast needs, if it was the best of so many. The larger features
 * get more of the chance of a false alarm. */
double court_needs(const struct feature *feature, double tries);

/* Lowers a strength by the variance of a change's logarithm that its own series cannot show:
 * `more`, a least that every program has, and that of the other functions across the same contrast,
 * such as other machines bring. */
void court_temper(const struct court *court, const struct curve *curve, struct verdict *verdict,
                  double change, double more);
double court_least_variance(const struct feature *feature);

/* Whether so many steps from the first to the last are long enough for a change to have lasted. */
bool court_is_long(const struct court *court, const struct readings *readings, size_t first,
                   size_t end);

/* How many thirds of the readings fall back toward `other`, beyond doubt. */
unsigned readings_relapses(const struct readings *readings, double other, double scatter);
#endif
