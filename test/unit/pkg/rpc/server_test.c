/* A server in this process, with handlers that a test can hold, and our own two clients. */
#include "pkg/rpc/server.h"

#include <openssl/pem.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "api/descriptors.h"
#include "pkg/rpc/address.h"
#include "pkg/rpc/auth.h"
#include "pkg/rpc/client.h"
#include "pkg/rpc/peer.h"
#include "pkg/sys/log.h"
#include "test/support/testing.h"

static const struct server_limits usual_limits = {
    .max_request_size = 128 << 20,
    .max_header_size = 64 << 10,
    .max_connections = 10000,
    .max_streams = 128,
    .max_queued = 1024,
    .read_timeout = 30 * CLOCK_SECOND,
    .idle_timeout = 2 * CLOCK_MINUTE,
    .query_timeout = 2 * CLOCK_MINUTE,
    .slow_query = 5 * CLOCK_SECOND,
};

enum { LARGE = 24 << 20, MAX_REQUEST = 8 << 20 };

static struct server_options options;
static struct server *server;
static struct client *client;
static struct peer_client *peers;
static sem_t entered, stopped;
static atomic_bool released, broken;

static bool run_echo(void *self, struct rpc_call *call, struct str request, struct buf *response,
                     struct status *st) {
    (void)self;
    for (size_t i = 0; i < call->tenant_count; i++)
        buf_printf(response, "%s ", call->tenants[i].ptr);
    buf_str(response, request);
    return !str_is(request, "fail") || status_fail(st, STATUS_DATA_LOSS, "100%% \xc3\xa9");
}

static bool run_hold(void *self, struct rpc_call *call, struct str request, struct buf *response,
                     struct status *st) {
    sem_post(&entered);
    while (!released) {
        if (!cancel_check(call->cancel, st)) {
            sem_post(&stopped);
            return false;
        }
        clock_sleep(CLOCK_MILLISECOND);
    }
    return run_echo(self, call, request, response, st);
}

static bool serve_large(void *self, struct rpc_call *call, const struct route_request *request,
                        struct route_response *response, struct status *st) {
    (void)self;
    (void)call;
    if (route_parameter(request, "header").len)
        response->headers[0] =
            (struct rpc_header){STR("x-echo"), route_parameter(request, "header")};
    if (buf_reserve(&response->body, LARGE))
        memset(response->body.ptr, 'x', response->body.len = LARGE);
    sem_post(&entered);
    return buf_ok(&response->body, st);
}

static bool is_ready(void *arg, struct status *st) {
    (void)arg;
    return !broken || status_fail(st, STATUS_UNAVAILABLE, "the disk is full");
}

static struct router *new_router(struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "Echo", .access = RPC_PEER, .run_raw = run_echo},
        {.name = "Hold", .access = RPC_READ, .run_raw = run_hold},
    };
    static const struct rpc_service service = {"t.T", NULL, methods, COUNT_OF(methods)};
    static const struct route route = {"GET", "/large*", RPC_READ, serve_large};
    struct router *router = router_new(st);
    if (router && router_add_service(router, &service, NULL, st) &&
        router_add_routes(router, &route, 1, NULL, st))
        return router;
    router_free(router);
    return NULL;
}

static int set_up(void **state) {
    (void)state;
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    sem_init(&entered, 0, 0);
    sem_init(&stopped, 0, 0);
    released = broken = false;
    options = (struct server_options){.http_address = "127.0.0.1:0",
                                      .grpc_address = "127.0.0.1:0",
                                      .descriptors = api_descriptors(),
                                      .multi_tenant = true,
                                      .limits = usual_limits,
                                      .ready = is_ready};
    options.limits.max_request_size = MAX_REQUEST;
    assert_ok(options.pool = pool_new(1, ST));
    assert_ok(options.router = new_router(ST));
    assert_ok(server = server_start(&options, ST));
    struct client_options client_options = {.url = server_http_address(server), .tenant = "b|a"};
    assert_ok(client = client_new(&client_options, ST));
    assert_ok(peers = peer_client_new(&(struct peer_options){0}, ST));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    client_free(client);
    peer_client_free(peers);
    server_stop(server);
    router_free(options.router);
    pool_free(options.pool);
    return 0;
}

