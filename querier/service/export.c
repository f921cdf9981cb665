/* fornax's own routes: a query as a file of any output format, or for Grafana's Node Graph panel.
 */
#include "pkg/format/svg/svg.h"
#include "querier/engine/output.h"
#include "querier/service/node_graph.h"
#include "querier/service/parameters.h"
#include "querier/service/routes.h"

static bool read_sides(struct context *context, struct parameters from, struct query *query,
                       struct status *st) {
    struct side_fields side = {.start = (from.now - CLOCK_HOUR) / CLOCK_MILLISECOND,
                               .end = from.now / CLOCK_MILLISECOND};
    if (!parameters_selection(from, (struct selection_names){"query", "from", "until"}, &side,
                              st) ||
        !parameters_filters(from, &side, st))
        return false;
    struct baseline_fields baseline = {parameters_text(from, "baselineSelector", st), side.start,
                                       side.end};
    if (!baseline.selector || !parameters_time(from, "baselineFrom", &baseline.start, st) ||
        !parameters_time(from, "baselineUntil", &baseline.end, st))
        return false;
    if (!fields_read_current(context, &side, query, st))
        return false;
    bool compares = *baseline.selector || route_parameter(from.request, "baselineFrom").len ||
                    route_parameter(from.request, "baselineUntil").len;
    return !compares || fields_read_baseline(context, &side, baseline, query, st);
}

static bool read_query(struct context *context, struct parameters from, struct query *query,
                       struct status *st) {
    static const char *const divisors[] = {"", "none", "share", "second", "series-second", NULL};
    int divisor;
    if (!read_sides(context, from, query, st) ||
        !parameters_integer(from, "maxNodes", -1, INT64_MAX, &query->max_nodes, st) ||
        !parameters_choice(from, "divisor", divisors, &divisor, st))
        return false;
    return (divisor ? fields_read_optional_divisor : fields_read_divisor)(divisor, query, st);
}

static bool read_options(struct parameters from, struct query *query, const struct output **output,
                         struct output_options *out, struct status *st) {
    int format;
    int64_t width;
    const char *title = parameters_text(from, "title", st);
    if (!title || !parameters_choice(from, "format", output_names, &format, st) ||
        !parameters_switch(from, "scaleBaseline", &query->scales_baseline, st) ||
        !parameters_integer(from, "width", SVG_MIN_WIDTH, SVG_MAX_WIDTH, &width, st))
        return false;
    if (query->has_baseline && !(outputs[format].features & OUTPUT_COMPARES))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the format %s cannot show a baseline",
                           output_names[format]);
    if (query->scales_baseline &&
        !(query->has_baseline && outputs[format].features & OUTPUT_SCALES))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "scaleBaseline needs a baseline, and the format folded or flamebearer");
    const struct profile_type *type = &query->current.type;
    *output = &outputs[format];
    out->measure = (struct measure){type->sample_type, type->unit};
    out->width = (int)width;
    out->is_inverted = query->current.view->options.invert;
    out->title = str_from(title);
    return *title || profile_type_id(type, from.arena, &out->title, st);
}

static bool describe_file(struct arena *arena, const struct output *output,
                          struct route_response *response, struct status *st) {
    const char *disposition = arena_printf(arena, st, "inline; filename=\"profile%s\"",
                                           output->endings[0] ? output->endings[0] : "");
    response->content_type = output->content_type;
    response->headers[0] = (struct rpc_header){STR("content-disposition"), str_from(disposition)};
    /* An SVG that is opened on its own runs its script, but not as the page's origin. */
    response->headers[1] =
        (struct rpc_header){STR("content-security-policy"), STR("sandbox allow-scripts")};
    return disposition;
}

bool route_export(struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    struct query query = {0};
    const struct output *output;
    struct output_options options = {.cancel = context->reader->cancel};
    if (!read_query(context, from, &query, st) ||
        !read_options(from, &query, &output, &options, st) ||
        !output_check(output, &query.current.view->options, query.max_nodes, st))
        return false;
    output_adjust(output, &query);
    /* So that the file can be compared with a selection. */
    if (output->kind == ANSWER_PPROF &&
        query.current.is_level == profile_type_is_level(&query.current.type))
        query.divisor = DIVISOR_SERIES_SECOND;
    const struct answer *answer = context_answer(context, &query, output->kind, st);
    if (!answer || !output->write(answer, &options, &response->body, st))
        return false;
    return describe_file(context->arena, output, response, st);
}

bool route_node_graph(struct context *context, const struct route_request *request,
                      struct route_response *response, struct status *st) {
    struct query query = {0};
    if (!read_query(context, parameters_of(context, request), &query, st))
        return false;
    const struct answer *answer = context_answer(context, &query, ANSWER_CALLGRAPH, st);
    if (!answer)
        return false;
    response->content_type = "application/json";
    return node_graph_write(&answer->callgraph, query.current.type.unit, answer->divisors,
                            &response->body, st);
}
