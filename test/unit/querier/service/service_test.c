/* Every method and route of the read side, with each allocation failing in turn and with a
 * cancelled call. test/e2e checks what they answer. */
#include "querier/service/service.h"

#include "pkg/codec/proto.h"
#include "pkg/rpc/router.h"
#include "pkg/rpc/tenant.h"
#include "store/store.h"
#include "test/support/sample_stack.h"
#include "test/support/testing.h"

#define TYPE "cpu:cpu:nanoseconds::"
#define RANGE "\"start\":1000,\"end\":9000"
#define SELECTION "\"profileTypeID\":\"" TYPE "\",\"labelSelector\":\"{pod=~'.+'}\"," RANGE
#define BASELINE "\"baseline\":{\"labelSelector\":\"{pod='a'}\"}"
#define CHAIN \
    "\"format\":6,\"formatOptions\":{\"functionTree\":{\"direction\":3,\"selection\":2}}," \
    "\"stackTraceSelector\":{\"callSite\":[{\"name\":\"work\"}]}"

static const struct example {
    const char *method, *request;
} examples[] = {
    {"ProfileTypes", "{" RANGE "}"},
    {"LabelNames", "{" RANGE "}"},
    {"LabelValues", "{" RANGE ",\"name\":\"pod\",\"matchers\":[\"{pod!=''}\"]}"},
    {"Series", "{" RANGE "}"},
    {"GetProfileStats", "{}"},
    {"AnalyzeQuery", "{" RANGE ",\"query\":\"" TYPE "{}\"}"},
    {"SelectMergeStacktraces", "{" SELECTION ",\"view\":{\"focus\":\"work\"}}"},
    {"SelectMergeStacktraces", "{" SELECTION ",\"format\":2}"},
    {"SelectMergeStacktraces",
     "{" SELECTION ",\"format\":3,\"stackTraceSelector\":{\"goPgo\":{}}}"},
    {"SelectMergeStacktraces", "{" SELECTION ",\"format\":4,\"view\":{\"invert\":true}}"},
    {"SelectMergeSpanProfile", "{" SELECTION ",\"spanSelector\":[\"0100000000000000\"]}"},
    {"SelectMergeProfile", "{" SELECTION ",\"maxNodes\":1}"},
    {"Diff", "{\"left\":{" SELECTION "},\"right\":{" SELECTION "}}"},
    {"SelectMergeStacktraces", "{" SELECTION ",\"format\":5}"},
    {"SelectMergeStacktraces", "{" SELECTION "," CHAIN "}"},
    {"Diff", "{\"left\":{" SELECTION ",\"format\":5},\"right\":{" SELECTION "}}"},
    {"Diff", "{\"left\":{" SELECTION "," CHAIN "},\"right\":{" SELECTION "," CHAIN "}}"},
    {"SelectSeries", "{" SELECTION ",\"step\":1,\"groupBy\":[\"pod\"]}"},
    {"SelectSeries",
     "{" SELECTION ",\"step\":1,\"function\":\"work\",\"aggregation\":1,\"exemplarType\":2}"},
    {"SelectHeatmap", "{" SELECTION ",\"step\":1,\"queryType\":2,\"exemplarType\":3}"},
    {"SelectCallGraph", "{" SELECTION "," BASELINE "}"},
    {"SelectFunctions",
     "{" SELECTION "," BASELINE ",\"groupBy\":[\"pod\"],\"divisor\":4,\"nameFilter\":\"r\"}"},
    {"SelectFindings", "{" SELECTION "}"},
    {"SelectFunctionDetails", "{" SELECTION ",\"function\":\"work\",\"sandwich\":true}"},
    {"SelectFunctionDetails",
     "{" SELECTION "," BASELINE ",\"function\":\"main\",\"sandwich\":true}"},
};

static struct store *store;
static struct querier querier;
static struct router *router;
static struct cancel cancel;
static const struct str tenant = {DEFAULT_TENANT, sizeof DEFAULT_TENANT - 1};

/* One profile, "main;work" with a span, split over two pods. */
static void store_example(void) {
    struct profile *profile = profile_new(ST);
    uint32_t stack[2];
    assert_ok(
        profile && profile_add_type(profile, STR("cpu"), STR("nanoseconds"), ST) &&
        profile_add_frame(profile, &(struct profile_frame){.name = STR("main")}, &stack[0], ST) &&
        profile_add_frame(profile, &(struct profile_frame){.name = STR("work")}, &stack[1], ST));
    add_sample(profile, stack, 2, 5);
    const uint32_t first = 0;
    struct label labels[2][4];
    struct store_row rows[2];
    for (size_t i = 0; i < 2; i++) {
        labels[i][0] = (struct label){STR(LABEL_PROFILE_TYPE), STR(TYPE)};
        labels[i][1] = (struct label){STR("pod"), i ? STR("b") : STR("a")};
        labels[i][2] = (struct label){STR(LABEL_GIT_REF), i ? STR("v2") : STR("v1")};
        labels[i][3] = (struct label){STR(LABEL_SERVICE), STR("shop")};
        rows[i] = (struct store_row){.labels = {labels[i], 4},
                                     .time = 2 * CLOCK_SECOND,
                                     .samples = &first,
                                     .sample_count = 1};
    }
    struct span span = {.id = {{1}}, .trace = {{2}}};
    struct store_profile stored = {
        .profile = profile, .id = {{3}}, .spans = &span, .rows = rows, .row_count = 2};
    assert_ok(store_write(store, tenant, &stored, 1, ST));
    profile_free(profile);
}

