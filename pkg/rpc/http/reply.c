#include "pkg/rpc/http/reply.h"

#include <assert.h>
#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/rpc/connect.h"
#include "pkg/rpc/http/frame.h"

enum { BEFORE, MESSAGE, AFTER };

static void add_pair(struct reply *reply, struct rpc_header header) {
    assert(reply->header_count < REPLY_MAX_HEADERS);
    for (size_t i = 0; i < header.value.len; i++)
        if ((uint8_t)header.value.ptr[i] < ' ') /* it would end the line, and begin another */
            reply->is_broken = true;
    reply->headers[reply->header_count++] = header;
}

void reply_add_header(struct reply *reply, const char *name, struct str value) {
    add_pair(reply, (struct rpc_header){str_from(name), value});
}

static void begin(struct reply *reply, int status, const char *content_type) {
    reply->date = when_format_http(clock_unix());
    reply->status = status;
    reply_add_header(reply, "date", str_from(reply->date.text));
    if (content_type)
        reply_add_header(reply, "content-type", str_from(content_type));
    if (reply->protocol == PROTOCOL_GRPC || reply->protocol == PROTOCOL_GRPC_WEB)
        reply_add_header(reply, "grpc-accept-encoding", STR("gzip,zstd"));
    else
        reply_add_header(reply, "x-content-type-options", STR("nosniff"));
}

static void add_frame(struct reply *reply, int part, uint8_t flags, struct str content) {
    frame_write_head(&reply->parts[part], flags, (uint32_t)content.len);
    buf_str(&reply->parts[part], content);
    reply->is_broken |= reply->parts[part].failed;
}

void reply_add_message(struct reply *reply, struct str message) {
    if (!reply->status)
        begin(reply, 200, reply->content_type);
    add_frame(reply, BEFORE, 0, message);
}

static void take_response(struct reply *reply, struct call *call, const char *encoding_header) {
    if (call->response_is_gzip)
        reply_add_header(reply, encoding_header, STR("gzip"));
    reply->parts[MESSAGE] = call->response.body;
    call->response.body = (struct buf){0};
}

/* Gives the content type. */
static const char *write_error(const struct call *call, struct buf *out) {
    if (call->endpoint && call->endpoint->write_error)
        return call->endpoint->write_error(&call->view, &call->status, out);
    connect_write_error(out, &call->status);
    return "application/json";
}

static void end_unframed(struct reply *reply, struct call *call, int http_status) {
    const struct route_response *response = &call->response;
    for (size_t i = 0; i < COUNT_OF(response->headers); i++)
        if (response->headers[i].name.len)
            add_pair(reply, response->headers[i]);
    if (!http_status)
        http_status = response->status;
    if (call->status.code) {
        /* A page that sends X-Requested-With asks for the secret itself, and wants no prompt from
         * the browser. */
        if (call->status.code == STATUS_UNAUTHENTICATED && call->server->auth &&
            !rpc_call_header(&call->view, "x-requested-with").len)
            reply_add_header(reply, "www-authenticate", STR("Basic realm=\"fornax\""));
        begin(reply, http_status >= 400 ? http_status : connect_http_status(call->status.code),
              write_error(call, &reply->parts[MESSAGE]));
        reply->is_broken |= reply->parts[MESSAGE].failed;
        return;
    }
    reply_add_header(reply, "vary", STR("Accept-Encoding"));
    take_response(reply, call, "content-encoding");
    begin(reply, http_status ? http_status : 200,
          reply->protocol == PROTOCOL_CONNECT ? reply->content_type : response->content_type);
}

