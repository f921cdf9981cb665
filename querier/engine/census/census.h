/* Which instances a selection has, and when each was there. Levels, comparisons and the coverage of
 * an answer all rest on it. It depends on the profiles' times alone, and not on how they lie in
 * slices. docs/answers.md states the rules. */
#ifndef ENGINE_CENSUS_CENSUS_H
#define ENGINE_CENSUS_CENSUS_H
#include "pkg/model/coverage.h"
#include "querier/engine/census/lives.h"
#include "querier/engine/census/sightings.h"

struct instance {
    uint32_t service;
    uint32_t witness;  /* the series that tells when it was there */
    struct run inside; /* its rows within the selection's range */
    /* Its last row before the range, else its first after it; only those near it are looked for. */
    struct run neighbour;

    int64_t interval; /* the usual time between its profiles */
    bool is_regular;  /* its own profiles show that interval, and not its service's */
    bool is_guessed;  /* nothing shows the interval, so its time is not in the coverage */
    size_t first_life, life_count;
};

struct census { /* {0} is empty */
    struct time_range range;
    bool looked_around; /* lives reach beyond the range */
    struct sightings seen;
    VEC(struct instance) instances; /* numbered as in `seen` */
    struct lives lives;             /* by instance, then time */
    wide peaks;                     /* the largest row of each selected series, added up */
    struct coverage coverage;       /* for a level, the caller replaces its seconds */
};

enum census_use {
    CENSUS_COVERAGE,
    CENSUS_COMPARISON, /* slower, and right also for data without LABEL_SAMPLE_LABELS */
    CENSUS_LEVEL,
};

/* Release it either way. */
bool census_take(const struct reader *reader, const struct selection *selection,
                 enum census_use use, struct census *out, struct status *st);
void census_release(struct census *census);

/* The nanoseconds that an instance's profiles cover. One with no duration covers the interval. */
static inline wide instance_covered(const struct instance *instance) {
    return instance->inside.stated + (wide)instance->inside.unstated * instance->interval;
}

/* Whether the instance counts in a level. One with no snapshot in the range does so only if it has
 * a known interval, and a snapshot near the range. */
static inline bool instance_counts(const struct instance *instance) {
    return instance->inside.rows || (instance->is_regular && instance->neighbour.rows);
}

/* The selection without the matchers on labels that the census saw come from samples. It selects
 * every instance's own series, and perhaps more. *selector borrows their content, and its vector
 * is the caller's to release either way. */
bool census_widen(const struct census *census, const struct selection *selection,
                  struct selector *selector, struct selection *out, struct status *st);
#endif
