#include "querier/analysis/gate/noise.h"

#include <math.h>

#include "pkg/base/gcd.h"

/* Samples come in bursts, and a function's cost varies with caches, neighbours and the collector.
 * One run a side cannot measure that, so it is assumed: as a part of the variance of counting, and
 * as a standard deviation in proportion to the cost. */
static const double ASSUMED_BURSTS = 0.4;
static const double ASSUMED_SCATTER = 0.03;

/* A rest that is small is mostly the runtime's background work, which comes and goes. So unless it
 * is seen to cost what it did, it must lose this much of its share. */
static const double LEAST_LOSS_OF_REST = 0.02;

enum {
    MANY_STACKS = 10,       /* their values have no common divisor by chance */
    LARGEST_COUNT = 10000,  /* rare stacks with more are weighted, as by perf's periods */
    LEAST_PERIOD = 100000,  /* a lesser divisor of a few counts is only a round number */
    SMALL_OBJECT_SIZE = 16, /* a sampled one stands for the most objects */
};

struct spread {
    size_t stacks;
    int64_t divisor, quartile;
};

static int compare_values(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool measure_spread(const struct tree *tree, struct spread *out, struct status *st) {
    int64_t *values = mem_array(tree->count, sizeof *values, st);
    if (!values)
        return false;
    for (uint32_t i = 0; i < tree->count; i++) {
        if (tree->self[i]) {
            values[out->stacks++] = tree->self[i];
            out->divisor = (int64_t)gcd((uint64_t)tree->self[i], (uint64_t)out->divisor);
        }
    }
    bool ok = cancel_sort(values, out->stacks, sizeof *values, compare_values, st);
    out->quartile = values[out->stacks / 4];
    mem_free(values);
    return ok;
}

/* Where samples differ in weight it takes the lower quartile, as most stacks of a real profile have
 * only one sample. */
static int64_t sample_value(const struct gate_run *run, struct spread spread) {
    const struct profile_type *type = run->type;
    bool is_count = str_is(type->unit, "count");
    /* A merged CPU profile states a period of one second, whatever its samples had. */
    bool fits = spread.quartile >= run->period / 2 &&
                (spread.divisor >= run->period || spread.divisor < LEAST_PERIOD);
    if (run->period > 1 && str_equal(type->unit, type->period_unit) && fits)
        return run->period;
    if (is_count && str_is(type->period_unit, "bytes") && run->period >= SMALL_OBJECT_SIZE)
        return run->period / SMALL_OBJECT_SIZE;
    if (spread.stacks < MANY_STACKS)
        return is_count && spread.divisor < LEAST_PERIOD ? 1 : spread.divisor;
    if (is_count && spread.quartile < LARGEST_COUNT)
        return spread.divisor;
    return spread.divisor >= LEAST_PERIOD ? spread.divisor : spread.quartile;
}

bool noise_sample_value(const struct gate_run *run, double *out, struct status *st) {
    struct spread spread = {0};
    if (!measure_spread(run->tree, &spread, st))
        return false;
    *out = (double)sample_value(run, spread);
    return true;
}

/* Bonferroni's bound, for one false alarm in 20 at the very most. */
double noise_sigmas(size_t comparisons) {
    double sigmas = 3;
    while ((double)comparisons * erfc(sigmas / M_SQRT2) / 2 > 0.05)
        sigmas += 0.05;
    return sigmas;
}

void noise_read(struct reading *reading, double value, double rest, double sample_value) {
    reading->runs++;
    reading->value += value;
    reading->value_squares += value * value;
    reading->value_variance += value * sample_value;
    reading->rest += rest;
    if (value + rest <= 0) {
        reading->has_gap = true;
        return;
    }
    double share = value / (value + rest);
    reading->share += share;
    reading->share_squares += share * share;
    reading->sample_share += sample_value / (value + rest);
}

static double degrees_of_freedom(const struct reading sides[GATE_SIDES]) {
    return sides[GATE_OLD].runs + sides[GATE_NEW].runs - 2;
}

static double squared_deviations(double sum, double squares, double runs) {
    return fmax(0, squares - sum * sum / runs);
}

/* The variances of a difference of two means. */
struct variances {
    double counting;
    double excess; /* what the runs scatter by beyond that */
};

/* `deviations` are those of both sides from their own means, squared. */
static double excess_of(const struct reading sides[GATE_SIDES], double deviations, double counting,
                        double size) {
    double of_means = 1 / sides[GATE_OLD].runs + 1 / sides[GATE_NEW].runs;
    double freedom = degrees_of_freedom(sides);
    double assumed = ASSUMED_BURSTS * counting + pow(ASSUMED_SCATTER * size, 2) * of_means;
    double measured = freedom > 0 ? deviations / freedom * of_means - counting : 0;
    if (measured <= 0)
        return assumed / (1 + freedom);
    /* Few runs tell their scatter badly. A small excess is mostly chance, and so counts in part; a
     * large one is widened much as Student's t would. */
    double belief = measured / (measured + 2 * counting);
    return assumed / (1 + freedom) + measured * belief * pow(1 + 2 / freedom, 2);
}

static double margin_of(struct variances variances, double sigmas) {
    return sigmas * sqrt(variances.counting + variances.excess);
}

static double mean_share(const struct reading *side) {
    return side->share / side->runs;
}

static double odds(double share) {
    return share / (1 - share);
}

/* If the new side's share were `after`. */
static struct variances share_variances(const struct reading sides[GATE_SIDES], double after) {
    const struct reading *old = &sides[GATE_OLD], *new = &sides[GATE_NEW];
    double of_old = old->sample_share / pow(old->runs, 2);
    double of_new = new->sample_share / pow(new->runs, 2);
    double pooled = (mean_share(old) * of_new + after * of_old) / (of_old + of_new);
    double size = pooled * (1 - pooled);
    double counting = size * (of_old + of_new);
    double deviations = squared_deviations(old->share, old->share_squares, old->runs) +
                        squared_deviations(new->share, new->share_squares, new->runs);
    return (struct variances){counting, excess_of(sides, deviations, counting, size)};
}

/* Whether the part's value moved much more than the rest's did. */
static bool rest_is_steady(const struct reading sides[GATE_SIDES]) {
    const struct reading *old = &sides[GATE_OLD], *new = &sides[GATE_NEW];
    double of_rest = log(new->rest / new->runs / (old->rest / old->runs));
    return fabs(of_rest) < fabs(log(reading_mean(new) / reading_mean(old))) / 2;
}

struct change noise_compare_shares(const struct reading sides[GATE_SIDES], double sigmas) {
    const struct reading *old = &sides[GATE_OLD], *new = &sides[GATE_NEW];
    double before = mean_share(old), after = mean_share(new);
    if (old->has_gap || new->has_gap || old->rest <= 0 || new->rest <= 0 || before == after)
        return (struct change){0};
    struct variances variances = share_variances(sides, after);
    double margin = margin_of(variances, sigmas);
    if (before > 0.5 && !rest_is_steady(sides))
        margin = fmax(margin, LEAST_LOSS_OF_REST);
    double growth = (odds(after) - odds(before)) * old->rest / old->runs;
    return (struct change){growth, margin * growth / (after - before),
                           (after - before) / sqrt(variances.counting)};
}

/* The margin grows with the share that it is added to, but more slowly, so this settles. */
enum { ROUNDS = 12 };

double noise_least_by_shares(const struct reading sides[GATE_SIDES], double sigmas) {
    const struct reading *old = &sides[GATE_OLD];
    if (old->has_gap || sides[GATE_NEW].has_gap)
        return INFINITY;
    double before = mean_share(old), after = (before + 1) / 2;
    double least = before > 0.5 ? LEAST_LOSS_OF_REST : 0;
    for (int i = 0; i < ROUNDS; i++)
        after = fmin(1, before + fmax(least, margin_of(share_variances(sides, after), sigmas)));
    return after < 1 ? (odds(after) - odds(before)) * old->rest / old->runs : INFINITY;
}

static struct variances value_variances(const struct reading sides[GATE_SIDES]) {
    const struct reading *old = &sides[GATE_OLD], *new = &sides[GATE_NEW];
    double counting =
        old->value_variance / pow(old->runs, 2) + new->value_variance / pow(new->runs, 2);
    double deviations = squared_deviations(old->value, old->value_squares, old->runs) +
                        squared_deviations(new->value, new->value_squares, new->runs);
    double size = (reading_mean(old) + reading_mean(new)) / 2;
    return (struct variances){counting, excess_of(sides, deviations, counting, size)};
}

struct change noise_compare_values(const struct reading sides[GATE_SIDES], double sigmas) {
    struct variances variances = value_variances(sides);
    double growth = reading_mean(&sides[GATE_NEW]) - reading_mean(&sides[GATE_OLD]);
    if (variances.counting <= 0)
        return (struct change){0};
    return (struct change){growth, margin_of(variances, sigmas), growth / sqrt(variances.counting)};
}

double noise_least_by_values(const struct reading sides[GATE_SIDES], double sigmas) {
    return margin_of(value_variances(sides), sigmas);
}
