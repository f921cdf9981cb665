/* Pyroscope's plain routes, which predate its RPCs. */
#include <math.h>

#include "pkg/codec/json.h"
#include "pkg/codec/when.h"
#include "pkg/format/flamebearer_write.h"
#include "querier/engine/listing.h"
#include "querier/engine/timeseries.h"
#include "querier/service/dot.h"
#include "querier/service/parameters.h"
#include "querier/service/routes.h"

/* A node limit that is not an integer, such as "undefined", counts as absent. */
static bool read_max_nodes(const struct route_request *request, int64_t *out, struct status *st) {
    if (!str_to_i64(route_parameter(request, "maxNodes"), out) &&
        !str_to_i64(route_parameter(request, "max-nodes"), out))
        *out = 0;
    return fields_check_count("maxNodes", *out, st);
}

/* Both ends of the range are now unless given. */
static bool read_side(struct parameters from, struct selection_names names, struct side_fields *out,
                      struct status *st) {
    int64_t now = from.now / CLOCK_MILLISECOND;
    *out = (struct side_fields){.start = now, .end = now};
    return parameters_selection(from, names, out, st);
}

static bool write_flamebearer(struct context *context, const struct query *query,
                              struct flamebearer_options options, struct route_response *response,
                              struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_FLAMEGRAPH, st);
    if (!answer)
        return false;
    options.measure = (struct measure){query->current.type.sample_type, query->current.type.unit};
    response->content_type = "application/json";
    return flamebearer_write(&answer->flamegraph, &options, &response->body, st);
}

/* In seconds: the round step that is nearest to giving 1,500 points. */
static int64_t timeline_step(int64_t range_ms) {
    static const int64_t steps[] = {15,   20,   30,   60,   120,   300,   600,  900,
                                    1200, 1800, 3600, 7200, 10800, 21600, 43200};
    int64_t wanted_ms = range_ms / 1500;
    for (size_t i = 0; i + 1 < COUNT_OF(steps); i++)
        if (wanted_ms <= (steps[i] + steps[i + 1]) * 500)
            return steps[i];
    if (wanted_ms <= CLOCK_DAY / CLOCK_MILLISECOND)
        return steps[COUNT_OF(steps) - 1];
    return CLOCK_DAY / CLOCK_SECOND;
}

static int64_t seconds_rounded_down(int64_t ms, int64_t step) {
    return (ms / (step * 1000) - (ms % (step * 1000) < 0)) * step;
}

/* `series` may be NULL, for no data. */
static bool fill_timeline(struct arena *arena, const struct query *query,
                          const struct timeseries *series, struct flamebearer_timeline *out,
                          struct status *st) {
    out->step = query->over_time.step / 1000;
    out->start = seconds_rounded_down(query->current.start, out->step);
    int64_t end = seconds_rounded_down(query->current.end, out->step);
    out->count = (size_t)((end - out->start) / out->step);
    int64_t *samples = arena_array(arena, out->count, sizeof *samples, st);
    if (!samples)
        return false;
    for (size_t i = 0; series && i < series->count; i++) {
        const struct timeseries_point *point = &series->points[i];
        size_t at = (size_t)((point->time - out->start * 1000) / (out->step * 1000));
        if (at < out->count)
            samples[at] = point->value < 0x1p63 ? llround(point->value) : INT64_MAX;
    }
    out->samples = samples;
    return true;
}

/* The series without the label is called "*", and takes in any whose value is just that. */
static void fold_stars(struct flamebearer_group *groups, size_t *count) {
    struct flamebearer_group *star = NULL;
    for (size_t i = 0; i < *count; i++) {
        if (!str_is(groups[i].name, "*"))
            continue;
        if (star) {
            int64_t *samples = (int64_t *)star->timeline.samples;
            for (size_t at = 0; at < star->timeline.count; at++)
                samples[at] = when_add(samples[at], groups[i].timeline.samples[at]);
            groups[i] = groups[--*count];
            return;
        }
        star = &groups[i];
    }
}

