/* The methods for settings, rules and uploads, and a query of an upload, with each allocation
 * failing in turn. test/e2e checks what they answer. */
#include <stdio.h>

#include "api/adhocprofiles/v1/adhocprofiles.pb-c.h"
#include "ingest/adhoc.h"
#include "pkg/codec/proto.h"
#include "pkg/rpc/router.h"
#include "querier/service/service.h"
#include "querier/service/tenant/adhoc.h"
#include "querier/service/tenant/rules.h"
#include "querier/service/tenant/settings.h"
#include "source/adhoc/switch.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

#define UPLOADS "/adhocprofiles.v1.AdHocProfileService/"
#define RULES "/settings.v1.RecordingRulesService/"
#define SETTINGS "/settings.v1.SettingsService/"

static const struct str tenant = {"shop", 4};
static const struct cancel cancel;
static struct bucket *bucket;
static struct store *store;
static char id[64];

struct example {
    const char *path;
    char request[256];
};

static bool call_method(const struct router *router, const struct example *example,
                        struct status *st) {
    const struct endpoint *endpoint = router_find_method(router, str_from(example->path));
    struct arena arena = {0};
    struct buf encoded = {0};
    struct rpc_call call = {&arena, &cancel, &tenant, 1, .encoded_response = &encoded};
    void *request = proto_json_read(endpoint->types->input, str_from(example->request), &arena, st);
    void *response = request ? proto_new(endpoint->types->output, &arena, st) : NULL;
    bool ok = response && endpoint->method->run(endpoint->self, &call, request, response, st);
    if (ok && !strstr(example->path, "Delete"))
        assert_true(protobuf_c_message_get_packed_size(response) > 0);
    if (ok && strstr(example->path, "/Upload"))
        (void)snprintf(id, sizeof id, "%s",
                       ((Adhocprofiles__V1__AdHocProfilesGetResponse *)response)->id);
    arena_release(&arena);
    return ok;
}

/* On a new pod, which has read no file yet. */
static bool attempt(void *example, struct status *st) {
    struct ingester like = {.go_fixes = true};
    struct adhoc_shelf *shelf = adhoc_shelf_new(bucket, ingest_adhoc_loader(&like), st);
    struct router *router = shelf ? router_new(st) : NULL;
    struct adhoc_switch source;
    adhoc_switch_init(&source, store_source(store), shelf);
    struct querier querier = {.source = &source.source};
    struct adhoc_host host = {&querier, bucket, shelf, 0};
    bool ok = router && service_register(router, &querier, st) &&
              adhoc_register(router, &host, st) && settings_service_register(router, bucket, st) &&
              rules_service_register(router, bucket, st) && call_method(router, example, st);
    router_free(router);
    adhoc_shelf_free(shelf);
    return ok;
}

#define CHECK(method, ...) \
    do { \
        struct example example = {.path = (method)}; \
        (void)snprintf(example.request, sizeof example.request, __VA_ARGS__); \
        testing_fail_each_allocation(attempt, &example); \
    } while (0)

TEST(settings_survive_lack_of_memory) {
    CHECK(SETTINGS "Set", "{\"setting\":{\"name\":\"a\",\"value\":\"b\"}}");
    CHECK(SETTINGS "Get", "{}");
    CHECK(SETTINGS "Delete", "{\"name\":\"a\"}");
}

TEST(rules_survive_lack_of_memory) {
    struct example upsert = {
        RULES "UpsertRecordingRule",
        "{\"metricName\":\"profiles_recorded_a\",\"id\":\"a\",\"groupBy\":[\"b\"],"
        "\"matchers\":[\"{__profile_type__='a:b:c:d:e'}\"],"
        "\"stacktraceFilter\":{\"functionName\":{\"functionName\":\"f\"}}}"};
    assert_ok(attempt(&upsert, ST));
    CHECK(RULES "GetRecordingRule", "{\"id\":\"a\"}");
    CHECK(RULES "ListRecordingRules", "{}");
}

TEST(uploads_survive_lack_of_memory) {
    CHECK(UPLOADS "Upload", "{\"name\":\"a.folded\",\"profile\":\"YTtiIDEK\"}");
    CHECK(UPLOADS "Get", "{\"id\":\"%s\"}", id);
    CHECK(UPLOADS "Diff", "{\"leftId\":\"%s\",\"rightId\":\"%s\"}", id, id);
    CHECK(UPLOADS "List", "{}");
    CHECK("/querier.v1.QuerierService/Series",
          "{\"matchers\":[\"{__upload__='%s'}\"],\"start\":1,\"end\":9000000000000}", id);
}

int main(void) {
    struct memory_objects *objects = memory_objects_new();
    bucket = memory_bucket_open(objects);
    assert_ok(bucket_delete(bucket, "absent", ST)); /* lets metrics make their series */
    assert_ok(store = store_open(&(struct store_options){.manual = true}, ST));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_survive_lack_of_memory),
        cmocka_unit_test(rules_survive_lack_of_memory),
        cmocka_unit_test(uploads_survive_lack_of_memory),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    store_close(store);
    bucket_close(bucket);
    memory_objects_free(objects);
    return failed;
}
