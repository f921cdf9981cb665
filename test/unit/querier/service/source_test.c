/* Every method and route answers from a source that is not the store, through source.h alone. */
#include "pkg/codec/proto.h"
#include "pkg/rpc/router.h"
#include "querier/service/service.h"
#include "test/support/testing.h"
#include "test/support/toy_source.h"

#define RANGE "\"start\":1000,\"end\":9000"
#define SELECT(selector) \
    "\"profileTypeID\":\"" TOY_TYPE "\",\"labelSelector\":\"" selector "\"," RANGE
#define ALL SELECT("{}")

/* In all, work has 70 and idle 7. Pod b's last profile is out of range. */
static const struct toy_profile profiles[] = {
    {0, "a", NULL, 2, 10, 1}, {0, "b", "v1", 2, 20, 2},  {1, "b", "v2", 4, 40, 0},
    {1, "a", NULL, 4, 0, 4},  {1, "b", "v2", 10, 99, 9}, {0},
};

/* A reply, in JSON with ' for ", has each of the parts. */
static const struct example {
    const char *method, *request, *parts[3];
} examples[] = {
    {"ProfileTypes", "{" RANGE "}", {"'ID':'" TOY_TYPE "'"}},
    {"LabelNames", "{" RANGE "}", {"['__profile_type__','pod','service_git_ref']"}},
    {"LabelValues", "{" RANGE ",\"name\":\"pod\"}", {"['a','b']"}},
    {"Series",
     "{" RANGE ",\"labelNames\":[\"service_git_ref\"],\"matchers\":[\"{pod='b'}\"]}",
     {"'value':'v1'}]},{'labels':[{'name':'service_git_ref','value':'v2'}]}]"}},
    {"GetProfileStats", "{}", {"'oldestProfileTime':'2000'", "'newestProfileTime':'10000'"}},
    {"AnalyzeQuery", "{" RANGE "}", {"'profileCount':'4'", "'totalQueriedSeries':'3'"}},
    {"SelectMergeStacktraces", "{" ALL "}", {"'total':'77'", "'maxSelf':'70'"}},
    {"SelectMergeStacktraces", "{" ALL ",\"view\":{\"ignore\":\"work\"}}", {"'total':'7'"}},
    {"SelectMergeStacktraces", "{" ALL ",\"format\":3}", {"digraph", "70 ns"}},
    {"SelectMergeStacktraces",
     "{" SELECT("{pod='a'}") ",\"format\":4}",
     {"{'pprof':{'profile':{", "'value':['10']", "'value':['5']"}},
    {"SelectMergeSpanProfile", "{" SELECT("{pod='b'}") "}", {"'total':'62'"}},
    {"SelectMergeProfile", "{" ALL "}", {"'value':['10']", "'value':['20']", "'value':['40']"}},
    {"Diff",
     "{\"left\":{" SELECT("{pod='a'}") "},\"right\":{" SELECT("{pod='b'}") "}}",
     {"'leftTicks':'15'", "'rightTicks':'62'"}},
    {"SelectSeries",
     "{" ALL ",\"step\":1}",
     {"[{'value':33,'timestamp':'2000'},{'value':44,'timestamp':'4000'}]"}},
    {"SelectSeries",
     "{" ALL ",\"step\":1,\"function\":\"idle\",\"groupBy\":[\"pod\"]}",
     {"'a'}],'points':[{'value':1,'timestamp':'2000'},{'value':4,'timestamp':'4000'}]",
      "'b'}],'points':[{'value':2,'timestamp':'2000'}]"}},
    {"SelectHeatmap",
     "{" ALL ",\"step\":8,\"queryType\":1}",
     {"'yMin':[4,5,", "'counts':[1,0,0,0,1,"}},
    {"SelectCallGraph", "{" ALL "}", {"{'total':'70','self':'70','name':'work'}"}},
    {"SelectFunctions",
     "{" ALL ",\"groupBy\":[\"pod\"],\"divisor\":4,\"limit\":1}",
     {"'name':'work'", "'self':'60'", "'divisor':2"}},
    {"SelectFindings", "{" ALL "}", {"'instances':3", "'cannotTell':'it has under 10 minutes"}},
    {"SelectFunctionDetails",
     "{" ALL ",\"function\":\"main\",\"sandwich\":true}",
     {"'callees':[{'name':'work','weight':'70'},{'name':'idle','weight':'7'}]",
      "'calleesFlamegraph'"}},
};

