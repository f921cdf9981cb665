#include "querier/analysis/leaks.h"

#include <assert.h>
#include <math.h>

#include "querier/analysis/fit.h"
#include "querier/analysis/growth.h"

enum { MOST_CAUSES = 6, NEEDED = 17, SUSPICIOUS = 7 };

struct candidate {
    double merit;      /* 0 if it is no leak */
    double first_gain; /* before any was subtracted */
};

struct search {
    struct sheet *sheet;
    size_t instances; /* of the whole service */
    struct curve *curve;
    struct growths growths; /* of the feature that was last judged */
    struct candidate *candidates;
};

static double length_of(struct time_range times) {
    return (double)times.max - (double)times.min;
}

/* A young instance that grows toward what older ones hold is filling its cache. */
static bool is_catching_up(const struct growths *all, const struct growth *growth) {
    size_t older = 0, as_full = 0;
    for (const struct growth *g = all->at; g < all->at + all->len; g++) {
        if (g->strength >= SUSPICIOUS || length_of(g->times) <= 1.2 * length_of(growth->times))
            continue;
        older++;
        as_full += g->level * 1.25 >= growth->level;
    }
    return as_full * 2 > older;
}

/* Sets the strength of every life that does not leak to 0. Gives the life that shows the leak best,
 * or NULL if there is too little evidence of one. */
static const struct growth *keep_leaking_lives(struct search *s, const struct feature *feature) {
    struct growths *all = &s->growths;
    struct growth *best = NULL, *end = all->at + all->len;
    size_t suspects = 0;
    double sum = 0;
    for (struct growth *g = all->at; g < end; g++) {
        if (g->strength < SUSPICIOUS || is_catching_up(all, g)) {
            g->strength = 0;
            continue;
        }
        suspects++;
        sum += g->strength - 2;
        best = !best || g->strength > best->strength ? g : best;
    }
    double needed = NEEDED + log(2 * feature->rank);
    bool are_most = suspects > 1 && suspects * 2 >= all->len && sum >= needed + 10;
    if (!best || !(are_most || best->strength >= needed + 2 * log((double)s->instances)))
        return NULL;
    for (struct growth *g = all->at; !are_most && g < end; g++)
        if (g->strength < needed && (g->slope < best->slope / 2 || g->strength < needed * 0.7))
            g->strength = 0;
    return best;
}

static bool measure(struct search *s, const struct feature *feature, struct status *st) {
    sheet_values(s->sheet, feature, s->curve);
    s->growths.len = 0;
    for (uint32_t i = 0; i < s->sheet->roster->members.len; i++)
        if (!growth_measure(s->sheet, s->curve, i, &s->growths, st))
            return false;
    return cancel_step(s->sheet->stride * sizeof(struct reading), st);
}

/* The best name gains the most, holds little else, and lies deep in its stacks. */
static void judge(struct search *s, const struct feature *feature, struct candidate *out) {
    out->merit = 0;
    if (!keep_leaking_lives(s, feature))
        return;
    double gain = 0, merit = 0;
    for (const struct growth *g = s->growths.at; g < s->growths.at + s->growths.len; g++) {
        double own = g->strength ? g->slope * length_of(g->times) / CLOCK_HOUR : 0;
        gain += own;
        merit += own > 0 ? own * fmin(own / g->level, 1) : 0;
    }
    if (!out->first_gain)
        out->first_gain = gain;
    if (gain >= out->first_gain / 2)
        out->merit = merit * feature->nearness * feature->nearness *
                     (feature->is_plumbing    ? 0.1
                      : feature->with_callees ? 1
                                              : 1.15);
}

/* The cohort whose newer side has all lives that leak, and whose older side has some that do not.
 */
