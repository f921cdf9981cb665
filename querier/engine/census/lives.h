/* Dividing one instance's profiles into lives, at the gaps in which it was not there. */
#ifndef ENGINE_CENSUS_LIVES_H
#define ENGINE_CENSUS_LIVES_H
#include "pkg/base/vec.h"
#include "source/run.h"

/* A time in which an instance sent profiles without a pause. */
struct life {
    uint32_t instance;
    struct time_range times; /* of its first and its last profile */
    /* The usual time between its profiles at either end; 0 if they all have one time. */
    int64_t first_interval, last_interval;
};

struct lives {
    VEC_OF(struct life);
};

/* The longest gap that is certainly no pause, for an instance whose profiles `all` sums up. */
int64_t lives_longest_usual_gap(const struct run *all);

/* `stretches` are all its profiles in order, divided at each longer gap than that. It appends. */
bool lives_find(uint32_t instance, const struct run *stretches, size_t count, struct lives *out,
                struct status *st);
#endif
