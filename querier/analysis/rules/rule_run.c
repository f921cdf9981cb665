/* Each request has one minute of one rule. Prometheus refuses a request as a whole, so any more
 * could be lost with a repeated or a bad sample.
 *
 * A minute with no data stays open until a later one has some. So if no pushes get through for a
 * while, those that waited in queues still count, each in its own minute. */
#include "querier/analysis/rules/rule_run.h"

#include "querier/analysis/rules/samples.h"

#define NO_END INT64_MAX

static int64_t interval_of(const struct rule_run *run) {
    return run->options->interval / CLOCK_MILLISECOND;
}

/* The last minute that had ended so long before `now`. */
static int64_t ended_by(const struct rule_run *run, int64_t now, int64_t age) {
    return (now - age / CLOCK_MILLISECOND) / interval_of(run);
}

/* The minute in which it was made, and to which it does not yet apply. */
static int64_t minute_created(const struct rule_run *run, const struct rule_version *version) {
    return (version->since + interval_of(run) - 1) / interval_of(run);
}

static void choose_version(struct rule_run *run) {
    struct rule_progress *p = run->progress;
    const struct rule_version *version = run->stored->versions;
    const struct rule_version *newest = version + run->stored->version_count - 1;
    if (p->closed < minute_created(run, version))
        rule_progress_skip(p, minute_created(run, version));
    while (version < newest && minute_created(run, version + 1) <= p->closed)
        version++;
    if (p->since != version->since)
        rule_progress_skip(p, p->closed);
    p->since = version->since;
    run->rule = &version->rule;
    run->last = version < newest ? minute_created(run, version + 1) : NO_END;
}

/* Takes back what a clock has claimed that was ahead. */
static void forget_future(const struct rule_run *run, int64_t now) {
    struct rule_progress *p = run->progress;
    int64_t current = ended_by(run, now, 0) + 1;
    if (p->closed > current)
        p->closed = p->since = 0;
    if (p->evaluated > current)
        p->evaluated = p->closed;
    if (p->retry_at > now + interval_of(run))
        p->retry_at = 0;
}

/* Nothing is missing from before a rule was first evaluated, as when there was no receiver. */
void rule_run_resume(struct rule_run *run, int64_t now) {
    struct rule_progress *p = run->progress;
    forget_future(run, now);
    bool is_new = !p->since;
    choose_version(run);
    int64_t too_old = ended_by(run, now - 1, run->options->catch_up);
    if (p->closed >= too_old)
        return;
    if (p->evaluated < too_old && !is_new)
        telemetry_dropped(rule_run_subject(run), DROP_TOO_OLD, too_old - p->evaluated,
                          "they are older than --rule-catch-up");
    if (p->evaluated < too_old)
        rule_progress_skip(p, too_old);
    else
        rule_progress_close(p, too_old, 0);
    choose_version(run);
}

