/* The part of read.h that hands series and points to a visitor, from this machine's slices or from
 * the records of peers. */
#include <pthread.h>

#include "querier/cluster/fanout.h"
#include "querier/cluster/record.h"
#include "querier/engine/naming.h"
#include "querier/engine/read.h"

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
