/* A run of one tenant: its rules are read, those that are due are evaluated and sent, and their
 * progress is stored. It ends early if it takes long, so that other tenants do not wait. */
#ifndef RULES_TENANT_RUN_H
#define RULES_TENANT_RUN_H
#include "querier/analysis/rules/lease.h"
#include "querier/analysis/rules/options.h"
#include "querier/analysis/rules/progress.h"

/* What is remembered between a tenant's runs; {0} but for the name at first. Times are Unix
 * milliseconds. */
struct tenant_state {
    struct str tenant;
    struct rule_progress_list progress;
    int64_t loaded; /* the lease's `taken` when that was loaded */
    bool is_unsaved;
    int64_t resumed; /* when its rules last could not be read, or the lease was taken */
    size_t first;    /* the rule that comes first */
    int64_t pause;   /* since the last run, if that failed */

    int64_t next; /* when it wants its next run */
    int64_t due;  /* when its oldest open minute was or will be due; 0 if it has no rules */
};

/* It sets the deadline of `cancel`. Failures go to the log and the metrics. */
void tenant_run(const struct rules_options *options, const struct lease *lease,
                struct cancel *cancel, struct tenant_state *state);
#endif
