/* Every number is a varint, and a text is its length and its bytes.
 *
 *   1 if the view met an inferred frame, or 0
 *   the count of distinct sets
 *   each set:   its tenant, the count of its labels, and their names and values
 *   runs of points, until the bytes end
 *   each run:   its set, and the count of its points
 *   each point: its time and duration, less those of the point before (zigzag), and its value;
 *               if they were asked for, the profile's ID (16 bytes), and the IDs of the span and
 *               its trace (24 bytes)
 *
 * A text that the question does not want is empty. */
#include "querier/cluster/record.h"

struct record_cell {
    int64_t step;
    int64_t time, value; /* the time is that of one of its points */
    uint32_t set;
};

struct record_set {
    struct str tenant;
    struct labels labels;
};

static bool is_wanted(const struct omissions *omissions, struct str name) {
    for (size_t i = 0; omissions->other_labels && i < omissions->name_count; i++)
        if (str_equal(omissions->names[i], name))
            return true;
    return !omissions->other_labels;
}

static bool intern_set(struct recorder *r, struct labels labels, uint32_t *id, struct status *st) {
    const struct omissions *omissions = &r->question->omissions;
    size_t count = 0;
    for (size_t i = 0; i < labels.len; i++)
        count += is_wanted(omissions, labels.at[i].name);
    r->key.len = 0;
    buf_sized(&r->key, r->tenant);
    buf_varint(&r->key, count);
    for (size_t i = 0; i < labels.len; i++) {
        if (!is_wanted(omissions, labels.at[i].name))
            continue;
        buf_sized(&r->key, labels.at[i].name);
        buf_sized(&r->key, omissions->label_values ? STR("") : labels.at[i].value);
    }
    return buf_ok(&r->key, st) && cancel_step(labels.len * omissions->name_count, st) &&
           strtab_intern(&r->sets, buf_view(&r->key), id, st);
}

static bool note_series(void *recorder, struct labels labels, struct status *st) {
    uint32_t id;
    return intern_set(recorder, labels, &id, st);
}

struct series_visitor recorder_of_series(struct recorder *recorder) {
    return (struct series_visitor){note_series, recorder};
}

