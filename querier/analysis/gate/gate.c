/* Three steps: find the code that has not changed, find what grew beside it, and ask whether the
 * whole grew. */
#include "querier/analysis/gate/gate.h"

#include <math.h>

#include "querier/analysis/gate/exact.h"

static const double MOST = 0.8;         /* of a growth or a cost, to stand for all of it */
static const double NEARLY_ALL = 0.9;   /* of the whole */
static const double NEARLY_EQUAL = 0.9; /* two scores */
static const double SPEED_SWING = 0.2;  /* of a machine between runs, as a logarithm */
static const double BEYOND_SWING = 0.5; /* a growth that is not put down to the machine */
static const double SEVERAL_RUNS = 4;   /* of both sides, for the scatter of their totals */
static const double UNSHARED_LIMIT = 0.99;
static const double WITNESS_SIGMAS = 0.6;  /* what a total that agrees takes off a margin */
static const double GRAVE_DOUBT = 1.0 / 3; /* a growth of the total that may not pass unproven */
static const double BLIND = 1;             /* a growth that no gate may let pass unseen */
static const double EXACT_SIGMAS = 1e-6;   /* they leave room only for rounding */

enum { MOST_TRIMS = 32 };

struct candidate {
    uint32_t part;
    struct change change; /* {0} if there is none */
};

static double mean(const struct trial *t, uint32_t part, enum gate_side side) {
    return reading_mean(&t->seen[part].sides[side]);
}

static double log_ratio(const struct trial *t, uint32_t part) {
    return log(mean(t, part, GATE_NEW) / mean(t, part, GATE_OLD));
}

static bool is_above(const struct trial *t, struct change change) {
    return change.growth > t->question->threshold * t->whole;
}

static bool fails(const struct trial *t, struct change change) {
    return is_above(t, change) && change.growth > change.margin;
}

static struct change by_values(const struct trial *t, uint32_t part) {
    return noise_compare_values(t->seen[part].sides, t->sigmas);
}

/* Whether the part costs what it did while the whole fell. Its share then rose only because the
 * rest got cheaper. */
static bool is_left_behind(const struct trial *t, uint32_t part) {
    return t->basis == GATE_BY_BOTH && !fails(t, by_values(t, part)) &&
           fabs(log_ratio(t, part)) < fmin(-log_ratio(t, PART_WHOLE) / 2, SPEED_SWING);
}

/* Whether the part is most of the program, and not mostly one function. It is unlikely that so much
 * code slowed down all alike. */
static bool is_broad(const struct trial *t, uint32_t part) {
    double value = mean(t, part, GATE_OLD);
    return value > mean(t, PART_WHOLE, GATE_OLD) / 2 &&
           mean(t, t->hottest, GATE_OLD) < MOST * value;
}

/* Whether the part is nearly everything. What is left is the runtime's background work, which is
 * too unsteady to measure it against. */
static bool is_the_program(const struct trial *t, uint32_t part) {
    return is_broad(t, part) &&
           mean(t, part, GATE_OLD) > NEARLY_ALL * mean(t, PART_WHOLE, GATE_OLD);
}

static struct change by_shares(const struct trial *t, uint32_t part) {
    struct change change = noise_compare_shares(t->seen[part].sides, t->sigmas);
    if (is_the_program(t, part) || (change.growth > 0 && is_left_behind(t, part)))
        return (struct change){0};
    return change;
}

/* As by_shares, but with a smaller margin if the unexplained total grew by about as much as the
 * part. The machine's speed does not depend on where samples fall, so chance seldom gives both. */
static struct change by_shares_and_total(const struct trial *t, uint32_t part) {
    struct change change = by_shares(t, part);
    double of_total = mean(t, PART_WHOLE, GATE_NEW) - mean(t, PART_WHOLE, GATE_OLD);
    bool agrees = of_total > change.growth / 2 && of_total < 2 * change.growth;
    if (t->basis == GATE_BY_BOTH && agrees)
        change.margin *= 1 - WITNESS_SIGMAS / t->sigmas;
    return change;
}

