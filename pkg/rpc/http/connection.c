/* All of this runs on the port's thread.
 *
 * - A connection holds about CONNECTION_PIECE of unparsed input and as much of unsent output. While
 *   output is waiting nothing is read, so a client that does not read cannot make us hold more.
 * - connection_close may be called at any point, and again. The struct stays valid until libuv's
 *   close callback, on a later turn of the loop.
 * - A connection is untrusted until a request of its is admitted that is not public. Anyone can
 *   open one, so it must not crowd out the rest: it gives way at --max-connections, and all of them
 *   together have an allowance of memory. What it holds is counted after each pump. */
#include "pkg/rpc/http/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "pkg/rpc/connect.h"
#include "pkg/rpc/tls.h"
#include "pkg/sys/log.h"

enum { PIECES_AT_ONCE = 16 };       /* then other connections have their turn */
enum { BLOCKED = -1, BROKEN = -2 }; /* in place of a count of bytes */

static void on_poll(uv_poll_t *handle, int status, int events);

static ssize_t plain_result(ssize_t count) {
    if (count >= 0)
        return count;
    return errno == EAGAIN ? BLOCKED : BROKEN;
}

static ssize_t read_some(struct connection *c, char *bytes, size_t size) {
    if (!c->ssl || c->is_lingering)
        return plain_result(read(c->fd, bytes, size));
    size_t count;
    int error = SSL_get_error(c->ssl, SSL_read_ex(c->ssl, bytes, size, &count));
    c->read_needs_write = error == SSL_ERROR_WANT_WRITE;
    if (error == SSL_ERROR_NONE)
        return (ssize_t)count;
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return BLOCKED;
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
        connection_refuse(c->fd,
                          &(struct status){STATUS_INVALID_ARGUMENT, "this port needs https"});
    ERR_clear_error();
    return error == SSL_ERROR_ZERO_RETURN ? 0 : BROKEN;
}

static ssize_t write_some(struct connection *c, const char *bytes, size_t size) {
    if (!c->ssl)
        return plain_result(write(c->fd, bytes, size));
    size_t count;
    int error = SSL_get_error(c->ssl, SSL_write_ex(c->ssl, bytes, size, &count));
    if (error == SSL_ERROR_NONE)
        return (ssize_t)count;
    ERR_clear_error();
    return error == SSL_ERROR_WANT_WRITE ? BLOCKED : BROKEN;
}

void connection_refuse(int fd, const struct status *reason) {
    struct buf body = {0}, reply = {0};
    connect_write_error(&body, reason);
    buf_printf(&reply,
               "HTTP/1.1 %d \r\ncontent-type: application/json\r\ncontent-length: %zu\r\n"
               "connection: close\r\n\r\n%s",
               connect_http_status(reason->code), body.len, buf_terminated(&body));
    char unread[4096]; /* closing over these would reset the connection, and lose the reply */
    (void)recv(fd, unread, sizeof unread, 0);
    if (!body.failed && !reply.failed)
        (void)send(fd, reply.ptr, reply.len, 0);
    buf_release(&body);
    buf_release(&reply);
}

static bool watch(struct connection *c, int events) {
    if (events == c->events)
        return true;
    c->events = events;
    return uv_poll_start(&c->poll, events, on_poll) == 0;
}

void connection_open(struct http_loop *loop, int fd, const union address *client) {
    struct status ignored;
    struct connection *c = mem_new(struct connection, &ignored);
    if (!c || uv_poll_init(&loop->uv, &c->poll, fd) != 0) {
        mem_free(c);
        close(fd);
        return;
    }
    const int on = 1;
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    c->client.loop = loop;
    c->fd = fd;
    c->poll.data = c;
    c->client.last_active = clock_steady();
    address_format(client, c->client.address);
    LIST_INSERT_HEAD(&loop->connections, c, link);
    loop->connection_count++;
    struct tls *tls = loop->server->tls;
    if (tls)
        c->ssl = tls_accept(tls, fd);
    if ((tls && !c->ssl) || !watch(c, UV_READABLE))
        connection_close(c);
}

