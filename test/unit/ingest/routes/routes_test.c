/* The write routes over a store in memory, when memory runs out. */
#include "ingest/routes/export.h"
#include "ingest/routes/upload.h"
#include "pkg/sys/log.h"
#include "test/support/testing.h"

struct request {
    bool (*route)(void *self, struct rpc_call *call, const struct route_request *request,
                  struct route_response *response, struct status *st);
    const char *format, *content_type, *path;
};

static bool send_request(const struct request *r, struct ingester *ingester, struct str body,
                         struct status *st) {
    const struct rpc_header type = {STR("content-type"), str_from(r->content_type)};
    const struct rpc_header parameters[] = {{STR("name"), STR("app{region=eu}")},
                                            {STR("format"), str_from(r->format)},
                                            {STR("spyName"), STR("rbspy")}};
    struct rpc_call call = {
        .tenants = &STR("anonymous"), .tenant_count = 1, .headers = &type, .header_count = 1};
    struct route_request request = {
        .parameters = parameters, .parameter_count = COUNT_OF(parameters), .body = body};
    struct route_response response = {0};
    bool ok = r->route(ingester, &call, &request, &response, st);
    if (response.status)
        fail_msg("status %d: %s", response.status, st->message);
    buf_release(&response.body);
    return ok;
}

static void fail_each_allocation(const struct request *request, bool is_warm) {
    struct buf body = {0};
    testing_read_file(request->path, &body);
    uint64_t refusals = 0;
    for (uint64_t nth = 1, left = 0; !left; nth++) {
        size_t before = mem_used();
        struct ingester ingester = {
            .store = store_open(&(struct store_options){.writes = true, .manual = true}, ST),
            .limits = {64 << 20, 1000000, 8192, 128, 16 << 10}};
        assert_ok(ingester.store);
        mem_fail_nth(nth);
        bool ok = send_request(request, &ingester, buf_view(&body), ST);
        left = mem_fail_nth(0);
        assert_true(ok || (!left && test_status.code == STATUS_UNAVAILABLE));
        store_close(ingester.store);
        refusals += !ok;
        if (is_warm)
            assert_int_equal(mem_used(), before);
    }
    assert_true(refusals > 10);
    buf_release(&body);
}

TEST(lack_of_memory_is_a_passing_fault) {
    static const struct request requests[] = {
        {upload_route, "lines", "", "test/data/formats/shop.folded"},
        {upload_route, "speedscope", "", "test/data/formats/shop.speedscope.json"},
        {upload_route, "jfr", "", "test/data/jfr/example.jfr"},
        {upload_route, "auto", "", "test/data/formats/shop.perf"},
        {export_route, "", "application/json", "test/data/otlp/example.json"},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        fail_each_allocation(&requests[i], false); /* makes the series of the metrics, which stay */
        fail_each_allocation(&requests[i], true);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lack_of_memory_is_a_passing_fault),
    };
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