typedef struct change comparison(const struct trial *t, uint32_t part);
typedef bool criterion(const struct trial *t, struct change change);

/* False if no change at all is beyond noise. */
static bool find_extremes(const struct trial *t, struct candidate *rise, struct candidate *fall) {
    bool any = false;
    for (uint32_t part = 0; part < t->parts.count; part++) {
        if (!parts_is_shared(&t->parts, part))
            continue;
        struct change change = by_shares(t, part);
        bool is_clear = fabs(change.growth) > change.margin;
        any |= is_clear;
        if (!is_clear && mean(t, part, GATE_OLD) > mean(t, PART_WHOLE, GATE_OLD) / 2)
            continue; /* most of the yardstick is not given up for a guess */
        if (change.score > rise->change.score)
            *rise = (struct candidate){part, change};
        if (change.score < fall->change.score)
            *fall = (struct candidate){part, change};
    }
    return any;
}

/* When one share rises, all others fall, but each by less than it would take to explain that. So
 * the clearest change is taken out, until the rest agrees with itself. If a rise and a fall explain
 * it equally well, the gate cannot rule the rise out. */
static bool find_yardstick(struct trial *t, struct gate_verdict *out, struct status *st) {
    for (int trims = 0; trims < MOST_TRIMS; trims++) {
        struct candidate rise = {0}, fall = {0};
        if (!trial_read(t, TRIAL_STEADY, st))
            return false;
        if (!find_extremes(t, &rise, &fall))
            break;
        double up = rise.change.score, down = -fall.change.score;
        bool is_tie = fmin(up, down) > NEARLY_EQUAL * fmax(up, down);
        bool rose = is_tie ? !is_broad(t, rise.part) : up > down;
        if (is_tie && rose && !trims)
            out->rival = parts_function(&t->parts, fall.part)->name;
        trial_remove(t, TRIAL_STEADY, rose ? rise.part : fall.part);
    }
    return true;
}

/* What happened within the stacks of the part that explains a growth best. */
struct inside {
    double *growths, *depths;
    double least; /* the growth of a part that stands for it all */
};

static double depth_of(const struct inside *in, uint32_t part) {
    return in->depths[part / PART_KINDS] + (double)part_kind(part) / PART_KINDS;
}

static double largest_loss(const struct trial *t, const struct inside *in) {
    double largest = 0;
    for (uint32_t part = 0; part < t->parts.count; part += PART_KINDS)
        if (!parts_function(&t->parts, part)->is_in[GATE_NEW])
            largest = fmax(largest, -in->growths[part]);
    return largest;
}

/* A new function explains only what it costs beyond one that is gone. */
static uint32_t find_deepest(const struct trial *t, const struct inside *in, uint32_t best,
                             comparison *compare) {
    double gone = largest_loss(t, in);
    criterion *meets = fails(t, compare(t, best)) ? fails : is_above;
    uint32_t deepest = best;
    for (uint32_t part = 0; part < t->parts.count; part++) {
        bool explains = parts_is_shared(&t->parts, part)
                            ? in->growths[part] >= in->least && meets(t, compare(t, part))
                            : in->growths[part] - gone >= in->least;
        if (explains && depth_of(in, part) > depth_of(in, deepest))
            deepest = part;
    }
    return deepest;
}

