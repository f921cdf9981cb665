#include "querier/analysis/changes.h"

#include <math.h>

#include "pkg/base/size.h"
#include "querier/analysis/outliers.h"
#include "querier/analysis/steps.h"

enum { MOST_CAUSES = 12 };

#define NEARLY_ABSENT 1.6 /* a change of five times, as a logarithm */

struct candidate {
    struct verdict verdict;
    double merit;        /* 0 if it is no finding */
    bool is_open;        /* it may become one, once another has been subtracted */
    double first_excess; /* before any was */
};

struct search {
    struct sheet *sheet;
    const struct cohorts *cohorts;
    unsigned wanted;
    struct controls controls;
    struct curve *curve;
    struct candidate *candidates; /* one for each feature */
};

/* The time of a step is chosen to fit best, noise included, and a label has no such freedom. So a
 * label wins a near tie. */
static double merit_of(const struct search *s, const struct verdict *verdict) {
    if (verdict->contrast.kind != CONTRAST_COHORT)
        return verdict->deviance;
    if (!s->cohorts->at[verdict->contrast.which].label.name.len)
        return 0.9 * verdict->deviance;
    return 1.03 * verdict->deviance + 10 * s->curve->scatter;
}

/* Whether the feature is so much of the program that its change is only a change of traffic. It is
 * measured on the side where it is smaller, since a real regression makes it larger too. */
static bool is_traffic(const struct search *s, const struct verdict *verdict) {
    if (!verdict->feature->with_callees)
        return false;
    struct curve whole = {.values = s->sheet->values, .references = s->sheet->values};
    struct amount wholes[2];
    contrast_amounts(s->sheet->roster, verdict->contrast, &whole, wholes);
    double share = fmin(verdict->sides[OLD].value / wholes[OLD].value,
                        verdict->sides[NEW].value / wholes[NEW].value);
    double usual = verdict->feature->value / s->sheet->features->totals[0];
    return verdict->feature->breadth * fmin(share / usual, 1) > FEATURE_BROAD;
}

static void consider(const struct search *s, struct verdict verdict, bool *is_found,
                     struct candidate *best) {
    best->is_open |= verdict.deviance > 9 * s->curve->scatter;
    /* Once a step in time is proved, a label that fits it need not prove it again. */
    if (verdict.contrast.kind == CONTRAST_COHORT && *is_found && verdict.deviance > 0 &&
        amounts_excess(verdict.sides) * amounts_excess(best->verdict.sides) > 0)
        verdict.strength = fmax(verdict.strength, best->verdict.strength);
    if (!(verdict.strength > verdict.needed / 2) || is_traffic(s, &verdict))
        return;
    *is_found |= verdict.strength >= verdict.needed;
    if (merit_of(s, &verdict) > best->merit) {
        best->merit = merit_of(s, &verdict);
        best->verdict = verdict;
    }
}

/* Whether the feature changed against its reference while its cost per second hardly did. Then it
 * is the reference that changed, and the cause lies there. */
static bool stands_still(const struct search *s, const struct verdict *verdict) {
    struct curve in_time = {.values = s->curve->values, .references = s->sheet->times};
    struct amount rates[2];
    contrast_amounts(s->sheet->roster, verdict->contrast, &in_time, rates);
    double change = fabs(amounts_change(verdict->sides));
    return change > 0.15 && fabs(amounts_change(rates)) < 0.2 * change;
}

static void judge(const struct search *s, const struct feature *feature, struct candidate *out) {
    *out = (struct candidate){.first_excess = out->first_excess};
    if (!feature->anchor_count)
        return;
    bool is_found = false;
    sheet_curve(s->sheet, feature, s->curve);
    consider(s, steps_in_time(&s->controls, s->curve), &is_found, out);
    for (uint32_t i = 0; i < s->cohorts->len; i++)
        consider(s, steps_judge(&s->controls, s->curve, (struct contrast){CONTRAST_COHORT, 0, i}),
                 &is_found, out);
    if ((s->wanted & CHANGES_OUTLIERS) && s->sheet->roster->members.len > 1)
        consider(s, outliers_find(&s->controls, s->curve), &is_found, out);
    double excess = is_found ? amounts_excess(out->verdict.sides) : 0;
    if (!out->first_excess)
        out->first_excess = excess;
    /* Subtracting is approximate, so a small remainder belongs to the cause that was subtracted. */
    if (!is_found || fabs(excess) < 0.35 * fabs(out->first_excess))
        out->merit = 0;
    if (out->merit > 0 && stands_still(s, &out->verdict))
        out->merit *= 1e-4;
    out->merit /= 1 + feature->own_factor; /* a small reference has noise of its own */
    out->merit *= feature->is_plumbing ? 0.85 : feature->with_callees ? 1 : 1.15;
}

