#include "querier/analysis/rules/job.h"

bool job_init(struct job *job, const struct rule *rule, struct status *st) {
    job->rule = rule;
    if (!rule_select(rule, &job->selection, st))
        return false;
    struct label_names *names = &job->group_by;
    names->at =
        arena_array(&job->selection.selector.text, rule->group_by.len, sizeof *names->at, st);
    for (size_t i = 0; names->at && i < rule->group_by.len; i++)
        if (!label_names_have(*names, rule->group_by.at[i]))
            names->at[names->len++] = rule->group_by.at[i];
    return names->at != NULL;
}

void job_forget(struct job *job) {
    vec_release(&job->minutes);
    label_sets_release(&job->groups);
    vec_release(&job->cells);
    numtab_release(&job->places);
}

void job_release(struct job *job) {
    job_forget(job);
    selector_release(&job->selection.selector);
}

bool job_begin(struct job *job, struct status *st) {
    job_forget(job);
    return vec_resize(&job->minutes, (size_t)(job->counted.last - job->counted.first + 1), st);
}

static int compare_cells(const void *left, const void *right) {
    const struct job_cell *a = left, *b = right;
    return a->minute != b->minute ? COMPARE(a->minute, b->minute) : COMPARE(a->group, b->group);
}

bool job_finish(struct job *job, struct status *st) {
    numtab_release(&job->places);
    return cancel_sort(job->cells.at, job->cells.len, sizeof *job->cells.at, compare_cells, st);
}

static uint64_t place_of(const struct job *job, int64_t minute, uint32_t group) {
    return numtab_pair((uint32_t)(minute - job->counted.first), group);
}

struct job_cell *job_find_cell(const struct job *job, int64_t minute, uint32_t group) {
    uint32_t id;
    return numtab_find(&job->places, place_of(job, minute, group), &id) ? &job->cells.at[id] : NULL;
}

bool job_add_cell(struct job *job, int64_t minute, uint32_t group, struct job_cell **out,
                  struct status *st) {
    size_t *series = &job_minute(job, minute)->series;
    *out = job_find_cell(job, minute, group);
    if (*out || *series > job->most_series)
        return true;
    uint32_t id;
    if (!vec_push(&job->cells, ((struct job_cell){.minute = minute, .group = group}), st) ||
        !numtab_add(&job->places, place_of(job, minute, group), &id, st))
        return false;
    ++*series;
    *out = &job->cells.at[id];
    return true;
}

struct job_cells job_cells_of(const struct job *job, int64_t minute) {
    if (!job->cells.len)
        return (struct job_cells){0};
    size_t ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = vec_seek(job->cells.at, job->cells.len, sizeof *job->cells.at,
                           &(struct job_cell){.minute = minute + i}, compare_cells);
    return (struct job_cells){job->cells.at + ends[0], ends[1] - ends[0]};
}

int64_t batch_start_of(const struct batch *batch, int64_t minute) {
    return ((minute - 1) * batch->interval + 1) * CLOCK_MILLISECOND;
}

int64_t batch_minute_of(const struct batch *batch, int64_t time) {
    return (time / CLOCK_MILLISECOND + batch->interval - 1) / batch->interval;
}

struct minutes batch_valued(const struct batch *batch) {
    struct minutes all = job_valued(batch->jobs[0]);
    for (size_t i = 1; i < batch->count; i++)
        all = minutes_join(all, job_valued(batch->jobs[i]));
    return all;
}

static bool has_matcher(const struct selector *selector, const struct matcher *matcher) {
    for (const struct matcher *m = selector->at; m < selector->at + selector->len; m++)
        if (m->op == matcher->op && str_equal(m->name, matcher->name) &&
            str_equal(m->value, matcher->value))
            return true;
    return false;
}

bool batch_select(const struct batch *batch, struct minutes minutes, struct selector *selector,
                  struct selection *out, struct status *st) {
    const struct selector *first = &batch->jobs[0]->selection.selector;
    for (size_t i = 0; i < first->len; i++) {
        bool is_common = true;
        for (size_t j = 1; is_common && j < batch->count; j++)
            is_common = has_matcher(&batch->jobs[j]->selection.selector, &first->at[i]);
        if (is_common && !vec_push(selector, first->at[i], st))
            return false;
    }
    *out = (struct selection){.tenants = &batch->tenant,
                              .tenant_count = 1,
                              .selector = selector,
                              .start = batch_start_of(batch, minutes.first),
                              .end = batch_start_of(batch, minutes.last + 1) - 1};
    return true;
}
