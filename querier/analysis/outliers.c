#include "querier/analysis/outliers.h"

#include <math.h>

#include "pkg/base/size.h"

#define SMALLEST_RATIO 1.2
#define FAR_RATIO 1.7       /* more than other hardware makes */
#define SMALLEST_SHARE 0.01 /* of the instance */
#define SMALLEST_AMONG_FEW 0.04

enum { WORTH_A_LOOK = 12, LATER_ONSET = 8, TRIES_FROM_BIRTH = 6, TRIES_OF_AN_ONSET = 24 };

struct suspect {
    uint32_t member, step;
    double gain;
};

/* By the score test of its ratio against that of all instances in each step. */
static struct suspect find_suspect(const struct roster *roster, const struct curve *curve,
                                   const struct amount *steps) {
    double ratios[ROSTER_MOST_STEPS], inverses[ROSTER_MOST_STEPS];
    for (size_t i = 0; i < roster->step_count; i++) {
        inverses[i] = steps[i].reference > 0 ? 1 / steps[i].reference : 0;
        ratios[i] = steps[i].value * inverses[i];
    }
    struct suspect best = {0};
    for (uint32_t id = 0; id < roster->members.len; id++) {
        const struct member *member = &roster->members.at[id];
        struct suspect own = {.member = id};
        double excess = 0, weight = curve->scatter;
        for (uint32_t i = member->cell_count; i-- > 0;) {
            uint32_t step = member->first_step + i;
            double reference = curve->references[member->first_cell + i];
            excess += curve->values[member->first_cell + i] - reference * ratios[step];
            weight += reference * (1 - reference * inverses[step]);
            double bonus = i ? 0 : LATER_ONSET * curve->scatter;
            if (excess > 0.1 * weight && excess * excess > (own.gain - bonus) * weight)
                own = (struct suspect){id, step, fmax(excess * excess / weight, own.gain)};
        }
        best = own.gain > best.gain ? own : best;
    }
    return best;
}

/* Its ratio less its siblings' in each step, and the amounts with theirs at its own times. */
static void read_differences(const struct roster *roster, const struct curve *curve,
                             const struct amount *steps, struct verdict *verdict,
                             struct readings *out) {
    const struct member *member = &roster->members.at[verdict->contrast.which];
    double due = 0;
    out->len = 0;
    for (uint32_t step = verdict->contrast.step; step < member->first_step + member->cell_count;
         step++) {
        uint32_t cell = member_cell(member, step);
        struct amount own = {curve->values[cell], curve->references[cell]};
        struct amount others = {steps[step].value - own.value,
                                steps[step].reference - own.reference};
        if (!(own.reference > 0 && others.reference > 1e-3 * own.reference))
            continue;
        double ratio = fmax(others.value, 0) / others.reference;
        out->at[out->len++] = (struct reading){
            own.value / own.reference - ratio,
            own.reference * others.reference / steps[step].reference, .step = step};
        amount_add(&verdict->sides[NEW], own);
        verdict->sides[OLD].reference += others.reference;
        due += own.reference * ratio;
    }
    if (out->len)
        verdict->sides[OLD].value =
            verdict->sides[OLD].reference * due / verdict->sides[NEW].reference;
}

/* The scatter of the readings, widened by how much each follows the one before. */
static double long_run_scatter(const struct readings *readings, double least) {
    double mean = fit_mean(readings, 0, readings->len).value, squares = 0, products = 0, last = 0;
    for (const struct reading *r = readings->at; r < readings->at + readings->len; r++) {
        double off = (r->value - mean) * sqrt(r->weight);
        squares += off * off;
        products += off * last;
        last = off;
    }
    double follows = squares > 0 ? fmin(fmax(products / squares, 0), 0.95) : 0;
    return fmax(squares / (double)(readings->len - 1) * (1 + follows) / (1 - follows), least);
}

/* The variance of the siblings' relative ratios. Negative if too many of them are like the suspect,
 * or if it costs no more each second: a fixed cost looms larger in an instance with less to do.
 * Where some are like it, the usual sibling takes the place of the old side. */
