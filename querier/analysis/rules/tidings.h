/* What the log and /metrics say about evaluating rules. Any thread. */
#ifndef RULES_TIDINGS_H
#define RULES_TIDINGS_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

enum rules_stage { STAGE_BUCKET, STAGE_QUERY, STAGE_SEND };
enum rules_drop { DROP_TOO_OLD, DROP_SERIES, DROP_UNREADABLE, DROP_REFUSED };

struct subject { /* either may be empty */
    struct str tenant, rule;
};

/* Starts the tenant's counters at 0, so that a rate shows their first step. */
void tidings_begin(struct str tenant);

void tidings_failed(struct subject subject, enum rules_stage stage, const struct status *cause);
void tidings_dropped(struct subject subject, enum rules_drop reason, int64_t minutes,
                     const char *cause);
void tidings_late(struct subject subject, uint64_t profiles);
void tidings_sent(struct str tenant, bool is_repeat);

/* In milliseconds; a negative lag takes the tenant's gauge away. */
void tidings_lag(struct str tenant, int64_t lag);
void tidings_evaluating(bool holds_lease);
#endif
