#include "querier/analysis/steps.h"

#include <math.h>

#define SMALLEST_STEP 0.05
#define SMALLEST_SHARE 0.0003 /* of the whole */
#define DOUBT (-2.0)          /* against its callers, a function seldom wanders */

enum { TRIES_IN_TIME = 12, TRIES_OF_A_COHORT = 2, WORTH_A_LOOK = 9, LONG_PAST = 15 };

struct by_step {
    struct amount at[2][ROSTER_MOST_STEPS];
    struct amount bystanders;
};

static void add_by_step(const struct roster *roster, struct contrast contrast,
                        const struct curve *curve, struct by_step *out) {
    memset(out, 0, sizeof *out);
    for (const struct member *m = roster->members.at; m < roster->members.at + roster->members.len;
         m++) {
        enum standing side =
            contrast.kind == CONTRAST_COHORT ? member_standing(m, contrast.which) : OLD;

        const float *values = curve->values + m->first_cell;
        const float *references = curve->references + m->first_cell;
        for (size_t i = 0; i < m->cell_count; i++)
            amount_add(side == NEITHER ? &out->bystanders : &out->at[side][m->first_step + i],
                       (struct amount){values[i], references[i]});
    }
    for (size_t step = contrast.step; contrast.kind == CONTRAST_TIME && step < roster->step_count;
         step++) {
        out->at[NEW][step] = out->at[OLD][step];
        out->at[OLD][step] = (struct amount){0};
    }
}

static void read_side(const struct amount *steps, size_t count, int side, struct readings *out) {
    out->len = 0;
    for (uint32_t i = 0; i < count; i++)
        if (steps[i].reference > 0)
            out->at[out->len++] =
                (struct reading){steps[i].value / steps[i].reference, steps[i].reference, side, i};
}

static void interleave(const struct readings sides[2], struct readings *out) {
    out->len = 0;
    for (size_t old = 0, new = 0; old < sides[OLD].len || new < sides[NEW].len;) {
        bool takes_old =
            new == sides[NEW].len ||
            (old < sides[OLD].len && sides[OLD].at[old].step <= sides[NEW].at[new].step);
        out->at[out->len++] = takes_old ? sides[OLD].at[old++] : sides[NEW].at[new ++];
    }
}

static double squares_about(const struct readings *readings, const double *shapes) {
    double both = 0, own = 0, squares = 0;
    for (size_t i = 0; i < readings->len; i++) {
        const struct reading *r = &readings->at[i];
        double shape = shapes ? shapes[i] : 1;
        both += r->weight * r->value * shape;
        own += r->weight * shape * shape;
        squares += r->weight * r->value * r->value;
    }
    return own > 0 ? squares - both * both / own : squares;
}

/* A cost that is partly fixed falls against its reference as the load rises. Whether that fits
 * about as well as a step does. */
static bool follows_from_load(const struct controls *controls, const struct curve *curve,
                              const struct verdict *verdict, const struct readings sides[2],
                              const struct readings *all, double scatter) {
    const struct roster *roster = controls->sheet->roster;
    double rests[3][ROSTER_MOST_STEPS] = {0}, seconds[3][ROSTER_MOST_STEPS] = {0};
    double rest[3] = {0}, time[3] = {0};
    for (size_t i = 0; i < roster->cells.len; i++) {
        const struct cell *cell = &roster->cells.at[i];
        int side = contrast_side(roster, verdict->contrast, cell);
        double others = fmax(controls->sheet->values[i] - curve->values[i], 0);
        rests[side][cell->step] += others;
        seconds[side][cell->step] += cell->seconds;
        rest[side] += others;
        time[side] += cell->seconds;
    }
    double moved = log(rest[NEW] / time[NEW] / (rest[OLD] / time[OLD]));
    double change = amounts_change(verdict->sides), power = fmin(-change / moved, 1);
    if (!(power > 0) || fabs(change) > 1.5 * fabs(moved))
        return false;
    bool may_be_fixed =
        curve->feature->exposure > 0.3; /* it is no part of a larger piece of work */
    if (may_be_fixed && fabs(moved) > 0.5 && fabs(change) <= 1.1 * fabs(moved) && power > 0.25)
        return true; /* costs are not proportional to a load that changes so much */
    double step = squares_about(&sides[OLD], NULL) + squares_about(&sides[NEW], NULL);
    double shapes[FIT_MOST_READINGS];
    for (size_t i = 0; i < all->len; i++) {
        int side = all->at[i].x > 0;
        double load = 0, length = 0;
        for (uint32_t j = all->at[i].step - (all->at[i].step > 0);
             j <= all->at[i].step + 1 && j < roster->step_count; j++) {
            load += rests[side][j];
            length += seconds[side][j];
        }
        shapes[i] = pow(load > 0 && length > 0 ? load / length : rest[side] / time[side], -power);
    }
    double allowance = fabs(moved) > (power > 0.8 ? 0.2 : 0.4) ? 3 : 0;
    return squares_about(all, shapes) - step < (may_be_fixed ? allowance : -6) * scatter;
}

