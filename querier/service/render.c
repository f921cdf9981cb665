/* Pyroscope's plain routes, which predate its RPCs. */
#include <math.h>

#include "pkg/codec/json.h"
#include "pkg/codec/when.h"
#include "pkg/format/flamebearer_write.h"
#include "querier/graph/flamegraph.h"
#include "querier/service/methods.h"
#include "querier/service/parameters.h"
#include "querier/service/routes.h"
#include "querier/service/samples.h"

/* Both ends of the range are now unless given. A node limit that is no integer is no limit given.
 */
static bool read_side(struct parameters from, struct selection_names names,
                      Querier__V1__SelectMergeStacktracesRequest *out, struct status *st) {
    querier__v1__select_merge_stacktraces_request__init(out);
    out->start = out->end = from.now / CLOCK_MILLISECOND;
    out->max_nodes_opt_case =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_REQUEST__MAX_NODES_OPT_MAX_NODES;
    if (!str_to_i64(route_parameter(from.request, "maxNodes"), &out->max_nodes) &&
        !str_to_i64(route_parameter(from.request, "max-nodes"), &out->max_nodes))
        out->max_nodes = 0;
    return query_check_count("maxNodes", out->max_nodes, st) &&
           parameters_selection(from, names, out, st);
}

static bool write_flamebearer(const struct context *context, const struct comparison *comparison,
                              int64_t max_nodes, struct flamebearer_options options,
                              struct route_response *response, struct status *st) {
    struct flamegraph graph = {0};
    struct tree *tree = samples_tree(context, comparison, TREE_BY_NAME, st);
    options.measure = query_measure(&comparison->current);
    response->content_type = "application/json";
    bool ok = tree && flamegraph_build(tree, max_nodes, context->cancel, &graph, st) &&
              flamebearer_write(&graph, &options, &response->body, st);
    flamegraph_release(&graph);
    tree_free(tree);
    return ok;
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
static bool fill_timeline(struct arena *arena, const Querier__V1__SelectSeriesRequest *request,
                          const Types__V1__Series *series, struct flamebearer_timeline *out,
                          struct status *st) {
    out->step = (int64_t)request->step;
    out->start = seconds_rounded_down(request->start, out->step);
    out->count = (size_t)((seconds_rounded_down(request->end, out->step) - out->start) / out->step);
    int64_t *samples = arena_array(arena, out->count, sizeof *samples, st);
    for (size_t i = 0; samples && series && i < series->n_points; i++) {
        const Types__V1__Point *point = series->points[i];
        size_t at = (size_t)((point->timestamp - out->start * 1000) / (out->step * 1000));
        if (at < out->count)
            samples[at] = point->value < 0x1p63 ? llround(point->value) : INT64_MAX;
    }
    out->samples = samples;
    return samples;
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

static bool read_groups(const struct context *context, Querier__V1__SelectSeriesRequest request,
                        char *label, struct flamebearer_options *out, struct status *st) {
    Querier__V1__SelectSeriesResponse answer = QUERIER__V1__SELECT_SERIES_RESPONSE__INIT;
    request.group_by = &label;
    request.n_group_by = 1;
    if (!method_select_series(context, &request, &answer, st))
        return false;
    if (answer.n_series * out->timeline->count > SERVICE_MAX_POINTS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "groupBy makes more points than the limit of %d", SERVICE_MAX_POINTS);
    struct flamebearer_group *groups =
        arena_array(context->arena, answer.n_series, sizeof *groups, st);
    if (!groups)
        return false;
    for (size_t i = 0; i < answer.n_series; i++) {
        const Types__V1__Series *series = answer.series[i];
        groups[i].name = series->n_labels ? str_from(series->labels[0]->value) : STR("*");
        if (!fill_timeline(context->arena, &request, series, &groups[i].timeline, st))
            return false;
    }
    out->groups = groups;
    out->group_count = answer.n_series;
    fold_stars(groups, &out->group_count);
    return true;
}

static bool read_timelines(const struct context *context, struct parameters from,
                           const Querier__V1__SelectMergeStacktracesRequest *side,
                           struct flamebearer_options *out, struct status *st) {
    static const char *const aggregations[] = {"sum", "avg", NULL};
    int aggregation;
    char *label = parameters_text(from, "groupBy", st);
    struct flamebearer_timeline *timeline =
        label ? arena_new(context->arena, struct flamebearer_timeline, st) : NULL;
    if (!timeline || !parameters_choice(from, "aggregation", aggregations, &aggregation, st))
        return false;
    Querier__V1__SelectSeriesRequest request = {
        .profile_typeid = side->profile_typeid,
        .label_selector = side->label_selector,
        .start = side->start,
        .end = side->end,
        .step = (double)timeline_step(side->end - side->start),
        .aggregation_opt_case = QUERIER__V1__SELECT_SERIES_REQUEST__AGGREGATION_OPT_AGGREGATION,
        .aggregation = (Types__V1__TimeSeriesAggregationType)aggregation};
    Querier__V1__SelectSeriesResponse answer = QUERIER__V1__SELECT_SERIES_RESPONSE__INIT;
    out->timeline = timeline;
    return method_select_series(context, &request, &answer, st) &&
           fill_timeline(context->arena, &request, answer.n_series ? answer.series[0] : NULL,
                         timeline, st) &&
           (!*label || read_groups(context, request, label, out, st));
}

static bool render_dot(const struct context *context,
                       Querier__V1__SelectMergeStacktracesRequest *request,
                       struct route_response *response, struct status *st) {
    Querier__V1__SelectMergeStacktracesResponse answer =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_RESPONSE__INIT;
    request->format = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_DOT;
    if (!method_select_merge_stacktraces(context, request, &answer, st))
        return false;
    response->content_type = "text/plain; charset=utf-8";
    buf_text(&response->body, answer.dot);
    return buf_ok(&response->body, st);
}

bool route_render(const struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    Querier__V1__SelectMergeStacktracesRequest side;
    if (!read_side(from, (struct selection_names){"query", "from", "until"}, &side, st))
        return false;
    if (str_is(route_parameter(request, "format"), "dot"))
        return render_dot(context, &side, response, st);
    struct comparison comparison = {0};
    struct flamebearer_options options = {0};
    bool ok = comparison_init(&comparison, context, QUERY_FIELDS(&side), NULL, st) &&
              read_timelines(context, from, &side, &options, st) &&
              write_flamebearer(context, &comparison, side.max_nodes, options, response, st);
    comparison_release(&comparison);
    return ok;
}

bool route_render_diff(const struct context *context, const struct route_request *request,
                       struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    Querier__V1__SelectMergeStacktracesRequest left, right;
    struct comparison comparison = {0};
    bool ok = read_side(from, (struct selection_names){"leftQuery", "leftFrom", "leftUntil"}, &left,
                        st) &&
              read_side(from, (struct selection_names){"rightQuery", "rightFrom", "rightUntil"},
                        &right, st) &&
              comparison_init_sides(&comparison, context, &left, &right, st);
    if (ok && !str_equal(comparison.baseline.type_id, comparison.current.type_id))
        ok = status_fail(st, STATUS_INVALID_ARGUMENT,
                         "leftQuery and rightQuery must have the same profile type");
    ok = ok && write_flamebearer(context, &comparison, right.max_nodes,
                                 (struct flamebearer_options){0}, response, st);
    comparison_release(&comparison);
    return ok;
}

bool route_label_values(const struct context *context, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    Types__V1__LabelValuesRequest ask = {.start = (from.now - CLOCK_HOUR) / CLOCK_MILLISECOND,
                                         .end = from.now / CLOCK_MILLISECOND};
    if (!(ask.name = parameters_text(from, "label", st)) ||
        !(ask.matchers = parameters_texts(from, "query", &ask.n_matchers, st)) ||
        !parameters_time(from, "from", &ask.start, st) ||
        !parameters_time(from, "until", &ask.end, st))
        return false;
    if (!*ask.name)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "label is missing: say which one");
    if (strcmp(ask.name, LABEL_NAME) == 0) /* in a route's query, the name is the profile type */
        ask.name = LABEL_PROFILE_TYPE;
    Types__V1__LabelValuesResponse answer = TYPES__V1__LABEL_VALUES_RESPONSE__INIT;
    if (!method_label_values(context, &ask, &answer, st))
        return false;
    response->content_type = "application/json";
    buf_byte(&response->body, '[');
    for (size_t i = 0; i < answer.n_names; i++) {
        buf_text(&response->body, i ? "," : "");
        json_write_string(&response->body, str_from(answer.names[i]));
    }
    buf_text(&response->body, "]\n");
    return buf_ok(&response->body, st);
}
