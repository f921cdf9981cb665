/* Functions ranked across groups of series. Each group is merged and ranked on its own, side by
 * side with the others, and keeps no more rows than the limit; then the rows of all groups are
 * ranked together. Without `group_by` there is one group. */
#ifndef ENGINE_RANKING_H
#define ENGINE_RANKING_H
#include "pkg/model/coverage.h"
#include "querier/engine/query.h"
#include "querier/engine/read.h"

struct ranked_function {
    struct str name;
    struct labels labels; /* of its group */
    struct cost cost;
    struct divisors divisors; /* of its group; with rates, those of the value that ranks it */
    bool has_rates;           /* its group has several services, each with its own divisors */
    struct rates rates;
    double change; /* of the value that it is ranked by */
};

struct ranking {
    struct ranked_function *rows;
    size_t count;
    uint64_t matched; /* rows before the limit */
    int64_t total, baseline_total;
    int64_t matched_total, matched_inferred; /* as in a function_table */
    struct coverage coverage, baseline_coverage;
};

/* The result lives in the arena, and its strings end in NUL. */
bool ranking_make(const struct reader *reader, const struct query *query, struct arena *arena,
                  struct ranking *out, struct status *st);
#endif
