#include "querier/engine/read.h"

#include <pthread.h>

#include "querier/cluster/fanout.h"
#include "querier/cluster/record.h"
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

/* Slices are read side by side, but share one visitor. */
struct shared_visitor {
    struct scan scan;
    struct visit_question question;
    struct series_visitor series; /* one of these two, as the question says */
    struct point_visitor points;
    pthread_mutex_t lock;
};

/* A slice takes the lock at its first visit, when its reading is done, and keeps it to its end. */
struct visit {
    struct shared_visitor *shared;
    struct str tenant;
    bool locked;
};

static struct shared_visitor *begin_visit(struct visit *visit) {
    if (!visit->locked)
        pthread_mutex_lock(&visit->shared->lock);
    visit->locked = true;
    return visit->shared;
}

static void end_visit(struct visit *visit) {
    if (visit->locked)
        pthread_mutex_unlock(&visit->shared->lock);
}

static size_t labels_size(struct labels labels) {
    size_t size = 0;
    for (size_t i = 0; i < labels.len; i++)
        size += labels.at[i].name.len + labels.at[i].value.len;
    return size;
}

static bool visit_series(void *arg, struct labels labels, struct status *st) {
    const struct series_visitor *visitor = &begin_visit(arg)->series;
    return cancel_step(labels_size(labels), st) && visitor->visit(visitor->arg, labels, st);
}

static bool series_of_slice(void *arg, const struct slice *slice, unsigned lane,
                            struct status *st) {
    (void)lane;
    struct visit visit = {.shared = arg};
    struct series_visitor visitor = {visit_series, &visit};
    bool ok = slice->ops->series(slice, &visit.shared->scan, &visitor, st);
    end_visit(&visit);
    return ok;
}

static bool visit_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    const struct point_visitor *visitor = &begin_visit(arg)->points;
    if (visitor->tenant)
        *visitor->tenant = ((const struct visit *)arg)->tenant;
    return cancel_step(labels_size(labels), st) &&
           visitor->visit(visitor->arg, labels, points, count, st);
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

static bool points_of_slice(void *arg, const struct slice *slice, unsigned lane,
                            struct status *st) {
    (void)lane;
    struct shared_visitor *shared = arg;
    bool *counted = NULL;
    const struct view *view = shared->question.view;
    if (view) { /* naming is costly, so it waits for a series that needs it */
        bool any;
        if (!read_has_series(slice, &shared->scan, &any, st))
            return false;
        if (!any)
            return true;
        counted = naming_kept_stacks(slice, view, &shared->scan, st);
        if (!counted)
            return false;
    }
    struct visit visit = {.shared = shared, .tenant = slice->tenant};
    struct point_visitor visitor = shared->points;
    visitor.visit = visit_points;
    visitor.arg = &visit;
    bool ok = slice->ops->points(slice, &shared->scan, counted, &visitor, st);
    end_visit(&visit);
    mem_free(counted);
    return ok;
}

static bool visit_slices(void *arg, const struct slice *const *slices, size_t count,
                         struct status *st) {
    struct shared_visitor *shared = arg;
    const struct visit_question *q = &shared->question;
    struct slice_work work = {series_of_slice, shared, shared->scan.pool, .needs = NEED_SERIES};
    if (q->of_points) {
        work.run = points_of_slice;
        work.needs = NEED_POINTS | (q->with_ids ? NEED_IDS : 0) | (q->by_span ? NEED_SPANS : 0);
    }
    enum tree_detail detail = q->view ? view_detail(q->view, TREE_BY_NAME) : TREE_BY_NAME;
    if (q->view) {
        work.needs |= NEED_SAMPLES | NEED_SYMBOLS;
        work.naming = &detail;
    }
    return read_through_slices(slices, count, &shared->scan, &work, st);
}

