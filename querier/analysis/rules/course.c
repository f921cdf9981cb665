/* Each request has one minute of one rule. Prometheus refuses a request as a whole, so any more
 * could be lost with a repeated or a bad sample.
 *
 * A minute with no data stays open until a later one has some. So if no pushes get through for a
 * while, those that waited in queues still count, each in its own minute. */
#include "querier/analysis/rules/course.h"

#include "querier/analysis/rules/samples.h"

#define NO_END INT64_MAX

static int64_t interval_of(const struct course *c) {
    return c->options->interval / CLOCK_MILLISECOND;
}

/* The last minute that had ended so long before `now`. */
static int64_t ended_by(const struct course *c, int64_t now, int64_t age) {
    return (now - age / CLOCK_MILLISECOND) / interval_of(c);
}

/* The minute in which it was made, and to which it does not yet apply. */
static int64_t birth_of(const struct course *c, const struct rule_version *version) {
    return (version->since + interval_of(c) - 1) / interval_of(c);
}

static void choose_version(struct course *c) {
    struct bookmark *p = c->progress;
    const struct rule_version *version = c->kept->versions;
    const struct rule_version *newest = version + c->kept->version_count - 1;
    if (p->closed < birth_of(c, version))
        bookmark_skip(p, birth_of(c, version));
    while (version < newest && birth_of(c, version + 1) <= p->closed)
        version++;
    if (p->since != version->since)
        bookmark_skip(p, p->closed);
    p->since = version->since;
    c->rule = &version->rule;
    c->last = version < newest ? birth_of(c, version + 1) : NO_END;
}

/* Takes back what a clock has claimed that was ahead. */
static void forget_future(const struct course *c, int64_t now) {
    struct bookmark *p = c->progress;
    int64_t current = ended_by(c, now, 0) + 1;
    if (p->closed > current)
        p->closed = p->since = 0;
    if (p->asked > current)
        p->asked = p->closed;
    if (p->retry_at > now + interval_of(c))
        p->retry_at = 0;
}

/* Nothing is missing from before a rule was first evaluated, as when there was no receiver. */
void course_resume(struct course *c, int64_t now) {
    struct bookmark *p = c->progress;
    forget_future(c, now);
    bool is_new = !p->since;
    choose_version(c);
    int64_t too_old = ended_by(c, now - 1, c->options->catch_up);
    if (p->closed >= too_old)
        return;
    if (p->asked < too_old && !is_new)
        tidings_dropped(course_subject(c), DROP_TOO_OLD, too_old - p->asked,
                        "they are older than --rule-catch-up");
    if (p->asked < too_old)
        bookmark_skip(p, too_old);
    else
        bookmark_close(p, too_old, 0);
    choose_version(c);
}

int64_t course_due(const struct course *c) {
    return (c->progress->asked + 1) * interval_of(c) + c->options->delay / CLOCK_MILLISECOND;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

bool course_plan(struct course *c, int64_t now, size_t most_minutes, struct status *st) {
    const struct bookmark *p = c->progress;
    struct job *job = &c->job;
    int64_t last = least(ended_by(c, now, c->options->delay), c->last);
    if (p->is_suspect)
        last = least(last, p->asked + 1);
    job->open = (struct minutes){p->closed + 1, last};
    job->counted = (struct minutes){job->open.first - p->count_len, last};
    job->wants_before = p->count_len && p->asked == p->closed;
    job->most_minutes = most_minutes;
    job->most_series = c->options->most_series;
    return job_init(job, c->rule, st);
}

/* What is damaged may lie before the minute that is due, so that is first tried by itself. */
void course_fail(struct course *c, const struct status *cause) {
    struct bookmark *p = c->progress;
    bool will_last = cause->code == STATUS_DATA_LOSS || cause->code == STATUS_OUT_OF_RANGE;
    if (!will_last) {
        tidings_failed(course_subject(c), STAGE_QUERY, cause);
        p->retry_at = (clock_unix() + c->options->interval) / CLOCK_MILLISECOND;
    } else if (c->job.counted.first < c->job.counted.last) {
        bookmark_skip(p, least(p->asked, c->job.counted.last));
    } else {
        tidings_dropped(course_subject(c), DROP_UNREADABLE, 1, cause->message);
        bookmark_skip(p, c->job.counted.last);
    }
    p->is_suspect = true;
}

static void count_late(const struct course *c) {
    struct bookmark *p = c->progress;
    uint64_t late = 0;
    for (uint32_t i = 0; i < p->count_len; i++) {
        uint64_t profiles = job_minute(&c->job, p->closed - i)->profiles;
        if (profiles > p->counts[i]) {
            late += profiles - p->counts[i];
            p->counts[i] = profiles;
        }
    }
    if (late)
        tidings_late(course_subject(c), late);
}

static bool has_too_many(const struct job *job, int64_t minute) {
    return job_minute(job, minute)->series > job->most_series;
}

static struct job_cells cells_to_send(const struct job *job, int64_t minute) {
    bool has_any = minutes_have(job_valued(job), minute) && !has_too_many(job, minute);
    return has_any ? job_cells_of(job, minute) : (struct job_cells){0};
}

static bool send_request(const struct course *c, struct str request, bool has_values,
                         struct status *st) {
    bool is_stored = c->options->send(c->options->send_arg, c->tenant, request, st);
    if (is_stored || st->code == STATUS_ALREADY_EXISTS)
        tidings_sent(c->tenant, !is_stored);
    else if (st->code != STATUS_INVALID_ARGUMENT)
        return false;
    else if (has_values)
        tidings_dropped(course_subject(c), DROP_REFUSED, 1, st->message);
    return true;
}

static bool send_minute(const struct course *c, int64_t minute, struct status *st) {
    struct samples samples = {.job = &c->job,
                              .id = c->kept->id,
                              .tenant = c->options->multi_tenant ? c->tenant : STR(""),
                              .time = minute * interval_of(c),
                              .cells = cells_to_send(&c->job, minute),
                              .before = cells_to_send(&c->job, minute - 1)};
    if (!samples.cells.len && !samples.before.len)
        return true;
    struct buf request = {0};
    bool ok = samples_encode(&samples, &request, st) &&
              send_request(c, buf_view(&request), samples.cells.len, st);
    buf_release(&request);
    return ok;
}

/* After the last minute of a version, all its series end. */
static bool deliver_minute(const struct course *c, int64_t minute, struct status *st) {
    struct bookmark *p = c->progress;
    const struct job_minute *data = job_minute(&c->job, minute);
    bool is_last = minute == c->last;
    if (!send_minute(c, minute, st) || (is_last && !send_minute(c, minute + 1, st)))
        return false;
    if (has_too_many(&c->job, minute))
        tidings_dropped(course_subject(c), DROP_SERIES, 1,
                        "the rule gives more series than --max-rule-series");
    bool closes = data->profiles || data->series || is_last;
    if (closes)
        bookmark_close(p, minute, data->profiles);
    if (closes || p->asked < minute)
        p->asked = minute;
    return true;
}

bool course_deliver(struct course *c, const struct lease *lease, int64_t deadline,
                    struct status *st) {
    c->progress->is_suspect = false;
    count_late(c);
    for (int64_t minute = c->job.open.first; minute <= c->job.open.last; minute++) {
        if (!lease_is_held(lease) || clock_steady() > deadline)
            return true;
        if (!deliver_minute(c, minute, st))
            return false;
    }
    return true;
}
