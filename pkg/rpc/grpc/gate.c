#include "pkg/rpc/grpc/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <grpc/grpc_posix.h>
#include <grpc/support/alloc.h>
#include <linux/tcp.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/base/vec.h"
#include "pkg/rpc/site.h"
#include "pkg/sys/log.h"
#include "pkg/sys/thread.h"

/* The core does not tell when it closes a connection, so we look whether its descriptor still
 * stands for the same socket. */
struct admitted {
    int fd;
    ino_t socket;
    int64_t since;
    bool has_spoken;
};

struct gate {
    grpc_server *server;
    const struct server_limits *limits;
    int fd;
    pthread_t thread;
    atomic_bool is_closing;
    VEC(struct admitted) connections; /* oldest first; some may have been closed */
};

static bool is_socket(int fd, ino_t socket) {
    struct stat facts;
    return fstat(fd, &facts) == 0 && S_ISSOCK(facts.st_mode) && facts.st_ino == socket;
}

/* Ends a connection that has sent nothing, and says whether it did. It works on a copy of the
 * descriptor, since the core may close its own, and the number be used again, at any moment. */
static bool dismiss_if_mute(struct admitted *c) {
    int fd = c->has_spoken ? -1 : fcntl(c->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return false;
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    c->has_spoken = !is_socket(fd, c->socket) ||
                    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
                    info.tcpi_bytes_received > 0;
    if (!c->has_spoken)
        (void)shutdown(fd, SHUT_RDWR);
    close(fd);
    return !c->has_spoken;
}

/* Dismisses those that stayed mute for too long, and with `needs_room` as many as that takes. */
static void sweep(struct gate *gate, bool needs_room) {
    int64_t overdue = clock_steady() - gate->limits->read_timeout;
    size_t kept = 0, count = gate->connections.len;
    for (size_t i = 0; i < count; i++) {
        struct admitted c = gate->connections.at[i];
        bool is_full = needs_room && kept + count - i >= gate->limits->max_connections;
        bool is_gone = (is_full && !is_socket(c.fd, c.socket)) ||
                       ((is_full || c.since <= overdue) && dismiss_if_mute(&c));
        if (!is_gone)
            gate->connections.at[kept++] = c;
    }
    gate->connections.len = kept;
}

static bool admit(struct gate *gate, int fd, struct status *st) {
    size_t most = gate->limits->max_connections;
    if (gate->connections.len >= most)
        sweep(gate, true);
    if (gate->connections.len >= most)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "all %zu gRPC connections that --max-connections allows are in use",
                           most);
    const int on = 1;
    struct stat facts;
    if (fstat(fd, &facts) != 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        return status_fail(st, STATUS_UNAVAILABLE, "%s", strerror(errno));
    struct admitted c = {.fd = fd, .socket = facts.st_ino, .since = clock_steady()};
    if (!vec_push(&gate->connections, c, st))
        return false;
    grpc_server_credentials *plain = grpc_insecure_server_credentials_create();
    grpc_server_add_channel_from_fd(gate->server, fd, plain);
    grpc_server_credentials_release(plain);
    return true;
}

static void accept_one(struct gate *gate) {
    static struct log_limit limit;
    struct status st;
    int fd = accept4(gate->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 ? admit(gate, fd, &st)
                : errno == EAGAIN || errno == ECONNABORTED || gate->is_closing)
        return;
    if (log_allowed(&limit))
        log_warn("connection refused", LOG_TEXT("error", fd >= 0 ? st.message : strerror(errno)));
    if (fd >= 0)
        close(fd);
    else
        clock_sleep(SITE_TICK); /* it would fail again at once */
}

static void *keep_gate(void *arg) {
    struct gate *gate = arg;
    mem_use_reserve(true);
    for (int64_t next_sweep = 0; !gate->is_closing;) {
        struct pollfd listener = {.fd = gate->fd, .events = POLLIN};
        if (poll(&listener, 1, SITE_TICK / CLOCK_MILLISECOND) > 0)
            accept_one(gate);
        if (clock_steady() >= next_sweep) {
            sweep(gate, false);
            next_sweep = clock_steady() + SITE_TICK;
        }
    }
    return NULL;
}

struct gate *gate_open(grpc_server *server, const struct server_limits *limits,
                       union address *address, struct status *st) {
    struct gate *gate = mem_new(struct gate, st);
    if (!gate)
        return NULL;
    gate->server = server;
    gate->limits = limits;
    if (address_listen(address, &gate->fd, st) &&
        thread_start(&gate->thread, "grpc-gate", keep_gate, gate, st))
        return gate;
    if (gate->fd >= 0)
        close(gate->fd);
    mem_free(gate);
    return NULL;
}

void gate_close(struct gate *gate) {
    if (!gate)
        return;
    gate->is_closing = true;
    (void)shutdown(gate->fd, SHUT_RDWR); /* wakes the thread */
    pthread_join(gate->thread, NULL);
    close(gate->fd);
    vec_release(&gate->connections);
    mem_free(gate);
}

void gate_name_client(grpc_call *call, char text[ADDRESS_TEXT_SIZE]) {
    char *name = grpc_call_get_peer(call);
    struct str kind, number;
    uint64_t fd;
    union address client = {0};
    socklen_t size = sizeof client;
    if (str_cut(str_from(name), ':', &kind, &number) && str_is(kind, "fd") &&
        str_to_u64(number, &fd) && getpeername((int)fd, &client.any, &size) == 0)
        address_format(&client, text);
    gpr_free(name);
}
