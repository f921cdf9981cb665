#include "querier/analysis/rules/telemetry.h"

#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

METRIC(evaluating, METRIC_GAUGE, "fornax_rules_evaluating",
       "1 in the process that evaluates the recording rules.", NULL);
METRIC(lag_seconds, METRIC_GAUGE, "fornax_rules_lag_seconds",
       "How long the oldest minute that a rule has yet to send has been due.", "tenant");
METRIC(sent, METRIC_COUNTER, "fornax_rules_sent_total",
       "Requests that the receiver stored, or had already.", "tenant", "outcome");
METRIC(failures, METRIC_COUNTER, "fornax_rules_failures_total",
       "Failures of recording rules that are tried again.", "tenant", "stage");
METRIC(dropped, METRIC_COUNTER, "fornax_rules_dropped_total",
       "Minutes that a rule's metric lacks for good.", "tenant", "reason");
METRIC(late, METRIC_COUNTER, "fornax_rules_late_profiles_total",
       "Profiles that came after a rule had sent their minute.", "tenant");

static const char *const stages[] = {"bucket", "query", "send"};
static const char *const reasons[] = {"too_old", "series", "unreadable", "refused"};

#define LOG_SUBJECT(subject) LOG_STR("tenant", (subject).tenant), LOG_STR("rule", (subject).rule)

void telemetry_begin(struct str tenant) {
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        metric_add(&failures, 0, METRIC_LABELS(tenant, str_from(stages[i])));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        metric_add(&dropped, 0, METRIC_LABELS(tenant, str_from(reasons[i])));
    metric_add(&late, 0, &tenant);
}

void telemetry_failed(struct rule_subject subject, enum rules_stage stage,
                      const struct status *cause) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("recording rules failed, and will be tried again", LOG_SUBJECT(subject),
                 LOG_TEXT("stage", stages[stage]), LOG_TEXT("error", cause->message));
    metric_add(&failures, 1, METRIC_LABELS(subject.tenant, str_from(stages[stage])));
}

void telemetry_dropped(struct rule_subject subject, enum rules_drop reason, int64_t minutes,
                       const char *cause) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("a rule's metric lacks minutes", LOG_SUBJECT(subject),
                 LOG_NUMBER("minutes", minutes), LOG_TEXT("reason", reasons[reason]),
                 LOG_TEXT("error", cause));
    metric_add(&dropped, (double)minutes, METRIC_LABELS(subject.tenant, str_from(reasons[reason])));
}

void telemetry_late(struct rule_subject subject, uint64_t profiles) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("a rule's metric lacks profiles that came after --rule-delay",
                 LOG_SUBJECT(subject), LOG_NUMBER("profiles", profiles));
    metric_add(&late, (double)profiles, &subject.tenant);
}

void telemetry_stored(struct str tenant) {
    metric_add(&sent, 1, METRIC_LABELS(tenant, STR("stored")));
}

void telemetry_repeated(struct rule_subject subject, const char *answer) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("the receiver already has this minute of a rule, or a later one; unless this "
                 "follows a restart or a failure, another sender uses the same labels",
                 LOG_SUBJECT(subject), LOG_TEXT("error", answer));
    metric_add(&sent, 1, METRIC_LABELS(subject.tenant, STR("repeat")));
}

void telemetry_lag(struct str tenant, int64_t lag) {
    if (lag < 0)
        metric_remove(&lag_seconds, &tenant);
    else
        metric_set(&lag_seconds, (double)lag / 1000, &tenant);
}

void telemetry_evaluating(bool holds_lease) {
    metric_set(&evaluating, holds_lease, NULL);
}
