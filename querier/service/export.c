/* fornax's own routes: a query as a file of any output format, or for Grafana's Node Graph panel.
 */
#include "pkg/format/svg/svg.h"
#include "querier/engine/output.h"
#include "querier/graph/callgraph.h"
#include "querier/service/divisor.h"
#include "querier/service/node_graph.h"
#include "querier/service/parameters.h"
#include "querier/service/routes.h"
#include "querier/service/samples.h"

/* {0} with a context is empty. Release its comparison after a failure too. */
struct export {
    const struct context *context;
    struct comparison comparison;
    Querier__V1__Divisor divisor;
    int64_t max_nodes;
};

static bool read_comparison(struct export *export, struct parameters from, struct status *st) {
    Querier__V1__SelectMergeStacktracesRequest side = {
        .start = (from.now - CLOCK_HOUR) / CLOCK_MILLISECOND, .end = from.now / CLOCK_MILLISECOND};
    if (!parameters_selection(from, (struct selection_names){"query", "from", "until"}, &side,
                              st) ||
        !parameters_filters(from, &side, st))
        return false;
    Querier__V1__Baseline baseline = {.start = side.start, .end = side.end};
    if (!(baseline.label_selector = parameters_text(from, "baselineSelector", st)) ||
        !parameters_time(from, "baselineFrom", &baseline.start, st) ||
        !parameters_time(from, "baselineUntil", &baseline.end, st))
        return false;
    bool compares = *baseline.label_selector || route_parameter(from.request, "baselineFrom").len ||
                    route_parameter(from.request, "baselineUntil").len;
    return comparison_init(&export->comparison, export->context, QUERY_FIELDS(&side),
                           compares ? &baseline : NULL, st);
}

static bool export_init(struct export *export, struct parameters from, struct status *st) {
    static const char *const divisors[] = {"", "none", "share", "second", "series-second", NULL};
    int divisor;
    if (!read_comparison(export, from, st) ||
        !parameters_integer(from, "maxNodes", -1, INT64_MAX, &export->max_nodes, st) ||
        !parameters_choice(from, "divisor", divisors, &divisor, st))
        return false;
    if (divisor && !export->comparison.has_baseline)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "divisor needs a baseline");
    export->divisor = (Querier__V1__Divisor)divisor;
    return divisor_choose(&export->comparison, &export->divisor, st);
}

static struct tree *source_tree(void *arg, struct status *st) {
    const struct export *export = arg;
    return samples_tree(export->context, &export->comparison, TREE_BY_NAME, st);
}

static struct tree *source_lines(void *arg, struct status *st) {
    const struct export *export = arg;
    return read_tree(export->context->reader, &export->comparison.current.selection, TREE_BY_LINE,
                     st);
}

static struct profile *source_profile(void *arg, int64_t max_nodes, struct status *st) {
    const struct export *export = arg;
    return samples_profile(export->context, &export->comparison.current, max_nodes, st);
}

static bool source_divisors(void *arg, const struct tree *tree, struct divisors *out,
                            struct status *st) {
    const struct export *export = arg;
    return divisor_measure(export->context, &export->comparison, tree, export->divisor, out, st);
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

static bool write_export(struct export *export, struct parameters from,
                         struct route_response *response, struct status *st) {
    static const struct output_source source = {.tree = source_tree,
                                                .lines = source_lines,
                                                .profile = source_profile,
                                                .divisors = source_divisors};
    int format;
    int64_t width;
    const char *title = parameters_text(from, "title", st);
    if (!title || !parameters_choice(from, "format", output_names, &format, st) ||
        !parameters_integer(from, "width", SVG_MIN_WIDTH, SVG_MAX_WIDTH, &width, st))
        return false;
    if (export->comparison.has_baseline && !(outputs[format].features & OUTPUT_COMPARES))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the format %s cannot show a baseline",
                           output_names[format]);
    const struct query *query = &export->comparison.current;
    struct output_request request = {.source = &source,
                                     .arg = export,
                                     .view = query->view,
                                     .measure = query_measure(query),
                                     .max_nodes = export->max_nodes,
                                     .title = *title ? str_from(title) : query->type_id,
                                     .width = (int)width,
                                     .cancel = export->context->cancel};
    return output_write(&outputs[format], &request, &response->body, st) &&
           describe_file(from.arena, &outputs[format], response, st);
}

bool route_export(const struct context *context, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct parameters from = parameters_of(context, request);
    struct export export = {.context = context};
    bool ok = export_init(&export, from, st) && write_export(&export, from, response, st);
    comparison_release(&export.comparison);
    return ok;
}

bool route_node_graph(const struct context *context, const struct route_request *request,
                      struct route_response *response, struct status *st) {
    struct export export = {.context = context};
    struct tree *tree = NULL;
    struct callgraph graph = {0};
    struct divisors divisors;
    response->content_type = "application/json";
    bool ok = export_init(&export, parameters_of(context, request), st) &&
              (tree = source_tree(&export, st)) && source_divisors(&export, tree, &divisors, st) &&
              callgraph_build(tree, export.max_nodes, context->cancel, &graph, st) &&
              node_graph_write(&graph, export.comparison.current.type.unit, divisors,
                               &response->body, st);
    callgraph_release(&graph);
    tree_free(tree);
    comparison_release(&export.comparison);
    return ok;
}