static const struct cohort *find_cohort(const struct search *s, const struct cohorts *cohorts) {
    for (size_t i = 0; i < cohorts->len; i++) {
        size_t lives[2] = {0}, leaks[2] = {0};
        for (const struct growth *g = s->growths.at; g < s->growths.at + s->growths.len; g++) {
            bool is_newer = member_standing(&s->sheet->roster->members.at[g->member], i) == NEW;
            lives[is_newer]++;
            leaks[is_newer] += g->strength > 0;
        }
        if (cohorts->at[i].label.name.len && lives[0] && !leaks[0] && leaks[1] * 2 > lives[1])
            return &cohorts->at[i];
    }
    return NULL;
}

static struct clue make_clue(const struct search *s, const struct feature *feature,
                             const struct cohorts *cohorts, struct growth *out) {
    const struct growth *all = s->growths.at, *end = all + s->growths.len, *shown = NULL;
    struct time_range times = TIME_RANGE_EMPTY;
    double lengths = 0, slack = 2 * (double)s->sheet->roster->width;
    for (const struct growth *g = all; g < end; g++) {
        if (!g->strength)
            continue;
        time_range_add(&times, (struct time_range){g->since, g->times.max});
        lengths += length_of((struct time_range){g->since, g->times.max});
    }
    struct clue clue = {.finding = {FINDING_LEAK, .function = feature->name,
                                    .with_callees = feature->with_callees, .since = times.min},
                        .sides = CLUE_INSTANCE,
                        .cohort = find_cohort(s, cohorts)};
    for (const struct growth *g = all; g < end; g++) {
        if (!g->strength || (double)times.max - (double)g->times.max > slack)
            continue;
        clue.finding.cost += g->slope;
        clue.finding.instances++;
        shown = !shown || g->strength > shown->strength ? g : shown;
    }
    assert(shown);
    *out = *shown;
    /* An instance that was replaced, and leaks again, is still only one. */
    clue.is_alone = clue.finding.instances == 1 && lengths <= length_of(times) + slack;
    clue.instance = s->sheet->roster->members.at[shown->member].labels;
    int64_t part = (shown->times.max - shown->times.min) / GROWTH_END_PARTS;
    clue.then = (struct time_range){shown->times.min, shown->times.min + part};
    clue.now = (struct time_range){shown->times.max - part, shown->times.max};
    clue.may_follow_load = !shown->never_falls;
    clue.finding.before = shown->first_level;
    clue.finding.after = shown->level;
    clue.finding.margin =
        1.96 * shown->error * (double)(shown->times.max - shown->since) / CLOCK_HOUR;
    return clue;
}

static bool add_clue(struct clues *out, struct clue clue, struct status *st) {
    for (struct clue *known = out->at; known < out->at + out->len; known++) {
        struct finding *finding = &known->finding;
        if (!str_equal(finding->function, clue.finding.function))
            continue;
        finding->cost += clue.finding.cost;
        finding->instances += clue.finding.instances;
        finding->since = clue.finding.since < finding->since ? clue.finding.since : finding->since;
        known->is_alone = false;
        known->cohort = known->cohort == clue.cohort ? clue.cohort : NULL;
        return true;
    }
    return vec_push(out, clue, st);
}

static void find_smallest_share(const struct search *s, double *out) {
    enum { LARGER = 7 };
    const struct roster *roster = s->sheet->roster;
    const struct features *features = s->sheet->features;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < roster->members.len; i++)
        if (roster->members.at[i].cell_count > roster->members.at[longest].cell_count)
            longest = i;
    double errors[LARGER];
    size_t count = 0;
    for (size_t i = 0; i < features->len && count < LARGER; i++) {
        if (features->at[i].with_callees)
            continue;
        sheet_values(s->sheet, &features->at[i], s->curve);
        errors[count] = growth_error(s->sheet, s->curve->values, longest);
        count += errors[count] > 0;
    }
    if (count)
        *out = sqrt(NEEDED + 2 * log((double)s->instances) + 2) * fit_median(errors, count);
}

