/* The value of each profile. Its total is in its row, so samples are read only to count some stacks
 * or some spans. */
#include "querier/engine/merge.h"

struct pointing {
    const struct reader *reader;
    const struct selection *selection;
    const struct point_query *query;
    pthread_mutex_t lock; /* over the visitor */
};

/* A point, and the row that it is from. */
struct found {
    size_t row;
    struct point point;
};

struct slice_points {
    const struct pointing *p;
    struct picked picked;
    uint32_t stack_count;
    bool *counted; /* by stack; NULL counts all */
    struct columns columns;
    struct ids rows;         /* of the columns */
    struct entries *entries; /* for each lane */
    struct span_samples spans;
    VEC(struct found) by_span;
};

static bool choose_stacks(struct slice_points *s, const struct slice *slice, struct status *st) {
    const struct point_query *query = s->p->query;
    struct cache_pin *pin;
    const struct stack_names *names =
        slice_names(slice, query->filter_detail, s->p->reader->cancel, &pin, st);
    bool *nodes = names ? mem_array(names->shape->count, sizeof *nodes, st) : NULL;
    bool ok = nodes && query->filter(query->filter_arg, names->shape, nodes, st) &&
              (s->counted = mem_array(names->stack_count, sizeof *s->counted, st));
    for (s->stack_count = 0; ok && s->stack_count < names->stack_count; s->stack_count++)
        s->counted[s->stack_count] = nodes[names->nodes[s->stack_count]];
    mem_free(nodes);
    cache_unpin(pin);
    return ok;
}

/* Both replace the total of a row by what counts of it. */
static bool count_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    struct slice_points *s = arg;
    struct entries *entries = &s->entries[lane];
    if (!column_read(&s->columns.at[i], bytes, s->stack_count, entries, st))
        return false;
    int64_t total = 0;
    for (size_t j = 0; j < entries->stacks.len; j++)
        total += s->counted[entries->stacks.at[j]] * entries->values.at[j];
    s->picked.rows.at[s->rows.at[i]].column.total = total;
    return true;
}

static struct point point_of(const struct slice_points *s, size_t row) {
    const struct row *r = &s->picked.rows.at[row];
    struct point point = {.time = r->time, .duration = r->duration, .value = r->column.total};
    if (s->p->query->with_ids)
        point.profile = s->picked.ids.at[row];
    return point;
}

static bool add_to_span(struct slice_points *s, size_t row, const struct span_sample *sample,
                        struct status *st) {
    struct found *last = s->by_span.len ? &s->by_span.at[s->by_span.len - 1] : NULL;
    if (last && last->row == row &&
        memcmp(&last->point.span, &sample->span, sizeof sample->span) == 0) {
        last->point.value += sample->value;
        return true;
    }
    struct found found = {row, point_of(s, row)};
    found.point.value = sample->value;
    found.point.span = sample->span;
    return vec_push(&s->by_span, found, st);
}

static bool count_spans(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct slice_points *s = arg;
    const struct column *column = &s->columns.at[i];
    if (!spans_read(str_bytes(bytes, column->size), s->stack_count, column->total, &s->spans, st))
        return false;
    for (size_t j = 0; j < s->spans.len; j++) {
        const struct span_sample *sample = &s->spans.at[j];
        if ((s->counted && !s->counted[sample->stack]) ||
            !selection_takes_span(s->p->selection, &sample->span))
            continue;
        s->picked.rows.at[s->rows.at[i]].column.total += sample->value;
        if (s->p->query->by_span && span_has_id(&sample->span) &&
            !add_to_span(s, s->rows.at[i], sample, st))
            return false;
    }
    return true;
}

static int compare_found(const void *left, const void *right) {
    const struct found *a = left, *b = right;
    return COMPARE(a->row, b->row);
}

static bool count_samples(struct slice_points *s, const struct slice *slice, bool spans,
                          struct status *st) {
    for (uint32_t i = 0; i < s->picked.rows.len; i++) {
        struct row *row = &s->picked.rows.at[i];
        if ((!spans || row->span_size) &&
            !(vec_push(&s->columns, spans ? slice_spans_of(slice, row) : row->column, st) &&
              vec_push(&s->rows, i, st)))
            return false;
        row->column.total = 0;
    }
    struct column_visitor visitor = {.visit = spans ? count_spans : count_column,
                                     .arg = s,
                                     .pool = spans ? NULL : s->p->reader->querier->pool,
                                     .cancel = s->p->reader->cancel};
    unsigned lanes = pool_cores(visitor.pool);
    s->entries = mem_array(lanes, sizeof *s->entries, st);
    bool ok = s->entries && slice_visit(slice, s->columns.at, s->columns.len, &visitor, st);
    for (unsigned lane = 0; s->entries && lane < lanes; lane++)
        entries_release(&s->entries[lane]);
    mem_free(s->entries);
    vec_sort(s->by_span.at, s->by_span.len, sizeof *s->by_span.at, compare_found);
    return ok;
}

static bool emit(const struct slice_points *s, struct status *st) {
    const struct point_query *query = s->p->query;
    VEC(struct point) points = {0};
    bool ok = true;
    for (size_t i = 0, next = 0; ok && i < s->picked.series.len; i++) {
        const struct picked_series *series = &s->picked.series.at[i];
        size_t end = series->first + series->count;
        points.len = 0;
        for (; ok && next < s->by_span.len && s->by_span.at[next].row < end; next++)
            ok = vec_push(&points, s->by_span.at[next].point, st);
        for (size_t row = series->first; ok && !query->by_span && row < end; row++)
            ok = !s->picked.rows.at[row].column.total || vec_push(&points, point_of(s, row), st);
        ok = ok && (!points.len ||
                    query->visit(query->visit_arg, series->labels, points.at, points.len, st));
    }
    vec_release(&points);
    return ok;
}

static bool point_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct pointing *p = arg;
    struct slice_points s = {.p = p};
    bool spans = p->query->by_span || selection_names_spans(p->selection);
    bool ok = slice_pick(slice, p->selection, p->query->with_ids, &s.picked, st);
    if (ok && s.picked.rows.len && (spans || p->query->filter)) {
        s.stack_count = slice_stack_count(slice);
        ok = (!p->query->filter || choose_stacks(&s, slice, st)) &&
             count_samples(&s, slice, spans, st);
    }
    pthread_mutex_lock(&p->lock);
    ok = ok && emit(&s, st);
    pthread_mutex_unlock(&p->lock);
    picked_release(&s.picked);
    mem_free(s.counted);
    vec_release(&s.columns);
    vec_release(&s.rows);
    vec_release(&s.spans);
    vec_release(&s.by_span);
    return ok;
}

bool read_points(const struct reader *reader, const struct selection *selection,
                 const struct point_query *query, struct status *st) {
    struct pointing p = {reader, selection, query, PTHREAD_MUTEX_INITIALIZER};
    return read_each_slice(reader, selection, reader->querier->pool, point_slice, &p, st);
}