/* Whether it is the reference that has changed, against the whole, and the feature only seems to.
 */
static bool follows_from_reference(const struct controls *controls, const struct curve *curve,
                                   const struct verdict *verdict, float *scratch) {
    const struct roster *roster = controls->sheet->roster;
    struct curve of_reference = {.values = curve->references, .references = scratch};
    for (size_t i = 0; i < roster->cells.len; i++)
        scratch[i] = fmaxf(controls->sheet->values[i] - curve->values[i], 0);
    struct amount amounts[2];
    contrast_amounts(roster, verdict->contrast, &of_reference, amounts);
    if (!(amounts_change(amounts) / amounts_change(verdict->sides) < -0.5))
        return false;
    struct by_step sums;
    struct readings sides[2], all;
    add_by_step(roster, verdict->contrast, &of_reference, &sums);
    for (int side = OLD; side <= NEW; side++)
        read_side(sums.at[side], roster->step_count, side, &sides[side]);
    interleave(sides, &all);
    struct fit fit = all.len > 4 ? fit_effect(&all, 0) : (struct fit){0};
    return fit.effect * fit.effect * fit.precision > 12 * fit.scatter &&
           fit.effect / amounts_change(verdict->sides) < 0;
}

static bool is_material(const struct controls *controls, const struct verdict *verdict) {
    const struct roster *roster = controls->sheet->roster;
    double whole = 0;
    for (size_t i = 0; i < roster->cells.len; i++)
        if (contrast_side(roster, verdict->contrast, &roster->cells.at[i]) == NEW)
            whole += controls->sheet->values[i];
    return fabs(amounts_change(verdict->sides)) >= SMALLEST_STEP &&
           fabs(amounts_excess(verdict->sides)) >= SMALLEST_SHARE * whole;
}

/* The degrees of freedom. The scatter is estimated from all the cells, unless the steps show
 * clearly more of it than those do. */
static double freedom_of(const struct controls *controls, const struct curve *curve,
                         size_t readings, double scatter) {
    size_t cells = controls->sheet->roster->cells.len;
    return (double)readings - 2 + (scatter < 1.3 * curve->scatter ? (double)cells : 0);
}

static double strength_of(const struct controls *controls, const struct curve *curve,
                          const struct readings sides[2], const struct readings *all,
                          double *scatter, double *change) {
    struct fit fit = fit_effect(all, DOUBT);
    struct amount amounts[2];
    for (int side = OLD; side <= NEW; side++) {
        struct reading mean = fit_mean(&sides[side], 0, sides[side].len);
        amounts[side] = (struct amount){mean.value * mean.weight, mean.weight};
    }
    double plain = squares_about(&sides[OLD], NULL) + squares_about(&sides[NEW], NULL);
    plain /= (double)all->len - 2;
    *scatter = fmax(plain, curve->scatter);
    double difference = amounts_excess(amounts) / amounts[NEW].reference;
    if (!(fit.effect * difference > 0))
        return 0;
    *change = amounts_change(amounts);
    double effect = fmin(fabs(fit.effect), fabs(difference));
    double of_fit = effect * effect * fit.precision / fmax(fit.scatter, 1e-3 * *scatter);
    return fit_strength(fmin(of_fit, amounts_deviance(amounts) / *scatter),
                        freedom_of(controls, curve, all->len, plain));
}