static int set_up(void **state) {
    (void)state;
    store = store_open(&(struct store_options){.writes = true, .manual = true}, ST);
    assert_ok(store);
    querier.source = store_source(store);
    assert_ok((router = router_new(ST)) && service_register(router, &querier, ST));
    store_example();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    router_free(router);
    store_close(store);
    return 0;
}

static const struct endpoint *find_method(const char *name) {
    for (size_t i = 0; i < router->endpoints.len; i++)
        if (router->endpoints.at[i].method &&
            strcmp(router->endpoints.at[i].method->name, name) == 0)
            return &router->endpoints.at[i];
    testing_fail(name, __FILE__, __LINE__);
}

static bool attempt_method(void *arg, struct status *st) {
    const struct example *example = arg;
    const struct endpoint *endpoint = find_method(example->method);
    struct arena arena = {0};
    struct buf encoded = {0};
    struct rpc_call call = {.arena = &arena,
                            .cancel = &cancel,
                            .tenants = &tenant,
                            .tenant_count = 1,
                            .encoded_response = &encoded};
    void *request = proto_json_read(endpoint->types->input, str_from(example->request), &arena, st);
    void *response = request ? proto_new(endpoint->types->output, &arena, st) : NULL;
    bool ok = response && endpoint->method->run(endpoint->self, &call, request, response, st);
    if (ok)
        assert_true(protobuf_c_message_get_packed_size(response) > 0 ||
                    (encoded.len && !encoded.failed));
    buf_release(&encoded);
    arena_release(&arena);
    return ok;
}

static bool attempt_route(void *arg, struct status *st) {
    const struct endpoint *endpoint = arg;
    const struct rpc_header parameters[] = {
        {STR("query"), STR(TYPE "{}")},     {STR("from"), STR("1")},
        {STR("until"), STR("90")},          {STR("groupBy"), STR("pod")},
        {STR("leftQuery"), STR(TYPE "{}")}, {STR("rightQuery"), STR(TYPE "{}")},
        {STR("leftFrom"), STR("1")},        {STR("label"), STR("pod")},
        {STR("callSite"), STR("main")},     {STR("baselineSelector"), STR("{pod='a'}")},
    };
    struct arena arena = {0};
    struct rpc_call call = {
        .arena = &arena, .cancel = &cancel, .tenants = &tenant, .tenant_count = 1};
    struct route_request request = {.parameters = parameters,
                                    .parameter_count = COUNT_OF(parameters)};
    struct route_response response = {0};
    bool ok = endpoint->route->run(endpoint->self, &call, &request, &response, st);
    if (ok)
        assert_true(response.body.len > 0);
    buf_release(&response.body);
    arena_release(&arena);
    return ok;
}

TEST(every_method_has_a_handler_and_an_example) {
    const ProtobufCServiceDescriptor *service = service_querier.descriptor;
    for (size_t m = 0; m < service->n_methods; m++) {
        size_t i = 0;
        while (i < COUNT_OF(examples) && strcmp(examples[i].method, service->methods[m].name) != 0)
            i++;
        assert_true(i < COUNT_OF(examples));
        assert_ok(attempt_method((void *)&examples[i], ST));
    }
}

/* The first run of each fills the store's caches, which would look like a leak. */
TEST(methods_survive_running_out_of_memory) {
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_ok(attempt_method((void *)&examples[i], ST));
        testing_fail_each_allocation(attempt_method, (void *)&examples[i]);
    }
}

TEST(routes_survive_running_out_of_memory) {
    for (size_t i = 0; i < router->endpoints.len; i++) {
        if (!router->endpoints.at[i].route)
            continue;
        assert_ok(attempt_route(&router->endpoints.at[i], ST));
        testing_fail_each_allocation(attempt_route, &router->endpoints.at[i]);
    }
}

TEST(a_deadline_keeps_its_code) {
    cancel.deadline = 1;
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        if (strstr(examples[i].request, "profileTypeID"))
            assert_fails(attempt_method((void *)&examples[i], ST), STATUS_DEADLINE_EXCEEDED,
                         "deadline");
    cancel.deadline = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_has_a_handler_and_an_example),
        cmocka_unit_test(methods_survive_running_out_of_memory),
        cmocka_unit_test(routes_survive_running_out_of_memory),
        cmocka_unit_test(a_deadline_keeps_its_code),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
