/* An exchange only moves forward through its stages, and any refusal takes it to the last.
 *
 * - While it is SUBMITTED its call belongs to a worker. Until exchange_complete, the port's thread
 *   may cancel the call and read its endpoint, and must not free it.
 * - Every call that is answered is recorded once: by `conclude` if it was never submitted.
 * - `due` is the deadline of whatever the client owes us: the headers, more of the body, or reading
 *   the reply. It is not looked at while the client waits for us. */
#include "pkg/rpc/http/exchange.h"

#include "pkg/rpc/header.h"
#include "pkg/rpc/http/resolve.h"

enum {
    HEADER_OVERHEAD = 32,        /* counted for each header, as HTTP/2 does */
    SLOWEST_BODY = 1024,         /* bytes a second, kept up for longer than --read-timeout */
    MOST_UNREAD_STREAM = 1 << 20 /* of answers on a connection that asks and does not read */
};

static const struct server_limits *limits(const struct exchange *x) {
    return &x->loop->server->options.limits;
}

static bool is_stream(const struct exchange *x) {
    return x->call.endpoint && x->call.endpoint->kind != ENDPOINT_UNARY;
}

static bool is_admin(const struct exchange *x) {
    return x->call.endpoint->access == RPC_ADMIN;
}

static void on_call_done(struct call *call) {
    struct exchange *x = (struct exchange *)call;
    struct http_loop *loop = x->loop;
    pthread_mutex_lock(&loop->lock);
    x->next_done = loop->done;
    loop->done = x;
    (void)uv_async_send(&loop->wake);
    pthread_mutex_unlock(&loop->lock);
}

struct exchange *exchange_new(struct http_client *client) {
    struct status ignored;
    struct exchange *x = mem_new(struct exchange, &ignored);
    if (!x)
        return NULL;
    x->loop = client->loop;
    x->client = client;
    call_init(&x->call, x->loop->server, on_call_done);
    memcpy(x->call.client, client->address, sizeof client->address);
    x->call.method = STR("");
    x->due = x->call.began + limits(x)->read_timeout;
    LIST_INSERT_HEAD(&client->exchanges, x, link);
    return x;
}

static void destroy(struct exchange *x) {
    reply_release(&x->reply);
    call_release(&x->call);
    mem_free(x);
}

void exchange_drop(struct exchange *x) {
    LIST_REMOVE(x, link);
    x->client->last_active = clock_steady();
    x->client = NULL;
    if (x->stage == EXCHANGE_SUBMITTED)
        cancel_raise(&x->call.cancel);
    else
        destroy(x);
}

static void answer(struct exchange *x, int http_status) {
    x->stage = EXCHANGE_ANSWERED;
    x->wants_continue = false;
    reply_end(&x->reply, &x->call, http_status);
    x->due = clock_steady() + limits(x)->idle_timeout;
    call_release_body(&x->call);
}

/* Ends a call that was not submitted, with the status that it has. */
static void conclude(struct exchange *x, int http_status) {
    call_record(&x->call);
    answer(x, http_status);
}

void exchange_reject(struct exchange *x, const char *cause) {
    if (x->stage > EXCHANGE_BODY)
        return;
    status_set(&x->call.status, STATUS_INVALID_ARGUMENT, "bad HTTP request: %s", cause);
    conclude(x, 0);
}

void exchange_hang_up(struct exchange *x) {
    exchange_reject(x, "it ends before it is complete");
    if (x->stage == EXCHANGE_WATCHING)
        x->reply.is_broken = true;
    /* A write goes ahead: its client may have sent it and left. */
    if (x->stage == EXCHANGE_SUBMITTED && (x->call.endpoint->access == RPC_READ ||
                                           x->call.endpoint->access == RPC_PEER || is_admin(x)))
        cancel_raise(&x->call.cancel);
}

bool exchange_headers_fit(struct exchange *x, size_t size) {
    if (x->stage != EXCHANGE_HEADERS)
        return false;
    if (x->header_size + size <= limits(x)->max_header_size) {
        x->header_pending = size;
        return true;
    }
    status_set(&x->call.status, STATUS_RESOURCE_EXHAUSTED,
               "the headers are larger than the %zu bytes that --max-header-size allows",
               limits(x)->max_header_size);
    conclude(x, 431);
    return false;
}

