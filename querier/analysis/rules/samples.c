#include "querier/analysis/rules/samples.h"

#include "pkg/codec/wire.h"

#define STALE_MARK UINT64_C(0x7ff0000000000002) /* the NaN that ends a series */

enum { REQUEST_SERIES = 1, SERIES_LABELS = 1, SERIES_SAMPLES = 2 };
enum { PAIR_NAME = 1, PAIR_VALUE = 2, SAMPLE_VALUE = 1, SAMPLE_TIME = 2 };
enum { OWN_LABELS = 4 };

/* A label of the metric, with either a value or the label of the series that gives one. */
struct column {
    struct str name, value, source;
};

struct encoder {
    const struct job *job;
    struct column columns[OWN_LABELS + 2 * RULE_MAX_LIST]; /* by name */
    size_t count;
    struct arena arena;
    struct buf *out;
};

/* The first of a name wins. */
static void add_column(struct encoder *e, struct column column) {
    for (size_t i = 0; i < e->count; i++)
        if (str_equal(e->columns[i].name, column.name))
            return;
    e->columns[e->count++] = column;
}

static void add_constant(struct encoder *e, struct str name, struct str value) {
    add_column(e, (struct column){name, .value = value});
}

static int compare_columns(const void *a, const void *b) {
    return str_compare(((const struct column *)a)->name, ((const struct column *)b)->name);
}

static bool lay_out(struct encoder *e, const struct samples *samples, struct status *st) {
    const struct job *job = e->job;
    add_constant(e, STR(LABEL_NAME), job->rule->metric);
    add_constant(e, STR(RULE_LABEL_ID), samples->id);
    add_constant(e, STR(RULE_LABEL_TENANT), samples->tenant);
    for (size_t i = 0; i < job->group_by.len; i++) {
        struct column column = {.source = job->group_by.at[i]};
        if (!rule_export_name(column.source, &e->arena, &column.name, st))
            return false;
        add_column(e, column);
    }
    for (size_t i = job->rule->external.len; i-- > 0;)
        add_constant(e, job->rule->external.at[i].name, job->rule->external.at[i].value);
    add_constant(e, STR(RULE_LABEL_INSTANCE), STR("fornax"));
    vec_sort(e->columns, e->count, sizeof *e->columns, compare_columns);
    return true;
}

static void write_labels(const struct encoder *e, struct labels group) {
    for (const struct column *c = e->columns; c < e->columns + e->count; c++) {
        struct str value = c->source.len ? labels_get(group, c->source) : c->value;
        if (!value.len)
            continue;
        size_t pair = wire_begin(e->out, SERIES_LABELS);
        wire_put_bytes(e->out, PAIR_NAME, c->name);
        wire_put_bytes(e->out, PAIR_VALUE, value);
        wire_end(e->out, pair);
    }
}

static bool write_series(struct encoder *e, uint32_t group, uint64_t value, int64_t time,
                         struct status *st) {
    struct labels labels;
    if (!label_sets_get(&e->job->groups, group, &e->arena, &labels, st))
        return false;
    size_t series = wire_begin(e->out, REQUEST_SERIES);
    write_labels(e, labels);
    size_t sample = wire_begin(e->out, SERIES_SAMPLES);
    wire_put_key(e->out, SAMPLE_VALUE, WIRE_FIXED64);
    buf_u64le(e->out, value);
    wire_put_varint(e->out, SAMPLE_TIME, (uint64_t)time);
    wire_end(e->out, sample);
    wire_end(e->out, series);
    return true;
}

static bool is_too_large(const struct encoder *e) {
    return e->out->len > (size_t)SAMPLES_MAX_MIB << 20;
}

static bool write_values(struct encoder *e, const struct samples *samples, struct status *st) {
    for (size_t i = 0; i < samples->cells.len; i++) {
        uint64_t bits;
        memcpy(&bits, &samples->cells.at[i].value, sizeof bits);
        if (!write_series(e, samples->cells.at[i].group, bits, samples->time, st))
            return false;
        if (is_too_large(e))
            return status_fail(st, STATUS_OUT_OF_RANGE,
                               "the rule's series and their labels take over %d MiB",
                               SAMPLES_MAX_MIB);
    }
    return true;
}

/* A mark lies just before the minute's end, so that a value for that minute can still follow. */
static bool write_marks(struct encoder *e, const struct samples *samples, struct status *st) {
    struct job_cells cells = samples->cells;
    size_t values_end = e->out->len;
    for (size_t i = 0, next = 0; i < samples->before.len && !is_too_large(e); i++) {
        uint32_t group = samples->before.at[i].group;
        while (next < cells.len && cells.at[next].group < group)
            next++;
        bool goes_on = next < cells.len && cells.at[next].group == group;
        if (!goes_on && !write_series(e, group, STALE_MARK, samples->time - 1, st))
            return false;
    }
    if (is_too_large(e))
        e->out->len = values_end;
    return true;
}

bool samples_encode(const struct samples *samples, struct buf *out, struct status *st) {
    struct encoder e = {.job = samples->job, .out = out};
    bool ok = lay_out(&e, samples, st) && write_values(&e, samples, st) &&
              write_marks(&e, samples, st) && buf_ok(out, st);
    arena_release(&e.arena);
    return ok;
}
