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

/* Forgets progress that lies in the future, which a clock that was ahead has recorded. */
static void forget_future(const struct rule_run *run, int64_t now) {
    struct rule_progress *p = run->progress;
    int64_t current = ended_by(run, now, 0) + 1;
    if (p->closed > current)
        p->closed = p->since = 0;
    if (p->evaluated > current)
        p->evaluated = p->closed;
    if (p->awaited > current)
        p->awaited = 0;
    if (p->retry_at > now + interval_of(run) + run->options->delay / CLOCK_MILLISECOND)
        p->retry_at = 0;
}

/* Minutes from before a rule was first evaluated, as when there was no receiver yet, are not
 * reported as dropped. */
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

static bool is_level(const struct rule_run *run) {
    return profile_type_is_level(&run->job.selection.type);
}

bool rule_run_plan(struct rule_run *run, int64_t now, size_t most_minutes, struct status *st) {
    const struct rule_progress *p = run->progress;
    struct job *job = &run->job;
    if (!job_init(job, run->rule, st))
        return false;
    int64_t last = least(ended_by(run, now, run->options->delay), run->last);
    if (p->runs_alone)
        last = least(last, p->evaluated + 1);
    job->open = (struct minutes){p->closed + 1, last};
    job->counted = (struct minutes){job->open.first - p->count_len, last};
    job->wants_before = p->count_len && (p->evaluated == p->closed || is_level(run));
    job->most_minutes = most_minutes;
    job->most_series = run->options->most_series;
    return true;
}

/* Damaged data may lie in an earlier minute that was read only to count late profiles. So the
 * minute that is due is tried by itself before it is dropped. */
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
    if (run->options->send(run->options->send_arg, run->tenant, request, st))
        telemetry_stored(run->tenant);
    else if (st->code == STATUS_ALREADY_EXISTS)
        telemetry_repeated(rule_run_subject(run), st->message);
    else if (st->code != STATUS_INVALID_ARGUMENT)
        return false;
    else if (has_values)
        telemetry_dropped(rule_run_subject(run), DROP_REFUSED, 1, st->message);
    return true;
}

/* The series that `previous` had and `minute` lacks are marked as stale. */
static bool send_minute(const struct rule_run *run, int64_t minute, int64_t previous,
                        struct status *st) {
    struct samples samples = {.job = &run->job,
                              .id = run->stored->id,
                              .tenant = run->options->multi_tenant ? run->tenant : STR(""),
                              .time = minute * interval_of(run),
                              .cells = cells_to_send(&run->job, minute),
                              .before = cells_to_send(&run->job, previous)};
    if (!samples.cells.len && !samples.before.len)
        return true;
    struct buf request = {0};
    bool ok = samples_encode(&samples, &request, st);
    if (ok && request.len) {
        ok = send_request(run, buf_view(&request), samples.cells.len, st);
    } else if (!ok && st->code == STATUS_OUT_OF_RANGE) {
        telemetry_dropped(rule_run_subject(run), DROP_SERIES, 1, st->message);
        ok = true;
    }
    buf_release(&request);
    return ok;
}

/* A level does not end with a minute that has no snapshot, as its pods may send less often. After
 * the last minute of a version, all its series end. */
static bool finish_minute(const struct rule_run *run, int64_t minute, struct status *st) {
    struct rule_progress *p = run->progress;
    const struct job_minute *data = job_minute(&run->job, minute);
    bool has_data = data->profiles || data->series;
    bool is_last = minute == run->last;
    int64_t previous = is_level(run) ? p->closed : minute - 1;
    if (has_data || !is_level(run)) {
        if (!send_minute(run, minute, previous, st))
            return false;
        previous = minute;
    }
    if (is_last && !send_minute(run, minute + 1, previous, st))
        return false;
    if (has_too_many(&run->job, minute))
        telemetry_dropped(rule_run_subject(run), DROP_SERIES, 1,
                          "the rule gives more series than --max-rule-series");
    bool closes = has_data || is_last;
    if (closes)
        rule_progress_close(p, minute, data->profiles);
    if (closes || p->evaluated < minute)
        p->evaluated = minute;
    return true;
}

/* Profiles in a minute that had none when it was due are an agent's backlog. Agents come back one
 * by one, so the others get the delay to send theirs before such a minute is closed. */
static bool waits_for_backlogs(const struct rule_run *run) {
    struct rule_progress *p = run->progress;
    int64_t last = least(p->evaluated, run->job.open.last);
    for (int64_t minute = run->job.open.first; minute <= last; minute++)
        if (minute > p->awaited && job_minute(&run->job, minute)->profiles) {
            p->awaited = p->evaluated;
            p->retry_at = (clock_unix() + run->options->delay) / CLOCK_MILLISECOND;
            return true;
        }
    return false;
}

bool rule_run_send(struct rule_run *run, const struct lease *lease, int64_t deadline,
                   struct status *st) {
    count_late(run);
    if (waits_for_backlogs(run))
        return true;
    for (int64_t minute = run->job.open.first; minute <= run->job.open.last; minute++) {
        if (!lease_is_held(lease) || clock_steady() > deadline)
            return true;
        if (!finish_minute(run, minute, st))
            return false;
    }
    if (rule_run_due(run) > clock_unix() / CLOCK_MILLISECOND)
        run->progress->runs_alone = false;
    return true;
}
