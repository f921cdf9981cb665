/* Snapshots, and what can be told from labels and footers alone. */
#include "querier/engine/read.h"

#include "querier/engine/merge.h"

enum { MOST_RESTARTS = 4 };

bool read_run(const struct querier *querier, const struct cancel *cancel,
              bool (*run)(void *arg, const struct reader *reader, struct status *st), void *arg,
              struct status *st) {
    struct status missing = {0};
    int64_t generation = -1;
    for (int restarts = 0; restarts <= MOST_RESTARTS; restarts++) {
        atomic_bool lost_block = false;
        struct reader reader = {querier, cancel, snapshot_take(querier->store, restarts > 0, st),
                                &lost_block};
        if (!reader.snapshot)
            return false;
        bool unchanged = snapshot_generation(reader.snapshot) == generation;
        generation = snapshot_generation(reader.snapshot);
        bool ok = !unchanged && cancel_check(cancel, st) && run(arg, &reader, st);
        snapshot_release(reader.snapshot);
        if (unchanged)
            return status_fail(st, STATUS_DATA_LOSS, "a live block is missing: %s",
                               missing.message);
        if (ok || !lost_block)
            return ok;
        missing = *st;
    }
    return status_fail(st, STATUS_UNAVAILABLE, "blocks are replaced faster than they are read: %s",
                       missing.message);
}

bool read_failed(const struct reader *reader, const struct status *st) {
    if (st->code == STATUS_NOT_FOUND)
        *reader->lost_block = true;
    return false;
}

struct slice_loop {
    const struct reader *reader;
    const struct slices *slices;
    slice_work *work;
    void *arg;
};

static bool work_on_slice(void *arg, size_t i, unsigned lane, struct status *st) {
    const struct slice_loop *loop = arg;
    return cancel_check(loop->reader->cancel, st) &&
           loop->work(loop->arg, &loop->slices->at[i], lane, st);
}

bool read_each_slice(const struct reader *reader, const struct selection *selection,
                     struct pool *pool, slice_work *work, void *arg, struct status *st) {
    struct slices slices = {0};
    bool ok = snapshot_slices(reader->snapshot, selection, &slices, st) &&
              pool_for(pool, slices.len, work_on_slice,
                       &(struct slice_loop){reader, &slices, work, arg}, st);
    slices_release(&slices);
    return ok || read_failed(reader, st);
}

struct listing {
    const struct selection *selection;
    bool (*visit)(void *arg, struct labels labels, struct status *st);
    void *arg;
    pthread_mutex_t lock;
};

static bool list_series(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct listing *l = arg;
    struct picked picked = {0};
    bool ok = slice_pick_series(slice, l->selection, &picked, st);
    pthread_mutex_lock(&l->lock);
    for (size_t i = 0; ok && i < picked.series.len; i++)
        ok = l->visit(l->arg, picked.series.at[i].labels, st);
    pthread_mutex_unlock(&l->lock);
    picked_release(&picked);
    return ok;
}

bool read_series(const struct reader *reader, const struct selection *selection,
                 bool (*visit)(void *arg, struct labels labels, struct status *st), void *arg,
                 struct status *st) {
    struct listing listing = {selection, visit, arg, PTHREAD_MUTEX_INITIALIZER};
    return read_each_slice(reader, selection, reader->querier->pool, list_series, &listing, st);
}

struct measuring {
    const struct selection *selection;
    struct time_range times;
};

static bool measure(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct measuring *m = arg;
    struct time_range times;
    if (!slice_extent(slice, m->selection, &times, st))
        return false;
    time_range_add(&m->times, times);
    return true;
}

bool read_extent(const struct reader *reader, struct str tenant, bool *any, int64_t *oldest,
                 int64_t *newest, struct status *st) {
    struct selection all = {.tenants = &tenant,
                            .tenant_count = 1,
                            .selector = &(struct selector){0},
                            .start = INT64_MIN,
                            .end = INT64_MAX};
    struct measuring m = {&all, TIME_RANGE_EMPTY};
    if (!read_each_slice(reader, &all, NULL, measure, &m, st))
        return false;
    *any = m.times.min <= m.times.max;
    *oldest = *any ? m.times.min : 0;
    *newest = *any ? m.times.max : 0;
    return true;
}

struct analysing {
    const struct selection *selection;
    struct read_analysis *out;
    struct series_index distinct;
    const struct block_meta *last_block; /* the slices of one component come together */
    size_t last_head;
};

static void count_component(struct analysing *a, const struct slice *slice,
                            struct read_cost *cost) {
    const struct extent *sections = slice->block.part.sections;
    if (slice->part) {
        cost->components += !cost->components || a->last_head != slice->head_index;
        a->last_head = slice->head_index;
        return;
    }
    cost->components += a->last_block != slice->block.meta;
    a->last_block = slice->block.meta;
    cost->index_bytes += (uint64_t)(sections[SECTION_SERIES].size + sections[SECTION_ROWS].size);
    cost->symbol_bytes += (uint64_t)sections[SECTION_SYMBOLS].size;
}

static bool analyse(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct analysing *a = arg;
    struct read_cost *cost = slice->part ? &a->out->heads : &a->out->blocks;
    struct picked picked = {0};
    struct columns plan = {0};
    uint32_t id;
    bool ok = slice_pick(slice, a->selection, false, &picked, st) &&
              slice_plan(slice, a->selection, &plan, st);
    if (picked.rows.len)
        count_component(a, slice, cost);
    cost->series += picked.series.len;
    cost->profiles += picked.rows.len;
    for (size_t i = 0; ok && i < picked.series.len; i++)
        ok = series_intern(&a->distinct, picked.series.at[i].labels, &id, st);
    for (size_t i = 0; i < picked.rows.len; i++) {
        cost->samples += picked.rows.at[i].column.count;
        cost->profile_bytes +=
            (uint64_t)picked.rows.at[i].column.size + picked.rows.at[i].span_size;
    }
    for (size_t i = 0; i < plan.len; i++)
        cost->entries += plan.at[i].count;
    picked_release(&picked);
    vec_release(&plan);
    return ok;
}

bool read_analyze(const struct reader *reader, const struct selection *selection,
                  struct read_analysis *out, struct status *st) {
    *out = (struct read_analysis){0};
    struct analysing a = {.selection = selection, .out = out};
    bool ok = read_each_slice(reader, selection, NULL, analyse, &a, st);
    out->distinct_series = series_count(&a.distinct);
    series_release(&a.distinct);
    return ok;
}
