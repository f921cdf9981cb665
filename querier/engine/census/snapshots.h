/* The snapshots of a selection, added up by instance, group and step of a grid. */
#ifndef ENGINE_CENSUS_SNAPSHOTS_H
#define ENGINE_CENSUS_SNAPSHOTS_H
#include "querier/engine/census/census.h"
#include "querier/engine/grid.h"

/* The profiles of one step. */
struct step_sum {
    int64_t time; /* at which the step ends, in milliseconds; it may lie outside the grid */
    int64_t sum, count;
};

struct step_sums {
    VEC_OF(struct step_sum);
};

/* A run of `step_sums` that are of one instance in one group, in order of time. */
struct strand {
    uint32_t group, instance;
    size_t first, count;
};

struct snapshots { /* {0} is empty */
    struct step_sums step_sums;
    VEC(struct strand) strands; /* by group, then instance, then their first time */
};

/* The first time of the grid, extended both ways, at or after one in nanoseconds. */
int64_t snapshots_step_of(const struct grid *grid, int64_t time);

/* Groups are numbered in the grid. With `only_own`, it reads only each instance's own series, and
 * its group is 0. Unless `view` is NULL, only the stacks that it keeps count. Release them either
 * way. */
bool snapshots_read(struct snapshots *out, struct grid *grid, const struct census *census,
                    const struct selection *selection, const struct view *view, bool only_own,
                    struct status *st);

/* Replaces `out` by the sums of those strands: in order of time, and one for each step. */
bool snapshots_join(const struct snapshots *snapshots, const struct strand *strands, size_t count,
                    struct step_sums *out, struct status *st);

void snapshots_release(struct snapshots *snapshots);
#endif
