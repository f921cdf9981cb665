/* `diff --fail-above`: reads each run, has the gate judge them, and tells its verdict. */
#ifndef REPORT_GATING_H
#define REPORT_GATING_H
#include "cmd/report/report.h"

struct gating_runs {
    VEC_OF(struct report_run);
};

/* Whether the verdict is the output. Otherwise that is a graph, which the caller writes. */
bool gating_is_output(const struct report_settings *settings);

/* The report's sides are the first run of each, and `more` has the others. A function that grew is
 * COMMAND_GATE_FAILED. */
bool gating_run(struct report *report, const struct gating_runs *more, struct status *st);
#endif