static void make_trailers(struct reply *reply, struct call *call) {
    (void)snprintf(reply->code, sizeof reply->code, "%u", (uint8_t)call->status.code);
    reply->trailers[reply->trailer_count++] =
        (struct rpc_header){STR("grpc-status"), str_from(reply->code)};
    if (!call->status.code)
        return;
    struct buf text = {0};
    struct str message = str_trim(str_from(call->status.message));
    for (size_t i = 0; i < message.len; i++) {
        uint8_t c = (uint8_t)message.ptr[i];
        if (c < ' ' || c > '~' || c == '%')
            buf_printf(&text, "%%%02X", c);
        else
            buf_byte(&text, (char)c);
    }
    struct status ignored; /* the code alone will do */
    if (arena_str(&call->arena, buf_view(&text), &message, &ignored))
        reply->trailers[reply->trailer_count++] = (struct rpc_header){STR("grpc-message"), message};
    buf_release(&text);
}

/* gRPC-Web and Connect carry in a last frame what gRPC has in trailers. */
static void add_last_frame(struct reply *reply, const struct status *status) {
    struct buf text = {0};
    if (reply->protocol == PROTOCOL_GRPC_WEB) {
        for (size_t i = 0; i < reply->trailer_count; i++)
            buf_printf(&text, "%s: %s\r\n", reply->trailers[i].name.ptr,
                       reply->trailers[i].value.ptr);
    } else {
        buf_text(&text, status->code ? "{\"error\":" : "{");
        if (status->code)
            connect_write_error(&text, status);
        buf_byte(&text, '}');
    }
    add_frame(reply, AFTER,
              reply->protocol == PROTOCOL_GRPC_WEB ? FRAME_WEB_TRAILERS : FRAME_CONNECT_END,
              buf_view(&text));
    reply->is_broken |= text.failed;
    reply->trailer_count = 0;
    buf_release(&text);
}

static void end_framed(struct reply *reply, struct call *call) {
    if (call->response.body.len > UINT32_MAX)
        status_set(&call->status, STATUS_RESOURCE_EXHAUSTED, "gRPC cannot carry a reply of 4 GiB");
    if (!call->status.code && call->endpoint->kind == ENDPOINT_UNARY) {
        frame_write_head(&reply->parts[BEFORE], call->response_is_gzip ? FRAME_COMPRESSED : 0,
                         (uint32_t)call->response.body.len);
        reply->is_broken |= reply->parts[BEFORE].failed;
        take_response(reply, call, "grpc-encoding");
    }
    make_trailers(reply, call);
    if (reply->protocol != PROTOCOL_GRPC)
        add_last_frame(reply, &call->status);
    if (reply->status)
        return;
    if (!reply_pending(reply)) { /* gRPC's "trailers only" */
        for (size_t i = 0; i < reply->trailer_count; i++)
            add_pair(reply, reply->trailers[i]);
        reply->trailer_count = 0;
    }
    begin(reply, 200, reply->content_type);
}

void reply_end(struct reply *reply, struct call *call, int http_status) {
    if (protocol_is_framed(reply->protocol))
        end_framed(reply, call);
    else
        end_unframed(reply, call, http_status);
    reply->is_whole = true;
}

size_t reply_pending(const struct reply *reply) {
    size_t pending = 0;
    for (size_t i = 0; i < COUNT_OF(reply->parts); i++)
        pending += reply->parts[i].len - reply->taken[i];
    return pending;
}

size_t reply_take(struct reply *reply, void *out, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(reply->parts); i++) {
        struct buf *part = &reply->parts[i];
        struct str piece =
            str_slice(buf_view(part), reply->taken[i], reply->taken[i] + most - count);
        memcpy((char *)out + count, piece.ptr, piece.len);
        count += piece.len;
        reply->taken[i] += piece.len;
        if (reply->taken[i] == part->len) {
            buf_release(part);
            reply->taken[i] = 0;
        }
    }
    return count;
}

size_t reply_size(const struct reply *reply) {
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(reply->parts); i++)
        size += reply->parts[i].cap;
    return size;
}

void reply_release(struct reply *reply) {
    for (size_t i = 0; i < COUNT_OF(reply->parts); i++)
        buf_release(&reply->parts[i]);
}
