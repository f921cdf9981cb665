/* HTTP/2, on nghttp2: in the clear by prior knowledge, or under TLS. */
#include <nghttp2/nghttp2.h>
#include <stdio.h>

#include "pkg/rpc/http/connection.h"

/* Large enough that an upload does not wait for acknowledgements. Nothing is buffered on their
 * account: data is taken as it comes, and is bounded by the limit on a request. */
enum { STREAM_WINDOW = 4 << 20, CONNECTION_WINDOW = 16 << 20 };

struct session {
    nghttp2_session *h2;
    bool has_sent_goaway;
};

static int on_begin_headers(nghttp2_session *h2, const nghttp2_frame *frame, void *connection) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct connection *c = connection;
    struct exchange *x = exchange_new(&c->client);
    if (!x)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    x->stream = frame->hd.stream_id;
    return nghttp2_session_set_stream_user_data(h2, x->stream, x);
}

static int on_header(nghttp2_session *h2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                     void *connection) {
    (void)flags;
    (void)connection;
    struct exchange *x = nghttp2_session_get_stream_user_data(h2, frame->hd.stream_id);
    if (x)
        exchange_add_header(x, str_bytes(name, name_len), str_bytes(value, value_len));
    return 0;
}

static int on_data(nghttp2_session *h2, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t len, void *connection) {
    (void)flags;
    (void)connection;
    struct exchange *x = nghttp2_session_get_stream_user_data(h2, stream);
    if (x)
        exchange_add_body(x, str_bytes(bytes, len));
    return 0;
}

static int on_frame(nghttp2_session *h2, const nghttp2_frame *frame, void *connection) {
    (void)connection;
    struct exchange *x = nghttp2_session_get_stream_user_data(h2, frame->hd.stream_id);
    if (!x || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    exchange_end_headers(x);
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        exchange_end_body(x);
    return 0;
}

static int on_stream_close(nghttp2_session *h2, int32_t stream, uint32_t error, void *connection) {
    (void)error;
    (void)connection;
    struct exchange *x = nghttp2_session_get_stream_user_data(h2, stream);
    if (!x)
        return 0;
    (void)nghttp2_session_set_stream_user_data(h2, stream, NULL);
    exchange_drop(x);
    return 0;
}

static void *resize(void *old, size_t size, void *unused) {
    (void)unused;
    return mem_resize(old, size, 1, &(struct status){0});
}

static void *allocate(size_t size, void *unused) {
    return resize(NULL, size, unused);
}

static void *allocate_zeroed(size_t count, size_t size, void *unused) {
    (void)unused;
    return mem_array(count, size, &(struct status){0});
}

static void deallocate(void *p, void *unused) {
    (void)unused;
    mem_free(p);
}

static bool start_library(struct connection *c, struct session *s) {
    nghttp2_mem counted = {NULL, allocate, deallocate, allocate_zeroed, resize};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool ok = nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (ok) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_option_set_no_closed_streams(options, 1);
        nghttp2_session *h2; /* a failure may leave it pointing at freed memory */
        ok = nghttp2_session_server_new3(&h2, callbacks, c, options, &counted) == 0;
        s->h2 = ok ? h2 : NULL;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return ok;
}

/* The limit on headers is not announced. A client would then refuse the request itself, and its
 * user would never see our message, which names the flag. */
static bool open_session(struct connection *c) {
    size_t streams = c->client.loop->server->options.limits.max_streams;
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
         streams < INT32_MAX ? (uint32_t)streams : INT32_MAX},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
    };
    struct status ignored;
    struct session *s = c->session = mem_new(struct session, &ignored);
    return s && start_library(c, s) &&
           nghttp2_submit_settings(s->h2, 0, settings, COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(s->h2, 0, 0, CONNECTION_WINDOW) == 0;
}

static void close_session(struct connection *c) {
    struct session *s = c->session;
    nghttp2_session_del(s->h2);
    mem_free(s);
}

static bool receive(struct connection *c, struct str bytes) {
    struct session *s = c->session;
    return nghttp2_session_mem_recv(s->h2, (const uint8_t *)bytes.ptr, bytes.len) >= 0;
}

static nghttp2_nv to_field(struct str name, struct str value) {
    return (nghttp2_nv){(uint8_t *)name.ptr, (uint8_t *)value.ptr, name.len, value.len, 0};
}