/* The list ends with the first caller that nearly everything runs under, such as main. */
static void list_callers(const struct trial *t, const struct inside *in, uint32_t named,
                         struct gate_cause *cause) {
    double below = in->depths[named / PART_KINDS];
    while (cause->caller_count < GATE_MOST_CALLERS) {
        uint32_t nearest = PART_WHOLE;
        for (uint32_t part = PART_KINDS; part < t->parts.count; part += PART_KINDS)
            if (in->growths[part] >= in->least && depth_of(in, part) < below &&
                depth_of(in, part) > depth_of(in, nearest))
                nearest = part;
        if (nearest == PART_WHOLE)
            return;
        cause->callers[cause->caller_count++] = parts_function(&t->parts, nearest)->name;
        if (mean(t, nearest, GATE_NEW) > NEARLY_ALL * mean(t, PART_WHOLE, GATE_NEW))
            return;
        below = depth_of(in, nearest);
    }
}

/* Gives the part whose values the cause has. */
static uint32_t describe(const struct trial *t, const struct inside *in, uint32_t best,
                         comparison *compare, struct gate_cause *cause) {
    uint32_t named = find_deepest(t, in, best, compare);
    bool is_new = !parts_is_shared(&t->parts, named);
    uint32_t measured = is_new ? best : named;
    struct change change = compare(t, measured);
    const double *values = t->seen[measured].recorded;
    const double *totals = t->seen[part_of(measured / PART_KINDS, PART_TOTAL)].recorded;
    *cause = (struct gate_cause){.name = parts_function(&t->parts, named)->name,
                                 .is_new = is_new,
                                 .is_self = !is_new && values[GATE_NEW] < totals[GATE_NEW],
                                 .growth = change.growth / t->whole,
                                 .margin = change.margin / t->whole,
                                 .values = {values[GATE_OLD], values[GATE_NEW]}};
    list_callers(t, in, named, cause);
    return measured;
}

/* What the new side's values are to be divided by, if the part's rest has not changed. */
static double scale_of_rest(const struct trial *t, uint32_t part) {
    const struct reading *old = &t->seen[part].sides[GATE_OLD];
    const struct reading *new = &t->seen[part].sides[GATE_NEW];
    return new->rest / new->runs / (old->rest / old->runs);
}

/* Fills the cause in, and takes its stacks out of those that are left. */
static bool explain(struct trial *t, uint32_t best, comparison *compare, struct gate_cause *cause,
                    struct status *st) {
    struct inside in = {.growths = mem_array(t->parts.count, sizeof *in.growths, st)};
    in.depths = in.growths ? mem_array(t->parts.functions.len, sizeof *in.depths, st) : NULL;
    double scale = compare == by_values ? 1 : scale_of_rest(t, best);
    bool ok = in.depths && trial_look_into(t, best, scale, in.growths, in.depths, st);
    if (ok) {
        in.least = MOST * in.growths[best];
        uint32_t measured = describe(t, &in, best, compare, cause);
        trial_remove(t, TRIAL_LEFT, best);
        trial_remove(t, TRIAL_LEFT, measured);
    }
    mem_free(in.depths);
    mem_free(in.growths);
    return ok && trial_read(t, TRIAL_LEFT, st);
}

static bool add_cause(struct trial *t, uint32_t best, comparison *compare, struct gate_verdict *out,
                      struct status *st) {
    return explain(t, best, compare, &out->causes[out->cause_count++], st);
}

/* Its score is 0 if no part meets the criterion. */
static struct candidate find_clearest(const struct trial *t, comparison *compare,
                                      criterion *meets) {
    struct candidate best = {0};
    for (uint32_t part = 0; part < t->parts.count; part++) {
        struct change change = compare(t, part);
        if (parts_is_shared(&t->parts, part) && meets(t, change) &&
            change.score > best.change.score)
            best = (struct candidate){part, change};
    }
    return best;
}

static bool find_causes(struct trial *t, comparison *compare, struct gate_verdict *out,
                        struct status *st) {
    while (out->cause_count < GATE_MOST_CAUSES) {
        struct candidate best = find_clearest(t, compare, fails);
        if (best.change.score <= 0)
            break;
        if (!add_cause(t, best.part, compare, out, st))
            return false;
    }
    return true;
}

