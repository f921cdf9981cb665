/* The small parsers of the transport: frames, headers, query strings, tenants and errors. */
#include "pkg/codec/percent.h"
#include "pkg/rpc/address.h"
#include "pkg/rpc/connect.h"
#include "pkg/rpc/dispatch/access.h"
#include "pkg/rpc/header.h"
#include "pkg/rpc/http/frame.h"
#include "pkg/rpc/tenant.h"
#include "pkg/rpc/url.h"
#include "test/support/testing.h"

TEST(frames_are_found_however_the_bytes_are_cut) {
    uint64_t seed = 7;
    for (int round = 0; round < 200; round++) {
        struct buf sent = {0}, rebuilt = {0}, content = {0};
        for (uint32_t frames = 1 + random_below(&seed, 5); frames; frames--) {
            uint32_t size = random_below(&seed, 3) ? random_below(&seed, 700) : 0;
            frame_write_head(&sent, (uint8_t)hash_next(&seed), size);
            while (size--)
                buf_byte(&sent, (char)hash_next(&seed));
        }
        struct frame_reader reader = {0};
        for (size_t at = 0, step; at < sent.len; at += step) {
            step = 1 + random_below(&seed, round % 2 ? 7 : 900);
            struct str piece = str_slice(buf_view(&sent), at, at + step);
            for (enum frame_event event; (event = frame_read(&reader, &piece, &content));) {
                if (event == FRAME_BEGUN)
                    frame_write_head(&rebuilt, reader.flags, reader.size);
                assert_int_equal(content.len, event == FRAME_BEGUN ? 0 : reader.size);
                buf_str(&rebuilt, buf_view(&content));
                content.len = 0;
            }
            assert_int_equal(piece.len, 0);
        }
        assert_int_equal(reader.head_len, 0);
        assert_true(str_equal(buf_view(&sent), buf_view(&rebuilt)));
        buf_release(&sent);
        buf_release(&rebuilt);
        buf_release(&content);
    }
}

TEST(a_frame_tells_its_size_before_anything_is_stored) {
    struct frame_reader reader = {0};
    struct buf content = {0};
    struct str bytes = STR("\x01\xff\xff\xff\xfexyz");
    assert_int_equal(frame_read(&reader, &bytes, &content), FRAME_BEGUN);
    assert_int_equal(reader.size, 0xfffffffe);
    assert_int_equal(content.cap, 0);
}