struct verdict steps_judge(const struct controls *controls, const struct curve *curve,
                           struct contrast contrast) {
    const struct roster *roster = controls->sheet->roster;
    struct verdict verdict = {curve->feature, .contrast = contrast};
    struct by_step sums;
    add_by_step(roster, contrast, curve, &sums);
    for (int side = OLD; side <= NEW; side++) {
        for (size_t i = 0; i < roster->step_count; i++)
            amount_add(&verdict.sides[side], sums.at[side][i]);
    }
    verdict.deviance = amounts_deviance(verdict.sides);
    if (contrast.kind == CONTRAST_COHORT &&
        verdict.deviance > 0) { /* as a step in time has all the past */
        struct amount all_past[2] = {sums.bystanders, verdict.sides[NEW]};
        amount_add(&all_past[OLD], verdict.sides[OLD]);
        verdict.deviance = fmax(verdict.deviance, amounts_deviance(all_past));
    }
    verdict.needed = feature_needed_strength(
        curve->feature, contrast.kind == CONTRAST_TIME ? TRIES_IN_TIME : TRIES_OF_A_COHORT);
    if (verdict.deviance < WORTH_A_LOOK * curve->scatter || !is_material(controls, &verdict))
        return verdict;
    struct readings sides[2], all;
    for (int side = OLD; side <= NEW; side++) {
        read_side(sums.at[side], roster->step_count, side, &sides[side]);
        if (!readings_are_long(controls, &sides[side], 0, sides[side].len))
            return verdict;
        fit_clip(&sides[side], curve->scatter);
    }
    interleave(sides, &all);
    double scatter, change = 0;
    verdict.strength = strength_of(controls, curve, sides, &all, &scatter, &change);
    verdict_discount(controls, curve, &verdict, change, 0);
    if (!verdict.strength)
        return verdict;
    for (int side = OLD; side <= NEW; side++) {
        double other = fit_mean(&sides[!side], 0, sides[!side].len).value;
        unsigned forgiven = side == OLD && sides[OLD].len >= LONG_PAST; /* an earlier incident */
        if (readings_relapses(&sides[side], other, curve->scatter) > forgiven)
            verdict.strength = 0;
    }
    if (verdict.strength &&
        (follows_from_load(controls, curve, &verdict, sides, &all, scatter) ||
         follows_from_reference(controls, curve, &verdict, controls->spare->values)))
        verdict.strength = 0;
    return verdict;
}

static void read_all(const struct controls *controls, const struct curve *curve,
                     struct readings *out) {
    const struct roster *roster = controls->sheet->roster;
    struct by_step sums;
    add_by_step(roster, (struct contrast){CONTRAST_TIME, roster->step_count, 0}, curve, &sums);
    read_side(sums.at[OLD], roster->step_count, OLD, out);
}

/* The readings that leave both sides long enough; false if there are none. */
static bool find_splits(const struct controls *controls, const struct readings *all, size_t *first,
                        size_t *last) {
    for (*first = 1; *first < all->len && !readings_are_long(controls, all, 0, *first);)
        ++*first;
    for (*last = all->len; *last >= *first && !readings_are_long(controls, all, *last, all->len);)
        --*last;
    return *first <= *last;
}

static bool is_worth_a_look(const struct readings *all, size_t first, size_t last, double scatter) {
    struct reading mean = fit_mean(all, 0, all->len);
    double off = 0, weight = 0;
    for (size_t i = 0; i < last; i++) {
        off += (all->at[i].value - mean.value) * all->at[i].weight;
        weight += all->at[i].weight;
        if (i + 1 >= first &&
            off * off * mean.weight > WORTH_A_LOOK * scatter * weight * (mean.weight - weight))
            return true;
    }
    return false;
}

struct verdict steps_in_time(const struct controls *controls, const struct curve *curve) {
    struct readings all;
    size_t first, last;
    read_all(controls, curve, &all);
    if (!find_splits(controls, &all, &first, &last) ||
        !is_worth_a_look(&all, first, last, curve->scatter))
        return (struct verdict){.feature = curve->feature};
    fit_clip(&all, curve->scatter);
    uint32_t step = all.at[fit_split(&all, first, last, DOUBT)].step;
    return steps_judge(controls, curve, (struct contrast){CONTRAST_TIME, step, 0});
}

double steps_smallest(const struct controls *controls, const struct curve *curve) {
    struct readings all;
    size_t first, last;
    read_all(controls, curve, &all);
    if (!find_splits(controls, &all, &first, &last))
        return 0;
    fit_clip(&all, curve->scatter);
    size_t split = fit_split(&all, first, last, DOUBT);
    double change = fit_mean(&all, split, all.len).value - fit_mean(&all, 0, split).value;
    bool has_step = steps_in_time(controls, curve).strength > 0;
    for (size_t i = 0; i < all.len; i++) {
        all.at[i].value -= has_step && i >= split ? change : 0;
        all.at[i].x = i >= all.len / 2;
    }
    struct fit fit = fit_effect(&all, DOUBT);
    double weight = fit_mean(&all, 0, all.len).weight;
    double variance = fmax(fit.scatter / fit.precision, 4 * curve->scatter / weight) +
                      feature_least_variance(curve->feature);
    return fmax(sqrt(feature_needed_strength(curve->feature, TRIES_IN_TIME) * variance),
                SMALLEST_STEP);
}
