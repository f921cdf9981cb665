#include "querier/analysis/contrast.h"

#include <math.h>

#define LASTING (5 * CLOCK_MINUTE)

/* Standard deviations of a function's cost, as shares of it. */
#define USUAL_MACHINE 0.03
#define USUAL_SELF 0.01
#define USUAL_TOTAL 0.02
#define USUAL_MIX 0.03 /* of requests, which drifts */

void contrast_amounts(const struct roster *roster, struct contrast contrast,
                      const struct curve *curve, struct amount out[2]) {
    struct amount sums[3] = {0};
    for (size_t i = 0; i < roster->cells.len; i++) {
        struct amount cell = {curve->values[i], curve->references[i]};
        amount_add(&sums[contrast_side(roster, contrast, &roster->cells.at[i])], cell);
    }
    out[OLD] = sums[OLD];
    out[NEW] = sums[NEW];
}

double amounts_change(const struct amount sides[2]) {
    double old = sides[OLD].value / sides[OLD].reference;
    double new = sides[NEW].value / sides[NEW].reference, least = 0.01 * fmax(old, new);
    return least > 0 ? log(fmax(new, least) / fmax(old, least)) : 0;
}

double amounts_deviance(const struct amount sides[2]) {
    if (!(sides[OLD].reference > 0 && sides[NEW].reference > 0))
        return 0;
    double ratio =
        (sides[OLD].value + sides[NEW].value) / (sides[OLD].reference + sides[NEW].reference);
    double sum = 0;
    for (int side = OLD; side <= NEW; side++)
        if (sides[side].value > 0)
            sum += sides[side].value * log(sides[side].value / (sides[side].reference * ratio));
    return fmax(2 * sum, 0);
}

bool controls_open(struct controls *controls, const struct sheet *sheet, struct status *st) {
    controls->sheet = sheet;
    if (!controls->curves && !(controls->curves = curves_new(sheet, MOST_CONTROLS + 1, st)))
        return false;
    controls->spare = &controls->curves[MOST_CONTROLS];
    if (!controls->scratch &&
        !(controls->scratch = mem_array(sheet->roster->members.len, 4 * sizeof(double), st)))
        return false;
    controls->count = 0;
    for (size_t i = 0; i < sheet->features->len && controls->count < MOST_CONTROLS; i++) {
        const struct feature *feature = &sheet->features->at[i];
        if (!feature->with_callees && feature->anchor_count)
            sheet_curve(sheet, feature, &controls->curves[controls->count++]);
    }
    return true;
}

void controls_close(struct controls *controls) {
    curves_free(controls->curves);
    mem_free(controls->scratch);
    *controls = (struct controls){0};
}

double feature_needed_strength(const struct feature *feature, double tries) {
    return 11 + 2 * log(feature->rank * tries);
}

/* A control's amounts, without the part of them that is the judged change itself. */
static void control_amounts(const struct controls *controls, const struct verdict *verdict,
                            const double *parts, const struct curve *control,
                            struct amount sides[2]) {
    const struct features *features = controls->sheet->features;
    const struct feature *feature = control->feature;
    double excess = amounts_excess(verdict->sides);
    double own = excess * parts[features->columns.at[feature->first_column]];
    contrast_amounts(controls->sheet->roster, verdict->contrast, control, sides);
    sides[NEW].value -= own;
    sides[NEW].reference += own * feature->own_factor;
    for (size_t i = 0; i < feature->anchor_count; i++) {
        const struct anchor *anchor = &features->anchors.at[feature->first_anchor + i];
        sides[NEW].reference -= excess * parts[anchor->path] * anchor->factor;
    }
}

/* Instances differ for good, as their machines do. This is the variance that would add to a change,
 * if those on the two sides were drawn at random; nothing, if they are the same ones. */
