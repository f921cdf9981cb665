#include "pkg/rpc/grpc/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <grpc/grpc_posix.h>
#include <grpc/support/alloc.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/base/vec.h"
#include "pkg/rpc/dispatch/server_state.h"
#include "pkg/sys/log.h"
#include "pkg/sys/thread.h"

/* The core does not tell when it closes a connection, so we look whether its descriptor still
 * stands for the same socket. */
struct accepted {
    int fd;
    ino_t socket;
    int64_t since;
    bool has_sent;
};

struct listener {
    grpc_server *core;
    const struct server_limits *limits;
    int fd;
    pthread_t thread;
    atomic_bool is_closing;
    VEC(struct accepted) connections; /* oldest first; some may have been closed */
};

static bool is_socket(int fd, ino_t socket) {
    struct stat facts;
    return fstat(fd, &facts) == 0 && S_ISSOCK(facts.st_mode) && facts.st_ino == socket;
}

/* Ends a connection that has sent nothing, and says whether it did. It works on a copy of the
 * descriptor, since the core may close its own, and the number be used again, at any moment. */
static bool close_if_silent(struct accepted *c) {
    int fd = c->has_sent ? -1 : fcntl(c->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return false;
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    c->has_sent = !is_socket(fd, c->socket) ||
                  getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
                  info.tcpi_bytes_received > 0;
    if (!c->has_sent)
        (void)shutdown(fd, SHUT_RDWR);
    close(fd);
    return !c->has_sent;
}

/* Closes the connections that have sent nothing within --read-timeout. With `needs_slot` it goes
 * on, oldest first, to drop those that are closed or have sent nothing yet, until there is a slot
 * for one more. */
static void sweep(struct listener *listener, bool needs_slot) {
    int64_t overdue = clock_steady() - listener->limits->read_timeout;
    size_t kept = 0, count = listener->connections.len;
    for (size_t i = 0; i < count; i++) {
        struct accepted c = listener->connections.at[i];
        bool is_full = needs_slot && kept + count - i >= listener->limits->max_connections;
        if (is_full && !is_socket(c.fd, c.socket))
            continue;
        if ((is_full || c.since <= overdue) && close_if_silent(&c))
            continue;
        listener->connections.at[kept++] = c;
    }
    listener->connections.len = kept;
}

static bool admit(struct listener *listener, int fd, struct status *st) {
    size_t most = listener->limits->max_connections;
    if (listener->connections.len >= most)
        sweep(listener, true);
    if (listener->connections.len >= most)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "all %zu gRPC connections that --max-connections allows are in use",
                           most);
    const int on = 1;
    struct stat facts;
    if (fstat(fd, &facts) != 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        return status_fail(st, STATUS_UNAVAILABLE, "%s", strerror(errno));
    struct accepted c = {.fd = fd, .socket = facts.st_ino, .since = clock_steady()};
    if (!vec_push(&listener->connections, c, st))
        return false;
    grpc_server_credentials *plain = grpc_insecure_server_credentials_create();
    grpc_server_add_channel_from_fd(listener->core, fd, plain);
    grpc_server_credentials_release(plain);
    return true;
}

static void log_refusal(const char *reason) {
    static struct log_limit limit;
    if (log_allowed(&limit))
        log_warn("connection refused", LOG_TEXT("error", reason));
}

static void accept_one(struct listener *listener) {
    int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED || listener->is_closing)
            return;
        log_refusal(strerror(errno));
        clock_sleep(SERVER_TICK); /* it would fail again at once */
        return;
    }
    struct status st;
    if (!admit(listener, fd, &st)) {
        log_refusal(st.message);
        close(fd);
    }
}

static void *accept_connections(void *arg) {
    struct listener *listener = arg;
    mem_use_reserve(true);
    for (int64_t next_sweep = 0; !listener->is_closing;) {
        struct pollfd waiting = {.fd = listener->fd, .events = POLLIN};
        if (poll(&waiting, 1, SERVER_TICK / CLOCK_MILLISECOND) > 0)
            accept_one(listener);
        if (clock_steady() >= next_sweep) {
            sweep(listener, false);
            next_sweep = clock_steady() + SERVER_TICK;
        }
    }
    return NULL;
}

struct listener *listener_open(grpc_server *core, const struct server_limits *limits,
                               union address *address, struct status *st) {
    struct listener *listener = mem_new(struct listener, st);
    if (!listener)
        return NULL;
    listener->core = core;
    listener->limits = limits;
    if (address_listen(address, &listener->fd, st) &&
        thread_start(&listener->thread, "grpc-listener", accept_connections, listener, st))
        return listener;
    if (listener->fd >= 0)
        close(listener->fd);
    mem_free(listener);
    return NULL;
}

void listener_close(struct listener *listener) {
    if (!listener)
        return;
    listener->is_closing = true;
    (void)shutdown(listener->fd, SHUT_RDWR); /* wakes the thread */
    pthread_join(listener->thread, NULL);
    close(listener->fd);
    vec_release(&listener->connections);
    mem_free(listener);
}

int listener_socket_of(grpc_call *call) {
    char *name = grpc_call_get_peer(call);
    struct str kind, number;
    uint64_t fd;
    bool is_known = str_cut(str_from(name), ':', &kind, &number) && str_is(kind, "fd") &&
                    str_to_u64(number, &fd);
    gpr_free(name);
    return is_known ? (int)fd : -1;
}

void listener_name_client(grpc_call *call, char text[ADDRESS_TEXT_SIZE]) {
    union address client = {0};
    socklen_t size = sizeof client;
    if (getpeername(listener_socket_of(call), &client.any, &size) == 0)
        address_format(&client, text);
}
