#include "querier/engine/census/level.h"

#include "querier/engine/census/presence.h"

static int64_t length_within(struct time_range times, struct time_range range) {
    struct time_range both = time_range_overlap(times, range);
    if (both.min > both.max)
        return 0;
    return both.max - both.min < INT64_MAX ? both.max - both.min + 1 : INT64_MAX;
}

static bool measure(const struct census *census, struct level *level, struct status *st) {
    struct time_ranges there = {0};
    bool ok = vec_resize(&level->present, census->instances.len, st) &&
              presence_find(census, HOLD_FORWARD, &there, st);
    size_t kept = 0;
    for (size_t i = 0; ok && census->coverage.series && i < census->lives.len; i++) {
        uint32_t instance = census->lives.at[i].instance;
        if (!instance_counts(&census->instances.at[instance]))
            continue;
        level->present.at[instance] += length_within(there.at[i], census->range);
        there.at[kept++] = there.at[i];
    }
    there.len = kept;
    ok = ok && time_ranges_unite(&there, st);
    for (size_t i = 0; ok && i < there.len; i++)
        level->covered += length_within(there.at[i], census->range);
    vec_release(&there);
    return ok;
}

/* The largest weight for 1 under which no sum can overflow. It is a multiple of the most snapshots
 * that any instance has, so that it divides evenly among those. */
static int64_t choose_unit(const struct census *census) {
    int64_t most = 1, largest = (int64_t)((INT64_MAX / 2) / (census->peaks + 1));
    for (size_t i = 0; i < census->instances.len; i++)
        if ((int64_t)census->instances.at[i].inside.rows > most)
            most = (int64_t)census->instances.at[i].inside.rows;
    return largest < most ? most : largest - largest % most;
}

/* An instance with snapshots in the range, and what each would weigh. */
struct sender {
    uint32_t service, instance;
    int64_t each;
};

static int compare_senders(const void *left, const void *right) {
    const struct sender *a = left, *b = right;
    return a->service != b->service ? COMPARE(a->service, b->service) : COMPARE(a->each, b->each);
}

/* A rollup serves only instances of one weight. So those of a service whose weights are within a
 * hundredth of each other, around the median, all take the least of them. */
static void share_weight(struct sender *senders, size_t count) {
    int64_t median = senders[count / 2].each;
    size_t first = 0;
    while (senders[first].each < median - median / 101)
        first++;
    int64_t least = senders[first].each;
    for (size_t i = first; i < count && senders[i].each <= least + least / 100; i++)
        senders[i].each = least;
}

/* At first an instance's whole weight is in `extra`. This spreads it over the snapshots, as `each`.
 * The remainder stays with the last snapshot, so that the weights still add up, and a steady
 * instance reads exactly. */
static bool spread_weights(const struct census *census, struct weight *weights, struct status *st) {
    VEC(struct sender) senders = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < census->instances.len; i++) {
        const struct instance *instance = &census->instances.at[i];
        int64_t rows = (int64_t)instance->inside.rows;
        if (rows)
            ok = vec_push(&senders,
                          ((struct sender){instance->service, i, weights[i].extra / rows}), st);
    }
    ok = ok && cancel_sort(senders.at, senders.len, sizeof *senders.at, compare_senders, st);
    for (size_t first = 0, end = 0; ok && first < senders.len; first = end) {
        while (end < senders.len && senders.at[end].service == senders.at[first].service)
            end++;
        share_weight(senders.at + first, end - first);
    }
    for (size_t i = 0; ok && i < senders.len; i++) {
        struct weight *weight = &weights[senders.at[i].instance];
        weight->each = senders.at[i].each;
        weight->extra -=
            weight->each * (int64_t)census->instances.at[senders.at[i].instance].inside.rows;
    }
    vec_release(&senders);
    return ok;
}

bool level_weigh(const struct census *census, struct level *out, struct status *st) {
    struct weights *weights = &out->weights;
    out->reach = weights->range = census->range;
    weights->unit = choose_unit(census);
    if (!measure(census, out, st) || !vec_resize(weights, out->covered ? out->present.len : 0, st))
        return false;
    for (size_t i = 0; i < weights->len; i++)
        weights->at[i] = (struct weight){
            census->seen.instance_keys.at[i],
            .extra = (int64_t)((wide)weights->unit * out->present.at[i] / out->covered)};
    if (weights->len && !spread_weights(census, weights->at, st))
        return false;
    for (size_t i = 0; i < weights->len; i++) {
        const struct instance *instance = &census->instances.at[i];
        const struct run *last = instance->inside.rows ? &instance->inside : &instance->neighbour;
        struct weight *weight = &weights->at[i];
        if (!weight->extra)
            continue;
        weight->time = last->times.max;
        weight->extra /= (int64_t)last->last_rows;
        time_range_add(&out->reach, (struct time_range){weight->time, weight->time});
    }
    weights_sort(weights);
    return true;
}

void level_release(struct level *level) {
    vec_release(&level->weights);
    vec_release(&level->present);
}