static bool set_target(struct call *call, struct str target) {
    if (!arena_str(&call->arena, target, &target, &call->status))
        return false;
    (void)str_cut(target, '?', &call->path, &call->query);
    size_t scheme_end = str_find(call->path, STR("://")); /* the form that is sent to a proxy */
    if (scheme_end != STR_NONE && !str_has_prefix(call->path, STR("/"))) {
        struct str rest = str_slice(call->path, scheme_end + 3, call->path.len);
        call->path = str_slice(rest, str_find(rest, STR("/")), rest.len);
    }
    return true;
}

void exchange_add_header(struct exchange *x, struct str name, struct str value) {
    struct call *call = &x->call;
    size_t size = name.len + value.len + HEADER_OVERHEAD;
    if (str_is(name, ":method")) /* even a refusal of a HEAD has no body */
        x->is_head = str_is(value, "HEAD");
    if (!exchange_headers_fit(x, size))
        return;
    x->header_size += size;
    x->header_pending = 0;
    bool ok;
    if (str_is(name, ":method")) {
        ok = arena_str(&call->arena, value, &call->method, &call->status);
    } else if (str_is(name, ":path")) {
        ok = set_target(call, value);
    } else {
        ok = call_add_header(call, str_is(name, ":authority") ? STR("host") : name, value);
    }
    if (!ok)
        conclude(x, 0);
}

static bool check_size(struct exchange *x, uint64_t size) {
    if (call_check_size(&x->call, size))
        return true;
    conclude(x, x->reply.protocol == PROTOCOL_PLAIN ? 413 : 0);
    return false;
}

void exchange_end_headers(struct exchange *x) {
    if (x->stage != EXCHANGE_HEADERS)
        return;
    const struct rpc_call *view = &x->call.view;
    int http_status = 0;
    if (!resolve_request(&x->call, &x->reply, x->loop->checks_host, &http_status)) {
        conclude(x, http_status);
        return;
    }
    x->stage = EXCHANGE_BODY;
    x->client->is_trusted |= x->call.endpoint->access != RPC_PUBLIC;
    x->due = clock_steady() + limits(x)->read_timeout;
    x->declared = x->call.compression;
    x->wants_continue = header_is(rpc_call_header(view, "expect"), "100-continue");
    uint64_t size;
    if (!protocol_is_framed(x->reply.protocol) &&
        str_to_u64(rpc_call_header(view, "content-length"), &size))
        (void)check_size(x, size);
}

/* The codes are those that gRPC prescribes for a wrong number of messages, and for the flag. */
static bool begin_message(struct exchange *x) {
    struct call *call = &x->call;
    if (x->message_count++ && !is_stream(x))
        return status_fail(&call->status, STATUS_UNIMPLEMENTED, "the method takes one message");
    if (x->frames.flags == FRAME_COMPRESSED && !x->declared)
        return status_fail(&call->status, STATUS_INTERNAL,
                           "a message is compressed, but the headers name no encoding");
    if (x->frames.flags & ~(x->declared ? FRAME_COMPRESSED : 0))
        return status_fail(&call->status, STATUS_INVALID_ARGUMENT,
                           "a message has the flags 0x%02x, which the headers do not provide for",
                           x->frames.flags);
    call->compression = x->frames.flags & FRAME_COMPRESSED ? x->declared : COMPRESSION_NONE;
    return call_check_size(call, x->frames.size);
}

static size_t unread_answers(const struct http_client *client) {
    size_t unread = 0;
    const struct exchange *x;
    LIST_FOREACH(x, &client->exchanges, link) {
        unread += is_stream(x) ? reply_size(&x->reply) : 0;
    }
    return unread;
}

static bool answer_message(struct exchange *x) {
    if (unread_answers(x->client) > MOST_UNREAD_STREAM)
        return status_fail(&x->call.status, STATUS_RESOURCE_EXHAUSTED,
                           "more than %d bytes of answers are unread", MOST_UNREAD_STREAM);
    struct buf message = {0};
    bool ok = call_answer_stream(&x->call, &message);
    if (ok)
        reply_add_message(&x->reply, buf_view(&message));
    buf_release(&message);
    x->due = clock_steady() + limits(x)->idle_timeout;
    return ok;
}

static bool read_frames(struct exchange *x, struct str bytes) {
    for (;;) {
        if (!call_reserve_body(&x->call, bytes.len < x->frames.left ? bytes.len : x->frames.left))
            return false;
        enum frame_event event = frame_read(&x->frames, &bytes, &x->call.body);
        if (event == FRAME_BEGUN && !begin_message(x))
            return false;
        if (event == FRAME_ENDED && is_stream(x) && !answer_message(x))
            return false;
        if (event == FRAME_NEEDS_MORE)
            return true;
    }
}