static void subtract(struct search *s, const struct verdict *verdict) {
    const struct roster *roster = s->sheet->roster;
    sheet_curve(s->sheet, verdict->feature, s->curve);
    float ratio = (float)(verdict->sides[OLD].value / verdict->sides[OLD].reference);
    for (size_t i = 0; i < roster->cells.len; i++) {
        bool is_new = contrast_side(roster, verdict->contrast, &roster->cells.at[i]) == NEW;
        s->curve->values[i] = is_new ? s->curve->values[i] - ratio * s->curve->references[i] : 0;
    }
    sheet_subtract(s->sheet, verdict->feature, s->curve->values);
    for (size_t i = 0; verdict->contrast.kind != CONTRAST_MEMBER && i < s->sheet->features->len;
         i++)
        if (str_equal(s->sheet->features->at[i].name, verdict->feature->name))
            s->candidates[i] = (struct candidate){0};
}

/* The feature that has gained what a step lost, or the reverse, where one of the two is new or
 * gone. */
static struct verdict find_partner(const struct search *s, const struct verdict *step) {
    const struct features *features = s->sheet->features;
    struct verdict best = {0};
    double excess = amounts_excess(step->sides), closest = INFINITY;
    bool is_absent = fabs(amounts_change(step->sides)) > NEARLY_ABSENT;
    for (const struct feature *f = features->at; f < features->at + features->len; f++) {
        struct verdict other = {f, .contrast = step->contrast};
        if (!f->anchor_count || str_equal(f->name, step->feature->name))
            continue;
        sheet_curve(s->sheet, f, s->curve);
        contrast_amounts(s->sheet->roster, step->contrast, s->curve, other.sides);
        double strength = amounts_deviance(other.sides) / s->curve->scatter;
        if (strength < 9 || !(-amounts_excess(other.sides) / excess > 0))
            continue;
        bool is_too = fabs(amounts_change(other.sides)) > NEARLY_ABSENT;
        if (!is_too &&
            !(is_absent && steps_judge(&s->controls, s->curve, step->contrast).strength > 6))
            continue;
        double off = fabs(log(-amounts_excess(other.sides) / excess));
        double distance =
            off + (is_too ? 0 : 0.2) + (f->with_callees == step->feature->with_callees ? 0 : 0.1);
        if (off < (f->with_callees ? 0.4 : 0.25) + 1.5 / sqrt(strength) && distance < closest) {
            closest = distance;
            best = other;
        }
    }
    return best;
}

struct extent {
    struct time_range times;
    double seconds, whole;
    double instances[ROSTER_MOST_STEPS];
};

/* The last step with data is seldom whole, and is passed over. */
static uint32_t instances_at_end(const struct extent *extent, size_t step_count) {
    enum { LAST_STEPS = 3 };
    size_t end = step_count - 1;
    while (end && !extent->instances[end])
        end--;
    size_t count = size_min(end, LAST_STEPS);
    double sum = 0;
    for (size_t i = end - count; i < end; i++)
        sum += extent->instances[i];
    return (uint32_t)lround(fmax(sum / (double)size_max(count, 1), 1));
}

static void place_clue(const struct search *s, struct contrast contrast,
                       const struct extent sides[2], struct clue *clue) {
    const struct roster *roster = s->sheet->roster;
    clue->now = sides[NEW].times;
    clue->then = sides[OLD].times;
    clue->finding.since = clue->now.min;
    if (contrast.kind == CONTRAST_MEMBER) {
        clue->finding.kind = FINDING_OUTLIER;
        clue->sides = CLUE_SIBLINGS;
        clue->instance = roster->members.at[contrast.which].labels;
        clue->is_alone = true;
        time_range_add(&clue->then, clue->now);
        clue->now = clue->then;
    } else if (contrast.kind == CONTRAST_COHORT && s->cohorts->at[contrast.which].label.name.len) {
        clue->sides = CLUE_COHORT;
        clue->cohort = &s->cohorts->at[contrast.which];
    } else if (clue->then.max >= clue->now.min) { /* leaves out the overlap of old and new */
        int64_t last_old = clue->then.max;
        clue->then.max = clue->now.min - CLOCK_MILLISECOND;
        clue->now.min = last_old < clue->now.max - roster->width ? last_old + 1 : clue->now.min;
    }
}

