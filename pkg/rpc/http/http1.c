/* HTTP/1.1 and 1.0, on llhttp. One request is served at a time; those behind it wait unparsed. */
#include <llhttp.h>

#include "pkg/rpc/http/connection.h"

struct session {
    llhttp_t parser;
    struct connection *connection;
    struct exchange *exchange;
    struct buf target, name, value; /* they arrive in pieces */
    bool request_is_whole;
    bool is_lost; /* the bytes were not HTTP, so the next request cannot be found */
    bool keeps_alive, is_chunked;
};

static int on_begin(llhttp_t *parser) {
    struct session *s = parser->data;
    s->exchange = exchange_new(&s->connection->client);
    return s->exchange ? 0 : -1;
}

static int gather(struct session *s, struct buf *part, const char *at, size_t len) {
    if (exchange_headers_fit(s->exchange, s->target.len + s->name.len + s->value.len + len))
        buf_add(part, at, len);
    return part->failed ? -1 : 0;
}

static int on_target(llhttp_t *parser, const char *at, size_t len) {
    struct session *s = parser->data;
    return gather(s, &s->target, at, len);
}

static int on_name(llhttp_t *parser, const char *at, size_t len) {
    struct session *s = parser->data;
    return gather(s, &s->name, at, len);
}

static int on_value(llhttp_t *parser, const char *at, size_t len) {
    struct session *s = parser->data;
    return gather(s, &s->value, at, len);
}

static int on_header(llhttp_t *parser) {
    struct session *s = parser->data;
    exchange_add_header(s->exchange, buf_view(&s->name), buf_view(&s->value));
    s->name.len = s->value.len = 0;
    return 0;
}

static void release_pieces(struct session *s) {
    buf_release(&s->target);
    buf_release(&s->name);
    buf_release(&s->value);
}

static bool is_before_1_1(const struct session *s) {
    return s->parser.http_major < 1 || s->parser.http_minor < 1;
}

static int on_headers(llhttp_t *parser) {
    struct session *s = parser->data;
    parser->upgrade = 0; /* an offer of h2c is declined by ignoring it */
    s->keeps_alive = llhttp_should_keep_alive(parser);
    exchange_add_header(s->exchange, STR(":method"),
                        str_from(llhttp_method_name((llhttp_method_t)parser->method)));
    exchange_add_header(s->exchange, STR(":path"), buf_view(&s->target));
    release_pieces(s);
    exchange_end_headers(s->exchange);
    s->exchange->wants_continue &= !is_before_1_1(s);
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t len) {
    struct session *s = parser->data;
    exchange_add_body(s->exchange, (struct str){at, len});
    return 0;
}

static int on_end(llhttp_t *parser) {
    struct session *s = parser->data;
    s->request_is_whole = true;
    exchange_end_body(s->exchange);
    return HPE_PAUSED;
}