void exchange_add_body(struct exchange *x, struct str bytes) {
    if (x->stage != EXCHANGE_BODY)
        return;
    /* Each byte moves the deadline on a little, but never beyond one --read-timeout from now. So a
     * body that trickles in more slowly than SLOWEST_BODY cannot hold the connection for ever. */
    int64_t earned = x->due + (int64_t)bytes.len * (CLOCK_SECOND / SLOWEST_BODY);
    int64_t most = clock_steady() + limits(x)->read_timeout;
    x->due = earned < most ? earned : most;
    if (protocol_is_framed(x->reply.protocol)) {
        if (!read_frames(x, bytes))
            conclude(x, 0);
    } else if (check_size(x, x->call.body.len + x->call.spool.size + bytes.len)) {
        if (!call_add_body(&x->call, bytes))
            conclude(x, 0);
    }
}

void exchange_end_body(struct exchange *x) {
    if (x->stage != EXCHANGE_BODY)
        return;
    enum endpoint_kind kind = x->call.endpoint->kind;
    x->wants_continue = false;
    if (x->frames.head_len) {
        exchange_reject(x, "the body ends inside a message");
    } else if (kind == ENDPOINT_REFLECTION) {
        conclude(x, 0);
    } else if (protocol_is_framed(x->reply.protocol) && !x->message_count) {
        status_set(&x->call.status, STATUS_UNIMPLEMENTED, "the request has no message");
        conclude(x, 0);
    } else if (kind == ENDPOINT_HEALTH_WATCH) {
        x->stage = EXCHANGE_WATCHING;
    } else {
        x->stage = EXCHANGE_SUBMITTED;
        x->loop->submitted++;
        call_submit(&x->call);
    }
}

void exchange_complete(struct exchange *x) {
    x->loop->submitted--;
    if (!x->client) {
        destroy(x);
        return;
    }
    answer(x, 0);
    /* A method's response is encoded by now, and a slow reader should hold only those bytes. */
    if (!x->call.endpoint->route && !x->call.status.code)
        arena_release(&x->call.arena);
}

size_t exchange_take(struct exchange *x, void *out, size_t most) {
    size_t count = reply_take(&x->reply, out, most);
    if (count && x->stage == EXCHANGE_ANSWERED)
        x->due = clock_steady() + limits(x)->idle_timeout;
    return count;
}

size_t exchange_size(const struct exchange *x) {
    size_t body = x->stage == EXCHANGE_SUBMITTED ? 0 : x->call.body.cap;
    return sizeof *x + x->header_size + x->header_pending + body + reply_size(&x->reply);
}

static bool tick_stream(struct exchange *x) {
    struct buf message = {0};
    bool has_news = call_poll_stream(&x->call, &message);
    if (has_news)
        reply_add_message(&x->reply, buf_view(&message));
    x->reply.is_broken |= message.failed;
    buf_release(&message);
    if (x->loop->server->phase >= PHASE_DRAINING)
        status_set(&x->call.status, STATUS_UNAVAILABLE, "the server is shutting down");
    else if (cancel_check(&x->call.cancel, &x->call.status))
        return has_news;
    conclude(x, 0);
    return true;
}

bool exchange_tick(struct exchange *x, int64_t now) {
    if (x->stage == EXCHANGE_SUBMITTED) {
        /* It may have hours to go, so a shutdown does not wait for it. */
        if (is_admin(x) && x->loop->server->phase >= PHASE_DRAINING)
            cancel_raise(&x->call.cancel);
        return false;
    }
    if (x->stage == EXCHANGE_WATCHING || now < x->due)
        return x->stage != EXCHANGE_ANSWERED && is_stream(x) && tick_stream(x);
    if (x->stage == EXCHANGE_ANSWERED) {
        x->reply.is_broken = true;
        return true;
    }
    status_set(&x->call.status, STATUS_DEADLINE_EXCEEDED,
               "the request's %s came too slowly for the %g s of --read-timeout",
               x->stage == EXCHANGE_HEADERS ? "headers" : "body",
               (double)limits(x)->read_timeout / CLOCK_SECOND);
    conclude(x, 408);
    return true;
}