int64_t rule_run_due(const struct rule_run *run) {
    return (run->progress->evaluated + 1) * interval_of(run) +
           run->options->delay / CLOCK_MILLISECOND;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

bool rule_run_plan(struct rule_run *run, int64_t now, size_t most_minutes, struct status *st) {
    const struct rule_progress *p = run->progress;
    struct job *job = &run->job;
    int64_t last = least(ended_by(run, now, run->options->delay), run->last);
    if (p->runs_alone)
        last = least(last, p->evaluated + 1);
    job->open = (struct minutes){p->closed + 1, last};
    job->counted = (struct minutes){job->open.first - p->count_len, last};
    job->wants_before = p->count_len && p->evaluated == p->closed;
    job->most_minutes = most_minutes;
    job->most_series = run->options->most_series;
    return job_init(job, run->rule, st);
}

/* What is damaged may lie before the minute that is due, so that is first tried by itself. */
void rule_run_fail(struct rule_run *run, const struct status *cause) {
    struct rule_progress *p = run->progress;
    bool will_last = cause->code == STATUS_DATA_LOSS || cause->code == STATUS_OUT_OF_RANGE;
    if (!will_last) {
        telemetry_failed(rule_run_subject(run), STAGE_QUERY, cause);
        p->retry_at = (clock_unix() + run->options->interval) / CLOCK_MILLISECOND;
    } else if (run->job.counted.first < run->job.counted.last) {
        rule_progress_skip(p, least(p->evaluated, run->job.counted.last));
    } else {
        telemetry_dropped(rule_run_subject(run), DROP_UNREADABLE, 1, cause->message);
        rule_progress_skip(p, run->job.counted.last);
    }
    p->runs_alone = true;
}

static void count_late(const struct rule_run *run) {
    struct rule_progress *p = run->progress;
    uint64_t late = 0;
    for (uint32_t i = 0; i < p->count_len; i++) {
        uint64_t profiles = job_minute(&run->job, p->closed - i)->profiles;
        if (profiles > p->counts[i]) {
            late += profiles - p->counts[i];
            p->counts[i] = profiles;
        }
    }
    if (late)
        telemetry_late(rule_run_subject(run), late);
}

static bool has_too_many(const struct job *job, int64_t minute) {
    return job_minute(job, minute)->series > job->most_series;
}

static struct job_cells cells_to_send(const struct job *job, int64_t minute) {
    bool has_any = minutes_have(job_valued(job), minute) && !has_too_many(job, minute);
    return has_any ? job_cells_of(job, minute) : (struct job_cells){0};
}

static bool send_request(const struct rule_run *run, struct str request, bool has_values,
                         struct status *st) {
    bool is_stored = run->options->send(run->options->send_arg, run->tenant, request, st);
    if (is_stored || st->code == STATUS_ALREADY_EXISTS)
        telemetry_sent(run->tenant, !is_stored);
    else if (st->code != STATUS_INVALID_ARGUMENT)
        return false;
    else if (has_values)
        telemetry_dropped(rule_run_subject(run), DROP_REFUSED, 1, st->message);
    return true;
}

static bool send_minute(const struct rule_run *run, int64_t minute, struct status *st) {
    struct samples samples = {.job = &run->job,
                              .id = run->stored->id,
                              .tenant = run->options->multi_tenant ? run->tenant : STR(""),
                              .time = minute * interval_of(run),
                              .cells = cells_to_send(&run->job, minute),
                              .before = cells_to_send(&run->job, minute - 1)};
    if (!samples.cells.len && !samples.before.len)
        return true;
    struct buf request = {0};
    bool ok = samples_encode(&samples, &request, st) &&
              send_request(run, buf_view(&request), samples.cells.len, st);
    buf_release(&request);
    return ok;
}

/* After the last minute of a version, all its series end. */
static bool finish_minute(const struct rule_run *run, int64_t minute, struct status *st) {
    struct rule_progress *p = run->progress;
    const struct job_minute *data = job_minute(&run->job, minute);
    bool is_last = minute == run->last;
    if (!send_minute(run, minute, st) || (is_last && !send_minute(run, minute + 1, st)))
        return false;
    if (has_too_many(&run->job, minute))
        telemetry_dropped(rule_run_subject(run), DROP_SERIES, 1,
                          "the rule gives more series than --max-rule-series");
    bool closes = data->profiles || data->series || is_last;
    if (closes)
        rule_progress_close(p, minute, data->profiles);
    if (closes || p->evaluated < minute)
        p->evaluated = minute;
    return true;
}

bool rule_run_send(struct rule_run *run, const struct lease *lease, int64_t deadline,
                   struct status *st) {
    run->progress->runs_alone = false;
    count_late(run);
    for (int64_t minute = run->job.open.first; minute <= run->job.open.last; minute++) {
        if (!lease_is_held(lease) || clock_steady() > deadline)
            return true;
        if (!finish_minute(run, minute, st))
            return false;
    }
    return true;
}