static void await(sem_t *event) {
    struct timespec end = {.tv_sec = time(NULL) + 60};
    assert_int_equal(sem_timedwait(event, &end), 0);
}

static struct peer_group *start_call(const char *method, struct str body,
                                     const struct cancel *cancel) {
    const struct str tenants[] = {STR("a"), STR("b")};
    struct peer_request request = {.address = server_grpc_address(server),
                                   .method = method,
                                   .tenants = tenants,
                                   .tenant_count = 2,
                                   .body = body,
                                   .tag = 7};
    struct peer_group *group = peer_group_new(peers, cancel, ST);
    assert_ok(group && peer_group_start(group, &request, ST));
    return group;
}

static bool end_call(struct peer_group *group, struct buf *body) {
    struct peer_reply reply, none;
    assert_true(peer_group_next(group, 0, &reply));
    assert_false(peer_group_next(group, 0, &none));
    assert_int_equal(reply.tag, 7);
    peer_group_free(group);
    *ST = reply.status;
    *body = reply.body;
    return !ST->code;
}

static int send_bytes(struct str request) {
    union address address;
    assert_ok(address_resolve(server_http_address(server), &address, ST));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &address.any, sizeof address.v4), 0);
    assert_int_equal(write(fd, request.ptr, request.len), request.len);
    return fd;
}

static int send_raw(const char *request) {
    return send_bytes(str_from(request));
}

static void read_raw(int fd, struct buf *out) {
    for (ssize_t count = 1; count > 0; out->len += count > 0 ? (size_t)count : 0) {
        assert_true(buf_reserve(out, 65536));
        count = read(fd, out->ptr + out->len, 65536);
    }
    close(fd);
}

#define HOLD_REQUEST \
    "POST /t.T/Hold HTTP/1.1\r\nX-Scope-OrgID: a\r\nContent-Type: application/proto\r\n" \
    "Content-Length: 2\r\n\r\nhi"

TEST(both_ports_carry_large_messages_and_tenants) {
    struct buf request = {0}, over_grpc, over_http = {0};
    for (uint64_t seed = 1; request.len < MAX_REQUEST;)
        buf_u64le(&request, hash_next(&seed) & 0xffff);
    assert_ok(end_call(start_call("/t.T/Echo", buf_view(&request), NULL), &over_grpc));
    assert_ok(client_call_raw(client, "/t.T/Echo", buf_view(&request), &over_http, ST));
    assert_str(str_slice(buf_view(&over_grpc), 0, 4), "a b ");
    assert_true(str_equal(str_slice(buf_view(&over_grpc), 4, SIZE_MAX), buf_view(&request)));
    assert_true(str_equal(buf_view(&over_grpc), buf_view(&over_http)));
    buf_release(&over_grpc);

    buf_byte(&request, 0);
    assert_fails(end_call(start_call("/t.T/Echo", buf_view(&request), NULL), &over_grpc),
                 STATUS_RESOURCE_EXHAUSTED, "--max-request-size");
    assert_fails(client_call_raw(client, "/t.T/Echo", buf_view(&request), &over_http, ST),
                 STATUS_RESOURCE_EXHAUSTED, "--max-request-size");
    buf_release(&over_http);
    buf_release(&request);
}

TEST(failures_keep_their_code_and_message) {
    struct buf body = {0};
    assert_fails(end_call(start_call("/t.T/Echo", STR("fail"), NULL), &body), STATUS_DATA_LOSS,
                 "100% \xc3\xa9");
    assert_fails(client_call_raw(client, "/t.T/Echo", STR("fail"), &body, ST), STATUS_DATA_LOSS,
                 "100% \xc3\xa9");
    buf_release(&body);
    assert_fails(end_call(start_call("/t.T/No", STR(""), NULL), &body), STATUS_UNIMPLEMENTED,
                 "/t.T/No");
    assert_fails(client_call_raw(client, "/t.T/No", STR(""), &body, ST), STATUS_UNIMPLEMENTED,
                 "/t.T/No");
    buf_release(&body);
}

