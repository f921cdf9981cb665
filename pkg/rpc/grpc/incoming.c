/* A call is a series of batches that the core completes: it arrives, a message is received, and the
 * reply and the status are sent. A stream repeats the middle two.
 *
 * - `steps_out` is raised before each batch is started, and the call is freed when it is back at 0.
 *   Only the port's thread changes it, so it counts a worker's reply when it submits the call.
 * - Once `is_finishing` is set, the status is on its way or is the worker's to send, and the port's
 *   thread starts no more batches. */
#include "pkg/rpc/grpc/incoming.h"

#include "pkg/rpc/grpc/listener.h"
#include "pkg/rpc/header.h"

#define SNAPPY_MAGIC "\xff\x06\0\0sNaPpY"

static bool is_stream(const struct incoming *in) {
    return in->call.endpoint && in->call.endpoint->kind != ENDPOINT_UNARY;
}

static void wait_for_client(struct incoming *in) {
    in->due = clock_steady() + in->call.server->options.limits.idle_timeout;
}

/* Sends the headers if they are still to go, then the message and the status, where given. */
static void send_parts(struct incoming *in, struct buf *message, const struct status *status,
                       struct step *step) {
    grpc_op ops[3], *op = ops;
    grpc_metadata gzip = {
        .key = grpc_slice_from_static_string(GRPC_COMPRESSION_REQUEST_ALGORITHM_MD_KEY),
        .value = grpc_slice_from_static_string("gzip")};
    grpc_byte_buffer *bytes = message ? core_give_message(message) : NULL;
    grpc_slice details = core_slice(str_from(status && status->code ? status->message : ""));
    if (!in->has_answered)
        *op++ = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA,
                          .data.send_initial_metadata = {.count = in->compress, .metadata = &gzip}};
    if (bytes)
        *op++ = (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = bytes};
    if (status)
        *op++ = (grpc_op){.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
                          .data.send_status_from_server = {.status = (grpc_status_code)status->code,
                                                           .status_details = &details}};
    in->has_answered = true;
    wait_for_client(in);
    core_start_batch(in->handle, ops, (size_t)(op - ops), step); /* `in` may be freed after this */
    grpc_byte_buffer_destroy(bytes);
    grpc_slice_unref(details);
}

static void on_call_done(struct call *call) {
    struct incoming *in = (struct incoming *)call;
    send_parts(in, call->status.code ? NULL : &call->response.body, &call->status, &in->finished);
}

/* Ends a call that was not submitted, with the status that it has. */
static void finish(struct incoming *in) {
    if (in->is_finishing)
        return;
    in->is_finishing = true;
    in->steps_out++;
    call_release_body(&in->call);
    call_record(&in->call);
    send_parts(in, NULL, &in->call.status, &in->finished);
}

static void send_message(struct incoming *in, struct buf *message) {
    in->is_sending = true;
    in->sending_size = message->cap;
    in->steps_out++;
    send_parts(in, message, NULL, &in->sent);
}

static void receive(struct incoming *in) {
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &in->request};
    in->steps_out++;
    wait_for_client(in);
    if (in->call.endpoint->kind != ENDPOINT_REFLECTION) /* it waits for as long as it is open */
        intake_begin(in->intake, &in->arriving, in->handle, &in->call.status);
    core_start_batch(in->handle, &op, 1, &in->received);
}

static bool admit(struct incoming *in) {
    struct call *call = &in->call;
    listener_name_client(in->handle, call->client);
    call->began = clock_steady();

    struct str path = core_view(&in->details.method);
    call->endpoint = router_find_method(call->server->options.router, path);
    if (!call->endpoint)
        return status_fail(&call->status, STATUS_UNIMPLEMENTED, "no method %.*s", STR_ARG(path));
    /* The headers of a public call are not copied, and its handler reads none. Anyone may hold any
     * number of those open, as the core enforces --max-streams only once a client has
     * acknowledged that setting. */
    for (size_t i = 0; call->endpoint->access != RPC_PUBLIC && i < in->metadata.count; i++)
        if (!call_add_header(call, core_view(&in->metadata.metadata[i].key),
                             core_view(&in->metadata.metadata[i].value)))
            return false;
    return call_admit(call, core_time_left(in->details.deadline));
}

static void on_arrived(struct incoming *in, bool ok) {
    if (!ok)
        return;
    grpc_op op = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                  .data.recv_close_on_server.cancelled = &in->was_cancelled};
    in->steps_out++;
    core_start_batch(in->handle, &op, 1, &in->closed);
    if (admit(in))
        receive(in);
    else
        finish(in);
    grpc_metadata_array_destroy(&in->metadata);
    grpc_metadata_array_init(&in->metadata);
}

/* The core's own decompression has no bound, so it is turned off. It does not know zstd or snappy,
 * and hands those over as if they were not compressed; no request of ours begins as they do. */