TEST(timeouts) {
    int64_t timeout;
    assert_ok(header_read_grpc_timeout(STR("250m"), &timeout, ST));
    assert_int_equal(timeout, 250 * CLOCK_MILLISECOND);
    assert_ok(header_read_grpc_timeout(STR("2M"), &timeout, ST));
    assert_int_equal(timeout, 2 * CLOCK_MINUTE);
    assert_ok(header_read_grpc_timeout(STR("99999999H"), &timeout, ST));
    assert_int_equal(timeout, HEADER_MAX_TIMEOUT);
    static const char *const bad[] = {"", "S", "5", "5s", "-5S", "123456789S"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(header_read_grpc_timeout(str_from(bad[i]), &timeout, ST),
                     STATUS_INVALID_ARGUMENT, "grpc-timeout");
    assert_ok(header_read_connect_timeout(STR("9999999999"), &timeout, ST));
    assert_int_equal(timeout, 9999999999 * CLOCK_MILLISECOND);
    assert_fails(header_read_connect_timeout(STR("10000000000"), &timeout, ST),
                 STATUS_INVALID_ARGUMENT, "10 digits");
}

TEST(accepted_codings) {
    assert_true(header_accepts_gzip(STR("br, GZip ;q=0.5, zstd")));
    assert_false(header_accepts_gzip(STR("gzip;q=0.0, br")));
    assert_false(header_accepts_gzip(STR("gzipped,identity")));
    assert_false(header_accepts_gzip(STR("")));
}

TEST(query_strings) {
    struct arena arena = {0};
    struct buf query = {0};
    char every_byte[256];
    for (size_t i = 0; i < sizeof every_byte; i++)
        every_byte[i] = (char)i;
    buf_text(&query, "q=a+b%7B=%zz%4&&flag&Q=");
    percent_encode(&query, str_bytes(every_byte, sizeof every_byte));
    struct route_request request = {0};
    assert_ok(url_read_query(buf_view(&query), &arena, &request.parameters,
                             &request.parameter_count, ST));
    assert_int_equal(request.parameter_count, 3);
    assert_str(route_parameter(&request, "q"), "a b{=%zz%4");
    assert_str(request.parameters[1].name, "flag");
    assert_true(
        str_equal(route_parameter(&request, "Q"), str_bytes(every_byte, sizeof every_byte)));
    buf_release(&query);
    arena_release(&arena);
}

TEST(tenant_lists) {
    struct arena arena = {0};
    const struct str *ids;
    size_t count;
    assert_ok(tenant_read_list(STR("b|a(1)|b"), &arena, &ids, &count, ST));
    assert_int_equal(count, 2);
    assert_str(ids[0], "a(1)");
    assert_str(ids[1], "b");
    static const char *const bad[] = {"", "a|", "..", "a/b", "a b", "a:b"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_fails(tenant_read_list(str_from(bad[i]), &arena, &ids, &count, ST),
                     STATUS_INVALID_ARGUMENT, "no tenant ID");
    arena_release(&arena);
}

TEST(errors_survive_the_trip_and_stay_text) {
    struct status read;
    for (enum status_code code = STATUS_CANCELLED; code <= STATUS_UNAUTHENTICATED; code++) {
        struct buf body = {0};
        connect_write_error(&body, &(struct status){code, "a \"b\"\x1b[2J \xc3\xa9"});
        connect_read_error(connect_http_status(code), buf_view(&body), &read);
        assert_int_equal(read.code, code);
        assert_string_equal(read.message, "a \"b\" [2J \xc3\xa9");
        buf_release(&body);
    }
    connect_read_error(502, STR("<h1>Bad\r\ngateway</h1>\n"), &read);
    assert_int_equal(read.code, STATUS_UNAVAILABLE);
    assert_string_equal(read.message, "HTTP 502: <h1>Bad  gateway</h1>");
}

TEST(addresses) {
    union address address;
    char text[ADDRESS_TEXT_SIZE];
    assert_ok(address_resolve("[::1]:4040", &address, ST));
    address_format(&address, text);
    assert_string_equal(text, "[::1]:4040");
    assert_true(address_is_loopback(&address));
    assert_ok(address_resolve(":0", &address, ST));
    assert_false(address_is_loopback(&address));
    assert_fails(address_resolve("4040", &address, ST), STATUS_INVALID_ARGUMENT, "HOST:PORT");
    assert_fails(address_resolve("127.0.0.1:65536", &address, ST), STATUS_INVALID_ARGUMENT,
                 "HOST:PORT");
}

TEST(host_names_that_a_stranger_can_own_are_refused) {
    static const char *const ours[] = {"",
                                       "localhost:4040",
                                       "127.0.0.1",
                                       "[::1]:4040",
                                       "laptop",
                                       "a.LOCALHOST.",
                                       "host.docker.internal:4040",
                                       "fornax.dev.svc:4040",
                                       "fornax.dev.svc.Cluster.local.",
                                       "B.example:80"};
    static const char *const theirs[] = {"example.com",
                                         "localhost.example.com:4040",
                                         "127.0.0.1.example.com",
                                         "c.example.",
                                         "a.b.example",
                                         "a.svc.example",
                                         "a.notsvc",
                                         "printer.local"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        assert_ok(access_check_host(str_from(ours[i]), "a.example, b.example", ST));
    for (size_t i = 0; i < COUNT_OF(theirs); i++)
        assert_fails(access_check_host(str_from(theirs[i]), "a.example, b.example", ST),
                     STATUS_PERMISSION_DENIED, "--allowed-hosts");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_are_found_however_the_bytes_are_cut),
        cmocka_unit_test(a_frame_tells_its_size_before_anything_is_stored),
        cmocka_unit_test(timeouts),
        cmocka_unit_test(accepted_codings),
        cmocka_unit_test(query_strings),
        cmocka_unit_test(tenant_lists),
        cmocka_unit_test(errors_survive_the_trip_and_stay_text),
        cmocka_unit_test(addresses),
        cmocka_unit_test(host_names_that_a_stranger_can_own_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