TEST(cancelling_a_grpc_call_stops_its_handler) {
    struct cancel cancel = {0};
    struct buf body;
    struct peer_group *group = start_call("/t.T/Hold", STR(""), &cancel);
    await(&entered);
    struct peer_reply none;
    assert_false(peer_group_next(group, clock_steady(), &none));
    cancel_raise(&cancel);
    assert_fails(end_call(group, &body), STATUS_CANCELLED, "peer 127.0.0.1");
    await(&stopped);

    group = start_call("/t.T/Hold", STR(""), NULL);
    await(&entered);
    peer_group_free(group);
    await(&stopped);
}

TEST(hanging_up_stops_the_handler) {
    int fd = send_raw(HOLD_REQUEST);
    await(&entered);
    close(fd);
    await(&stopped);
}

TEST(deadlines_end_calls) {
    struct cancel cancel = {.deadline = clock_steady() + 50 * CLOCK_MILLISECOND};
    struct buf body;
    assert_fails(end_call(start_call("/t.T/Hold", STR(""), &cancel), &body),
                 STATUS_DEADLINE_EXCEEDED, "");
    read_raw(send_raw("POST /t.T/Hold HTTP/1.0\r\nX-Scope-OrgID: a\r\nConnect-Timeout-Ms: 50\r\n"
                      "Content-Type: application/proto\r\n\r\n"),
             &body);
    assert_str(str_slice(buf_view(&body), 0, 12), "HTTP/1.1 504");
    buf_release(&body);
}

TEST(slow_readers_hold_no_worker) {
    int fds[5]; /* more than there are slots */
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        fds[i] = send_raw("GET /large HTTP/1.0\r\nX-Scope-OrgID: a\r\n\r\n");
        await(&entered);
    }
    struct buf reply = {0};
    read_raw(fds[0], &reply);
    assert_int_equal(reply.len - str_find(buf_view(&reply), STR("\r\n\r\n")) - 4, LARGE);
    for (size_t i = 1; i < COUNT_OF(fds); i++)
        close(fds[i]);
    buf_release(&reply);
}

TEST(a_header_cannot_be_split) {
    struct buf reply = {0};
    read_raw(send_raw("GET /large?header=a%0d%0ab:c HTTP/1.0\r\nX-Scope-OrgID: a\r\n\r\n"), &reply);
    assert_int_equal(reply.len, 0);
    buf_release(&reply);
}

TEST(readiness_follows_the_callback) {
    struct buf body = {0};
    assert_ok(client_send(client, "/ready", NULL, STR(""), &body, ST));
    broken = true;
    assert_fails(client_send(client, "/ready", NULL, STR(""), &body, ST), STATUS_UNAVAILABLE,
                 "the disk is full");
    buf_release(&body);
    assert_ok(end_call(start_call("/grpc.health.v1.Health/Check", STR(""), NULL), &body));
    assert_str(buf_view(&body), "\x08\x02"); /* NOT_SERVING */
    buf_release(&body);
}

TEST(draining_finishes_running_calls_and_takes_no_more) {
    struct peer_group *group = start_call("/t.T/Hold", STR("hi"), NULL);
    int fd = send_raw(HOLD_REQUEST), idle = send_raw("");
    await(&entered);
    await(&entered);
    assert_false(server_drain(server, 0, 20 * CLOCK_MILLISECOND));
    released = true;
    assert_true(server_drain(server, 0, CLOCK_MINUTE));
    struct buf body;
    assert_ok(end_call(group, &body));
    assert_str(buf_view(&body), "a b hi");
    read_raw(fd, &body);
    assert_true(str_has_suffix(buf_view(&body), STR("connection: close\r\n\r\na hi")));
    assert_fails(client_send(client, "/ready", NULL, STR(""), &body, ST), STATUS_UNAVAILABLE,
                 "no answer");
    buf_release(&body);
    assert_fails(end_call(start_call("/t.T/Echo", STR(""), NULL), &body), STATUS_UNAVAILABLE,
                 "peer");
    close(idle);
}