static bool visit_record(void *arg, struct str bytes, struct status *refusal, struct status *st) {
    const struct shared_visitor *shared = arg;
    struct record record;
    bool ok = true;
    if (record_open(&record, bytes, &shared->question, shared->scan.selection, refusal))
        ok = shared->question.of_points ? record_replay_points(&record, shared->points, st)
                                        : record_replay_series(&record, shared->series, st);
    record_close(&record);
    return ok;
}

static enum fanout_reading reading_of(const struct visit_question *q,
                                      const struct selection *selection) {
    if (!q->of_points)
        return FANOUT_READS_SERIES;
    if (q->view)
        return FANOUT_READS_STACKS;
    bool needs_spans = q->by_span || selection_names_spans(selection);
    return needs_spans ? FANOUT_READS_SAMPLES : FANOUT_READS_TOTALS;
}

static bool visit_with_peers(struct peers *peers, struct shared_visitor *shared,
                             const struct slices *slices, struct status *st) {
    struct buf question = {0};
    question_encode(&shared->question, &question);
    struct fanout_task task = {peers,
                               shared->scan.selection,
                               shared->scan.cancel,
                               FANOUT_VISIT,
                               .question = buf_view(&question),
                               .add_slices = visit_slices,
                               .add_share = visit_record,
                               .arg = shared};
    bool ok = buf_ok(&question, st) && fanout_run(&task, slices, st);
    buf_release(&question);
    return ok;
}

static bool visit_selection(const struct reader *reader, struct shared_visitor *shared,
                            struct status *st) {
    const struct selection *selection = shared->scan.selection;
    struct peers *peers = reader->querier->peers;
    struct slices slices = {0};
    bool ok = read_slices(reader, selection, &slices, st);
    if (ok)
        ok = fanout_pays(peers, &slices, reading_of(&shared->question, selection))
                 ? visit_with_peers(peers, shared, &slices, st)
                 : visit_slices(shared, slices.at, slices.len, st);
    slices_release(&slices);
    return ok;
}

bool read_series_omitting(const struct reader *reader, const struct selection *selection,
                          struct omissions omissions, struct series_visitor visitor,
                          struct status *st) {
    struct shared_visitor shared = {.scan = reader_scan(reader, selection),
                                    .question.omissions = omissions,
                                    .series = visitor,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return visit_selection(reader, &shared, st);
}

bool read_points_omitting(const struct reader *reader, const struct selection *selection,
                          const struct view *view, struct omissions omissions,
                          struct point_visitor visitor, struct status *st) {
    struct visit_question question = {.of_points = true,
                                      .omissions = omissions,
                                      .with_ids = visitor.with_ids,
                                      .by_span = visitor.by_span,
                                      .with_zeros = visitor.with_zeros,
                                      .with_tenant = visitor.tenant != NULL,
                                      .view = view && view_drops_stacks(view) ? view : NULL};
    struct shared_visitor shared = {reader_scan(reader, selection), question, .points = visitor,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    return visit_selection(reader, &shared, st);
}

bool read_series(const struct reader *reader, const struct selection *selection,
                 struct series_visitor visitor, struct status *st) {
    return read_series_omitting(reader, selection, (struct omissions){0}, visitor, st);
}

bool read_points(const struct reader *reader, const struct selection *selection,
                 const struct view *view, struct point_visitor visitor, struct status *st) {
    return read_points_omitting(reader, selection, view, (struct omissions){0}, visitor, st);
}

bool read_for_peer(const struct slices *slices, const struct scan *scan, struct str question,
                   struct buf *out, struct status *st) {
    struct decoded_question asked;
    struct recorder recorder = {.question = &asked.question};
    bool ok = question_decode(&asked, question, st);
    if (ok) {
        struct shared_visitor shared = {*scan, asked.question, recorder_of_series(&recorder),
                                        recorder_of_points(&recorder), PTHREAD_MUTEX_INITIALIZER};
        ok = visit_slices(&shared, slices->at, slices->len, st) &&
             recorder_finish(&recorder, out, st);
    }
    recorder_release(&recorder);
    question_release(&asked);
    return ok;
}
