#include "pkg/rpc/http/port.h"

#include <errno.h>
#include <unistd.h>

#include "pkg/rpc/http/connection.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/thread.h"

enum { ACCEPTS_AT_ONCE = 64 };

METRIC(open_connections, METRIC_GAUGE, "fornax_http_connections", "Open HTTP connections.", NULL);

struct http_port {
    struct http_loop loop;
    int fd; /* -1 once it no longer listens */
    uv_poll_t listener;
    uv_timer_t ticker;
    bool has_loop, has_thread;
    pthread_t thread;
    atomic_bool is_drained;
    size_t reported; /* its share of the gauge */
};

static void turn_away(const struct server_state *server, int fd) {
    static struct log_limit limit;
    struct status reason;
    status_set(&reason, STATUS_RESOURCE_EXHAUSTED,
               "all %zu connections that --max-connections allows are busy",
               server->options.limits.max_connections);
    if (log_allowed(&limit))
        log_warn("connection refused", LOG_TEXT("error", reason.message));
    if (!server->tls)
        connection_refuse(fd, &reason);
    close(fd);
}

static void on_listener(uv_poll_t *handle, int status, int events) {
    static struct log_limit limit;
    struct http_port *port = handle->data;
    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
        union address client;
        socklen_t size = sizeof client;
        int fd = accept4(port->fd, &client.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            if (log_allowed(&limit))
                log_warn("cannot accept a connection", LOG_TEXT("error", strerror(errno)));
            uv_poll_stop(handle); /* until the next tick: it would fail again at once */
        }
        if (fd < 0)
            return;
        if (connection_free_a_slot(&port->loop))
            connection_open(&port->loop, fd, &client);
        else
            turn_away(port->loop.server, fd);
    }
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void stop_listening(struct http_port *port) {
    if (port->fd < 0)
        return;
    close_handle((uv_handle_t *)&port->listener, NULL);
    close(port->fd);
    port->fd = -1;
}

static void tick(struct http_port *port) {
    struct http_loop *loop = &port->loop;
    enum phase phase = loop->server->phase;
    if (phase >= PHASE_DRAINING)
        stop_listening(port);
    else if (!uv_is_active((uv_handle_t *)&port->listener))
        (void)uv_poll_start(&port->listener, UV_READABLE, on_listener);

    int64_t now = clock_steady();
    bool owes_replies = false;
    for (struct connection *c = LIST_FIRST(&loop->connections), *next; c; c = next) {
        next = LIST_NEXT(c, link);
        if (phase == PHASE_STOPPING)
            connection_close(c);
        else
            connection_tick(c, now);
        if (phase == PHASE_DRAINING && !owes_replies)
            owes_replies = connection_owes_replies(c);
    }
    metric_add(&open_connections, (double)loop->connection_count - (double)port->reported, NULL);
    port->reported = loop->connection_count;
    port->is_drained = phase >= PHASE_DRAINING && !owes_replies && !loop->submitted;
    if (phase == PHASE_STOPPING && !loop->submitted) {
        pthread_mutex_lock(&loop->lock);
        uv_walk(&loop->uv, close_handle, NULL);
        pthread_mutex_unlock(&loop->lock);
    }
}

static void on_tick(uv_timer_t *handle) {
    tick(handle->data);
}

static void on_wake(uv_async_t *handle) {
    struct http_port *port = handle->data;
    pthread_mutex_lock(&port->loop.lock);
    struct exchange *done = port->loop.done;
    port->loop.done = NULL;
    pthread_mutex_unlock(&port->loop.lock);
    for (struct exchange *next; done; done = next) {
        next = done->next_done;
        connection_complete_exchange(done);
    }
    connection_trim_untrusted(&port->loop);
    if (port->loop.server->phase >= PHASE_DRAINING)
        tick(port);
}

static void *serve(void *arg) {
    struct http_port *port = arg;
    mem_use_reserve(true);
    (void)uv_run(&port->loop.uv, UV_RUN_DEFAULT);
    return NULL;
}

static bool set_up(struct http_port *port, struct status *st) {
    const uint64_t tick_ms = SERVER_TICK / CLOCK_MILLISECOND;
    uv_loop_t *uv = &port->loop.uv;
    port->listener.data = port->ticker.data = port->loop.wake.data = port;
    int error = uv_loop_init(uv);
    port->has_loop = !error;
    if (!error)
        error = uv_async_init(uv, &port->loop.wake, on_wake);
    if (!error)
        error = uv_timer_init(uv, &port->ticker);
    if (!error)
        error = uv_timer_start(&port->ticker, on_tick, tick_ms, tick_ms);
    if (!error)
        error = uv_poll_init(uv, &port->listener, port->fd);
    if (!error)
        error = uv_poll_start(&port->listener, UV_READABLE, on_listener);
    if (error)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "cannot set up an event loop: %s",
                           uv_strerror(error));
    return true;
}

struct http_port *http_port_open(struct server_state *server, union address *address,
                                 struct status *st) {
    struct http_port *port = mem_new(struct http_port, st);
    if (!port)
        return NULL;
    port->loop.server = server;
    port->loop.checks_host = address_is_loopback(address) && !server->auth && !server->tls;
    port->loop.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    port->has_thread = address_listen(address, &port->fd, st) && set_up(port, st) &&
                       thread_start(&port->thread, "http", serve, port, st);
    if (port->has_thread)
        return port;
    http_port_close(port);
    return NULL;
}

/* The lock keeps the handle from being closed meanwhile. */
static void wake(struct http_loop *loop) {
    pthread_mutex_lock(&loop->lock);
    if (!uv_is_closing((uv_handle_t *)&loop->wake))
        (void)uv_async_send(&loop->wake);
    pthread_mutex_unlock(&loop->lock);
}

bool http_port_drain(struct http_port *port) {
    wake(&port->loop);
    return port->is_drained;
}

void http_port_close(struct http_port *port) {
    if (!port)
        return;
    if (port->has_thread) {
        wake(&port->loop);
        pthread_join(port->thread, NULL);
    } else if (port->has_loop) {
        uv_walk(&port->loop.uv, close_handle, NULL);
        (void)serve(port);
    }
    if (port->has_loop)
        (void)uv_loop_close(&port->loop.uv);
    if (port->fd >= 0)
        close(port->fd);
    mem_free(port);
}