TEST(stopping_cancels_what_is_left) {
    struct peer_group *group = start_call("/t.T/Hold", STR(""), NULL);
    int fd = send_raw(HOLD_REQUEST);
    await(&entered);
    await(&entered);
    server_stop(server);
    server = NULL;
    assert_int_equal(sem_trywait(&stopped), 0);
    assert_int_equal(sem_trywait(&stopped), 0);
    struct buf body;
    assert_false(end_call(group, &body));
    close(fd);
}

static bool start_and_stop(void *arg, struct status *st) {
    struct server_options own = *(struct server_options *)arg;
    own.router = new_router(st);
    struct server *second = own.router ? server_start(&own, st) : NULL;
    server_stop(second);
    router_free(own.router);
    return second != NULL;
}

TEST(a_busy_port_is_named) {
    struct server_options second = options;
    char expected[128];
    second.grpc_address = server_grpc_address(server);
    (void)snprintf(expected, sizeof expected, "--grpc: cannot listen on %s: address already in use",
                   second.grpc_address);
    assert_fails(start_and_stop(&second, ST), STATUS_UNAVAILABLE, expected);
    second.http_address = server_http_address(server);
    assert_fails(start_and_stop(&second, ST), STATUS_UNAVAILABLE, "--http: cannot listen");
}

/* One file with a key, and a certificate for "pod" that it signed itself. */
static void write_identity(FILE *file) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *cert = X509_new();
    X509_NAME *name = X509_get_subject_name(cert);
    assert_true(
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"pod", -1, -1, 0) &&
        X509_set_issuer_name(cert, name) && X509_set_pubkey(cert, key) &&
        X509_gmtime_adj(X509_getm_notBefore(cert), -3600) &&
        X509_gmtime_adj(X509_getm_notAfter(cert), 3600) && X509_sign(cert, key, EVP_sha256()));
    assert_true(PEM_write_X509(file, cert) &&
                PEM_write_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL));
    assert_int_equal(fflush(file), 0);
    X509_free(cert);
    EVP_PKEY_free(key);
}

static bool echo_as(struct peer_options peer) {
    struct buf body;
    peer_client_free(peers);
    assert_ok(peers = peer_client_new(&peer, ST));
    bool ok = end_call(start_call("/t.T/Echo", STR("hi"), NULL), &body);
    assert_str(buf_view(&body), ok ? "a b hi" : "");
    buf_release(&body);
    return ok;
}

TEST(peers_need_tls_the_admin_scope_and_their_tenants) {
    FILE *identity = tmpfile(), *credentials = tmpfile();
    assert_true(identity && credentials);
    write_identity(identity);
    struct buf lines = {0};
    assert_ok(auth_make_entry("pod", "admin", "a,b", "the-secret-of-a-pod", &lines, ST) &&
              auth_make_entry("half", "admin", "a", "the-secret-of-half", &lines, ST) &&
              auth_make_entry("user", "read,write", "*", "the-secret-of-a-user", &lines, ST));
    assert_true(fputs(buf_terminated(&lines), credentials) >= 0 && fflush(credentials) == 0);
    buf_release(&lines);
    char pem[32], auth_file[32];
    (void)snprintf(pem, sizeof pem, "/dev/fd/%d", fileno(identity));
    (void)snprintf(auth_file, sizeof auth_file, "/dev/fd/%d", fileno(credentials));
    server_stop(server);
    router_free(options.router);
    options.tls_cert = options.tls_key = pem;
    options.auth_file = auth_file;
    assert_ok((options.router = new_router(ST)) && (server = server_start(&options, ST)));

    const char *pod = "the-secret-of-a-pod";
    assert_ok(echo_as((struct peer_options){pod, true, pem, "pod"}));
    assert_fails(echo_as((struct peer_options){NULL, true, pem, "pod"}), STATUS_UNAUTHENTICATED,
                 "credentials");
    assert_fails(echo_as((struct peer_options){"the-secret-of-a-user", true, pem, "pod"}),
                 STATUS_PERMISSION_DENIED, "admin scope");
    assert_fails(echo_as((struct peer_options){"the-secret-of-half", true, pem, "pod"}),
                 STATUS_PERMISSION_DENIED, "tenant b");
    assert_fails(echo_as((struct peer_options){pod, true, pem, "other"}), STATUS_UNAVAILABLE,
                 "peer");
    assert_fails(echo_as((struct peer_options){.token = pod}), STATUS_UNAVAILABLE, "peer");
    server_stop(server);
    server = NULL;
    assert_int_equal(fclose(identity) | fclose(credentials), 0);
}