static bool find_suspect(struct trial *t, comparison *compare, struct gate_verdict *out,
                         struct status *st) {
    struct candidate best = find_clearest(t, compare, is_above);
    out->has_suspect = best.change.score > 0;
    return !out->has_suspect || explain(t, best.part, compare, &out->suspect, st);
}

static bool knows_scatter(const struct gate_verdict *out) {
    return (double)(out->runs[GATE_OLD] + out->runs[GATE_NEW]) >= SEVERAL_RUNS;
}

/* One function is nearly all, so that the rest is too small to be a yardstick, and it grew by more
 * than a machine slows down. */
static bool grew_alone(const struct trial *t, uint32_t part) {
    struct change change = by_values(t, part);
    const struct reading *sides = t->seen[part].sides;
    double samples = sides[GATE_OLD].rest * sides[GATE_OLD].value / sides[GATE_OLD].value_variance;
    bool rest_grew = (scale_of_rest(t, part) - 1) * sqrt(samples / 2) > t->sigmas;
    return mean(t, part, GATE_OLD) >= MOST * t->whole && fails(t, change) &&
           change.growth > BEYOND_SWING * t->whole && !rest_grew;
}

static bool judge_whole(struct trial *t, struct gate_verdict *out, struct status *st) {
    struct change change = by_values(t, PART_WHOLE);
    if (!is_above(t, change) || out->cause_count == GATE_MOST_CAUSES)
        return true;
    if (fails(t, change) && knows_scatter(out)) {
        struct gate_cause *cause = &out->causes[out->cause_count];
        bool ok = add_cause(t, PART_WHOLE, by_values, out, st);
        cause->is_uniform = true;
        return ok;
    }
    if (fails(t, change) && grew_alone(t, t->hottest))
        return add_cause(t, t->hottest, by_values, out, st);
    if (fails(t, change) || !out->cause_count)
        out->unjudged_growth = change.growth / t->whole;
    return true;
}

/* The least growth that would be found. It does not rely on the totals, as those of runs that last
 * a fixed time never grow. */
static double least_growth(const struct trial *t, const struct reading sides[GATE_SIDES]) {
    if (t->basis == GATE_BY_VALUES)
        return noise_least_by_values(sides, t->sigmas) / t->whole;
    return noise_least_by_shares(sides, t->sigmas) / t->whole;
}

/* Of every function's own cost, and of the totals that leave half of the program beside them. */
static void measure_resolution(const struct trial *t, struct gate_verdict *out) {
    for (uint32_t part = PART_KINDS; part < t->parts.count; part++) {
        bool counts = part_kind(part) == PART_OWN || mean(t, part, GATE_OLD) <= t->whole / 2;
        if (!counts || !parts_is_shared(&t->parts, part) || mean(t, part, GATE_OLD) <= 0)
            continue;
        double least = least_growth(t, t->seen[part].sides);
        if (least > out->resolution) {
            out->resolution = least;
            out->hardest = parts_function(&t->parts, part)->name;
        }
    }
    if (out->resolution <= 0)
        out->resolution = INFINITY;
    out->is_coarse = out->resolution > t->question->threshold;
    out->resolution = fmax(out->resolution, t->question->threshold);
}

static void count_runs(const struct trial *t, struct gate_verdict *out) {
    for (size_t i = 0; i < t->runs.len; i++) {
        const struct gate_run *run = &t->question->runs[i];
        out->runs[run->side]++;
        out->samples[run->side] += (double)run->tree->total / t->runs.at[i].sample_value;
        out->totals[run->side] = t->seen[PART_WHOLE].recorded[run->side];
    }
}

static bool check_samples(const struct gate_verdict *out, struct status *st) {
    double fewer = fmin(out->samples[GATE_OLD], out->samples[GATE_NEW]);
    return out->is_exact || fewer >= GATE_LEAST_SAMPLES ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "too few samples to tell: %.0f before and %.0f after, and each side "
                       "needs at least %d; give longer runs, or more",
                       out->samples[GATE_OLD], out->samples[GATE_NEW], GATE_LEAST_SAMPLES);
}

