#include "querier/engine/read.h"

#include "querier/engine/naming.h"

enum { MOST_RESTARTS = 4 };

/* If the newest snapshot is of the generation that was stale, nothing has replaced what is gone. */
static bool run_on_snapshots(const struct querier *querier, const struct cancel *cancel,
                             bool (*run)(void *arg, const struct reader *reader, struct status *st),
                             void *arg, struct status *st) {
    struct source *source = querier->source;
    struct status stale = {0};
    int64_t stale_generation = 0, began = clock_steady();
    for (int restarts = 0; restarts <= MOST_RESTARTS; restarts++) {
        struct snapshot *snapshot = source->ops->snapshot(source, restarts > 0, st);
        if (!snapshot)
            return false;
        if (restarts && snapshot->generation == stale_generation) {
            snapshot_release(snapshot);
            return status_fail(st, STATUS_DATA_LOSS, "a live object is missing: %s", stale.message);
        }
        stale_generation = snapshot->generation;
        struct reader reader = {
            .querier = querier, .cancel = cancel, .snapshot = snapshot, .began = began};
        bool ok = cancel_check(cancel, st) && run(arg, &reader, st);
        snapshot_release(snapshot);
        if (ok || st->code != STATUS_STALE)
            return ok;
        stale = *st;
    }
    return status_fail(st, STATUS_UNAVAILABLE, "blocks are replaced faster than they are read: %s",
                       stale.message);
}

bool read_run(const struct querier *querier, const struct cancel *cancel,
              bool (*run)(void *arg, const struct reader *reader, struct status *st), void *arg,
              struct status *st) {
    const struct cancel *outer = cancel_set_current(cancel);
    bool ok = run_on_snapshots(querier, cancel, run, arg, st);
    cancel_set_current(outer);
    return ok;
}

bool read_slices(const struct reader *reader, const struct selection *selection, struct slices *out,
                 struct status *st) {
    return reader->snapshot->source->ops->slices(reader->snapshot, selection, out, st);
}

struct slice_loop {
    const struct cancel *cancel;
    const struct slice *const *slices;
    const struct slice_work *work;
};

static bool work_on_slice(void *arg, size_t i, unsigned lane, struct status *st) {
    const struct slice_loop *loop = arg;
    return cancel_check(loop->cancel, st) &&
           loop->work->run(loop->work->arg, loop->slices[i], lane, st);
}

static bool refine(void *arg, const struct slice *slice, unsigned *needs, struct status *st) {
    const struct slice_work *work = arg;
    if (work->naming)
        *needs = naming_needs(slice, *work->naming, *needs);
    return !work->refine || work->refine(work->arg, slice, needs, st);
}

/* Sets *count to how many of the slices it covered. */
static bool prefetch(const struct slice *const *slices, size_t *count, const struct scan *scan,
                     struct slice_work work, struct cache_pins *pins, struct status *st) {
    struct prefetch request = {slices, *count, scan, work.needs, refine, &work};
    return slices_prefetch(&request, count, pins, st);
}

bool read_through_slices(const struct slice *const *slices, size_t count, const struct scan *scan,
                         const struct slice_work *work, struct status *st) {
    bool ok = true;
    for (size_t first = 0, covered; ok && first < count; first += covered) {
        struct slice_loop loop = {scan->cancel, slices + first, work};
        struct cache_pins pins = {0};
        covered = count - first;
        ok = prefetch(loop.slices, &covered, scan, *work, &pins, st) &&
             pool_for(work->pool, covered, work_on_slice, &loop, st);
        cache_pins_release(&pins);
    }
    return ok;
}

bool read_ahead(const struct reader *reader, const struct selection *selection, unsigned needs,
                enum tree_detail detail, struct cache_pins *pins, struct status *st) {
    enum { MOST_WINDOWS = 2 };
    struct scan scan = reader_scan(reader, selection);
    struct slice_work work = {.needs = needs, .naming = &detail};
    struct slices slices = {0};
    bool ok = read_slices(reader, selection, &slices, st);
    for (size_t i = 0, first = 0; ok && i < MOST_WINDOWS && first < slices.len; i++) {
        size_t covered = slices.len - first;
        ok = prefetch(slices.at + first, &covered, &scan, work, pins, st);
        first += covered;
    }
    slices_release(&slices);
    return ok;
}

bool read_each_slice(const struct reader *reader, const struct selection *selection,
                     const struct slice_work *work, struct status *st) {
    struct scan scan = reader_scan(reader, selection);
    struct slices slices = {0};
    bool ok = read_slices(reader, selection, &slices, st) &&
              read_through_slices(slices.at, slices.len, &scan, work, st);
    slices_release(&slices);
    return ok;
}

static bool note_any(void *any, struct labels labels, struct status *st) {
    (void)labels, (void)st;
    *(bool *)any = true;
    return true;
}

bool read_has_series(const struct slice *slice, const struct scan *scan, bool *any,
                     struct status *st) {
    *any = false;
    return slice->ops->series(slice, scan, &(struct series_visitor){note_any, any}, st);
}
