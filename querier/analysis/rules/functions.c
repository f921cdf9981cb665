/* Each stack gets a bit for every job whose function it has. */
#include "querier/analysis/rules/functions.h"

#include <pthread.h>

#include "querier/engine/merge.h"
#include "querier/engine/naming.h"

#define NO_GROUP UINT32_MAX

struct summing {
    const struct batch *batch;
    struct scan scan;
    int64_t first_minute;
    pthread_mutex_t lock; /* for the jobs, and each slice's `groups` */
};

struct slice_summing {
    struct summing *all;
    uint32_t *marks;   /* of each stack */
    struct ids groups; /* for each series, its group in each job, or NO_GROUP */
};

struct wanting {
    const struct batch *batch;
    bool *is_wanted;
};

static bool note_wanted(void *arg, struct labels labels, struct status *st) {
    const struct wanting *w = arg;
    for (size_t i = 0; !*w->is_wanted && i < w->batch->count; i++)
        *w->is_wanted = selector_accepts(&w->batch->jobs[i]->selection.selector, labels);
    return cancel_step(0, st);
}

/* Whether any job selects a series of the slice. */
static bool find_wanted(const struct summing *all, const struct slice *slice, bool *is_wanted,
                        struct status *st) {
    *is_wanted = false;
    struct series_visitor visitor = {note_wanted, &(struct wanting){all->batch, is_wanted}};
    return slice->ops->series(slice, &all->scan, &visitor, st);
}

static uint32_t *mark_frames(const struct batch *batch, const struct tree *shape,
                             struct status *st) {
    uint32_t *marks = mem_array(shape->frame_count, sizeof *marks, st);
    for (size_t j = 0; marks && j < batch->count; j++) {
        struct str function = batch->jobs[j]->rule->function;
        for (uint32_t i = 0; i < shape->frame_count; i++)
            if (str_equal(shape->frames[i].name, function) &&
                !(shape->frames[i].flags & FRAME_IS_INFERRED))
                marks[i] |= UINT32_C(1) << j;
    }
    return marks;
}

static bool mark_stacks(void *arg, const struct stack_names *names, struct status *st) {
    struct slice_summing *s = arg;
    const struct tree *shape = names->shape;
    uint32_t *of_frames = mark_frames(s->all->batch, shape, st);
    uint32_t *of_nodes = of_frames ? mem_array(shape->count, sizeof *of_nodes, st) : NULL;
    s->marks = of_nodes ? mem_array_raw(names->stack_count, sizeof *s->marks, st) : NULL;
    if (s->marks) {
        for (uint32_t i = 1; i < shape->count; i++)
            of_nodes[i] = of_nodes[shape->parent[i]] | of_frames[shape->frame[i]];
        for (uint32_t i = 0; i < names->stack_count; i++)
            s->marks[i] = of_nodes[stack_names_node(names, i)];
    }
    mem_free(of_frames);
    mem_free(of_nodes);
    return s->marks != NULL;
}

static bool add_group(struct slice_summing *s, struct job *job, struct labels labels,
                      struct status *st) {
    uint32_t group = NO_GROUP;
    return (!selector_accepts(&job->selection.selector, labels) ||
            label_sets_project(&job->groups, labels, job->group_by, &group, st)) &&
           vec_push(&s->groups, group, st);
}

static bool place_series(void *arg, struct labels labels, uint32_t *series, struct status *st) {
    struct slice_summing *s = arg;
    const struct batch *batch = s->all->batch;
    bool ok = cancel_step(0, st);
    pthread_mutex_lock(&s->all->lock);
    *series = (uint32_t)(s->groups.len / batch->count);
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = add_group(s, batch->jobs[i], labels, st);
    pthread_mutex_unlock(&s->all->lock);
    return ok;
}

static void add_part(void *arg, const struct cell_part *part) {
    const struct slice_summing *s = arg;
    const struct batch *batch = s->all->batch;
    uint64_t sums[BATCH_MAX_JOBS] = {0};
    for (size_t i = 0; i < part->count; i++)
        for (uint32_t marks = s->marks[part->stacks[i]]; marks; marks &= marks - 1)
            sums[__builtin_ctz(marks)] += part->values[i];
    int64_t minute = s->all->first_minute + part->step;
    pthread_mutex_lock(&s->all->lock);
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t group = s->groups.at[part->group * batch->count + i];
        if (!sums[i] || group == NO_GROUP || !minutes_have(batch->jobs[i]->open, minute))
            continue;
        struct job_cell *cell = job_find_cell(batch->jobs[i], minute, group);
        if (cell)
            cell->of_function += (int64_t)sums[i];
    }
    pthread_mutex_unlock(&s->all->lock);
}

static bool sum_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct slice_summing s = {.all = arg};
    const struct scan *scan = &s.all->scan;
    bool is_wanted;
    if (!find_wanted(s.all, slice, &is_wanted, st))
        return false;
    bool ok =
        !is_wanted ||
        (naming_lend(slice, scan, mark_stacks, &s, st) &&
         merge_sum_cells(slice, scan, &(struct cell_visitor){place_series, add_part, &s}, st));
    mem_free(s.marks);
    vec_release(&s.groups);
    return ok;
}

static bool require_symbols(void *arg, const struct slice *slice, unsigned lane,
                            struct status *st) {
    (void)lane;
    const struct summing *all = arg;
    bool is_wanted;
    return find_wanted(all, slice, &is_wanted, st) &&
           (!is_wanted || naming_require_symbols(slice, &all->scan, st));
}

/* Runs the work on each slice of the batch's open minutes, with a `struct summing` as its `arg`. */
static bool read_open_minutes(const struct reader *reader, const struct batch *batch,
                              struct slice_work work, struct status *st) {
    static const enum tree_detail detail = TREE_BY_NAME;
    struct minutes minutes = batch->jobs[0]->open;
    for (size_t i = 1; i < batch->count; i++)
        minutes = minutes_join(minutes, batch->jobs[i]->open);
    size_t cut_count = (size_t)(minutes.last - minutes.first);
    int64_t *cuts = mem_array(cut_count, sizeof *cuts, st);
    if (!cuts)
        return false;
    for (size_t i = 0; i < cut_count; i++)
        cuts[i] = batch_start_of(batch, minutes.first + 1 + (int64_t)i);

    struct selector selector = {0};
    struct selection selection = {0};
    struct slices slices = {0};
    struct summing all = {batch, reader_scan(reader, &selection), minutes.first,
                          PTHREAD_MUTEX_INITIALIZER};
    all.scan.cuts = (struct time_cuts){cuts, cut_count};
    work.arg = &all;
    work.pool = all.scan.pool;
    work.needs = NEED_POINTS | NEED_GROUP_SUMS | NEED_SYMBOLS;
    work.naming = &detail;
    bool ok = batch_select(batch, minutes, &selector, &selection, st) &&
              read_slices(reader, &selection, &slices, st) &&
              read_through_slices(slices.at, slices.len, &all.scan, &work, st);
    slices_release(&slices);
    vec_release(&selector);
    mem_free(cuts);
    return ok;
}

bool functions_require_symbols(const struct reader *reader, const struct batch *batch,
                               struct status *st) {
    return !batch->count || !reader->querier->library ||
           read_open_minutes(reader, batch, (struct slice_work){.run = require_symbols}, st);
}

bool functions_sum(const struct reader *reader, const struct batch *batch, struct status *st) {
    return !batch->count ||
           read_open_minutes(reader, batch, (struct slice_work){.run = sum_slice}, st);
}