/* In a caller's total, among other noise, a cache that fills can look as if it still grew. */
static bool subtract_caches(struct search *s, struct status *st) {
    const struct features *features = s->sheet->features;
    for (const struct feature *f = features->at; f < features->at + features->len; f++) {
        if (f->with_callees || f->is_plumbing)
            continue;
        if (!measure(s, f, st))
            return false;
        size_t filled = 0;
        for (size_t i = 0; i < s->growths.len; i++)
            filled += s->growths.at[i].has_filled;
        if (filled * 2 > s->growths.len && !keep_leaking_lives(s, f))
            sheet_subtract(s->sheet, f, s->curve->values);
    }
    return true;
}

/* A function that grows in a few jumps is no proven leak by itself, but its growth may be nearly
 * all that of a caller which is one. The finding then takes the function's name and levels. */
static bool name_site(struct search *s, const struct feature *caller, struct growth life,
                      struct finding *finding, struct status *st) {
    const struct features *features = s->sheet->features;
    double parts[LAYOUT_MOST_COLUMNS], rise = life.level - life.first_level;
    features_spread(features, caller, parts);
    for (const struct feature *f = features->at; f < features->at + features->len; f++) {
        if (f->with_callees || f->is_plumbing ||
            !(parts[features->columns.at[f->first_column]] > 0))
            continue;
        sheet_values(s->sheet, f, s->curve);
        s->growths.len = 0;
        if (!growth_measure(s->sheet, s->curve, life.member, &s->growths, st))
            return false;
        for (const struct growth *g = s->growths.at; g < s->growths.at + s->growths.len; g++) {
            if (!time_range_equal(g->times, life.times) ||
                !(fabs((g->level - g->first_level) / rise - 1) < 0.25))
                continue;
            finding->function = f->name;
            finding->with_callees = false;
            finding->before = g->first_level;
            finding->after = g->level;
        }
    }
    return true;
}

static bool take_cause(struct search *s, const struct feature *feature,
                       const struct cohorts *cohorts, struct clues *out, struct status *st) {
    if (!measure(s, feature, st))
        return false;
    if (!keep_leaking_lives(s, feature))
        return true;
    struct growth shown;
    struct clue clue = make_clue(s, feature, cohorts, &shown);
    if (feature->with_callees && !name_site(s, feature, shown, &clue.finding, st))
        return false;
    sheet_values(s->sheet, feature, s->curve);
    sheet_subtract(s->sheet, feature, s->curve->values);
    return add_clue(out, clue, st);
}

static bool search(struct search *s, const struct cohorts *cohorts, struct clues *out,
                   struct status *st) {
    const struct features *features = s->sheet->features;
    for (size_t round = 0; round < MOST_CAUSES; round++) {
        size_t best = features->len;
        for (size_t i = 0; i < features->len; i++) {
            if (round && !s->candidates[i].merit)
                continue;
            if (!measure(s, &features->at[i], st))
                return false;
            judge(s, &features->at[i], &s->candidates[i]);
            if (s->candidates[i].merit > (best < i ? s->candidates[best].merit : 0))
                best = i;
        }
        if (best == features->len)
            break;
        const struct feature *feature = &features->at[best];
        if (!take_cause(s, feature, cohorts, out, st))
            return false;
        for (size_t i = 0; i < features->len; i++)
            if (str_equal(features->at[i].name, feature->name))
                s->candidates[i].merit = 0;
    }
    return true;
}

bool leaks_find(struct sheet *sheet, const struct roster *whole, const struct cohorts *cohorts,
                struct clues *out, double *smallest_share, struct status *st) {
    struct search s = {sheet, whole->members.len, .curve = curves_new(sheet, 1, st)};
    bool ok = s.curve && (s.candidates = mem_array(sheet->features->len, sizeof *s.candidates, st));
    if (ok) {
        find_smallest_share(&s, smallest_share);
        ok = subtract_caches(&s, st) && search(&s, cohorts, out, st);
    }
    curves_free(s.curve);
    vec_release(&s.growths);
    mem_free(s.candidates);
    return ok;
}
