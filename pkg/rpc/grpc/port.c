#include "pkg/rpc/grpc/port.h"

#include "pkg/rpc/grpc/incoming.h"
#include "pkg/rpc/grpc/listener.h"
#include "pkg/sys/thread.h"

enum { MIN_PING_INTERVAL_MS = 1000 };

struct grpc_port {
    struct server_state *server;
    grpc_server *core;
    grpc_completion_queue *queue;
    pthread_t thread;
    bool has_thread;
    struct listener *listener;
    atomic_bool is_draining;
    atomic_size_t call_count; /* with the awaited one */
    /* The rest is the thread's. */
    struct incoming *awaited;
    LIST_HEAD(, incoming) calls;
    struct intake intake;
    size_t held_by_streams; /* in bytes */
    bool has_shut_down;     /* its address is the tag of that event */
};

/* Without memory, it is tried again after the next event or tick. */
static void await_next(struct grpc_port *port) {
    struct status ignored;
    if (port->awaited || port->is_draining)
        return;
    port->awaited = incoming_await(port->server, port->core, port->queue, &port->intake, &ignored);
    if (!port->awaited)
        return;
    LIST_INSERT_HEAD(&port->calls, port->awaited, link);
    port->call_count++;
}

/* Streams need no credentials, and last as long as their clients like. */
static void recount(struct grpc_port *port, struct incoming *incoming) {
    size_t before = incoming->counted;
    incoming->counted = incoming_stream_size(incoming);
    port->held_by_streams += incoming->counted - before;
    if (incoming->counted > before && port->held_by_streams > server_untrusted_allowance())
        grpc_call_cancel_with_status(
            incoming->handle, GRPC_STATUS_RESOURCE_EXHAUSTED,
            "requests without credentials hold more than their part of --memory-limit", NULL);
}

static void handle(struct grpc_port *port, const grpc_event *event) {
    if (event->tag == &port->has_shut_down) {
        port->has_shut_down = true;
        return;
    }
    const struct step *step = event->tag;
    struct incoming *incoming = step->incoming;
    if (step == &incoming->arrived)
        port->awaited = NULL;
    if (!incoming_advance(step, event->success)) {
        recount(port, incoming);
        return;
    }
    port->held_by_streams -= incoming->counted;
    LIST_REMOVE(incoming, link);
    incoming_free(incoming);
    port->call_count--;
}

static void *serve(void *arg) {
    struct grpc_port *port = arg;
    mem_use_reserve(true);
    int64_t next_tick = clock_steady();
    while (!port->has_shut_down || port->call_count) {
        await_next(port);
        int64_t next_check = intake_check(&port->intake, clock_steady());
        grpc_event event = core_next(port->queue, next_check < next_tick ? next_check : next_tick);
        if (event.type == GRPC_OP_COMPLETE)
            handle(port, &event);
        int64_t now = clock_steady();
        if (now < next_tick)
            continue;
        next_tick = now + SERVER_TICK;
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
    grpc_resource_quota_resize(quota, intake_quota(limits->max_request_size));
    int64_t idle_ms = limits->idle_timeout / CLOCK_MILLISECOND;
    grpc_arg args[] = {
        core_number_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        core_number_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1), /* our refusal names the flag */
        core_number_arg(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
        core_number_arg(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET,
                        1 << GRPC_COMPRESS_NONE | 1 << GRPC_COMPRESS_GZIP),
        core_number_arg(GRPC_ARG_MAX_METADATA_SIZE, (int64_t)limits->max_header_size),
        core_number_arg(GRPC_ARG_MAX_CONCURRENT_STREAMS, (int64_t)limits->max_streams),
        core_number_arg(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_ms),
        core_number_arg(GRPC_ARG_KEEPALIVE_TIME_MS, idle_ms),
        core_number_arg(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        core_number_arg(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                        MIN_PING_INTERVAL_MS),
        {.type = GRPC_ARG_POINTER,
         .key = (char *)GRPC_ARG_RESOURCE_QUOTA,
         .value.pointer = {quota, grpc_resource_quota_arg_vtable()}},
    };
    grpc_server *core = grpc_server_create(&(grpc_channel_args){COUNT_OF(args), args}, NULL);
    grpc_resource_quota_unref(quota);
    return core;
}

struct grpc_port *grpc_port_open(struct server_state *server, union address *address,
                                 struct status *st) {
    struct grpc_port *port = mem_new(struct grpc_port, st);
    if (!port)
        return NULL;
    core_start();
    port->server = server;
    port->intake.max_request_size = server->options.limits.max_request_size;
    port->queue = grpc_completion_queue_create_for_next(NULL);
    port->core = make_server(&server->options.limits);
    grpc_server_register_completion_queue(port->core, port->queue, NULL);
    grpc_server_start(port->core);
    port->has_thread = thread_start(&port->thread, "grpc", serve, port, st);
    if (port->has_thread)
        port->listener = listener_open(port->core, &server->options.limits, address, st);
    if (port->listener)
        return port;
    grpc_port_close(port);
    return NULL;
}

bool grpc_port_drain(struct grpc_port *port) {
    if (!atomic_exchange(&port->is_draining, true)) {
        listener_close(port->listener);
        grpc_server_shutdown_and_notify(port->core, port->queue, &port->has_shut_down);
    }
    return port->call_count == 0;
}

void grpc_port_close(struct grpc_port *port) {
    if (!port)
        return;
    (void)grpc_port_drain(port);
    grpc_server_cancel_all_calls(port->core);
    if (port->has_thread)
        pthread_join(port->thread, NULL);
    else
        (void)serve(port);
    scheduler_wait(port->server->scheduler); /* a worker may still be inside the library */
    grpc_server_destroy(port->core);
    core_close_queue(port->queue);
    core_stop();
    intake_release(&port->intake);
    mem_free(port);
}
