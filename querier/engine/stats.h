/* How much is stored. */
#ifndef ENGINE_STATS_H
#define ENGINE_STATS_H
#include "querier/engine/read.h"

/* The times of a tenant's oldest and newest profiles within retention; TIME_RANGE_EMPTY for none.
 */
bool stats_extent(const struct reader *reader, struct str tenant, struct time_range *out,
                  struct status *st);

struct storage_usage {
    uint64_t containers; /* heads or blocks */
    struct slice_usage sum;
};

/* What a selection touches. */
struct selection_usage {
    struct storage_usage recent, long_term;
    uint64_t distinct_series;
};

bool stats_usage(const struct reader *reader, const struct selection *selection,
                 struct selection_usage *out, struct status *st);
#endif
