#include "querier/analysis/rules/evaluate.h"

#include "pkg/sys/memory_queue.h"
#include "querier/analysis/rules/functions.h"
#include "querier/engine/timeseries.h"

/* Hands each series of one reading to the jobs that select it. */
struct dispatcher {
    const struct batch *batch;
    bool (*take)(const struct batch *batch, struct job *job, struct labels labels,
                 const struct point *points, size_t count, struct status *st);
};

static bool dispatch(void *arg, struct labels labels, const struct point *points, size_t count,
                     struct status *st) {
    const struct dispatcher *dispatcher = arg;
    for (size_t i = 0; i < dispatcher->batch->count; i++) {
        struct job *job = dispatcher->batch->jobs[i];
        if (!cancel_step(count, st) ||
            (selector_accepts(&job->selection.selector, labels) &&
             !dispatcher->take(dispatcher->batch, job, labels, points, count, st)))
            return false;
    }
    return true;
}

static bool read_for_jobs(const struct reader *reader, struct dispatcher dispatcher,
                          struct minutes minutes, struct status *st) {
    struct selector selector = {0};
    struct selection selection;
    struct point_visitor visitor = {.visit = dispatch, .arg = &dispatcher, .with_zeros = true};
    bool ok = batch_select(dispatcher.batch, minutes, &selector, &selection, st) &&
              read_points(reader, &selection, NULL, visitor, st);
    vec_release(&selector);
    return ok;
}

static bool count_points(const struct batch *batch, struct job *job, struct labels labels,
                         const struct point *points, size_t count, struct status *st) {
    (void)labels, (void)st;
    for (size_t i = 0; i < count; i++) {
        int64_t minute = batch_minute_of(batch, points[i].time);
        if (minutes_have(job->counted, minute))
            job_minute(job, minute)->profiles++;
    }
    return true;
}

static bool count_profiles(const struct reader *reader, const struct batch *batch,
                           struct status *st) {
    struct minutes all = batch->jobs[0]->counted;
    for (size_t i = 0; i < batch->count; i++) {
        all = minutes_join(all, batch->jobs[i]->counted);
        if (!job_begin(batch->jobs[i], st))
            return false;
    }
    return read_for_jobs(reader, (struct dispatcher){batch, count_points}, all, st);
}

/* Ends the job before a minute with data that would be one too many. False if it has no cells. */
static bool bound_job(struct job *job) {
    size_t filled = 0;
    for (int64_t minute = job->open.first; minute <= job->open.last; minute++)
        if (job_minute(job, minute)->profiles && filled++ == job->most_minutes)
            job->open.last = job->counted.last = minute - 1;
    return filled || job->wants_before;
}

/* As in a series, the empty row of a profile whose samples all have labels makes no group. */
static bool add_points(const struct batch *batch, struct job *job, struct labels labels,
                       const struct point *points, size_t count, struct status *st) {
    uint32_t group;
    if (!label_sets_project(&job->groups, labels, job->group_by, &group, st))
        return false;
    bool has_all_labels = label_sets_count(&job->groups, group) == job->group_by.len;
    for (size_t i = 0; i < count; i++) {
        int64_t minute = batch_minute_of(batch, points[i].time);
        if (!minutes_have(job_valued(job), minute) || !(points[i].value || has_all_labels))
            continue;
        struct job_cell *cell;
        if (!job_add_cell(job, minute, group, &cell, st) ||
            (cell && !tree_add_value(&cell->total, points[i].value, st)))
            return false;
    }
    return true;
}

/* Those of the batch's jobs that have a function. */
static struct batch with_functions(const struct batch *batch) {
    struct batch functions = {batch->tenant, .interval = batch->interval};
    for (size_t i = 0; i < batch->count; i++)
        if (batch->jobs[i]->rule->function.len)
            functions.jobs[functions.count++] = batch->jobs[i];
    return functions;
}

