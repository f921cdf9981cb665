/* One rule's part of a tenant's run: which minutes it evaluates next, and what it does with their
 * values. Times are Unix milliseconds. */
#ifndef RULES_RULE_RUN_H
#define RULES_RULE_RUN_H
#include "querier/analysis/rules/job.h"
#include "querier/analysis/rules/lease.h"
#include "querier/analysis/rules/options.h"
#include "querier/analysis/rules/progress.h"
#include "querier/analysis/rules/telemetry.h"

struct rule_run { /* the caller sets the first four, and releases `job` */
    const struct rules_options *options;
    struct str tenant;
    const struct stored_rule *stored;
    struct rule_progress *progress; /* {0} for a new rule */

    const struct rule *rule; /* the version that applies now, */
    int64_t last;            /* and the last minute to which that applies */
    struct job job;
};

static inline struct rule_subject rule_run_subject(const struct rule_run *run) {
    return (struct rule_subject){run->tenant, run->stored->id};
}

/* Finds the version, and gives up the minutes that are too old by now. */
void rule_run_resume(struct rule_run *run, int64_t now);

/* When the first minute that was never evaluated is due. */
int64_t rule_run_due(const struct rule_run *run);

/* Makes the job for the minutes that are due, of which there must be one. */
bool rule_run_plan(struct rule_run *run, int64_t now, size_t most_minutes, struct status *st);

/* Takes note that the job failed when it was evaluated alone. */
void rule_run_fail(struct rule_run *run, const struct status *cause);

/* Sends the job's answer in order, and moves the progress along. It stops early without the lease,
 * past `deadline` on clock_steady(), or to wait for agents that are sending their backlogs. A
 * failure is one that is worth another try. */
bool rule_run_send(struct rule_run *run, const struct lease *lease, int64_t deadline,
                   struct status *st);
#endif