static void expect_request(struct session *s) {
    static const llhttp_settings_t settings = {
        .on_message_begin = on_begin,
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_header_value_complete = on_header,
        .on_headers_complete = on_headers,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    *s = (struct session){.connection = s->connection};
    llhttp_init(&s->parser, HTTP_REQUEST, &settings);
    s->parser.data = s;
}

static bool open_session(struct connection *c) {
    struct status ignored;
    struct session *s = c->session = mem_new(struct session, &ignored);
    if (!s)
        return false;
    s->connection = c;
    expect_request(s);
    return true;
}

static void close_session(struct connection *c) {
    release_pieces(c->session);
    mem_free(c->session);
}

static bool receive(struct connection *c, struct str bytes) {
    struct session *s = c->session;
    if (s->is_lost || !bytes.len)
        return true;
    if (s->request_is_whole) {
        buf_str(&c->in, bytes);
        return !c->in.failed;
    }
    llhttp_errno_t error = llhttp_execute(&s->parser, bytes.ptr, bytes.len);
    if (error == HPE_PAUSED) {
        size_t used = (size_t)(llhttp_get_error_pos(&s->parser) - bytes.ptr);
        buf_str(&c->in, str_slice(bytes, used, bytes.len));
    } else if (error != HPE_OK) {
        s->is_lost = true;
        if (!s->exchange || s->target.failed || s->name.failed || s->value.failed)
            return false; /* for lack of memory */
        const char *reason = llhttp_get_error_reason(&s->parser);
        exchange_reject(s->exchange, reason ? reason : llhttp_errno_name(error));
    }
    return !c->in.failed;
}

static const char *reason_phrase(int status) {
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {204, "No Content"},
        {302, "Found"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {415, "Unsupported Media Type"},
        {422, "Unprocessable Content"},
        {429, "Too Many Requests"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {501, "Not Implemented"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "";
}

static void write_fields(struct buf *out, const struct rpc_header *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        buf_str(out, fields[i].name);
        buf_text(out, ": ");
        buf_str(out, fields[i].value);
        buf_text(out, "\r\n");
    }
}

static void write_head(struct session *s, struct buf *out) {
    const struct reply *reply = &s->exchange->reply;
    bool has_length = reply->is_whole && !reply->trailer_count;
    s->is_chunked = !has_length && !is_before_1_1(s);
    s->keeps_alive &=
        s->request_is_whole && !s->connection->is_retiring && (has_length || s->is_chunked);
    buf_printf(out, "HTTP/1.1 %d %s\r\n", reply->status, reason_phrase(reply->status));
    write_fields(out, reply->headers, reply->header_count);
    if (s->is_chunked)
        buf_text(out, "transfer-encoding: chunked\r\n");
    else if (has_length && reply_has_length(reply))
        buf_printf(out, "content-length: %zu\r\n", reply_pending(reply));
    if (!s->keeps_alive)
        buf_text(out, "connection: close\r\n");
    else if (is_before_1_1(s))
        buf_text(out, "connection: keep-alive\r\n");
    buf_text(out, "\r\n");
}

/* Whether the reply is now written to its end. */
static bool write_body(struct session *s, struct buf *out) {
    struct exchange *x = s->exchange;
    if (x->is_head)
        return true;
    size_t pending = reply_pending(&x->reply);
    size_t size = pending < CONNECTION_PIECE ? pending : CONNECTION_PIECE;
    if (size && s->is_chunked)
        buf_printf(out, "%zx\r\n", size);
    if (size && buf_reserve(out, size))
        out->len += exchange_take(x, out->ptr + out->len, size);
    if (size && s->is_chunked)
        buf_text(out, "\r\n");
    if (size < pending || !x->reply.is_whole)
        return false;
    if (s->is_chunked) {
        buf_text(out, "0\r\n");
        write_fields(out, x->reply.trailers, x->reply.trailer_count);
        buf_text(out, "\r\n");
    }
    return true;
}

static bool next_request(struct connection *c) {
    struct session *s = c->session;
    exchange_drop(s->exchange);
    c->is_finished = !s->keeps_alive;
    release_pieces(s);
    expect_request(s);
    struct buf waiting = c->in;
    c->in = (struct buf){0};
    bool ok = c->is_finished || receive(c, buf_view(&waiting));
    buf_release(&waiting);
    return ok;
}

static bool produce(struct connection *c) {
    struct session *s = c->session;
    struct exchange *x = s->exchange;
    if (!x) {
        c->is_finished = c->input_ended || c->is_retiring;
        return true;
    }
    if (c->input_ended || (c->has_hung_up && s->request_is_whole))
        exchange_hang_up(x);
    if (x->reply.is_broken)
        return false;
    if (x->wants_continue)
        buf_text(&c->out, "HTTP/1.1 100 Continue\r\n\r\n");
    x->wants_continue = false;
    if (!x->reply.status || (!x->reply.is_whole && !s->request_is_whole))
        return true;
    if (!x->head_is_sent)
        write_head(s, &c->out);
    x->head_is_sent = true;
    return !write_body(s, &c->out) || next_request(c);
}

const struct http_version http1 = {open_session, receive, produce, close_session};