static bool is_idle(const struct connection *c) {
    return LIST_EMPTY(&c->client.exchanges) && !c->out.len;
}

static void recount_untrusted(struct connection *c) {
    size_t held = 0;
    if (!c->client.is_trusted) {
        held = c->in.cap + c->out.cap;
        const struct exchange *x;
        LIST_FOREACH(x, &c->client.exchanges, link) {
            held += exchange_size(x);
        }
    }
    c->client.loop->untrusted_bytes += held - c->untrusted_bytes;
    c->untrusted_bytes = held;
}

static void on_closed(uv_handle_t *handle) {
    mem_free(handle->data);
}

static void end_session(struct connection *c) {
    if (c->session)
        c->version->close(c);
    c->session = NULL;
    for (struct exchange *x = LIST_FIRST(&c->client.exchanges), *next; x; x = next) {
        next = LIST_NEXT(x, link);
        exchange_drop(x);
    }
    buf_release(&c->in);
    buf_release(&c->out);
}

void connection_close(struct connection *c) {
    if (c->is_closed)
        return;
    c->is_closed = true;
    end_session(c);
    recount_untrusted(c);
    LIST_REMOVE(c, link);
    c->client.loop->connection_count--;
    SSL_free(c->ssl);
    uv_close((uv_handle_t *)&c->poll, on_closed);
    close(c->fd);
}

/* Closing a socket with unread input resets it, and the client may lose the reply. So we only stop
 * writing, and throw away what comes until the client closes too. */
static bool linger(struct connection *c) {
    end_session(c);
    if (c->ssl && SSL_shutdown(c->ssl) < 0)
        ERR_clear_error();
    c->is_lingering = true;
    c->client.last_active = clock_steady();
    return !c->input_ended && shutdown(c->fd, SHUT_WR) == 0 && watch(c, UV_READABLE);
}

/* What to wait for while there is nothing to send. */
static int input_events(const struct connection *c) {
    if (c->input_ended)
        return 0;
    if (c->in.len >= CONNECTION_PIECE)
        return c->has_hung_up ? 0 : UV_DISCONNECT;
    return c->read_needs_write ? UV_WRITABLE : UV_READABLE;
}

static bool pump(struct connection *c) {
    if (c->is_lingering)
        return !c->input_ended && watch(c, UV_READABLE);
    if (!c->version)
        return !c->input_ended && watch(c, c->read_needs_write ? UV_WRITABLE : UV_READABLE);
    for (int turn = 0; turn < PIECES_AT_ONCE; turn++) {
        if (c->sent == c->out.len) {
            c->sent = c->out.len = 0;
            if (!c->is_finished && (!c->version->produce(c) || c->out.failed))
                return false;
        }
        if (!c->out.len && c->is_finished)
            return linger(c);
        if (!c->out.len) {
            buf_release(&c->out);
            return watch(c, input_events(c));
        }
        ssize_t count = write_some(c, c->out.ptr + c->sent, c->out.len - c->sent);
        if (count == BROKEN)
            return false;
        if (count == BLOCKED)
            break;
        c->sent += (size_t)count;
        /* Answering an HTTP/2 ping does not keep a connection from being idle. */
        if (!LIST_EMPTY(&c->client.exchanges) || c->version == &http1)
            c->client.last_active = clock_steady();
    }
    return watch(c, UV_WRITABLE); /* a client that does not read is not read from */
}

/* Sends what there is to send, and may close the connection. */
static void connection_pump(struct connection *c) {
    if (!c->is_closed && !pump(c))
        connection_close(c);
    recount_untrusted(c);
}

void connection_complete_exchange(struct exchange *x) {
    struct connection *c = (struct connection *)x->client;
    exchange_complete(x);
    if (c)
        connection_pump(c);
}

static bool choose_version(struct connection *c, struct str bytes) {
    const struct str preface = STR(NGHTTP2_CLIENT_MAGIC);
    buf_str(&c->in, bytes);
    struct buf first = c->in;
    if (first.failed)
        return false;
    if (first.len < preface.len && str_has_prefix(preface, buf_view(&first)))
        return true; /* too few bytes to tell */
    c->in = (struct buf){0};
    c->version = str_has_prefix(buf_view(&first), preface) ? &http2 : &http1;
    bool ok = c->version->open(c) && c->version->receive(c, buf_view(&first));
    buf_release(&first);
    return ok;
}

