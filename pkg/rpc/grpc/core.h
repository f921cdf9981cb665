/* What the gRPC port and the peer client both need of the gRPC C core. */
#ifndef RPC_GRPC_CORE_H
#define RPC_GRPC_CORE_H
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include "pkg/base/buf.h"

/* Each start needs a stop, and they may nest. */
void core_start(void);
void core_stop(void);

/* `tag` comes out of the call's queue when all of `ops` have ended. */
void core_start_batch(grpc_call *call, const grpc_op *ops, size_t count, void *tag);

/* Waits until clock_steady() reaches `until`. */
grpc_event core_next(grpc_completion_queue *queue, int64_t until);
void core_close_queue(grpc_completion_queue *queue); /* which nothing more may enter */

gpr_timespec core_deadline(int64_t steady);    /* 0 is none */
int64_t core_time_left(gpr_timespec deadline); /* -1 for none */

static inline struct str core_view(const grpc_slice *slice) {
    return str_bytes(GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice));
}

grpc_slice core_slice(struct str bytes); /* a copy */

/* Takes the bytes over without copying them, and leaves `bytes` empty. */
grpc_byte_buffer *core_give_message(struct buf *bytes);

/* Appends a message, as it was sent, to `out`. */
bool core_read_message(const grpc_byte_buffer *message, struct buf *out, struct status *st);

grpc_arg core_number_arg(const char *key, int64_t value); /* held within an int */
#endif