static struct toy_source toy;
static struct querier querier = {.source = &toy.source};
static struct router *router;
static struct buf reply; /* of the latest call */
static const struct str tenant = {"anyone", 6};

static int set_up(void **state) {
    (void)state;
    toy_source_init(&toy, profiles, "abc");
    router = router_new(ST);
    assert_ok(router && service_register(router, &querier, ST));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    router_free(router);
    symdb_free(toy.db);
    buf_release(&reply);
    return 0;
}

static const struct endpoint *find(const char *name) {
    for (size_t i = 0; i < router->endpoints.len; i++) {
        const struct endpoint *endpoint = &router->endpoints.at[i];
        if (str_has_suffix(endpoint->path, str_from(name)) &&
            (endpoint->route || strcmp(endpoint->method->name, name) == 0))
            return endpoint;
    }
    testing_fail(name, __FILE__, __LINE__);
}

static void use_single_quotes(void) {
    for (size_t i = 0; i < reply.len; i++)
        if (reply.ptr[i] == '"')
            reply.ptr[i] = '\'';
}

static bool call_method(const char *method, const char *json, struct status *st) {
    const struct endpoint *endpoint = find(method);
    struct arena arena = {0};
    struct buf encoded = {0};
    struct rpc_call call = {
        .arena = &arena, .tenants = &tenant, .tenant_count = 1, .encoded_response = &encoded};
    void *request = proto_json_read(endpoint->types->input, str_from(json), &arena, ST);
    void *response = proto_new(endpoint->types->output, &arena, ST);
    assert_ok(request && response);
    bool ok = endpoint->method->run(endpoint->self, &call, request, response, st);
    if (ok && encoded.len)
        response = proto_decode(endpoint->types->output, buf_view(&encoded), &arena, ST);
    reply.len = 0;
    assert_ok(!ok || (response && proto_json_write(response, &reply, ST)));
    use_single_quotes();
    buf_release(&encoded);
    arena_release(&arena);
    return ok;
}

static void assert_reply_has(const char *part) {
    if (!str_contains(buf_view(&reply), str_from(part)))
        fail_msg("%s is not in %s", part, buf_terminated(&reply));
}

TEST(every_method_answers) {
    const ProtobufCServiceDescriptor *service = service_querier.descriptor;
    for (size_t m = 0; m < service->n_methods; m++) {
        size_t tried = 0;
        for (const struct example *e = examples; e < examples + COUNT_OF(examples); e++) {
            if (strcmp(e->method, service->methods[m].name) != 0)
                continue;
            assert_ok(call_method(e->method, e->request, ST));
            for (size_t i = 0; i < COUNT_OF(e->parts) && e->parts[i]; i++)
                assert_reply_has(e->parts[i]);
            tried++;
        }
        assert_true(tried > 0);
    }
}