static bool receive(struct connection *c, struct str bytes) {
    if (c->is_finished)
        return true;
    return c->version ? c->version->receive(c, bytes) : choose_version(c, bytes);
}

static bool read_input(struct connection *c) {
    char bytes[CONNECTION_PIECE];
    for (int turn = 0; turn < PIECES_AT_ONCE && c->in.len < CONNECTION_PIECE; turn++) {
        ssize_t count = read_some(c, bytes, sizeof bytes);
        c->input_ended = count == 0;
        if (count <= 0)
            return count != BROKEN;
        struct str got = {bytes, (size_t)count};
        if (!receive(c, got))
            return false;
        if (!c->ssl && got.len < sizeof bytes)
            break;
    }
    return true;
}

static void on_poll(uv_poll_t *handle, int status, int events) {
    struct connection *c = handle->data;
    c->has_hung_up |= (events & UV_DISCONNECT) != 0;
    bool can_read = events & UV_READABLE || c->read_needs_write;
    if (status < 0 || (can_read && !read_input(c)))
        connection_close(c);
    connection_pump(c);
    connection_trim_untrusted(c->client.loop);
}

bool connection_owes_replies(const struct connection *c) {
    if (c->is_closed)
        return false;
    if (!is_idle(c))
        return true;
    int unsent = 0; /* the end of the stream counts as one byte */
    return ioctl(c->fd, TIOCOUTQ, &unsent) == 0 && unsent > 1;
}

static bool has_timed_out(const struct connection *c, int64_t quiet) {
    const struct server_limits *limits = &c->client.loop->server->options.limits;
    if (c->is_lingering)
        return quiet >= CONNECTION_LINGER;
    if (!c->version)
        return quiet >= limits->read_timeout;
    return c->out.len && quiet >= limits->idle_timeout;
}

void connection_tick(struct connection *c, int64_t now) {
    const struct server_state *server = c->client.loop->server;
    int64_t quiet = now - c->client.last_active;
    if (has_timed_out(c, quiet)) {
        connection_close(c);
        return;
    }
    bool is_unused = is_idle(c) && quiet >= server->options.limits.idle_timeout;
    bool changed = !c->is_retiring && (server->phase >= PHASE_DRAINING || is_unused);
    if (changed)
        c->is_retiring = true;
    struct exchange *x;
    LIST_FOREACH(x, &c->client.exchanges, link) {
        changed = exchange_tick(x, now) || changed;
    }
    if (changed)
        connection_pump(c);
}

static bool is_closed_before(const struct connection *a, const struct connection *b) {
    if (is_idle(a) != is_idle(b))
        return is_idle(a);
    return a->client.last_active <= b->client.last_active;
}

bool connection_free_a_slot(struct http_loop *loop) {
    if (loop->connection_count < loop->server->options.limits.max_connections)
        return true;
    struct connection *first = NULL, *c;
    LIST_FOREACH(c, &loop->connections, link) {
        bool may_close = is_idle(c) || !c->client.is_trusted;
        if (may_close && (!first || is_closed_before(c, first)))
            first = c;
    }
    if (first)
        connection_close(first);
    return first != NULL;
}

void connection_trim_untrusted(struct http_loop *loop) {
    static struct log_limit limit;
    size_t allowance = server_untrusted_allowance();
    while (loop->untrusted_bytes > allowance) {
        struct connection *largest = LIST_FIRST(&loop->connections), *c;
        LIST_FOREACH(c, &loop->connections, link) {
            if (c->untrusted_bytes > largest->untrusted_bytes)
                largest = c;
        }
        if (log_allowed(&limit))
            log_warn("connection closed: requests without credentials hold more than their part "
                     "of --memory-limit",
                     LOG_TEXT("client", largest->client.address),
                     LOG_NUMBER("allowed_bytes", allowance));
        connection_close(largest);
    }
}
