/* A long gap is a pause only if it is long beside the gaps on both sides of it. Comparing it with
 * the mean gap alone will not do. For a job that runs briefly every hour, the pauses make up most
 * of that mean; and after an instance has slowed down, all of its gaps are above it. */
#include "querier/engine/census/lives.h"

#include "pkg/base/clock.h"

#define SHORTEST_PAUSE CLOCK_MINUTE

int64_t lives_longest_usual_gap(const struct run *all) {
    wide span = all->times.max - all->times.min;
    wide gap = all->rows > 1 ? span * 3 / 2 / (all->rows - 1) : 0;
    return gap < SHORTEST_PAUSE ? SHORTEST_PAUSE : gap > INT64_MAX ? INT64_MAX : (int64_t)gap;
}

struct stretches {
    const struct run *at;
    size_t len;
};

enum direction { EARLIER = -1, LATER = 1 };

static int64_t mean_gap(const struct run *run) {
    return run->rows > 1 ? (run->times.max - run->times.min) / (int64_t)(run->rows - 1) : 0;
}

/* From stretch `i` to its neighbour; 0 if it has none. */
static int64_t gap_from(struct stretches all, size_t i, enum direction direction) {
    size_t later = direction == LATER ? i + 1 : i;
    return later && later < all.len ? all.at[later].times.min - all.at[later - 1].times.max : 0;
}

static int64_t next_gap(struct stretches all, size_t i, enum direction direction) {
    int64_t within = mean_gap(&all.at[i]);
    return within ? within : gap_from(all, i, direction);
}

/* The usual gap from stretch `i` on. One long gap after a lone profile may be another pause, so it
 * takes two. */
static int64_t pace_from(struct stretches all, size_t i, enum direction direction) {
    int64_t gap = next_gap(all, i, direction);
    if (!gap || mean_gap(&all.at[i]))
        return gap;
    int64_t second = next_gap(all, direction == LATER ? i + 1 : i - 1, direction);
    return second && second < gap ? second : gap;
}

static bool pauses_before(struct stretches all, size_t i) {
    int64_t before = pace_from(all, i - 1, EARLIER), after = pace_from(all, i, LATER);
    return (wide)gap_from(all, i, EARLIER) * 2 > (wide)(before > after ? before : after) * 5;
}

bool lives_find(uint32_t instance, const struct run *stretches, size_t count, struct lives *out,
                struct status *st) {
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && !pauses_before((struct stretches){stretches, count}, end);)
            end++;
        struct stretches own = {stretches + first, end - first};
        struct life life = {instance,
                            {stretches[first].times.min, stretches[end - 1].times.max},
                            next_gap(own, 0, LATER),
                            next_gap(own, own.len - 1, EARLIER)};
        if (!vec_push(out, life, st))
            return false;
    }
    return true;
}