static double variance_of_members(const struct controls *controls, const struct curve *curve,
                                  struct contrast contrast, double least) {
    const struct roster *roster = controls->sheet->roster;
    if (contrast.kind == CONTRAST_MEMBER)
        return 0;
    struct amount(*members)[2] = (void *)controls->scratch, sides[2] = {0};
    memset(members, 0, roster->members.len * sizeof *members);
    for (size_t i = 0; i < roster->cells.len; i++) {
        int side = contrast_side(roster, contrast, &roster->cells.at[i]);
        if (side == NEITHER)
            continue;
        struct amount cell = {curve->values[i], curve->references[i]};
        amount_add(&members[roster->cells.at[i].member][side], cell);
        amount_add(&sides[side], cell);
    }
    double squares = 0, weight = 0, turnover = 0;
    for (size_t i = 0; i < roster->members.len; i++) {
        double shares[2];
        for (int side = OLD; side <= NEW; side++) {
            shares[side] = members[i][side].reference / sides[side].reference;
            double due = shares[side] * sides[side].value, off = members[i][side].value - due;
            squares += due > 0 ? off * off / due - curve->scatter * (1 - shares[side]) : 0;
            weight += due * (1 - shares[side]);
        }
        turnover += (shares[NEW] - shares[OLD]) * (shares[NEW] - shares[OLD]);
    }
    return turnover * fmax(weight > 0 ? squares / weight : 0, least * least);
}

/* The variance that comes from the sides running in different settings. It is what must be added to
 * the controls' own variances for three in four of them to look unchanged. That already covers the
 * usual differences between instances, so of the feature's own such variance only the excess over
 * the controls' is added. */
static double variance_of_setting(const struct controls *controls, const struct curve *curve,
                                  const struct verdict *verdict) {
    enum { FEWEST = 6 };
    double parts[LAYOUT_MOST_COLUMNS], excesses[MOST_CONTROLS], of_members[MOST_CONTROLS];
    features_spread(controls->sheet->features, verdict->feature, parts);
    double change = amounts_change(verdict->sides), squares = 0;
    size_t count = 0;
    for (size_t i = 0; i < controls->count; i++) {
        const struct curve *control = &controls->curves[i];
        if (control->feature->exposure > verdict->feature->exposure + 0.3)
            continue; /* it moves with the mix of requests, and this feature does not */
        struct amount sides[2];
        control_amounts(controls, verdict, parts, control, sides);
        if (control->feature == verdict->feature ||
            !(sides[OLD].reference > 0 && sides[NEW].reference > 0))
            continue;
        double own = control->scatter * (1 / sides[OLD].reference + 1 / sides[NEW].reference);
        double moved = amounts_change(sides);
        if (own * 9 >= change * change)
            continue;
        squares += fmin(moved * moved / own, 9);
        of_members[count] = variance_of_members(controls, control, verdict->contrast, 0);
        excesses[count++] = moved * moved / 1.4 - own;
    }
    if (count < FEWEST)
        return variance_of_members(controls, curve, verdict->contrast, USUAL_MACHINE);
    double own = variance_of_members(controls, curve, verdict->contrast, 0);
    bool have_moved = squares > (double)count + 2 * sqrt(2 * (double)count);
    return (have_moved ? fmax(fit_quantile(excesses, count, 0.75), 0) : 0) +
           fmax(own - 3 * fit_median(of_members, count), 0);
}

double feature_least_variance(const struct feature *feature) {
    double own = feature->with_callees ? USUAL_TOTAL : USUAL_SELF;
    double of_mix = USUAL_MIX * feature->exposure;
    return own * own + of_mix * of_mix;
}

void verdict_discount(const struct controls *controls, const struct curve *curve,
                      struct verdict *verdict, double change, double more) {
    if (verdict->strength < verdict->needed / 2) {
        verdict->strength = 0;
        return;
    }
    double variance = more + feature_least_variance(verdict->feature) +
                      variance_of_setting(controls, curve, verdict);
    verdict->strength = 1 / (1 / verdict->strength + variance / (change * change));
}

bool readings_are_long(const struct controls *controls, const struct readings *readings,
                       size_t first, size_t end) {
    enum { FEWEST_STEPS = 4 };
    if (end < first + FEWEST_STEPS)
        return false;
    double steps = readings->at[end - 1].step - readings->at[first].step + 1;
    return steps * (double)controls->sheet->roster->width >= LASTING;
}

unsigned readings_relapses(const struct readings *readings, double other, double scatter) {
    double level = fit_mean(readings, 0, readings->len).value, change = level - other;
    unsigned count = 0;
    for (size_t third = 0; third < 3; third++) {
        struct reading part =
            fit_mean(readings, readings->len * third / 3, readings->len * (third + 1) / 3);
        double fall = change > 0 ? level - part.value : part.value - level;
        count += fall > fabs(change) / 2 && fall * fall * part.weight > 4 * scatter;
    }
    return count;
}