static bool take_request(struct incoming *in) {
    struct call *call = &in->call;
    /* As in other gRPC servers, the reply is compressed if the request was. */
    in->compress = in->request->data.raw.compression != GRPC_COMPRESS_NONE;
    call->compression = in->compress ? COMPRESSION_GZIP : COMPRESSION_NONE;
    size_t size = grpc_byte_buffer_length(in->request);
    bool ok = call_check_size(call, size) && call_reserve_body(call, size) &&
              core_read_message(in->request, &call->body, &call->status);
    if (compression_is_zstd(buf_view(&call->body)))
        call->compression = COMPRESSION_ZSTD;
    if (str_has_prefix(buf_view(&call->body), STR(SNAPPY_MAGIC)))
        ok = header_read_encoding(STR("snappy"), &call->compression, &call->status);
    grpc_byte_buffer_destroy(in->request);
    in->request = NULL;
    return ok;
}

static void on_received(struct incoming *in, bool ok) {
    struct call *call = &in->call;
    struct buf reply = {0};
    intake_end(in->intake, &in->arriving, in->request ? grpc_byte_buffer_length(in->request) : 0);
    if (in->is_finishing)
        return;
    if (call->status.code) { /* it was shed */
        finish(in);
        return;
    }
    if (!ok || !in->request) {
        if (!ok)
            status_set(&call->status, STATUS_CANCELLED, "the request did not arrive whole");
        else if (call->endpoint->kind != ENDPOINT_REFLECTION)
            status_set(&call->status, STATUS_UNIMPLEMENTED, "the request has no message");
        finish(in);
    } else if (!take_request(in) || (is_stream(in) && !call_answer_stream(call, &reply))) {
        finish(in);
    } else if (is_stream(in)) {
        send_message(in, &reply);
    } else {
        in->is_finishing = true;
        in->steps_out++;
        in->due = 0;
        call_submit(call);
    }
    buf_release(&reply);
}

static void on_sent(struct incoming *in, bool ok) {
    in->is_sending = false;
    in->due = 0;
    if (ok && !in->is_finishing && in->call.endpoint->kind == ENDPOINT_REFLECTION)
        receive(in);
}

static void on_closed(struct incoming *in, bool ok) {
    if (!ok || in->was_cancelled)
        cancel_raise(&in->call.cancel);
}

struct incoming *incoming_await(struct server_state *server, grpc_server *core,
                                grpc_completion_queue *queue, struct intake *intake,
                                struct status *st) {
    struct incoming *in = mem_new(struct incoming, st);
    if (!in)
        return NULL;
    call_init(&in->call, server, on_call_done);
    in->intake = intake;
    grpc_call_details_init(&in->details);
    grpc_metadata_array_init(&in->metadata);
    in->arrived = (struct step){in, on_arrived};
    in->received = (struct step){in, on_received};
    in->sent = (struct step){in, on_sent};
    in->finished = (struct step){in, NULL};
    in->closed = (struct step){in, on_closed};
    in->steps_out = 1;
    if (grpc_server_request_call(core, &in->handle, &in->details, &in->metadata, queue, queue,
                                 &in->arrived) == GRPC_CALL_OK)
        return in;
    status_set(st, STATUS_INTERNAL, "the gRPC library takes no calls");
    incoming_free(in);
    return NULL;
}

bool incoming_advance(const struct step *step, bool ok) {
    struct incoming *in = step->incoming;
    if (step->then)
        step->then(in, ok);
    return --in->steps_out == 0;
}

void incoming_tick(struct incoming *incoming, int64_t now) {
    struct call *call = &incoming->call;
    int64_t due = incoming->due;
    if (due && now >= due) {
        grpc_call_cancel_with_status(incoming->handle, GRPC_STATUS_DEADLINE_EXCEEDED,
                                     "the client was silent for longer than --idle-timeout", NULL);
        return;
    }
    if (incoming->is_finishing || incoming->is_sending || !is_stream(incoming))
        return;
    struct buf reply = {0};
    if (call_poll_stream(call, &reply) && buf_ok(&reply, &call->status)) {
        send_message(incoming, &reply);
    } else if (reply.failed) {
        finish(incoming);
    } else if (call->server->phase >= PHASE_DRAINING) {
        status_set(&call->status, STATUS_UNAVAILABLE, "the server is shutting down");
        finish(incoming);
    }
    buf_release(&reply);
}

size_t incoming_stream_size(const struct incoming *incoming) {
    if (!is_stream(incoming))
        return 0;
    return sizeof *incoming + (incoming->is_sending ? incoming->sending_size : 0);
}

void incoming_free(struct incoming *incoming) {
    grpc_byte_buffer_destroy(incoming->request);
    grpc_call_details_destroy(&incoming->details);
    grpc_metadata_array_destroy(&incoming->metadata);
    if (incoming->handle)
        grpc_call_unref(incoming->handle);
    call_release(&incoming->call);
    mem_free(incoming);
}
