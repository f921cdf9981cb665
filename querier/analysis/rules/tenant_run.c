#include "querier/analysis/rules/tenant_run.h"

#include "querier/analysis/rules/evaluate.h"
#include "querier/analysis/rules/rule_run.h"

#define RUN_TIME (10 * CLOCK_SECOND)
#define EVALUATION_TIME (30 * CLOCK_SECOND)
enum { MINUTES_AT_ONCE = 15, RETRIES_A_MINUTE = 12 };

struct tenant_run {
    const struct rules_options *options;
    const struct lease *lease;
    struct cancel *cancel;
    struct tenant_state *state;
    struct rulebook_place place;
    int64_t now, interval;
    struct rule_run *runs; /* in the order of the rulebook and of the progress */
    bool *is_pending;
    size_t count;
};

static int64_t unix_ms(void) {
    return clock_unix() / CLOCK_MILLISECOND;
}

/* Keeps the progress of the rules that there are, in their order. */
static bool match_progress(struct rule_progress_list *all, const struct rulebook *book,
                           struct status *st) {
    struct rule_progress_list matched = {0};
    if (!vec_resize(&matched, book->len, st))
        return false;
    for (size_t i = 0; i < book->len; i++) {
        struct str id = str_slice(book->at[i].id, 0, RULEBOOK_MAX_ID);
        memcpy(matched.at[i].id, id.ptr, id.len);
        for (size_t j = 0; j < all->len; j++)
            if (str_is(id, all->at[j].id))
                matched.at[i] = all->at[j];
    }
    vec_release(all);
    *all = matched;
    return true;
}

/* Another pod may have gone on while this one lacked the lease. */
static bool load_progress(const struct tenant_run *t, struct status *st) {
    struct tenant_state *state = t->state;
    int64_t taken = t->lease->taken;
    if (state->loaded == taken)
        return true;
    telemetry_begin(state->tenant);
    if (!rule_progress_load(t->place, t->interval, &state->progress, st))
        return false;
    state->loaded = taken;
    if (state->resumed < taken / CLOCK_MILLISECOND)
        state->resumed = taken / CLOCK_MILLISECOND;
    return true;
}

/* An outage that kept a minute from being evaluated may have kept its pushes out too. So after one,
 * the rule waits for as long as it is overdue, but no longer than the delay. */
static int64_t ready_at(const struct tenant_run *t, const struct rule_run *run) {
    int64_t ready = rule_run_due(run), overdue = t->state->resumed - ready;
    int64_t delay = t->options->delay / CLOCK_MILLISECOND;
    if (overdue > 0)
        ready = t->state->resumed + (overdue < delay ? overdue : delay);
    return ready > run->progress->retry_at ? ready : run->progress->retry_at;
}

static bool open_rules(struct tenant_run *t, struct status *st) {
    struct tenant_state *state = t->state;
    struct rulebook book;
    if (!rulebook_read(t->place, &book, st) || (book.len && !load_progress(t, st)))
        return false;
    t->runs = arena_array(t->place.arena, book.len, sizeof *t->runs, st);
    t->is_pending = arena_array(t->place.arena, book.len, sizeof *t->is_pending, st);
    if (!t->runs || !t->is_pending || !match_progress(&state->progress, &book, st))
        return false;
    if (state->resumed > unix_ms()) /* the clock was put back */
        state->resumed = t->now;
    for (t->count = 0; t->count < book.len; t->count++) {
        struct rule_run *run = &t->runs[t->count];
        *run = (struct rule_run){t->options, state->tenant, &book.at[t->count],
                                 .progress = &state->progress.at[t->count]};
        rule_run_resume(run, t->now);
        t->is_pending[t->count] = ready_at(t, run) <= t->now;
    }
    return true;
}

static void plan_rules(struct tenant_run *t) {
    size_t most_minutes = t->state->pause ? 1 : MINUTES_AT_ONCE;
    struct status st;
    for (size_t i = 0; i < t->count; i++)
        if (t->is_pending[i] && !rule_run_plan(&t->runs[i], t->now, most_minutes, &st)) {
            rule_run_fail(&t->runs[i], &st);
            t->is_pending[i] = false;
        }
}

static struct str service_of(const struct job *job) {
    const struct str *service = selector_named(&job->selection.selector, STR(LABEL_SERVICE));
    return service ? *service : STR("");
}

/* Rules that name different services would read different slices anyway. */
static bool can_share(const struct rule_run *a, const struct rule_run *b) {
    return !a->progress->runs_alone && !b->progress->runs_alone &&
           str_equal(a->job.selection.type_id, b->job.selection.type_id) &&
           str_equal(service_of(&a->job), service_of(&b->job));
}

struct rule_batch {
    struct batch batch;
    size_t members[BATCH_MAX_JOBS]; /* of each job, its place in `runs` */
};