static bool read_groups(struct context *context, struct query query, struct str label,
                        struct flamebearer_options *out, struct status *st) {
    query.group_by = (struct label_names){&label, 1};
    struct timeseries_list list;
    if (!timeseries_make(context->reader, &query, context->arena, &list, st))
        return false;
    if (list.len * out->timeline->count > QUERY_MAX_POINTS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "groupBy makes more points than the limit of %d", QUERY_MAX_POINTS);
    struct flamebearer_group *groups = arena_array(context->arena, list.len, sizeof *groups, st);
    if (!groups)
        return false;
    for (size_t i = 0; i < list.len; i++) {
        const struct timeseries *series = &list.at[i];
        groups[i].name = series->labels.len ? series->labels.at[0].value : STR("*");
        if (!fill_timeline(context->arena, &query, series, &groups[i].timeline, st))
            return false;
    }
    out->groups = groups;
    out->group_count = list.len;
    fold_stars(groups, &out->group_count);
    return true;
}

static bool read_timelines(struct context *context, struct parameters from, struct query query,
                           struct flamebearer_options *out, struct status *st) {
    static const char *const aggregations[] = {"sum", "avg", NULL};
    int average;
    const char *label = parameters_text(from, "groupBy", st);
    if (!label || !parameters_choice(from, "aggregation", aggregations, &average, st))
        return false;
    query.current.is_level &= !route_parameter(from.request, "aggregation").len;
    query.over_time.average = average;
    query.over_time.step = 1000 * timeline_step(query.current.end - query.current.start);
    struct timeseries_list list;
    struct flamebearer_timeline *timeline =
        arena_new(context->arena, struct flamebearer_timeline, st);
    if (!timeline || !timeseries_make(context->reader, &query, context->arena, &list, st))
        return false;
    if (!fill_timeline(context->arena, &query, list.len ? list.at : NULL, timeline, st))
        return false;
    out->timeline = timeline;
    return !*label || read_groups(context, query, str_from(label), out, st);
}

bool route_render(struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    struct side_fields side;
    struct query query = {0};
    if (!read_max_nodes(request, &query.max_nodes, st) ||
        !read_side(from, (struct selection_names){"query", "from", "until"}, &side, st) ||
        !fields_read_current(context, &side, &query, st))
        return false;
    if (str_is(route_parameter(request, "format"), "dot")) {
        response->content_type = "text/plain; charset=utf-8";
        return dot_answer(context, &query, &response->body, st);
    }
    struct flamebearer_options options = {0};
    return read_timelines(context, from, query, &options, st) &&
           write_flamebearer(context, &query, options, response, st);
}

bool route_render_diff(struct context *context, const struct route_request *request,
                       struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    struct side_fields left, right;
    struct query query = {.has_baseline = true};
    if (!read_max_nodes(request, &query.max_nodes, st) ||
        !read_side(from, (struct selection_names){"leftQuery", "leftFrom", "leftUntil"}, &left,
                   st) ||
        !read_side(from, (struct selection_names){"rightQuery", "rightFrom", "rightUntil"}, &right,
                   st))
        return false;
    if (!fields_read_side(context, &left, &query.baseline, st))
        return status_wrap(st, "left");
    if (!fields_read_side(context, &right, &query.current, st))
        return status_wrap(st, "right");
    if (!profile_type_equal(&query.baseline.type, &query.current.type))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "leftQuery and rightQuery must have the same profile type");
    return write_flamebearer(context, &query, (struct flamebearer_options){0}, response, st);
}

bool route_label_values(struct context *context, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    int64_t start = (from.now - CLOCK_HOUR) / CLOCK_MILLISECOND, end = from.now / CLOCK_MILLISECOND;
    struct texts matchers;
    const char *name = parameters_text(from, "label", st);
    if (!name || !parameters_texts(from, "query", &matchers, st) ||
        !parameters_time(from, "from", &start, st) || !parameters_time(from, "until", &end, st))
        return false;
    if (!*name)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "label is missing: say which one");
    if (strcmp(name, LABEL_NAME) == 0) /* in a route's query, the name is the profile type */
        name = LABEL_PROFILE_TYPE;
    struct listing_query query = {0};
    struct text_list values;
    if (!fields_read_matchers(context, matchers, start, end, &query.selection, st) ||
        !listing_values(context->reader, &query, str_from(name), context->arena, &values, st))
        return false;
    response->content_type = "application/json";
    buf_byte(&response->body, '[');
    for (size_t i = 0; i < values.len; i++) {
        buf_text(&response->body, i ? "," : "");
        json_write_string(&response->body, str_from(values.at[i]));
    }
    buf_text(&response->body, "]\n");
    return buf_ok(&response->body, st);
}
