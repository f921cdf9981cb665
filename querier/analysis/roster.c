#include "querier/analysis/roster.h"

#include <math.h>

#include "querier/analysis/fit.h"
#include "querier/engine/census/keys.h"

enum { ENOUGH_STEPS = 12 };

/* A summary of the profiles of one series. */
struct sender {
    uint32_t member;
    bool is_own;
    uint64_t rows, stated_rows; /* the second have a duration */
    struct time_range times;
};

/* The profiles are read twice: for the members and their times, which tell the steps, and then for
 * the cells. A member's profiles are counted in one of its series, the witness. */
struct taker {
    struct roster *roster;
    struct str tenant;
    bool is_level;
    struct keys series_keys, member_keys;
    VEC(struct sender) senders;
    struct ids witnesses; /* of each member */
    VEC(int64_t) totals;  /* of each cell; whole numbers add up the same in any order */
    VEC(wide) durations;
};

static bool copy_own_labels(struct labels labels, struct arena *arena, struct labels *out,
                            struct status *st) {
    struct str of_samples = labels_get(labels, STR(LABEL_SAMPLE_LABELS));
    struct label *copies = arena_array(arena, labels.len, sizeof *copies, st);
    *out = (struct labels){copies, 0};
    for (size_t i = 0; copies && i < labels.len; i++) {
        const struct label *label = &labels.at[i];
        if (str_is(label->name, LABEL_SAMPLE_LABELS) ||
            instance_lists_label(of_samples, label->name))
            continue;
        struct label *copy = &copies[out->len++];
        if (!arena_str(arena, label->name, &copy->name, st) ||
            !arena_str(arena, label->value, &copy->value, st))
            return false;
    }
    return copies != NULL;
}

static bool add_sender(struct taker *t, struct labels labels, struct status *st) {
    struct roster *roster = t->roster;
    struct member member = {.key = instance_key(t->tenant, labels), .times = TIME_RANGE_EMPTY};
    struct sender sender = {.is_own = !labels_get(labels, STR(LABEL_SAMPLE_LABELS)).len,
                            .times = TIME_RANGE_EMPTY};
    if (!keys_add(&t->member_keys, &member.key, &sender.member, st))
        return false;
    if (sender.member == roster->members.len &&
        !(copy_own_labels(labels, &roster->arena, &member.labels, st) &&
          vec_push(&roster->members, member, st)))
        return false;
    return vec_push(&t->senders, sender, st);
}

static struct sender *find_sender(struct taker *t, struct labels labels, struct status *st) {
    struct hash128 key = instance_series_key(t->tenant, labels);
    uint32_t id;
    if (!keys_add(&t->series_keys, &key, &id, st) ||
        (id == t->senders.len && !add_sender(t, labels, st)))
        return NULL;
    return &t->senders.at[id];
}

static bool note_times(void *arg, struct labels labels, const struct point *points, size_t count,
                       struct status *st) {
    struct sender *sender = find_sender(arg, labels, st);
    for (size_t i = 0; sender && i < count; i++) {
        time_range_add(&sender->times, (struct time_range){points[i].time, points[i].time});
        sender->rows++;
        sender->stated_rows += points[i].duration > 0;
    }
    return sender != NULL;
}

static struct instance_witness as_witness(const struct taker *t, uint32_t series) {
    const struct sender *sender = &t->senders.at[series];
    return (struct instance_witness){sender->is_own, sender->rows, t->series_keys.at[series]};
}

static int compare_members(const void *a, const void *b) {
    return labels_compare(((const struct member *)a)->labels, ((const struct member *)b)->labels);
}

/* Also gives them their witnesses and their times. */
static bool sort_members(struct taker *t, struct status *st) {
    struct roster *roster = t->roster;
    size_t count = roster->members.len;
    struct ids places = {0};
    for (uint32_t i = 0; i < count; i++)
        roster->members.at[i].first_cell = i;
    bool ok = vec_resize(&places, count, st) && vec_resize(&t->witnesses, count, st) &&
              cancel_sort(roster->members.at, count, sizeof(struct member), compare_members, st);
    for (uint32_t i = 0; ok && i < count; i++) {
        places.at[roster->members.at[i].first_cell] = i;
        t->witnesses.at[i] = UINT32_MAX;
    }
    for (uint32_t i = 0; ok && i < t->senders.len; i++) {
        struct sender *sender = &t->senders.at[i];
        sender->member = places.at[sender->member];
        uint32_t *witness = &t->witnesses.at[sender->member];
        if (*witness == UINT32_MAX ||
            instance_is_better_witness(as_witness(t, i), as_witness(t, *witness)))
            *witness = i;
        time_range_add(&roster->members.at[sender->member].times, sender->times);
        time_range_add(&roster->times, sender->times);
    }
    vec_release(&places);
    return ok;
}

