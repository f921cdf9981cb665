/* A period is a time in which some instance is always there. Instances send at different moments of
 * their intervals. So one whose first profile comes within an interval of its period's first was
 * there from the start, and likewise at the end. Otherwise steady instances would seem to come and
 * go at the edges of every range. */
#include "querier/engine/census/presence.h"

#include "pkg/codec/when.h"

/* The life's interval at the end from which it is extended: its last going forward, and its first
 * going backward. */
static int64_t interval_of(const struct census *census, uint32_t i, enum hold hold) {
    const struct life *life = &census->lives.at[i];
    int64_t own = hold == HOLD_FORWARD ? life->last_interval : life->first_interval;
    return own ? own : census->instances.at[life->instance].interval;
}

static struct time_range held(struct time_range times, int64_t interval, enum hold hold) {
    return hold == HOLD_FORWARD ? (struct time_range){times.min, when_add(times.max, interval - 1)}
                                : (struct time_range){times.min - (interval - 1), times.max};
}

/* The life, extended by one interval, but not into the instance's life before or after it. Only a
 * guessed interval can be that long. */
static struct time_range held_life(const struct census *census, uint32_t i, enum hold hold) {
    const struct life *life = &census->lives.at[i];
    struct time_range times = held(life->times, interval_of(census, i, hold), hold);
    if (i && life[-1].instance == life->instance && times.min <= life[-1].times.max)
        times.min = life[-1].times.max + 1;
    if (i + 1 < census->lives.len && life[1].instance == life->instance &&
        times.max >= life[1].times.min)
        times.max = life[1].times.min - 1;
    return times;
}

static int compare_starts(const void *a, const void *b, void *lives) {
    const struct time_range *at = lives;
    return COMPARE(at[*(const uint32_t *)a].min, at[*(const uint32_t *)b].min);
}

static bool is_first_life(const struct census *census, uint32_t i, struct time_range sent) {
    const struct life *life = &census->lives.at[i];
    return life->times.min - interval_of(census, i, HOLD_BACKWARD) < sent.min &&
           !(i && life[-1].instance == life->instance && life[-1].times.max >= sent.min);
}

static bool is_last_life(const struct census *census, uint32_t i, struct time_range sent) {
    const struct life *life = &census->lives.at[i];
    return life->times.max > sent.max - interval_of(census, i, HOLD_FORWARD) &&
           !(i + 1 < census->lives.len && life[1].instance == life->instance &&
             life[1].times.min <= sent.max);
}

/* Extends the period by the shortest interval of the lives at its edge, and the lives that are near
 * an end of it to that end. */
static void settle_period(const struct census *census, const uint32_t *lives, size_t count,
                          enum hold hold, struct time_range *there) {
    struct time_range sent = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < count; i++)
        time_range_add(&sent, census->lives.at[lives[i]].times);
    int64_t shortest = INT64_MAX;
    struct time_range reach = TIME_RANGE_EMPTY;
    for (size_t i = 0; i < count; i++) {
        bool at_edge = hold == HOLD_FORWARD ? is_last_life(census, lives[i], sent)
                                            : is_first_life(census, lives[i], sent);
        if (at_edge && interval_of(census, lives[i], hold) < shortest)
            shortest = interval_of(census, lives[i], hold);
        time_range_add(&reach, there[lives[i]]);
    }
    struct time_range period = time_range_overlap(held(sent, shortest, hold), reach);
    for (size_t i = 0; i < count; i++) {
        if (is_first_life(census, lives[i], sent))
            there[lives[i]].min = period.min;
        if (is_last_life(census, lives[i], sent))
            there[lives[i]].max = period.max;
    }
}

bool presence_find(const struct census *census, enum hold hold, struct time_ranges *out,
                   struct status *st) {
    size_t count = census->lives.len;
    struct ids order = {0};
    bool ok = vec_resize(out, count, st) && vec_resize(&order, count, st);
    struct time_range *there = out->at;
    for (uint32_t i = 0; ok && i < count; i++)
        there[order.at[i] = i] = held_life(census, i, hold);
    ok = ok && cancel_sort_with(order.at, count, sizeof *order.at, compare_starts, there, st);
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        int64_t reach = there[order.at[first]].max;
        for (; end < count && there[order.at[end]].min - 1 <= reach; end++)
            reach = there[order.at[end]].max > reach ? there[order.at[end]].max : reach;
        settle_period(census, order.at + first, end - first, hold, there);
    }
    vec_release(&order);
    return ok;
}

static int compare_ranges(const void *a, const void *b) {
    return COMPARE(((const struct time_range *)a)->min, ((const struct time_range *)b)->min);
}

bool time_ranges_unite(struct time_ranges *ranges, struct status *st) {
    if (!cancel_sort(ranges->at, ranges->len, sizeof *ranges->at, compare_ranges, st))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->len; i++)
        if (kept && ranges->at[i].min <= ranges->at[kept - 1].max)
            time_range_add(&ranges->at[kept - 1], ranges->at[i]);
        else
            ranges->at[kept++] = ranges->at[i];
    ranges->len = kept;
    return true;
}
