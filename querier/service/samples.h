/* From a checked query to its merged samples. None of these uses the arena, so any thread may call
 * them. The caller owns the results. */
#ifndef SERVICE_SAMPLES_H
#define SERVICE_SAMPLES_H
#include "querier/service/query.h"

/* Under the query's view, and uncut; joined, if there is a baseline. */
struct tree *samples_tree(const struct context *context, const struct comparison *comparison,
                          enum tree_detail detail, struct status *st);

/* Under the query's view and go_pgo, with a whole pprof header. A `max_nodes` below 1 keeps all. */
struct profile *samples_profile(const struct context *context, const struct query *query,
                                int64_t max_nodes, struct status *st);
#endif