/* Samples that have times of their own lie in rows with no duration, beside their profile's. */
static uint64_t profiles_of(const struct sender *witness) {
    return witness->stated_rows ? witness->stated_rows : witness->rows;
}

static bool guess_intervals(struct taker *t, struct status *st) {
    struct roster *roster = t->roster;
    double *known = mem_array(roster->members.len, sizeof *known, st);
    if (!known)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < roster->members.len; i++) {
        const struct sender *witness = &t->senders.at[t->witnesses.at[i]];
        if (profiles_of(witness) > 1 && witness->times.max > witness->times.min)
            known[count++] = ((double)witness->times.max - (double)witness->times.min) /
                             (double)(profiles_of(witness) - 1);
    }
    roster->interval = count ? (int64_t)fmin(fit_median(known, count), CLOCK_DAY) : CLOCK_MINUTE;
    mem_free(known);
    return true;
}

/* Steps start again at midnight, as the store's rollups do. */
static wide next_cut(int64_t time, int64_t width) {
    int64_t span = width < CLOCK_DAY ? CLOCK_DAY : width;
    wide midnight = time - ((time % span) + span) % span;
    wide next = midnight + ((time - midnight) / width + 1) * width;
    return next < midnight + span ? next : midnight + span;
}

static bool try_width(struct roster *roster, int64_t width) {
    roster->width = width;
    roster->step_count = 1;
    for (wide cut = next_cut(roster->times.min, width); cut <= roster->times.max;
         cut = next_cut((int64_t)cut, width)) {
        if (roster->step_count == ROSTER_MOST_STEPS)
            return false;
        roster->cuts[roster->step_count++ - 1] = (int64_t)cut;
    }
    return true;
}

/* Takes the shortest steps of which there are few enough. They are made about as long as the time
 * between profiles, unless that would leave too few of them. */
static void choose_steps(struct roster *roster) {
    int64_t width = 15 * CLOCK_SECOND;
    while (!try_width(roster, width) ||
           (width < roster->interval - roster->interval / 8 &&
            (roster->step_count > 4 * ENOUGH_STEPS || 4 * width <= roster->interval)))
        width = width == 256 * CLOCK_MINUTE ? CLOCK_DAY : 4 * width;
}

bool roster_add_cells(struct roster *roster, uint32_t id, struct status *st) {
    struct member *member = &roster->members.at[id];
    member->first_step = time_cuts_step(roster_cuts(roster), member->times.min);
    member->first_cell = (uint32_t)roster->cells.len;
    member->cell_count =
        time_cuts_step(roster_cuts(roster), member->times.max) - member->first_step + 1;
    if (roster->cells.len > INT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a service has too many instances");
    for (uint32_t i = 0; i < member->cell_count; i++) {
        struct cell cell = {id, member->first_step + i, .times = TIME_RANGE_EMPTY};
        if (!vec_push(&roster->cells, cell, st))
            return false;
    }
    return true;
}

static bool note_profiles(void *arg, struct labels labels, const struct point *points, size_t count,
                          struct status *st) {
    struct taker *t = arg;
    size_t known = t->senders.len;
    const struct sender *sender = find_sender(t, labels, st);
    if (!sender)
        return false;
    if (t->senders.len > known)
        return status_fail(st, STATUS_INTERNAL, "a series appeared within one snapshot");
    const struct member *member = &t->roster->members.at[sender->member];
    bool is_witness = sender == &t->senders.at[t->witnesses.at[sender->member]];
    struct time_cuts cuts = roster_cuts(t->roster);
    struct time_range step_times = TIME_RANGE_EMPTY;
    uint32_t at = 0;
    for (const struct point *point = points; point < points + count; point++) {
        if (!time_range_has(member->times, point->time))
            continue;
        if (!time_range_has(step_times, point->time)) {
            uint32_t step = time_cuts_step(cuts, point->time);
            step_times = time_cuts_range(cuts, step);
            at = member_cell(member, step);
        }
        if (!tree_add_value(&t->totals.at[at], point->value, st))
            return false;
        if (!is_witness || (sender->stated_rows && !point->duration))
            continue;
        struct cell *cell = &t->roster->cells.at[at];
        time_range_add(&cell->times, (struct time_range){point->time, point->time});
        cell->profiles++;
        t->durations.at[at] += point->duration;
    }
    return true;
}

/* The time from the profile before the cell's to its last, over their number; 0 for the first. */
static size_t find_paces(const struct cell *cells, size_t count, double *paces) {
    size_t known = 0;
    const struct cell *before = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = &cells[i];
        uint32_t gaps = cell->profiles - (cell->profiles && !before);
        int64_t from = before ? before->times.max : cell->times.min;
        paces[i] = gaps ? ((double)cell->times.max - (double)from) / gaps : 0;
        known += paces[i] > 0;
        before = cell->profiles ? cell : before;
    }
    return known;
}