/* These two wrap around, so any two numbers have a difference. */
static int64_t minus(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t plus(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static void put_point(struct recorder *r, const struct point *point, const struct point *before) {
    buf_zigzag(&r->runs, minus(point->time, before->time));
    buf_zigzag(&r->runs, minus(point->duration, before->duration));
    buf_varint(&r->runs, (uint64_t)point->value);
    if (r->question->with_ids)
        buf_add(&r->runs, &point->profile, sizeof point->profile);
    if (r->question->by_span)
        buf_add(&r->runs, &point->span, sizeof point->span);
}

static bool is_cell(const struct recorder *r, size_t id, const struct record_cell *cell) {
    return id < r->cells.len && r->cells.at[id].step == cell->step &&
           r->cells.at[id].set == cell->set;
}

/* Points mostly come in order of time, so the last cell and the one after it are tried first. */
static bool add_to_cell(struct recorder *r, struct record_cell cell, struct status *st) {
    if (is_cell(r, r->last_cell, &cell) || is_cell(r, ++r->last_cell, &cell))
        return tree_add_value(&r->cells.at[r->last_cell].value, cell.value, st);
    uint64_t hash = hash_u64(hash_u64(cell.set) ^ (uint64_t)cell.step);
    struct hashindex_probe probe = hashindex_probe(&r->cell_index, hash);
    for (uint32_t id; hashindex_next(&probe, &id);)
        if (is_cell(r, id, &cell))
            return tree_add_value(&r->cells.at[r->last_cell = id].value, cell.value, st);
    r->last_cell = r->cells.len;
    return vec_push(&r->cells, cell, st) && hashindex_add(&r->cell_index, hash, r->last_cell, st);
}

static bool note_points(void *recorder, struct labels labels, const struct point *points,
                        size_t count, struct status *st) {
    struct recorder *r = recorder;
    struct steps steps = r->question->omissions.steps;
    uint32_t set;
    if (!count)
        return true;
    if (!intern_set(r, labels, &set, st) || !cancel_step(count * sizeof *points, st))
        return false;
    if (!steps.length) {
        buf_varints(&r->runs, set, count);
        for (size_t i = 0; i < count; i++)
            put_point(r, &points[i], i ? &points[i - 1] : &(struct point){0});
        return buf_ok(&r->runs, st);
    }
    for (const struct point *p = points; p < points + count; p++) {
        struct record_cell cell = {steps_round_up(steps, p->time), p->time, p->value, set};
        if (!add_to_cell(r, cell, st))
            return false;
    }
    return true;
}

struct point_visitor recorder_of_points(struct recorder *recorder) {
    const struct visit_question *question = recorder->question;
    return (struct point_visitor){.with_ids = question->with_ids,
                                  .by_span = question->by_span,
                                  .with_zeros = question->with_zeros,
                                  .tenant = question->with_tenant ? &recorder->tenant : NULL,
                                  .visit = note_points,
                                  .arg = recorder};
}

static void put_cells(struct recorder *r) {
    const struct record_cell *cells = r->cells.at;
    for (size_t i = 0, end = 0; i < r->cells.len && cancel_step(0, NULL);) {
        while (end < r->cells.len && cells[end].set == cells[i].set)
            end++;
        buf_varints(&r->runs, cells[i].set, end - i);
        for (struct point before = {0}; i < end; i++) {
            struct point point = {.time = cells[i].time, .value = cells[i].value};
            put_point(r, &point, &before);
            before = point;
        }
    }
}

bool recorder_finish(struct recorder *r, struct buf *out, struct status *st) {
    const struct view *view = r->question->view;
    put_cells(r);
    buf_varints(out, view && view->met_inferred && *view->met_inferred, r->sets.len);
    for (size_t i = 0; i < r->sets.len; i++)
        buf_str(out, r->sets.at[i]);
    buf_str(out, buf_view(&r->runs));
    return cancel_check_current(st) && buf_ok(&r->runs, st) && buf_ok(out, st);
}

void recorder_release(struct recorder *r) {
    strtab_release(&r->sets);
    buf_release(&r->key);
    buf_release(&r->runs);
    vec_release(&r->cells);
    hashindex_release(&r->cell_index);
}

static bool malformed(const char *part, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the %s of a record are malformed", part);
}

static bool read_set(struct record *r, struct cursor *in, struct status *st) {
    struct str tenant;
    uint32_t count;
    if (!cursor_sized(in, &tenant) || !cursor_count(in, &count) ||
        (r->question->with_tenant && !selection_has_tenant(r->selection, tenant)))
        return malformed("labels", st);
    struct label *labels = arena_array(&r->labels, count, sizeof *labels, st);
    if (!labels)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!cursor_sized(in, &labels[i].name) || !cursor_sized(in, &labels[i].value) ||
            (!labels[i].value.len && !r->question->omissions.label_values) ||
            (i && str_compare(labels[i - 1].name, labels[i].name) >= 0))
            return malformed("labels", st);
    return cancel_step(0, st) &&
           vec_push(&r->sets, ((struct record_set){tenant, {labels, count}}), st);
}

/* *point is at first the one before. */
static bool read_point(const struct record *r, struct cursor *in, struct point *point) {
    const struct visit_question *question = r->question;
    int64_t time, duration;
    if (!cursor_zigzag(in, &time) || !cursor_zigzag(in, &duration) ||
        !cursor_size(in, &point->value) ||
        (question->with_ids && !cursor_copy(in, &point->profile, sizeof point->profile)) ||
        (question->by_span && !cursor_copy(in, &point->span, sizeof point->span)))
        return false;
    point->time = plus(point->time, time);
    point->duration = plus(point->duration, duration);
    return point->time >= r->selection->start && point->time <= r->selection->end &&
           (point->value || question->with_zeros);
}

/* Fills `points`. */
static bool read_run(struct record *r, struct cursor *in, uint32_t *set, struct status *st) {
    uint32_t count;
    if (!cursor_below(in, r->sets.len, set) || !cursor_count(in, &count) || !count)
        return malformed("points", st);
    struct point point = {0};
    for (r->points.len = 0; r->points.len < count;) {
        if (!read_point(r, in, &point))
            return malformed("points", st);
        if (!vec_push(&r->points, point, st))
            return false;
    }
    return cancel_step(count * sizeof point, st);
}

bool record_open(struct record *r, struct str bytes, const struct visit_question *question,
                 const struct selection *selection, struct status *st) {
    struct cursor in = cursor_over(bytes);
    uint32_t met_inferred, count;
    *r = (struct record){.question = question, .selection = selection};
    if (!cursor_below(&in, 2, &met_inferred) || !cursor_count(&in, &count))
        return malformed("counts", st);
    r->met_inferred = met_inferred;
    while (count--)
        if (!read_set(r, &in, st))
            return false;
    r->runs = in;
    for (uint32_t set; question->of_points && in.left;)
        if (!read_run(r, &in, &set, st))
            return false;
    return !in.left || malformed("labels", st);
}

void record_close(struct record *record) {
    vec_release(&record->sets);
    arena_release(&record->labels);
    vec_release(&record->points);
}

bool record_replay_series(const struct record *record, struct series_visitor visitor,
                          struct status *st) {
    for (size_t i = 0; i < record->sets.len; i++)
        if (!cancel_step(0, st) || !visitor.visit(visitor.arg, record->sets.at[i].labels, st))
            return false;
    return true;
}

bool record_replay_points(struct record *record, struct point_visitor visitor, struct status *st) {
    const struct view *view = record->question->view;
    if (record->met_inferred && view && view->met_inferred)
        *view->met_inferred = true;
    for (struct cursor in = record->runs; in.left;) {
        uint32_t id;
        if (!read_run(record, &in, &id, st))
            return false;
        const struct record_set *set = &record->sets.at[id];
        if (visitor.tenant)
            *visitor.tenant = set->tenant;
        if (!visitor.visit(visitor.arg, set->labels, record->points.at, record->points.len, st))
            return false;
    }
    return true;
}
