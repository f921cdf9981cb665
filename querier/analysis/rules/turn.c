#include "querier/analysis/rules/turn.h"

#include "querier/analysis/rules/course.h"
#include "querier/analysis/rules/evaluate.h"

#define TURN_TIME (10 * CLOCK_SECOND)
#define EVALUATION_TIME (30 * CLOCK_SECOND)
enum { MINUTES_AT_ONCE = 15, RETRIES_A_MINUTE = 12 };

struct turn {
    const struct rules_options *options;
    const struct lease *lease;
    struct cancel *cancel;
    struct turn_memory *memory;
    struct rulebook_place place;
    int64_t now, interval;
    struct course *courses; /* in the order of the rulebook and of the progress */
    bool *is_pending;
    size_t count;
};

static int64_t unix_ms(void) {
    return clock_unix() / CLOCK_MILLISECOND;
}

/* Keeps the progress of the rules that there are, in their order. */
static bool match_progress(struct bookmarks *all, const struct rulebook *book, struct status *st) {
    struct bookmarks matched = {0};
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
static bool load_progress(const struct turn *t, struct status *st) {
    struct turn_memory *memory = t->memory;
    int64_t taken = t->lease->taken;
    if (memory->loaded == taken)
        return true;
    tidings_begin(memory->tenant);
    if (!bookmark_load(t->place, t->interval, &memory->progress, st))
        return false;
    memory->loaded = taken;
    if (memory->resumed < taken / CLOCK_MILLISECOND)
        memory->resumed = taken / CLOCK_MILLISECOND;
    return true;
}

/* What kept a minute from being evaluated when it was due may have kept its pushes out too. So
 * they get as long again to arrive, but no more than the delay. */
static int64_t ready_at(const struct turn *t, const struct course *course) {
    int64_t ready = course_due(course), overdue = t->memory->resumed - ready;
    int64_t delay = t->options->delay / CLOCK_MILLISECOND;
    if (overdue > 0)
        ready = t->memory->resumed + (overdue < delay ? overdue : delay);
    return ready > course->progress->retry_at ? ready : course->progress->retry_at;
}

static bool open_courses(struct turn *t, struct status *st) {
    struct turn_memory *memory = t->memory;
    struct rulebook book;
    if (!rulebook_read(t->place, &book, st) || (book.len && !load_progress(t, st)))
        return false;
    t->courses = arena_array(t->place.arena, book.len, sizeof *t->courses, st);
    t->is_pending = arena_array(t->place.arena, book.len, sizeof *t->is_pending, st);
    if (!t->courses || !t->is_pending || !match_progress(&memory->progress, &book, st))
        return false;
    if (memory->resumed > unix_ms()) /* the clock was put back */
        memory->resumed = t->now;
    for (t->count = 0; t->count < book.len; t->count++) {
        struct course *course = &t->courses[t->count];
        *course = (struct course){t->options, memory->tenant, &book.at[t->count],
                                  .progress = &memory->progress.at[t->count]};
        course_resume(course, t->now);
        t->is_pending[t->count] = ready_at(t, course) <= t->now;
    }
    return true;
}

static void plan_courses(struct turn *t) {
    size_t most_minutes = t->memory->pause ? 1 : MINUTES_AT_ONCE;
    struct status st;
    for (size_t i = 0; i < t->count; i++)
        if (t->is_pending[i] && !course_plan(&t->courses[i], t->now, most_minutes, &st)) {
            course_fail(&t->courses[i], &st);
            t->is_pending[i] = false;
        }
}

static struct str service_of(const struct job *job) {
    const struct str *service = selector_named(&job->selection.selector, STR(LABEL_SERVICE));
    return service ? *service : STR("");
}

/* Rules that name different services would read different slices anyway. */
static bool can_share(const struct course *a, const struct course *b) {
    return !a->progress->is_suspect && !b->progress->is_suspect &&
           str_equal(a->job.selection.type_id, b->job.selection.type_id) &&
           str_equal(service_of(&a->job), service_of(&b->job));
}

struct party { /* the courses of a batch */
    struct batch batch;
    size_t members[BATCH_MAX_JOBS];
};

static void gather(struct turn *t, size_t leader, struct party *out) {
    struct batch *batch = &out->batch;
    *batch = (struct batch){t->memory->tenant, .interval = t->interval};
    for (size_t n = 0; n < t->count && batch->count < BATCH_MAX_JOBS; n++) {
        size_t i = (leader + n) % t->count;
        if (!t->is_pending[i] || (n && !can_share(&t->courses[leader], &t->courses[i])))
            continue;
        t->is_pending[i] = false;
        out->members[batch->count] = i;
        batch->jobs[batch->count++] = &t->courses[i].job;
    }
}

/* If a batch fails, the next turn finds out which of its rules is to blame. */
static bool evaluate(const struct turn *t, const struct party *party) {
    struct status st;
    t->cancel->deadline = clock_steady() + EVALUATION_TIME;
    if (evaluate_batch(t->options->querier, t->cancel, &party->batch, &st))
        return true;
    if (party->batch.count == 1 && !t->cancel->raised)
        course_fail(&t->courses[party->members[0]], &st);
    for (size_t i = 0; i < party->batch.count; i++)
        t->courses[party->members[i]].progress->is_suspect = true;
    return false;
}

/* A rule that cannot be sent comes last in the next turn, in case the others can. */
static bool deliver(const struct turn *t, const struct party *party) {
    int64_t deadline = clock_steady() + TURN_TIME;
    struct status st;
    for (size_t i = 0; i < party->batch.count && clock_steady() < deadline; i++) {
        struct course *course = &t->courses[party->members[i]];
        bool ok = course_deliver(course, t->lease, deadline, &st);
        job_forget(&course->job);
        if (!ok || clock_steady() >= deadline)
            t->memory->first = party->members[i] + 1;
        if (!ok && !t->cancel->raised)
            tidings_failed(course_subject(course), STAGE_SEND, &st);
        if (!ok)
            return false;
    }
    return true;
}

static bool run_courses(struct turn *t) {
    int64_t end = clock_steady() + TURN_TIME;
    size_t first = t->memory->first;
    plan_courses(t);
    for (size_t n = 0; n < t->count && lease_is_held(t->lease) && !t->cancel->raised; n++) {
        size_t leader = (first + n) % t->count;
        if (!t->is_pending[leader])
            continue;
        if (clock_steady() >= end) {
            t->memory->first = leader;
            break;
        }
        struct party party;
        gather(t, leader, &party);
        t->memory->is_unsaved = true;
        if (evaluate(t, &party) && !deliver(t, &party))
            return false;
    }
    return true;
}

static void save_progress(const struct turn *t) {
    struct turn_memory *memory = t->memory;
    struct status st;
    if (!memory->is_unsaved || !lease_is_held(t->lease) || memory->loaded != t->lease->taken)
        return;
    memory->is_unsaved = !bookmark_save(t->place, t->interval, &memory->progress, &st);
    if (memory->is_unsaved)
        tidings_failed((struct subject){.tenant = memory->tenant}, STAGE_BUCKET, &st);
}

/* A rule that is made now has no minute due for an interval and the delay. */
static void plan_next(const struct turn *t) {
    struct turn_memory *memory = t->memory;
    memory->next = t->now + t->interval + t->options->delay / CLOCK_MILLISECOND;
    memory->due = 0;
    for (size_t i = 0; i < t->count; i++) {
        int64_t ready = ready_at(t, &t->courses[i]), due = course_due(&t->courses[i]);
        memory->next = ready < memory->next ? ready : memory->next;
        memory->due = !memory->due || due < memory->due ? due : memory->due;
    }
}

static void back_off(const struct turn *t) {
    struct turn_memory *memory = t->memory;
    int64_t pause = memory->pause ? 2 * memory->pause : t->interval / RETRIES_A_MINUTE;
    memory->pause = pause < t->interval ? pause : t->interval;
    memory->next = unix_ms() + memory->pause;
}

void turn_take(const struct rules_options *options, const struct lease *lease,
               struct cancel *cancel, struct turn_memory *memory) {
    struct arena arena = {0};
    struct turn t = {options,
                     lease,
                     cancel,
                     memory,
                     {options->bucket, memory->tenant, &arena},
                     .now = unix_ms(),
                     .interval = options->interval / CLOCK_MILLISECOND};
    struct status st;
    bool ok = open_courses(&t, &st);
    if (ok) {
        ok = run_courses(&t);
        save_progress(&t);
        plan_next(&t);
    } else {
        tidings_failed((struct subject){.tenant = memory->tenant}, STAGE_BUCKET, &st);
        memory->resumed = unix_ms();
    }
    if (ok)
        memory->pause = 0;
    else
        back_off(&t);
    for (size_t i = 0; i < t.count; i++)
        job_release(&t.courses[i].job);
    arena_release(&arena);
}
