#include "querier/service/service.h"

#include "querier/service/feature_flags.h"
#include "querier/service/methods.h"
#include "querier/service/routes.h"

/* One call, which read_run may attempt more than once. */
struct attempt {
    struct rpc_call *call;
    const void *request;
    void *response;
};

static void *blank_message(const struct attempt *attempt) {
    ProtobufCMessage *response = attempt->response;
    protobuf_c_message_init(response->descriptor, response);
    buf_release(attempt->call->encoded_response);
    return response;
}

static struct route_response *blank_page(const struct attempt *attempt) {
    struct route_response *response = attempt->response;
    buf_release(&response->body);
    *response = (struct route_response){0};
    return response;
}

/* Defines run_NAME, which gives `handler`, at each attempt, a new context and a blank response. */
#define WITH_READER(name, handler, request_type, response_pointer, blank) \
    static bool attempt_##name(void *arg, const struct reader *reader, struct status *st) { \
        const struct attempt *attempt = arg; \
        struct context context = { \
            .reader = reader, .call = attempt->call, .arena = attempt->call->arena}; \
        bool ok = handler(&context, attempt->request, blank(attempt), st); \
        context_release(&context); \
        return ok; \
    } \
    static bool run_##name(void *self, struct rpc_call *call, const request_type *request, \
                           response_pointer response, struct status *st) { \
        return read_run(self, call->cancel, attempt_##name, \
                        &(struct attempt){call, request, response}, st); \
    }
#define METHOD(name) WITH_READER(name, method_##name, void, void *, blank_message)
#define ROUTE(name) \
    WITH_READER(name##_route, route_##name, struct route_request, struct route_response *, \
                blank_page)

METHOD(profile_types)
METHOD(label_names)
METHOD(label_values)
METHOD(series)
METHOD(get_profile_stats)
METHOD(analyze_query)
METHOD(select_merge_stacktraces)
METHOD(select_merge_span_profile)
METHOD(select_merge_profile)
METHOD(diff)
METHOD(select_call_graph)
METHOD(select_series)
METHOD(select_heatmap)
METHOD(select_functions)
METHOD(select_function_details)
METHOD(select_findings)

static const struct rpc_method methods[] = {
    {.name = "ProfileTypes", .access = RPC_READ, .run = run_profile_types},
    {.name = "LabelNames", .access = RPC_READ, .run = run_label_names},
    {.name = "LabelValues", .access = RPC_READ, .run = run_label_values},
    {.name = "Series", .access = RPC_READ, .run = run_series},
    {.name = "GetProfileStats", .access = RPC_READ, .run = run_get_profile_stats},
    {.name = "AnalyzeQuery", .access = RPC_READ, .run = run_analyze_query},
    {.name = "SelectMergeStacktraces", .access = RPC_READ, .run = run_select_merge_stacktraces},
    {.name = "SelectMergeSpanProfile", .access = RPC_READ, .run = run_select_merge_span_profile},
    {.name = "SelectMergeProfile", .access = RPC_READ, .run = run_select_merge_profile},
    {.name = "Diff", .access = RPC_READ, .run = run_diff},
    {.name = "SelectCallGraph", .access = RPC_READ, .run = run_select_call_graph},
    {.name = "SelectSeries", .access = RPC_READ, .run = run_select_series},
    {.name = "SelectHeatmap", .access = RPC_READ, .run = run_select_heatmap},
    {.name = "SelectFunctions", .access = RPC_READ, .run = run_select_functions},
    {.name = "SelectFunctionDetails", .access = RPC_READ, .run = run_select_function_details},
    {.name = "SelectFindings", .access = RPC_READ, .run = run_select_findings},
};

const struct rpc_service service_querier = {.name = "querier.v1.QuerierService",
                                            .descriptor = &querier__v1__querier_service__descriptor,
                                            .methods = methods,
                                            .method_count = COUNT_OF(methods)};

ROUTE(render)
ROUTE(render_diff)
ROUTE(label_values)
ROUTE(export)
ROUTE(node_graph)

static const struct route routes[] = {
    {"GET", "/pyroscope/render", RPC_READ, run_render_route},
    {"GET", "/pyroscope/render-diff", RPC_READ, run_render_diff_route},
    {"GET", "/pyroscope/label-values", RPC_READ, run_label_values_route},
    {"GET", "/fornax/export", RPC_READ, run_export_route},
    {"GET", "/fornax/node-graph", RPC_READ, run_node_graph_route},
};

bool service_register(struct router *router, struct querier *querier, struct status *st) {
    return router_add_service(router, &service_querier, querier, st) &&
           router_add_routes(router, routes, COUNT_OF(routes), querier, st) &&
           feature_flags_register(router, querier, st);
}
