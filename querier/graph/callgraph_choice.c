/* Functions are taken in rounds: the one in focus, the hottest, the main entry points, those that
 * changed most, and then those that explain the flow. Ties go by frame id, which is to say by name.
 */
#include "querier/graph/callgraph_choice.h"

#include <math.h>

#include "querier/graph/select.h"

enum {
    ENTRY_POINTS_FROM = 80, /* nodes; fewer leave no room to promise them */
    ENTRY_POINT_PARTS = 20, /* a main entry point is the root of one part in so many */
};

/* A function's worth is the share of the profile that forks or joins there, and some more:
 * - self counts several times, so those that do the work come before those that hand it out;
 * - total counts a little, so a wrapper around much of the profile comes before a minor fork;
 * - and it counts in full up to a small share, so any wrapper that can be seen comes before dust.
 */
static const double SELF_WORTH = 3.0, TOTAL_WORTH = 1.0 / 32, VISIBLE_SHARE = 0.002;

struct choice {
    const struct forest *forest;
    const struct forest_side *own;
    const struct tallies *sides;
    const struct ids *used;
    bool *chosen;
    size_t left;
    int64_t *scores; /* of each frame, in this round */
    double *worth;
};

static void take(struct choice *c, uint32_t frame) {
    c->left -= !c->chosen[frame];
    c->chosen[frame] = true;
}

/* Up to `count` more, by their scores. A score of 0 is never taken. */
static bool take_best(struct choice *c, size_t count, struct status *st) {
    uint32_t frames = c->forest->frame_count;
    count = count < c->left ? count : c->left;
    for (uint32_t i = 0; i < frames; i++)
        c->scores[i] = c->chosen[i] ? 0 : c->scores[i];
    int64_t least = INT64_MAX;
    if (!cancel_check_current(st))
        return false;
    if (count && !select_nth_largest(c->scores, frames, count, &least, st))
        return false;
    size_t stop = c->left - count;
    for (uint32_t i = 0; i < frames; i++)
        if (c->scores[i] > least)
            take(c, i);
    for (uint32_t i = 0; least && i < frames && c->left > stop; i++)
        if (c->scores[i] == least)
            take(c, i);
    return true;
}

/* It may be a mere wrapper, which no other round would take. */
static bool take_focused(struct choice *c, const struct regex *focus, struct status *st) {
    const struct frame_tally *now = c->sides[0].frames, *before = c->sides[1].frames;
    for (size_t i = 0; i < c->used->len; i++) {
        uint32_t frame = c->used->at[i];
        struct str name = c->forest->frames[frame]->name;
        if (!cancel_check_current(st))
            return false;
        if (!regex_matches_part(focus, name.ptr, name.len))
            continue;
        c->scores[frame] = now[frame].total.sum;
        if (before && before[frame].total.sum > c->scores[frame])
            c->scores[frame] = before[frame].total.sum;
    }
    return take_best(c, 1, st);
}

static void take_entry_points(struct choice *c) {
    const struct forest_side *own = c->own;
    int64_t framed = c->forest->total - own->self[0];
    int64_t least = framed / ENTRY_POINT_PARTS + (framed % ENTRY_POINT_PARTS != 0);
    memset(c->scores, 0, c->forest->frame_count * sizeof *c->scores);
    for (uint32_t i = 1; least && i < own->ends[0]; i = own->ends[i])
        if ((c->scores[forest_frame(own, i)] += forest_total(own, i)) >= least)
            take(c, forest_frame(own, i));
}

static double share(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

/* Above 0, for a sum of a few shares. */
static int64_t score_of(double worth) {
    return 1 + (int64_t)(worth * 0x1p56);
}

/* A selection of another length changes every value, and one large regression changes every share.
 * What really changed did so in both, so this is the lesser of the two. */
static double change(const struct forest *forest, int64_t value, int64_t baseline) {
    int64_t larger =
        forest->total > forest->baseline_total ? forest->total : forest->baseline_total;
    double in_value = fabs(share(value - baseline, larger));
    double in_share = fabs(share(value, forest->total) - share(baseline, forest->baseline_total));
    return in_value < in_share ? in_value : in_share;
}

static void score_changes(struct choice *c) {
    for (uint32_t i = 0; i < c->forest->frame_count; i++) {
        const struct frame_tally *now = &c->sides[0].frames[i], *before = &c->sides[1].frames[i];
        c->scores[i] = score_of(change(c->forest, now->self, before->self)) - 1;
        c->worth[i] = change(c->forest, now->total.sum, before->total.sum);
    }
}

/* What does not come from a function's main caller joins there, or enters the graph there. What
 * does not go on to its main callee forks there, or ends there. A wrapper has neither. */
static void add_flow(struct choice *c, const struct tallies *side, int64_t whole) {
    double unit = share(1, whole);
    for (uint32_t i = 0; i < c->forest->frame_count; i++) {
        int64_t total = side->frames[i].total.sum;
        double joins = (double)(total - side->main_calls[i].in);
        double forks = (double)(total - side->main_calls[i].out);
        c->worth[i] += unit * (joins + forks + SELF_WORTH * (double)side->frames[i].self +
                               TOTAL_WORTH * (double)total) +
                       fmin(unit * (double)total, VISIBLE_SHARE);
    }
}

static bool choose(struct choice *c, size_t wanted, const struct regex *focus, struct status *st) {
    const struct forest *forest = c->forest;
    size_t quarter = (wanted + 3) / 4;
    if (focus && !take_focused(c, focus, st))
        return false;
    for (uint32_t i = 0; i < forest->frame_count; i++)
        c->scores[i] = c->sides[0].frames[i].self;
    if (!take_best(c, quarter, st))
        return false;
    if (wanted >= ENTRY_POINTS_FROM)
        take_entry_points(c);
    if (forest->sides[FOREST_BASELINE].tree) {
        score_changes(c);
        if (!take_best(c, quarter, st))
            return false;
        add_flow(c, &c->sides[1], forest->baseline_total);
    }
    add_flow(c, &c->sides[0], forest->total);
    memset(c->scores, 0, forest->frame_count * sizeof *c->scores);
    for (size_t i = 0; i < c->used->len; i++)
        c->scores[c->used->at[i]] = score_of(c->worth[c->used->at[i]]);
    return take_best(c, c->left, st);
}

bool callgraph_choose(const struct forest *forest, const struct tallies sides[FOREST_SIDES],
                      size_t wanted, const struct regex *focus, struct ids *frames,
                      struct status *st) {
    size_t first = forest->sides[FOREST_REPAIRED].tree ? FOREST_REPAIRED : FOREST_OWN;
    struct choice c = {forest, &forest->sides[first], sides + first, frames, .left = wanted};
    bool ok = (c.chosen = mem_array(forest->frame_count, sizeof *c.chosen, st)) &&
              (c.scores = mem_array(forest->frame_count, sizeof *c.scores, st)) &&
              (c.worth = mem_array(forest->frame_count, sizeof *c.worth, st)) &&
              choose(&c, wanted, focus, st);
    frames->len = 0;
    for (uint32_t i = 0; ok && i < forest->frame_count; i++)
        if (c.chosen[i])
            frames->at[frames->len++] = i;
    mem_free(c.chosen);
    mem_free(c.scores);
    mem_free(c.worth);
    return ok;
}
