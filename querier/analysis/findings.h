/* Findings: what regressed, what leaks and which instance is sick. Each service and type is
 * examined alone. The answer depends only on the data, and not on its slices, threads or pods.
 * docs/findings.md has the method, and api/querier/v1/querier.proto the meaning of each figure. */
#ifndef ANALYSIS_FINDINGS_H
#define ANALYSIS_FINDINGS_H
#include "querier/analysis/finding.h"
#include "querier/engine/read.h"

struct findings {
    struct finding *at; /* by type, and the costliest first within each */
    size_t len;
    uint64_t matched; /* before the limit */
    struct examination *examined;
    size_t examined_count;
};

/* `limit` is for each type; below 1 it is none. The result lives in the arena, and its strings end
 * in NUL. */
bool findings_make(const struct reader *reader, const struct selection *selection, int64_t limit,
                   struct arena *arena, struct findings *out, struct status *st);
#endif
