/* An instance's value is steady from one of its steps to the next, so it is added to a run of steps
 * at once, as a difference at each end. The cost follows the number of sums and of points, however
 * fine the grid. Sums are integers, in fractions of the unit times milliseconds. */
#include "querier/engine/census/level_series.h"

#include "querier/engine/census/presence.h"
#include "querier/engine/census/snapshots.h"

enum { FRACTION_BITS = 20 };

/* For each step, how much more it has than the one before. */
struct area {
    VEC_OF(wide);
};

struct leveller {
    struct grid *grid;
    const struct census *census;
    struct time_ranges there; /* for each life, in milliseconds */
    struct snapshots selected;
    struct snapshots own; /* empty if each instance has only one series, which is selected */
    struct ids own_ends;  /* of each instance's strands */
    VEC(int64_t) steps;   /* the ends of those that get points, ascending */

    /* Of the group whose turn it is. */
    struct area values, times;
    struct time_ranges group_there;
    struct step_sums sums, counts;
};

static size_t first_step_from(const struct leveller *l, int64_t time) {
    size_t low = 0, high = l->steps.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (l->steps.at[middle] < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The steps from `first` up to `end`, which a range of time meets. */
struct stretch {
    struct time_range times;
    size_t first, end;
};

static struct stretch stretch_of(const struct leveller *l, struct time_range times) {
    int64_t step = l->grid->query->over_time.step;
    struct stretch stretch = {times, first_step_from(l, times.min), first_step_from(l, times.max)};
    stretch.end += stretch.end < l->steps.len && l->steps.at[stretch.end] - times.max < step;
    return stretch;
}

static int64_t overlap(const struct leveller *l, size_t step, struct time_range times) {
    int64_t end = l->steps.at[step], length = l->grid->query->over_time.step;
    struct time_range both = time_range_overlap(times, (struct time_range){end - length + 1, end});
    return both.max - both.min + 1;
}

static bool add_to_steps(struct area *area, size_t first, size_t end, wide value, int64_t length,
                         struct status *st) {
    return first >= end ||
           (!__builtin_mul_overflow(value, length, &value) &&
            !__builtin_add_overflow(area->at[first], value, &area->at[first]) &&
            !__builtin_sub_overflow(area->at[end], value, &area->at[end])) ||
           tree_overflow(st);
}

/* Only the first and the last step of a stretch can be partly outside it. */
static bool add_area(const struct leveller *l, struct area *area, const struct stretch *stretch,
                     size_t first, size_t end, wide value, struct status *st) {
    if (first < end && first == stretch->first) {
        if (!add_to_steps(area, first, first + 1, value, overlap(l, first, stretch->times), st))
            return false;
        first++;
    }
    if (first < end && end == stretch->end) {
        end--;
        if (!add_to_steps(area, end, end + 1, value, overlap(l, end, stretch->times), st))
            return false;
    }
    return add_to_steps(area, first, end, value, l->grid->query->over_time.step, st);
}

static wide mean_of(const struct step_sum *step_sum) {
    wide sum = (wide)step_sum->sum << FRACTION_BITS;
    return step_sum->count == 1 ? sum : sum / step_sum->count;
}

/* A step with no snapshot takes the next one of the life, or else its last. */
static bool add_life(struct leveller *l, size_t life, size_t *next, struct status *st) {
    const struct step_sums *step_sums = &l->sums;
    struct stretch stretch = stretch_of(l, l->there.at[life]);
    struct time_range sent = l->census->lives.at[life].times;
    int64_t first = snapshots_step_of(l->grid, sent.min);
    int64_t last = snapshots_step_of(l->grid, sent.max);
    while (*next < step_sums->len && step_sums->at[*next].time < first)
        ++*next;
    size_t step = stretch.first;
    for (size_t i = *next; i < step_sums->len && step_sums->at[i].time <= last; *next = i++) {
        size_t end = stretch.end;
        if (i + 1 < step_sums->len && step_sums->at[i + 1].time <= last) {
            end = step < end && l->steps.at[step] == step_sums->at[i].time
                      ? step + 1
                      : first_step_from(l, step_sums->at[i].time + 1);
            end = end < step ? step : end > stretch.end ? stretch.end : end;
        }
        if (!add_area(l, &l->values, &stretch, step, end, mean_of(&step_sums->at[i]), st))
            return false;
        step = end;
    }
    return step == stretch.first || vec_push(&l->group_there, stretch.times, st);
}

/* The instance's own series knows how many snapshots a step had, also of those in which the group
 * has nothing. */
static bool count_snapshots(struct leveller *l, uint32_t instance, struct status *st) {
    uint32_t first = instance ? l->own_ends.at[instance - 1] : 0;
    if (!snapshots_join(&l->own, l->own.strands.at + first, l->own_ends.at[instance] - first,
                        &l->counts, st))
        return false;
    for (size_t i = 0, j = 0; i < l->counts.len; i++) {
        struct step_sum *step_sum = &l->counts.at[i];
        while (j < l->sums.len && l->sums.at[j].time < step_sum->time)
            j++;
        step_sum->sum =
            j < l->sums.len && l->sums.at[j].time == step_sum->time ? l->sums.at[j].sum : 0;
    }
    struct step_sums sums = l->sums;
    l->sums = l->counts;
    l->counts = sums;
    return true;
}

static bool add_instance(struct leveller *l, uint32_t id, const struct strand *strands,
                         size_t count, struct status *st) {
    const struct instance *instance = &l->census->instances.at[id];
    if (!instance_counts(instance))
        return true;
    if (!snapshots_join(&l->selected, strands, count, &l->sums, st) ||
        (l->own_ends.len && !count_snapshots(l, id, st)))
        return false;
    for (size_t i = 0, next = 0; i < instance->life_count; i++)
        if (!add_life(l, instance->first_life + i, &next, st))
            return false;
    return true;
}

/* Leaves the areas empty. */
static bool end_group(struct leveller *l, uint32_t group, struct level_points *out,
                      struct status *st) {
    struct time_ranges *there = &l->group_there;
    if (!time_ranges_unite(there, st))
        return false;
    for (size_t i = 0; i < there->len; i++) {
        struct stretch s = stretch_of(l, there->at[i]);
        if (!add_area(l, &l->times, &s, s.first, s.end, (wide)1 << FRACTION_BITS, st))
            return false;
    }
    wide value = 0, time = 0;
    for (size_t i = 0, step = 0; i < there->len; i++) {
        struct stretch s = stretch_of(l, there->at[i]);
        for (step = step > s.first ? step : s.first; step <= s.end; step++) {
            value += l->values.at[step];
            time += l->times.at[step];
            l->values.at[step] = l->times.at[step] = 0;
            if (!time)
                continue;
            double level = (double)((long double)value / (long double)time);
            if (!cancel_step(0, st) ||
                !vec_push(out, ((struct level_point){group, l->steps.at[step], level}), st))
                return false;
        }
    }
    there->len = 0;
    return true;
}

/* Without groups, the instances of whose samples nothing was selected are there too, with 0. */
static bool add_unselected(struct leveller *l, struct status *st) {
    const struct strand *next = l->selected.strands.at, *end = next + l->selected.strands.len;
    for (uint32_t id = 0; id < l->own_ends.len; id++) {
        while (next < end && next->instance < id)
            next++;
        if ((next == end || next->instance != id) && !add_instance(l, id, next, 0, st))
            return false;
    }
    return true;
}

static bool add_groups(struct leveller *l, struct level_points *out, struct status *st) {
    const struct strand *strands = l->selected.strands.at;
    size_t count = l->selected.strands.len;
    if (!vec_resize(&l->values, l->steps.len + 1, st) ||
        !vec_resize(&l->times, l->steps.len + 1, st) ||
        (count && !l->grid->query->group_by.len && !add_unselected(l, st)))
        return false;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strands[end].group == strands[first].group &&
               strands[end].instance == strands[first].instance)
            end++;
        bool ends_group = end == count || strands[end].group != strands[first].group;
        if (!add_instance(l, strands[first].instance, &strands[first], end - first, st) ||
            (ends_group && !end_group(l, strands[first].group, out, st)))
            return false;
    }
    return true;
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static bool list_steps(struct leveller *l, struct status *st) {
    const struct step_sums *step_sums =
        l->own_ends.len ? &l->own.step_sums : &l->selected.step_sums;
    const struct query_side *side = &l->grid->query->current;
    struct numtab seen = {0};
    bool ok = true;
    uint32_t id = 0;
    for (size_t i = 0; ok && i < step_sums->len; i++) {
        int64_t time = step_sums->at[i].time;
        if (id + 1 < seen.len && seen.at[id + 1] == (uint64_t)time) /* as in the strand before */
            id++;
        else if (side->start <= time && time <= side->end)
            ok = cancel_step(0, st) && numtab_intern(&seen, (uint64_t)time, &id, st);
    }
    ok = ok && vec_resize(&l->steps, seen.len, st);
    for (size_t i = 0; ok && i < seen.len; i++)
        l->steps.at[i] = (int64_t)seen.at[i];
    numtab_release(&seen);
    return ok && cancel_sort(l->steps.at, l->steps.len, sizeof *l->steps.at, compare_times, st);
}

static bool read_own(struct leveller *l, const struct selection *selection, struct status *st) {
    struct selector selector = {0};
    struct selection wider;
    bool ok = census_widen(l->census, selection, &selector, &wider, st) &&
              snapshots_read(&l->own, l->grid, l->census, &wider, NULL, true, st) &&
              vec_resize(&l->own_ends, l->census->instances.len, st);
    for (size_t i = 0; ok && i < l->own.strands.len; i++)
        l->own_ends.at[l->own.strands.at[i].instance]++;
    for (size_t i = 1; ok && i < l->own_ends.len; i++)
        l->own_ends.at[i] += l->own_ends.at[i - 1];
    vec_release(&selector);
    return ok;
}

static bool read_snapshots(struct leveller *l, const struct view *view, struct status *st) {
    const struct census *census = l->census;
    struct time_range range = census->range;
    for (size_t i = 0; i < census->instances.len; i++) {
        const struct instance *instance = &census->instances.at[i];
        int64_t time = instance->neighbour.times.max;
        if (!instance->inside.rows && instance_counts(instance))
            time_range_add(&range, (struct time_range){time, time});
    }
    struct selection selection = l->grid->selection;
    selection.start = range.min;
    selection.end = range.max;
    return snapshots_read(&l->selected, l->grid, census, &selection, view, false, st) &&
           (!census->seen.sample_labels.len || read_own(l, &selection, st));
}

static bool find_presence(struct leveller *l, struct status *st) {
    if (!presence_find(l->census, HOLD_BACKWARD, &l->there, st))
        return false;
    for (size_t i = 0; i < l->there.len; i++) {
        struct time_range *times = &l->there.at[i];
        times->max /= CLOCK_MILLISECOND;
        times->min = (times->min - 1) / CLOCK_MILLISECOND + 1;
        times->min = times->min < times->max ? times->min : times->max;
    }
    return true;
}

bool level_series(struct grid *grid, const struct census *census, const struct view *view,
                  struct level_points *out, struct status *st) {
    struct leveller l = {.grid = grid, .census = census};
    bool ok = !census->coverage.series || (find_presence(&l, st) && read_snapshots(&l, view, st) &&
                                           list_steps(&l, st) && add_groups(&l, out, st));
    vec_release(&l.there);
    snapshots_release(&l.selected);
    snapshots_release(&l.own);
    vec_release(&l.own_ends);
    vec_release(&l.steps);
    vec_release(&l.values);
    vec_release(&l.times);
    vec_release(&l.group_there);
    vec_release(&l.sums);
    vec_release(&l.counts);
    return ok;
}
