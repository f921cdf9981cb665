/* A run sums up consecutive profiles of one series. It tells when the series sent profiles, without
 * a point for each. */
#ifndef SOURCE_RUN_H
#define SOURCE_RUN_H
#include "pkg/base/wide.h"
#include "pkg/model/time_range.h"

struct run { /* {0} is empty */
    struct time_range times;
    int64_t longest_gap; /* between two of its rows */
    int64_t peak;        /* the largest value of a row */
    uint64_t rows;
    uint64_t last_rows; /* those at its latest time */
    uint64_t unstated;  /* those with no duration */
    wide stated;        /* the others' durations, added up */
};

/* Whether a row of that time, which is not before the run's latest, is too far from it. */
static inline bool run_ends_before(const struct run *run, int64_t time, int64_t longest_gap) {
    return run->rows && time - run->times.max > longest_gap;
}

static inline void run_add(struct run *run, int64_t time, int64_t duration, int64_t value) {
    if (!run->rows++)
        run->times = (struct time_range){time, time};
    int64_t gap = time - run->times.max;
    run->longest_gap = gap > run->longest_gap ? gap : run->longest_gap;
    run->last_rows = gap ? 1 : run->last_rows + 1;
    run->times.max = time;
    run->peak = value > run->peak ? value : run->peak;
    run->unstated += !duration;
    run->stated += duration;
}
#endif
