/* One call on the gRPC port, from being awaited to its last completion. All of it runs on the
 * port's thread, except that a worker starts the reply. */
#ifndef RPC_GRPC_INCOMING_H
#define RPC_GRPC_INCOMING_H
#include "pkg/rpc/dispatch/call.h"
#include "pkg/rpc/grpc/core.h"
#include "pkg/rpc/grpc/intake.h"

/* The tag of a batch. */
struct step {
    struct incoming *incoming;
    void (*then)(struct incoming *incoming, bool ok);
};

struct incoming {
    struct call call; /* first, so that a call is its incoming */
    grpc_call *handle;
    grpc_call_details details;
    grpc_metadata_array metadata;
    grpc_byte_buffer *request;
    struct intake *intake;
    struct intake_call arriving;
    int was_cancelled;
    struct step arrived, received, sent, finished, closed;
    unsigned steps_out; /* batches yet to complete; it is freed when there are none */
    bool is_sending, is_finishing;
    size_t sending_size; /* of the stream's message that is on its way */
    size_t counted;      /* the port's note of incoming_stream_size */
    /* A worker uses these. They stand apart from the flags above, which the compiler may read in
     * one load that takes in their neighbours. */
    bool has_answered, compress;
    _Atomic int64_t due; /* when we stop waiting for the client; 0 while it waits for us */
    LIST_ENTRY(incoming) link;
};

/* Asks `core` for its next call, which comes as the step `arrived`. */
struct incoming *incoming_await(struct server_state *server, grpc_server *core,
                                grpc_completion_queue *queue, struct intake *intake,
                                struct status *st);

/* Goes on after a step. True if that was the last, and the call is to be freed. */
bool incoming_advance(const struct step *step, bool ok);
void incoming_tick(struct incoming *incoming, int64_t now);

/* About how many bytes of memory it holds if it is a stream, and else 0. */
size_t incoming_stream_size(const struct incoming *incoming);
void incoming_free(struct incoming *incoming);
#endif