static struct clue make_clue(const struct search *s, const struct verdict *verdict) {
    const struct roster *roster = s->sheet->roster;
    struct extent sides[3] = {{.times = TIME_RANGE_EMPTY}, {.times = TIME_RANGE_EMPTY}};
    for (const struct cell *c = roster->cells.at; c < roster->cells.at + roster->cells.len; c++) {
        struct extent *side = &sides[contrast_side(roster, verdict->contrast, c)];
        time_range_add(&side->times, c->times);
        side->seconds += c->seconds;
        side->whole += c->total;
        side->instances[c->step] += c->profiles * (double)roster->interval / (double)roster->width;
    }
    double seconds = sides[NEW].seconds, excess = amounts_excess(verdict->sides) / seconds;
    struct clue clue = {
        .finding = {.kind = excess > 0 ? FINDING_REGRESSION : FINDING_IMPROVEMENT,
                    .function = verdict->feature->name,
                    .with_callees = verdict->feature->with_callees,
                    .after = verdict->sides[NEW].value / seconds,
                    .margin = 1.96 * fabs(excess) / sqrt(verdict->strength),
                    .instances = instances_at_end(&sides[NEW], roster->step_count)}};
    clue.finding.before = clue.finding.after - excess;
    clue.finding.cost = excess * clue.finding.instances;
    for (int side = OLD; side <= NEW; side++) {
        clue.wholes[side] = sides[side].whole / sides[side].seconds;
        clue.references[side] = verdict->sides[side].reference / sides[side].seconds;
    }
    place_clue(s, verdict->contrast, sides, &clue);
    return clue;
}

static struct clue take_cause(struct search *s, struct verdict verdict) {
    struct clue clue = make_clue(s, &verdict);
    subtract(s, &verdict);
    if (verdict.contrast.kind == CONTRAST_MEMBER)
        return clue;
    struct verdict partner = find_partner(s, &verdict);
    if (!partner.feature)
        return clue;
    partner.strength = verdict.strength;
    struct clue other = make_clue(s, &partner);
    subtract(s, &partner);
    struct clue *to = clue.finding.cost > 0 ? &clue : &other, *from = to == &clue ? &other : &clue;
    to->finding.kind = FINDING_MOVED;
    to->finding.moved_from = from->finding.function;
    return *to;
}

static double find_smallest_share(const struct search *s) {
    enum { LARGER = 7 };
    const struct features *features = s->sheet->features;
    double largest = 0;
    size_t count = 0;
    for (size_t i = 0; i < s->controls.count && count < LARGER; i++) {
        const struct curve *curve = &s->controls.curves[i];
        double step = steps_smallest(&s->controls, curve);
        count += step > 0;
        if (step < 1)
            largest = fmax(largest, step * curve->feature->value / features->totals[0]);
    }
    return largest;
}

static bool search(struct search *s, struct clues *out, double *smallest_share, struct status *st) {
    const struct features *features = s->sheet->features;
    for (size_t round = 0; round < MOST_CAUSES; round++) {
        if (!controls_open(&s->controls, s->sheet, st))
            return false;
        if (!round && (s->wanted & CHANGES_STEPS))
            *smallest_share = find_smallest_share(s);
        const struct candidate *best = NULL;
        for (size_t i = 0; i < features->len; i++) {
            struct candidate *candidate = &s->candidates[i];
            if (!cancel_step(s->sheet->stride * sizeof(float), st))
                return false;
            if (!round || candidate->is_open)
                judge(s, &features->at[i], candidate);
            best = candidate->merit > (best ? best->merit : 0) ? candidate : best;
        }
        if (!best)
            break;
        struct clue clue = take_cause(s, best->verdict);
        unsigned kind = clue.finding.kind == FINDING_OUTLIER ? CHANGES_OUTLIERS : CHANGES_STEPS;
        if ((s->wanted & kind) && isfinite(clue.finding.cost) && !vec_push(out, clue, st))
            return false;
    }
    return true;
}

bool changes_find(struct sheet *sheet, const struct cohorts *cohorts, unsigned wanted,
                  struct clues *out, double *smallest_share, struct status *st) {
    struct search s = {sheet, cohorts, wanted, .curve = curves_new(sheet, 1, st)};
    bool ok = s.curve &&
              (s.candidates = mem_array(sheet->features->len, sizeof *s.candidates, st)) &&
              search(&s, out, smallest_share, st);
    controls_close(&s.controls);
    curves_free(s.curve);
    mem_free(s.candidates);
    return ok;
}
