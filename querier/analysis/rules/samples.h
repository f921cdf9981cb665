/* A minute of a rule as a WriteRequest of Prometheus's remote write 1.0. Its labels and times do
 * not depend on who sends it or when, so a receiver that gets it twice keeps it once. */
#ifndef RULES_SAMPLES_H
#define RULES_SAMPLES_H
#include "querier/analysis/rules/job.h"

enum { SAMPLES_MAX_MIB = 32 }; /* of a request, before it is compressed */

struct samples {
    const struct job *job;
    struct str id;
    struct str tenant;       /* the value of RULE_LABEL_TENANT; empty for none */
    int64_t time;            /* the minute's end, in Unix milliseconds */
    struct job_cells cells;  /* its own */
    struct job_cells before; /* of an earlier minute; those that it lacks are marked as stale */
};

/* `out` must be empty, and stays so if there is nothing to send. Values that do not fit into a
 * request are STATUS_OUT_OF_RANGE. Marks that do not fit beside them are left out. */
bool samples_encode(const struct samples *samples, struct buf *out, struct status *st);
#endif
