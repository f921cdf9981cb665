/* What the log and /metrics say about evaluating rules. Any thread. */
#ifndef RULES_TELEMETRY_H
#define RULES_TELEMETRY_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

enum rules_stage { STAGE_BUCKET, STAGE_QUERY, STAGE_SEND };
enum rules_drop { DROP_TOO_OLD, DROP_SERIES, DROP_UNREADABLE, DROP_REFUSED };

struct rule_subject { /* either may be empty */
    struct str tenant, rule;
};

/* Starts the tenant's counters at 0, so that a rate shows their first step. */
void telemetry_begin(struct str tenant);

void telemetry_failed(struct rule_subject subject, enum rules_stage stage,
                      const struct status *cause);
void telemetry_dropped(struct rule_subject subject, enum rules_drop reason, int64_t minutes,
                       const char *cause);
void telemetry_late(struct rule_subject subject, uint64_t profiles);
void telemetry_stored(struct str tenant);
void telemetry_repeated(struct rule_subject subject, const char *answer);

/* In milliseconds; a negative lag takes the tenant's gauge away. */
void telemetry_lag(struct str tenant, int64_t lag);
void telemetry_evaluating(bool holds_lease);
#endif