static bool read_sums(const struct reader *reader, const struct batch *batch, struct status *st) {
    struct batch functions = with_functions(batch);
    if (!read_for_jobs(reader, (struct dispatcher){batch, add_points}, batch_valued(batch), st) ||
        !functions_sum(reader, &functions, st))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        for (size_t c = 0; c < job->cells.len; c++) {
            struct job_cell *cell = &job->cells.at[c];
            cell->value = (double)(job->rule->function.len ? cell->of_function : cell->total);
        }
    }
    return true;
}

static bool add_levels(const struct batch *batch, struct job *job, const struct timeseries *series,
                       bool takes_values, struct status *st) {
    uint32_t group;
    if (!label_sets_add(&job->groups, series->labels, &group, st))
        return false;
    for (size_t i = 0; i < series->count; i++) {
        struct job_cell *cell;
        if (!job_add_cell(job, series->points[i].time / batch->interval, group, &cell, st))
            return false;
        if (cell && takes_values)
            cell->value = series->points[i].value;
    }
    return true;
}

static bool read_level(const struct reader *reader, const struct batch *batch, struct job *job,
                       struct str function, struct status *st) {
    struct minutes minutes = job_valued(job);
    struct view view = {.options = {.function = function, .as_recorded = true}};
    struct query query = {.current = {.type = job->selection.type,
                                      .view = &view,
                                      .is_level = true,
                                      .start = minutes.first * batch->interval,
                                      .end = minutes.last * batch->interval},
                          .group_by = job->group_by,
                          .over_time.step = batch->interval};
    struct batch alone = {batch->tenant, batch->interval, {job}, 1};
    struct selector selector = {0};
    struct arena arena = {0};
    struct timeseries_list list = {0};
    bool ok = batch_select(&alone, minutes, &selector, &query.current.selection, st) &&
              timeseries_make(reader, &query, &arena, &list, st);
    for (size_t i = 0; ok && i < list.len; i++)
        ok = add_levels(batch, job, &list.at[i], function.len == job->rule->function.len, st);
    arena_release(&arena);
    vec_release(&selector);
    return ok;
}

/* The level of all stacks tells which groups are there, also where the function has nothing. */
static bool read_levels(const struct reader *reader, const struct batch *batch, struct status *st) {
    /* Functions are read without peers, as only this process is known to have their symbols. */
    struct querier alone = *reader->querier;
    struct reader local = *reader;
    alone.peers = NULL;
    local.querier = &alone;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        if (!read_level(reader, batch, job, STR(""), st) ||
            (job->rule->function.len && !read_level(&local, batch, job, job->rule->function, st)))
            return false;
    }
    return true;
}

struct evaluation {
    const struct querier *querier;
    const struct cancel *cancel;
    const struct batch *batch;
};

static bool read_batch(void *arg, const struct reader *reader, struct status *st) {
    const struct batch *batch = ((const struct evaluation *)arg)->batch;
    if (!count_profiles(reader, batch, st))
        return false;
    struct batch filled = {batch->tenant, .interval = batch->interval};
    for (size_t i = 0; i < batch->count; i++)
        if (bound_job(batch->jobs[i]))
            filled.jobs[filled.count++] = batch->jobs[i];
    if (!filled.count)
        return true;
    struct batch functions = with_functions(&filled);
    if (!functions_require_symbols(reader, &functions, st))
        return false;
    bool ok = profile_type_is_level(&batch->jobs[0]->selection.type)
                  ? read_levels(reader, &filled, st)
                  : read_sums(reader, &filled, st);
    for (size_t i = 0; ok && i < filled.count; i++)
        ok = job_finish(filled.jobs[i], st);
    return ok;
}

static bool attempt(void *arg, struct status *st) {
    const struct evaluation *e = arg;
    if (read_run(e->querier, e->cancel, read_batch, arg, st))
        return true;
    for (size_t i = 0; i < e->batch->count; i++)
        job_forget(e->batch->jobs[i]);
    return false;
}

bool evaluate_batch(const struct querier *querier, const struct cancel *cancel,
                    const struct batch *batch, struct status *st) {
    return memory_queue_run(cancel, attempt, &(struct evaluation){querier, cancel, batch}, st);
}
