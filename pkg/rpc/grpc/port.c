#include "pkg/rpc/grpc/port.h"

#include <unistd.h>

#include "pkg/rpc/grpc/incoming.h"
#include "pkg/rpc/thread.h"
#include "pkg/rpc/tls.h"

enum { BUFFER_ALLOWANCE = 64 << 20, MIN_PING_INTERVAL_MS = 1000 };

struct grpc_port {
    struct site *site;
    grpc_server *server;
    grpc_completion_queue *queue;
    pthread_t thread;
    bool has_thread;
    uint64_t tls_version;
    atomic_bool is_draining;
    atomic_size_t call_count; /* with the awaited one */
    /* The rest is the thread's. */
    struct incoming *awaited;
    LIST_HEAD(, incoming) calls;
    bool has_shut_down; /* its address is the tag of that event */
};

/* Without memory, it is tried again after the next event or tick. */
static void await_next(struct grpc_port *port) {
    struct status ignored;
    if (port->awaited || port->is_draining)
        return;
    port->awaited = incoming_await(port->site, port->server, port->queue, &ignored);
    if (!port->awaited)
        return;
    LIST_INSERT_HEAD(&port->calls, port->awaited, link);
    port->call_count++;
}

static void handle(struct grpc_port *port, const grpc_event *event) {
    if (event->tag == &port->has_shut_down) {
        port->has_shut_down = true;
        return;
    }
    const struct step *step = event->tag;
    struct incoming *incoming = step->incoming;
    if (incoming == port->awaited)
        port->awaited = NULL;
    if (!incoming_advance(step, event->success))
        return;
    LIST_REMOVE(incoming, link);
    incoming_free(incoming);
    port->call_count--;
}

static void *serve(void *arg) {
    struct grpc_port *port = arg;
    int64_t next_tick = clock_steady();
    while (!port->has_shut_down || port->call_count) {
        await_next(port);
        grpc_event event = core_next(port->queue, next_tick);
        if (event.type == GRPC_OP_COMPLETE)
            handle(port, &event);
        int64_t now = clock_steady();
        if (now < next_tick)
            continue;
        next_tick = now + SITE_TICK;
        struct incoming *incoming;
        LIST_FOREACH(incoming, &port->calls, link) {
            incoming_tick(incoming, now);
        }
    }
    return NULL;
}

static grpc_server *make_server(const struct server_limits *limits) {
    /* The core looks at a message's size only once it has all of it; the quota bounds that. */
    grpc_resource_quota *quota = grpc_resource_quota_create("fornax");
    grpc_resource_quota_resize(quota, 2 * limits->max_request_size + BUFFER_ALLOWANCE);
    int64_t idle_ms = limits->idle_timeout / CLOCK_MILLISECOND;
    grpc_arg args[] = {
        core_number_arg(GRPC_ARG_ALLOW_REUSEPORT, 0),
        core_number_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        core_number_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1), /* our refusal names the flag */
        core_number_arg(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
        core_number_arg(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET,
                        1 << GRPC_COMPRESS_NONE | 1 << GRPC_COMPRESS_GZIP),
        core_number_arg(GRPC_ARG_MAX_METADATA_SIZE, (int64_t)limits->max_header_size),
        core_number_arg(GRPC_ARG_MAX_CONCURRENT_STREAMS, (int64_t)limits->max_streams),
        core_number_arg(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                        limits->read_timeout / CLOCK_MILLISECOND),
        core_number_arg(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_ms),
        core_number_arg(GRPC_ARG_KEEPALIVE_TIME_MS, idle_ms),
        core_number_arg(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        core_number_arg(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                        MIN_PING_INTERVAL_MS),
        {.type = GRPC_ARG_POINTER,
         .key = (char *)GRPC_ARG_RESOURCE_QUOTA,
         .value.pointer = {quota, grpc_resource_quota_arg_vtable()}},
    };
    grpc_server *server = grpc_server_create(&(grpc_channel_args){COUNT_OF(args), args}, NULL);
    grpc_resource_quota_unref(quota);
    return server;
}

static void make_config(void *out, const char *cert, const char *key) {
    grpc_ssl_pem_key_cert_pair pair = {.private_key = key, .cert_chain = cert};
    /* The core insists on roots for clients' certificates, though it asks for none. */
    *(grpc_ssl_server_certificate_config **)out =
        grpc_ssl_server_certificate_config_create(cert, &pair, 1);
}

/* The core asks before each handshake. */
static grpc_ssl_certificate_config_reload_status
fetch_certificate(void *arg, grpc_ssl_server_certificate_config **config) {
    struct grpc_port *port = arg;
    core_take_over(port);
    *config = NULL;
    tls_with_pair(port->site->tls, &port->tls_version, make_config, config);
    return *config ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                   : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

static bool bind_port(struct grpc_port *port, union address *address, struct status *st) {
    core_hand_over(port);
    grpc_server_credentials *credentials =
        port->site->tls
            ? grpc_ssl_server_credentials_create_with_options(
                  grpc_ssl_server_credentials_create_options_using_config_fetcher(
                      GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE, fetch_certificate, port))
            : grpc_insecure_server_credentials_create();
    char text[ADDRESS_TEXT_SIZE];
    address_format(address, text);
    int bound = grpc_server_add_http2_port(port->server, text, credentials);
    grpc_server_credentials_release(credentials);
    if (bound > 0) {
        address_set_port(address, (uint16_t)bound);
        return true;
    }
    int fd; /* the core does not say why, so ask the system */
    if (!address_listen(address, &fd, st))
        return false;
    close(fd);
    return status_fail(st, STATUS_UNAVAILABLE,
                       "the gRPC library cannot serve on %s; the debug log says why", text);
}

struct grpc_port *grpc_port_open(struct site *site, union address *address, struct status *st) {
    struct grpc_port *port = mem_new(struct grpc_port, st);
    if (!port)
        return NULL;
    core_start();
    port->site = site;
    port->queue = grpc_completion_queue_create_for_next(NULL);
    port->server = make_server(&site->options.limits);
    grpc_server_register_completion_queue(port->server, port->queue, NULL);
    bool ok = bind_port(port, address, st);
    grpc_server_start(port->server); /* also after a failure, so that there is one way to end */
    port->has_thread = ok && thread_start(&port->thread, "grpc", serve, port, st);
    if (port->has_thread)
        return port;
    grpc_port_close(port);
    return NULL;
}

bool grpc_port_drain(struct grpc_port *port) {
    if (!atomic_exchange(&port->is_draining, true))
        grpc_server_shutdown_and_notify(port->server, port->queue, &port->has_shut_down);
    return port->call_count == 0;
}

void grpc_port_close(struct grpc_port *port) {
    if (!port)
        return;
    (void)grpc_port_drain(port);
    grpc_server_cancel_all_calls(port->server);
    if (port->has_thread)
        pthread_join(port->thread, NULL);
    else
        (void)serve(port);
    scheduler_wait(port->site->scheduler); /* a worker may still be inside the library */
    grpc_server_destroy(port->server);
    core_close_queue(port->queue);
    core_stop();
    mem_free(port);
}