static bool check_names(const struct trial *t, struct status *st) {
    uint32_t unshared = part_of(0, PART_OWN);
    double before = mean(t, unshared, GATE_OLD) / mean(t, PART_WHOLE, GATE_OLD);
    double after = mean(t, unshared, GATE_NEW) / mean(t, PART_WHOLE, GATE_NEW);
    return fmin(before, after) < UNSHARED_LIMIT ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "cannot tell, as the sides have next to no function in common; are they of "
                       "the same program, and do both have names?");
}

static int compare_causes(const void *a, const void *b) {
    const struct gate_cause *x = a, *y = b;
    return x->growth == y->growth ? str_compare(x->name, y->name) : COMPARE(y->growth, x->growth);
}

/* Such counts have no noise, and no machine whose speed could change. */
static void trust_counts(struct trial *t) {
    t->sigmas = EXACT_SIGMAS;
    if (t->basis == GATE_BY_BOTH)
        t->basis = GATE_BY_VALUES;
    for (size_t i = 0; i < t->runs.len; i++)
        t->runs.at[i].sample_value = 1;
}

/* Where the totals count, they show so large a growth even if the shares cannot. */
static bool is_blind(const struct trial *t, const struct gate_verdict *out) {
    return t->basis != GATE_BY_BOTH && out->resolution > fmax(BLIND, 2 * t->question->threshold);
}

/* Go repeats a benchmark until it has run long enough, so its total can double by chance. */
static bool is_go_benchmark(const struct trial *t) {
    for (size_t i = 0; i < t->parts.functions.len; i++)
        if (str_is(t->parts.functions.at[i].name, "testing.(*B).runN"))
            return true;
    return false;
}

/* Only the total can show the growth of a function that is nearly all. */
static bool must_explain_total(const struct trial *t) {
    return mean(t, t->hottest, GATE_OLD) >= MOST * t->whole || !is_go_benchmark(t);
}

static enum gate_outcome outcome_of(const struct gate_verdict *out, bool has_large_doubt) {
    if (out->cause_count)
        return GATE_FAIL;
    if (has_large_doubt)
        return GATE_UNKNOWN;
    return out->is_coarse || out->has_suspect || out->unjudged_growth > 0 ? GATE_UNSURE : GATE_PASS;
}

static bool judge(struct trial *t, struct gate_verdict *out, struct status *st) {
    out->is_exact = exact_counts(t);
    if (out->is_exact)
        trust_counts(t);
    bool is_by_values = t->basis == GATE_BY_VALUES;
    comparison *compare = is_by_values ? by_values : by_shares_and_total;
    count_runs(t, out);
    measure_resolution(t, out);
    if (!is_by_values && !(find_yardstick(t, out, st) && trial_read(t, TRIAL_LEFT, st)))
        return false;
    if (!find_causes(t, compare, out, st))
        return false;
    if (!out->cause_count)
        out->rival = (struct str){0};
    if (t->basis == GATE_BY_BOTH && !judge_whole(t, out, st))
        return false;
    vec_sort(out->causes, out->cause_count, sizeof *out->causes, compare_causes);
    bool is_grave = out->unjudged_growth > GRAVE_DOUBT && must_explain_total(t);
    if (!out->cause_count && !(check_samples(out, st) && find_suspect(t, compare, out, st)))
        return false;
    out->outcome = outcome_of(out, is_grave || is_blind(t, out));
    return true;
}

bool gate_judge(const struct gate_question *question, struct gate_verdict *out, struct status *st) {
    struct trial trial = {0};
    *out = (struct gate_verdict){0};
    bool ok = trial_open(&trial, question, st) && check_names(&trial, st) && judge(&trial, out, st);
    trial_release(&trial);
    return ok;
}