static void gather(struct tenant_run *t, size_t leader, struct rule_batch *out) {
    struct batch *batch = &out->batch;
    *batch = (struct batch){t->state->tenant, .interval = t->interval};
    for (size_t n = 0; n < t->count && batch->count < BATCH_MAX_JOBS; n++) {
        size_t i = (leader + n) % t->count;
        if (!t->is_pending[i] || (n && !can_share(&t->runs[leader], &t->runs[i])))
            continue;
        t->is_pending[i] = false;
        out->members[batch->count] = i;
        batch->jobs[batch->count++] = &t->runs[i].job;
    }
}

/* If a batch fails, the next run finds out which of its rules is to blame. */
static bool evaluate(const struct tenant_run *t, const struct rule_batch *rules) {
    struct status st;
    t->cancel->deadline = clock_steady() + EVALUATION_TIME;
    if (evaluate_batch(t->options->querier, t->cancel, &rules->batch, &st))
        return true;
    if (rules->batch.count == 1 && !t->cancel->raised)
        rule_run_fail(&t->runs[rules->members[0]], &st);
    for (size_t i = 0; i < rules->batch.count; i++)
        t->runs[rules->members[i]].progress->runs_alone = true;
    return false;
}

/* A rule that cannot be sent comes last in the next run, in case the others can. If one of
 * those gets on, the pause starts over, or they could never catch up. */
static bool send_batch(const struct tenant_run *t, const struct rule_batch *rules) {
    int64_t deadline = clock_steady() + RUN_TIME;
    struct status st;
    for (size_t i = 0; i < rules->batch.count && clock_steady() < deadline; i++) {
        struct rule_run *run = &t->runs[rules->members[i]];
        int64_t closed = run->progress->closed;
        bool ok = rule_run_send(run, t->lease, deadline, &st);
        if (run->progress->closed > closed)
            t->state->pause = 0;
        job_forget(&run->job);
        if (!ok || clock_steady() >= deadline)
            t->state->first = rules->members[i] + 1;
        if (!ok && !t->cancel->raised)
            telemetry_failed(rule_run_subject(run), STAGE_SEND, &st);
        if (!ok)
            return false;
    }
    return true;
}

static bool run_rules(struct tenant_run *t) {
    int64_t end = clock_steady() + RUN_TIME;
    size_t first = t->state->first;
    plan_rules(t);
    for (size_t n = 0; n < t->count && lease_is_held(t->lease) && !t->cancel->raised; n++) {
        size_t leader = (first + n) % t->count;
        if (!t->is_pending[leader])
            continue;
        if (clock_steady() >= end) {
            t->state->first = leader;
            break;
        }
        struct rule_batch rules;
        gather(t, leader, &rules);
        t->state->is_unsaved = true;
        if (evaluate(t, &rules) && !send_batch(t, &rules))
            return false;
    }
    return true;
}

static void save_progress(const struct tenant_run *t) {
    struct tenant_state *state = t->state;
    struct status st;
    if (!state->is_unsaved || !lease_is_held(t->lease) || state->loaded != t->lease->taken)
        return;
    state->is_unsaved = !rule_progress_save(t->place, t->interval, &state->progress, &st);
    if (state->is_unsaved)
        telemetry_failed((struct rule_subject){.tenant = state->tenant}, STAGE_BUCKET, &st);
}

/* A rule that is made now has no minute due for an interval and the delay. */
static void plan_next(const struct tenant_run *t) {
    struct tenant_state *state = t->state;
    state->next = t->now + t->interval + t->options->delay / CLOCK_MILLISECOND;
    state->due = 0;
    for (size_t i = 0; i < t->count; i++) {
        int64_t ready = ready_at(t, &t->runs[i]), due = rule_run_due(&t->runs[i]);
        state->next = ready < state->next ? ready : state->next;
        state->due = !state->due || due < state->due ? due : state->due;
    }
}

static void back_off(const struct tenant_run *t) {
    struct tenant_state *state = t->state;
    int64_t pause = state->pause ? 2 * state->pause : t->interval / RETRIES_A_MINUTE;
    state->pause = pause < t->interval ? pause : t->interval;
    state->next = unix_ms() + state->pause;
}

void tenant_run(const struct rules_options *options, const struct lease *lease,
                struct cancel *cancel, struct tenant_state *state) {
    struct arena arena = {0};
    struct tenant_run t = {options,
                           lease,
                           cancel,
                           state,
                           {options->bucket, state->tenant, &arena},
                           .now = unix_ms(),
                           .interval = options->interval / CLOCK_MILLISECOND};
    struct status st;
    bool ok = open_rules(&t, &st);
    if (ok) {
        ok = run_rules(&t);
        save_progress(&t);
        plan_next(&t);
    } else {
        telemetry_failed((struct rule_subject){.tenant = state->tenant}, STAGE_BUCKET, &st);
        state->resumed = unix_ms();
    }
    if (ok)
        state->pause = 0;
    else
        back_off(&t);
    for (size_t i = 0; i < t.count; i++)
        job_release(&t.runs[i].job);
    arena_release(&arena);
}
