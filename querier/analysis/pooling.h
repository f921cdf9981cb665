/* Smaller rosters, for a service with too many cells to hold at once. Release them either way. */
#ifndef ANALYSIS_POOLING_H
#define ANALYSIS_POOLING_H
#include "querier/analysis/roster.h"

/* Both borrow the labels of the whole. A part has every `count`th member, from `part` on. In a
 * pooled roster, each member is the sum of several that are in the same cohorts, and `pool_of`
 * tells where each went. */
bool roster_part(const struct roster *whole, size_t part, size_t count, struct roster *out,
                 struct status *st);
bool roster_pool(const struct roster *whole, struct roster *out, struct ids *pool_of,
                 struct status *st);
#endif