static void finish_member(const struct taker *t, struct member *member) {
    struct cell *cells = &t->roster->cells.at[member->first_cell];
    double paces[ROSTER_MOST_STEPS], known[ROSTER_MOST_STEPS];
    member->interval = t->roster->interval;
    if (find_paces(cells, member->cell_count, paces)) {
        size_t count = 0;
        for (size_t i = 0; i < member->cell_count; i++)
            if (paces[i] > 0)
                known[count++] = paces[i];
        member->interval = (int64_t)fmin(fit_median(known, count), CLOCK_DAY);
    }
    double interval = (double)member->interval;
    for (size_t i = 0; i < member->cell_count; i++) {
        struct cell *cell = &cells[i];
        wide stated = t->is_level ? 0 : t->durations.at[member->first_cell + i];
        cell->total = (double)t->totals.at[member->first_cell + i];
        cell->seconds = (stated ? (double)stated : cell->profiles * interval) / CLOCK_SECOND;
        cell->is_off_beat =
            paces[i] > 0 && fabs(paces[i] - interval) * cell->profiles > 0.1 * interval;
    }
}

static bool take(struct taker *t, const struct reader *reader, const struct selection *selection,
                 struct status *st) {
    struct roster *roster = t->roster;
    struct point_visitor visitor = {.visit = note_times, .arg = t, .with_zeros = true};
    if (!read_points(reader, selection, NULL, visitor, st))
        return false;
    if (!roster->members.len)
        return true;
    if (!sort_members(t, st) || !guess_intervals(t, st))
        return false;
    choose_steps(roster);
    for (uint32_t i = 0; i < roster->members.len; i++)
        if (!roster_add_cells(roster, i, st))
            return false;
    visitor.visit = note_profiles;
    if (!vec_resize(&t->totals, roster->cells.len, st) ||
        !vec_resize(&t->durations, roster->cells.len, st) ||
        !read_points(reader, selection, NULL, visitor, st))
        return false;
    for (size_t i = 0; i < roster->members.len; i++)
        finish_member(t, &roster->members.at[i]);
    return true;
}

bool roster_take(const struct reader *reader, const struct selection *selection, bool is_level,
                 struct roster *out, struct status *st) {
    *out = (struct roster){.times = TIME_RANGE_EMPTY};
    struct taker t = {out, selection->tenants[0], .is_level = is_level};
    bool ok = take(&t, reader, selection, st);
    keys_release(&t.series_keys);
    keys_release(&t.member_keys);
    vec_release(&t.senders);
    vec_release(&t.witnesses);
    vec_release(&t.totals);
    vec_release(&t.durations);
    return ok;
}

void roster_release(struct roster *roster) {
    vec_release(&roster->members);
    vec_release(&roster->cells);
    arena_release(&roster->arena);
}

double roster_seconds(const struct roster *roster) {
    struct time_range steps[ROSTER_MOST_STEPS];
    for (size_t i = 0; i < roster->step_count; i++)
        steps[i] = TIME_RANGE_EMPTY;
    double most = 0;
    for (size_t i = 0; i < roster->cells.len; i++) {
        const struct cell *cell = &roster->cells.at[i];
        time_range_add(&steps[cell->step], cell->times);
        most = fmax(most, cell->profiles ? cell->seconds / cell->profiles : 0);
    }
    double time = 0, interval = (double)roster->interval, last = NAN;
    for (const struct time_range *step = steps; step < steps + roster->step_count; step++) {
        if (step->min > step->max)
            continue;
        double gap = (double)step->min - last;
        time += (double)step->max - (double)step->min + (gap <= 3 * interval ? gap : interval);
        last = (double)step->max;
    }
    return roster->times.min == roster->times.max ? most : time / CLOCK_SECOND;
}