/* A channel whose connection was dropped fails its calls at once until it has backed off. */
static void await_peer(void) {
    for (int tries = 0; ST->code; tries++) {
        struct buf body;
        assert_true(tries < 6000);
        clock_sleep(10 * CLOCK_MILLISECOND);
        end_call(start_call("/t.T/Echo", STR("hi"), NULL), &body);
        buf_release(&body);
    }
}

/* The allocation that fails may be the client's or the server's, on any thread. */
TEST(calls_survive_each_failed_allocation) {
    for (uint64_t n = 1, left = 0; !left; n++) {
        struct buf body = {0};
        mem_fail_nth(n);
        if (client_call_raw(client, "/t.T/Echo", STR("hi"), &body, ST))
            assert_str(buf_view(&body), "a b hi");
        else if (ST->code != STATUS_UNAVAILABLE) /* the connection was dropped */
            assert_fails(false, STATUS_RESOURCE_EXHAUSTED, "memory");
        left = mem_fail_nth(0);
        buf_release(&body);
    }
    /* Connects first: after a connection is dropped, gRPC fails later calls while it backs off. */
    struct buf first;
    assert_ok(end_call(start_call("/t.T/Echo", STR(""), NULL), &first));
    buf_release(&first);
    for (uint64_t n = 1, left = 0; !left; n++) {
        struct buf body;
        struct peer_group *group = start_call("/t.T/Hold", STR("hi"), NULL);
        released = true;
        mem_fail_nth(n);
        if (end_call(group, &body))
            assert_str(buf_view(&body), "a b hi");
        else
            assert_fails(false, STATUS_RESOURCE_EXHAUSTED, "memory");
        left = mem_fail_nth(0);
        buf_release(&body);
        await_peer();
    }
}

TEST(http2_survives_each_failed_allocation) {
    static const char request[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
                                  "\0\0\0\4\0\0\0\0\0"                             /* SETTINGS */
                                  "\0\0\15\1\5\0\0\0\1\x82\x86\x44\6/ready\x41\1x" /* HEADERS */
                                  "\0\0\10\7\0\0\0\0\0\0\0\0\0\0\0\0\0";           /* GOAWAY */
    for (uint64_t n = 1, left = 0; !left; n++) {
        char reply[4096];
        size_t len = 0;
        mem_fail_nth(n);
        int fd = send_bytes((struct str){request, sizeof request - 1});
        for (ssize_t count; (count = read(fd, reply + len, sizeof reply - len)) > 0;)
            len += (size_t)count;
        left = mem_fail_nth(0);
        close(fd);
        assert_true(!left || str_contains((struct str){reply, len}, STR("ready\n")));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(both_ports_carry_large_messages_and_tenants, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(failures_keep_their_code_and_message, set_up, tear_down),
        cmocka_unit_test_setup_teardown(cancelling_a_grpc_call_stops_its_handler, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(hanging_up_stops_the_handler, set_up, tear_down),
        cmocka_unit_test_setup_teardown(deadlines_end_calls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(slow_readers_hold_no_worker, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_header_cannot_be_split, set_up, tear_down),
        cmocka_unit_test_setup_teardown(readiness_follows_the_callback, set_up, tear_down),
        cmocka_unit_test_setup_teardown(draining_finishes_running_calls_and_takes_no_more, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(stopping_cancels_what_is_left, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_busy_port_is_named, set_up, tear_down),
        cmocka_unit_test_setup_teardown(peers_need_tls_the_admin_scope_and_their_tenants, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(calls_survive_each_failed_allocation, set_up, tear_down),
        cmocka_unit_test_setup_teardown(http2_survives_each_failed_allocation, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