TEST(every_route_answers) {
    static const char *const routes[][2] = {
        {"/render", "'numTicks':77"},         {"/render-diff", "'rightTicks':62"},
        {"/label-values", "['a','b']"},       {"/export", "main;idle 7\nmain;work 70\n"},
        {"/node-graph", "'detail__self':70"},
    };
    const struct rpc_header parameters[] = {
        {STR("query"), STR(TOY_TYPE "{}")}, {STR("from"), STR("1")},
        {STR("until"), STR("9")},           {STR("leftQuery"), STR(TOY_TYPE "{}")},
        {STR("rightFrom"), STR("1")},       {STR("rightUntil"), STR("9")},
        {STR("label"), STR("pod")},         {STR("rightQuery"), STR(TOY_TYPE "{pod='b'}")},
        {STR("format"), STR("folded")},
    };
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        const struct endpoint *endpoint = find(routes[i][0]);
        struct arena arena = {0};
        struct rpc_call call = {.arena = &arena, .tenants = &tenant, .tenant_count = 1};
        struct route_request request = {.parameters = parameters,
                                        .parameter_count = COUNT_OF(parameters)};
        if (strcmp(routes[i][0], "/label-values") == 0) { /* its query is a plain selector */
            request.parameters++;
            request.parameter_count--;
        }
        struct route_response response = {0};
        assert_ok(endpoint->route->run(endpoint->self, &call, &request, &response, ST));
        buf_release(&reply);
        reply = response.body;
        use_single_quotes();
        assert_reply_has(routes[i][1]);
        arena_release(&arena);
    }
}

TEST(each_version_of_the_code_gets_build_ids_of_its_own) {
    assert_ok(call_method("SelectMergeProfile", "{" ALL "}", ST));
    assert_reply_has("'abc'");
    assert_reply_has("'{\\'git_ref\\':\\'v1\\',\\'build_id\\':\\'abc\\'}'");
    assert_reply_has("'{\\'git_ref\\':\\'v2\\',\\'build_id\\':\\'abc\\'}'");
    assert_reply_has("'{\\'git_ref\\':\\'v2\\'}'"); /* main has no mapping */
}

TEST(a_build_id_that_was_stored_as_json_stays_as_it_is) {
    symdb_free(toy.db);
    toy_source_init(&toy, profiles, "{\"git_ref\":\"v1\",\"build_id\":\"abc\"}");
    assert_ok(call_method("SelectMergeProfile", "{" SELECT("{service_git_ref='v1'}") "}", ST));
    assert_reply_has("'{\\'git_ref\\':\\'v1\\',\\'build_id\\':\\'abc\\'}'");
    assert_false(str_contains(buf_view(&reply), STR("\\\\")));
}

TEST(a_stale_snapshot_starts_the_query_over) {
    toy.generation_step = 1;
    toy.stale_sums = 2;
    assert_ok(call_method("SelectMergeStacktraces", "{" SELECT("{pod='a'}") ",\"format\":4}", ST));
    assert_reply_has("'value':['10']");
    assert_int_equal(toy.snapshot.generation, 3);

    toy.stale_sums = 100;
    assert_fails(call_method("SelectCallGraph", "{" ALL "}", ST), STATUS_UNAVAILABLE, "has moved");
}

TEST(what_is_gone_from_the_newest_snapshot_is_lost) {
    toy.stale_sums = 1;
    assert_fails(call_method("SelectCallGraph", "{" ALL "}", ST), STATUS_DATA_LOSS, "has moved");
}

static bool find_nothing(void *runs, const struct reader *reader, struct status *st) {
    (void)reader;
    ++*(int *)runs;
    return status_fail(st, STATUS_NOT_FOUND, "no such thing");
}

TEST(no_other_failure_starts_it_over) {
    int runs = 0;
    toy.generation_step = 1;
    assert_fails(read_run(&querier, NULL, find_nothing, &runs, ST), STATUS_NOT_FOUND, "no such");
    assert_int_equal(runs, 1);
}

#define SOURCE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SOURCE_TEST(every_method_answers),
        SOURCE_TEST(every_route_answers),
        SOURCE_TEST(each_version_of_the_code_gets_build_ids_of_its_own),
        SOURCE_TEST(a_build_id_that_was_stored_as_json_stays_as_it_is),
        SOURCE_TEST(a_stale_snapshot_starts_the_query_over),
        SOURCE_TEST(what_is_gone_from_the_newest_snapshot_is_lost),
        SOURCE_TEST(no_other_failure_starts_it_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