static ssize_t read_body(nghttp2_session *h2, int32_t stream, uint8_t *out, size_t most,
                         uint32_t *flags, nghttp2_data_source *source, void *connection) {
    (void)connection;
    struct exchange *x = source->ptr;
    const struct reply *reply = &x->reply;
    size_t count = exchange_take(x, out, most);
    if (!reply->is_whole || reply_pending(reply)) {
        x->is_deferred = !count;
        return count ? (ssize_t)count : NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!reply->trailer_count)
        return (ssize_t)count;
    nghttp2_nv fields[COUNT_OF(reply->trailers)];
    for (size_t i = 0; i < reply->trailer_count; i++)
        fields[i] = to_field(reply->trailers[i].name, reply->trailers[i].value);
    *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return nghttp2_submit_trailer(h2, stream, fields, reply->trailer_count) == 0
               ? (ssize_t)count
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int submit_head(nghttp2_session *h2, struct exchange *x) {
    const struct reply *reply = &x->reply;
    size_t pending = reply_pending(reply), count = 0;
    char status[16], length[24];
    (void)snprintf(status, sizeof status, "%d", reply->status);
    (void)snprintf(length, sizeof length, "%zu", pending);
    nghttp2_nv fields[REPLY_MAX_HEADERS + 2];
    fields[count++] = to_field(STR(":status"), str_from(status));
    for (size_t i = 0; i < reply->header_count; i++)
        fields[count++] = to_field(reply->headers[i].name, reply->headers[i].value);
    if (!protocol_is_framed(reply->protocol) && reply_has_length(reply))
        fields[count++] = to_field(STR("content-length"), str_from(length));
    bool has_body = !x->is_head && (pending || !reply->is_whole);
    nghttp2_data_provider body = {.source.ptr = x, .read_callback = read_body};
    x->head_is_sent = true;
    return nghttp2_submit_response(h2, x->stream, fields, count, has_body ? &body : NULL);
}

/* Tells nghttp2 what is new in an exchange. Gives its error, or 0. */
static int submit_news(nghttp2_session *h2, struct exchange *x) {
    const struct reply *reply = &x->reply;
    if (x->is_reset)
        return 0;
    bool all_sent = x->head_is_sent && nghttp2_session_get_stream_local_close(h2, x->stream) == 1;
    if (all_sent && x->due > clock_steady() + CONNECTION_LINGER)
        x->due = clock_steady() + CONNECTION_LINGER;
    if (reply->is_broken) {
        x->is_reset = true;
        return nghttp2_submit_rst_stream(h2, 0, x->stream,
                                         all_sent ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
    }
    if (x->wants_continue) {
        x->wants_continue = false;
        nghttp2_nv field = to_field(STR(":status"), STR("100"));
        return nghttp2_submit_headers(h2, 0, x->stream, NULL, &field, 1, NULL);
    }
    if (reply->status && !x->head_is_sent)
        return submit_head(h2, x);
    if (!x->is_deferred || (!reply->is_whole && !reply_pending(reply)))
        return 0;
    x->is_deferred = false;
    return nghttp2_session_resume_data(h2, x->stream);
}

static bool produce(struct connection *c) {
    struct session *s = c->session;
    if (c->input_ended)
        return false;
    struct exchange *x;
    LIST_FOREACH(x, &c->client.exchanges, link) {
        if (nghttp2_is_fatal(submit_news(s->h2, x)))
            return false;
    }
    if (c->is_retiring && !s->has_sent_goaway) {
        s->has_sent_goaway = true;
        if (nghttp2_submit_goaway(s->h2, 0, nghttp2_session_get_last_proc_stream_id(s->h2),
                                  NGHTTP2_NO_ERROR, NULL, 0) != 0)
            return false;
    }
    for (ssize_t count = 1; count && c->out.len < CONNECTION_PIECE;) {
        const uint8_t *bytes;
        count = nghttp2_session_mem_send(s->h2, &bytes);
        if (count < 0)
            return false;
        buf_add(&c->out, bytes, (size_t)count);
    }
    c->is_finished = !nghttp2_session_want_read(s->h2) && !nghttp2_session_want_write(s->h2);
    return true;
}

const struct http_version http2 = {open_session, receive, produce, close_session};
