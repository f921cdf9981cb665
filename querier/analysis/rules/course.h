/* One rule on its way through the minutes: which it evaluates next, and what it does with their
 * values. Times are Unix milliseconds. */
#ifndef RULES_COURSE_H
#define RULES_COURSE_H
#include "querier/analysis/rules/bookmark.h"
#include "querier/analysis/rules/job.h"
#include "querier/analysis/rules/lease.h"
#include "querier/analysis/rules/options.h"
#include "querier/analysis/rules/tidings.h"

struct course { /* the caller sets the first four, and releases `job` */
    const struct rules_options *options;
    struct str tenant;
    const struct kept_rule *kept;
    struct bookmark *progress; /* {0} for a new rule */

    const struct rule *rule; /* the version whose turn it is, */
    int64_t last;            /* and the last minute to which that applies */
    struct job job;
};

static inline struct subject course_subject(const struct course *course) {
    return (struct subject){course->tenant, course->kept->id};
}

/* Finds the version, and gives up the minutes that are too old by now. */
void course_resume(struct course *course, int64_t now);

/* When the first minute that was not yet asked for could be evaluated. */
int64_t course_due(const struct course *course);

/* Makes the job for the minutes that are due, of which there must be one. */
bool course_plan(struct course *course, int64_t now, size_t most_minutes, struct status *st);

/* Takes note that the job failed when it was evaluated alone. */
void course_fail(struct course *course, const struct status *cause);

/* Sends the job's answer in order, and moves the progress along. It stops early without the lease,
 * or past `deadline` on clock_steady(). A failure is one that is worth another try. */
bool course_deliver(struct course *course, const struct lease *lease, int64_t deadline,
                    struct status *st);
#endif
