#include "pkg/format/flamebearer_write.h"

#include "pkg/base/cancel.h"
#include "pkg/codec/json.h"

static void write_number(struct buf *out, const char *key, int64_t value) {
    buf_printf(out, ",\"%s\":", key);
    buf_i64(out, value);
}

static void write_numbers(struct buf *out, const int64_t *values, size_t count) {
    buf_byte(out, '[');
    for (size_t i = 0; i < count && (i % 64 || cancel_step(0, NULL)); i++) {
        if (i)
            buf_byte(out, ',');
        buf_i64(out, values[i]);
    }
    buf_byte(out, ']');
}

static void write_graph(struct buf *out, const struct flamegraph *graph) {
    buf_text(out, "{\"names\":[");
    for (size_t i = 0; i < graph->names.len && cancel_step(graph->names.at[i].len, NULL); i++) {
        buf_text(out, i ? "," : "");
        json_write_string(out, graph->names.at[i]);
    }
    buf_text(out, "],\"levels\":[");
    for (size_t i = 0; i < graph->levels.len; i++) {
        buf_text(out, i ? "," : "");
        write_numbers(out, graph->levels.at[i].values, graph->levels.at[i].len);
    }
    buf_byte(out, ']');
    write_number(out, "numTicks", graph->total);
    write_number(out, "maxSelf", graph->max_self);
    buf_byte(out, '}');
}

/* Viewers know time only as samples at a rate, so CPU time is one sample for each of its units. */
static int64_t sample_rate(struct measure measure) {
    if (!str_is(measure.type, "cpu"))
        return 100;
    if (str_is(measure.unit, "milliseconds"))
        return 1000;
    return str_is(measure.unit, "microseconds") ? 1000000 : 1000000000;
}

static struct str units_of(struct measure measure) {
    static const char *const counted[] = {"inuse_objects", "alloc_objects", "goroutine", "samples"};
    for (size_t i = 0; i < COUNT_OF(counted); i++)
        if (str_is(measure.type, counted[i]))
            return STR("objects");
    return str_is(measure.type, "cpu") ? STR("samples") : measure.unit;
}

static void write_metadata(struct buf *out, bool is_double, struct measure measure) {
    buf_printf(out, "{\"format\":\"%s\",\"spyName\":\"\"", is_double ? "double" : "single");
    write_number(out, "sampleRate", sample_rate(measure));
    buf_text(out, ",\"units\":");
    json_write_string(out, units_of(measure));
    buf_text(out, ",\"name\":");
    json_write_string(out, measure.type);
    buf_byte(out, '}');
}

static void write_timeline(struct buf *out, const struct flamebearer_timeline *timeline) {
    if (!timeline) {
        buf_text(out, "null");
        return;
    }
    buf_text(out, "{\"startTime\":");
    buf_i64(out, timeline->start);
    buf_text(out, ",\"samples\":");
    write_numbers(out, timeline->samples, timeline->count);
    write_number(out, "durationDelta", timeline->step);
    buf_text(out, ",\"watermarks\":null}");
}

static void write_groups(struct buf *out, const struct flamebearer_group *groups, size_t count) {
    buf_text(out, groups ? "{" : "null");
    for (size_t i = 0; groups && i < count; i++) {
        buf_text(out, i ? "," : "");
        json_write_string(out, groups[i].name);
        buf_byte(out, ':');
        write_timeline(out, &groups[i].timeline);
    }
    buf_text(out, groups ? "}" : "");
}

bool flamebearer_write(const struct flamegraph *graph, const struct flamebearer_options *options,
                       struct buf *out, struct status *st) {
    buf_text(out, "{\"version\":1,\"flamebearer\":");
    write_graph(out, graph);
    buf_text(out, ",\"metadata\":");
    write_metadata(out, graph->stride == FLAMEGRAPH_DOUBLE, options->measure);
    buf_text(out, ",\"timeline\":");
    write_timeline(out, options->timeline);
    buf_text(out, ",\"groups\":");
    write_groups(out, options->groups, options->group_count);
    buf_text(out, ",\"heatmap\":null");
    if (graph->left_total)
        write_number(out, "leftTicks", graph->left_total);
    if (graph->right_total)
        write_number(out, "rightTicks", graph->right_total);
    buf_text(out, "}\n");
    return cancel_check_current(st) && buf_ok(out, st);
}