static double variance_of_siblings(const struct controls *controls, const struct curve *curve,
                                   struct verdict *verdict) {
    const struct roster *roster = controls->sheet->roster;
    double *ratios = controls->scratch, *noises = ratios + roster->members.len;
    double own = verdict->sides[NEW].value / verdict->sides[NEW].reference;
    double rates[2][2] = {0}; /* of each side, its value and its seconds */
    size_t count = 0, alike = 0;
    for (const struct member *m = roster->members.at; m < roster->members.at + roster->members.len;
         m++) {
        struct amount sum = {0};
        for (uint32_t i = m->first_cell; i < m->first_cell + m->cell_count; i++) {
            int side = contrast_side(roster, verdict->contrast, &roster->cells.at[i]);
            if (side == NEITHER)
                continue;
            rates[side][0] += curve->values[i];
            rates[side][1] += roster->cells.at[i].seconds;
            sum.value += side == OLD ? curve->values[i] : 0;
            sum.reference += side == OLD ? curve->references[i] : 0;
        }
        if (sum.reference < 0.2 * verdict->sides[NEW].reference)
            continue;
        ratios[count] = sum.value / sum.reference;
        noises[count++] = curve->scatter / sum.reference;
    }
    double change = amounts_change(verdict->sides);
    if (!count ||
        !(rates[NEW][0] * rates[OLD][1] > rates[OLD][0] * rates[NEW][1] * exp(0.4 * change)))
        return -1;
    double usual = fit_median(ratios, count);
    for (size_t i = 0; i < count; i++) {
        alike += ratios[i] > (own + usual) / 2;
        ratios[i] = fabs(ratios[i] - usual);
    }
    size_t most_alike = own > FAR_RATIO * usual ? count / 3 : count / 10;
    if (alike > size_max(most_alike, 1) || own < usual * SMALLEST_RATIO)
        return -1;
    if (alike && count > 2)
        verdict->sides[OLD].value = usual * verdict->sides[OLD].reference;
    double spread = 1.48 * fit_median(ratios, count), gap = own - usual;
    double variance = fmax(spread * spread - fit_median(noises, count), 0);
    return (variance * change * change / (gap * gap) + 0.02 * 0.02) * (1 + 1 / (double)count);
}

/* Processes differ in what their compiler inlines, which only several siblings can show. */
static bool is_material(const struct controls *controls, const struct verdict *verdict) {
    const struct member *member = &controls->sheet->roster->members.at[verdict->contrast.which];
    double whole = 0;
    for (uint32_t step = verdict->contrast.step; step < member->first_step + member->cell_count;
         step++)
        whole += controls->sheet->values[member_cell(member, step)];
    double change = amounts_change(verdict->sides);
    bool has_few_siblings = verdict->sides[OLD].reference < 2.5 * verdict->sides[NEW].reference;
    double least = has_few_siblings && change < log(3) ? SMALLEST_AMONG_FEW : SMALLEST_SHARE;
    return change >= log(SMALLEST_RATIO) && amounts_excess(verdict->sides) >= least * whole;
}

struct verdict outliers_find(const struct controls *controls, const struct curve *curve) {
    const struct roster *roster = controls->sheet->roster;
    struct verdict verdict = {.feature = curve->feature};
    struct amount steps[ROSTER_MOST_STEPS] = {0};
    for (size_t i = 0; i < roster->cells.len; i++)
        amount_add(&steps[roster->cells.at[i].step],
                   (struct amount){curve->values[i], curve->references[i]});
    struct suspect suspect = find_suspect(roster, curve, steps);
    if (suspect.gain < WORTH_A_LOOK * curve->scatter)
        return verdict;
    verdict.contrast = (struct contrast){CONTRAST_MEMBER, suspect.step, suspect.member};
    struct readings readings;
    read_differences(roster, curve, steps, &verdict, &readings);
    if (!readings_are_long(controls, &readings, 0, readings.len) ||
        !is_material(controls, &verdict))
        return verdict;
    double siblings = variance_of_siblings(controls, curve, &verdict);
    double level = (verdict.sides[NEW].value + verdict.sides[OLD].value) /
                   (verdict.sides[NEW].reference + verdict.sides[OLD].reference);
    double scatter = curve->scatter * fmax(level, 1);
    if (siblings < 0 || readings_relapses(&readings, 0, scatter))
        return verdict;
    bool is_from_birth = suspect.step == roster->members.at[suspect.member].first_step;
    verdict.needed = feature_needed_strength(
        curve->feature,
        (double)roster->members.len * (is_from_birth ? TRIES_FROM_BIRTH : TRIES_OF_AN_ONSET));
    verdict.deviance = amounts_deviance(verdict.sides);
    struct reading mean = fit_mean(&readings, 0, readings.len);
    double gain = fmin(mean.value * mean.value * mean.weight, verdict.deviance);
    verdict.strength =
        fit_strength(gain / long_run_scatter(&readings, scatter), (double)readings.len);
    verdict_discount(controls, curve, &verdict, amounts_change(verdict.sides), siblings);
    return verdict;
}
