/* It weighs how likely the counts are from an author against how likely from a sampler. Sampled
 * counts reach odds of N to 1 at most twice in N times, however many they are. */
#include "querier/analysis/gate/exact.h"

#include <math.h>

static const double LEAST_ODDS = 20;
static const double AUTHOR_KEEPS = 0.5; /* a count, from one side to the other */

/* How often a count is a multiple of this number, and of none above it in the table. */
static const struct {
    double number, by_author, by_sampler;
} roundness[] = {
    {100, 0.35, 0.01}, {25, 0.15, 0.03}, {10, 0.25, 0.08}, {5, 0.1, 0.08}, {1, 0.15, 0.8},
};

/* Multiples of a sample's weight are round whoever made them. */
static double odds_of_digits(double count, double weight) {
    for (size_t i = 0; weight <= 1 && count > 0 && i < COUNT_OF(roundness); i++)
        if (fmod(count, roundness[i].number) == 0)
            return roundness[i].by_author / roundness[i].by_sampler;
    return 1;
}

static double odds_of_rounding(const double counts[GATE_SIDES], double weight) {
    double odds = odds_of_digits(counts[GATE_OLD], weight);
    if (counts[GATE_OLD] != counts[GATE_NEW])
        odds *= odds_of_digits(counts[GATE_NEW], weight);
    return odds;
}

static double odds_of_keeping(const double counts[GATE_SIDES], double weight) {
    if (counts[GATE_OLD] != counts[GATE_NEW])
        return 1 - AUTHOR_KEEPS;
    double likeliest = 1 / sqrt(2 * M_PI * counts[GATE_OLD] / weight); /* of a Poisson count */
    return AUTHOR_KEEPS / likeliest;
}

static bool has_plain_counts(const struct gate_run *run) {
    return str_is(run->type->unit, "count") && run->period <= 1 && run->divisor == 1;
}

bool exact_counts(const struct trial *t) {
    const struct gate_run *runs = t->question->runs;
    if (t->runs.len != GATE_SIDES || !has_plain_counts(&runs[0]) || !has_plain_counts(&runs[1]))
        return false;
    double weight = fmin(t->runs.at[0].sample_value, t->runs.at[1].sample_value);
    double keeping = 0, rounding = 0;
    for (uint32_t part = PART_OWN; part < t->parts.count; part += PART_KINDS) {
        const double *counts = t->seen[part].recorded;
        if (counts[GATE_OLD] + counts[GATE_NEW] <= 0)
            continue;
        keeping += log(odds_of_keeping(counts, weight));
        rounding += log(odds_of_rounding(counts, weight));
    }
    /* Odd numbers do not count against it: a tracer has them too. */
    return keeping + fmax(0, rounding) >= log(LEAST_ODDS);
}
