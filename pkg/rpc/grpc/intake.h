/* Keeps the messages that are still arriving on the gRPC port within the core's quota of memory.
 *
 * Past its quota the core resets calls of its own choice, with a code that gRPC clients take for
 * RESOURCE_EXHAUSTED. OpenTelemetry's exporters then drop their data. So calls are shed here first,
 * as UNAVAILABLE. All of it runs on the port's thread. */
#ifndef RPC_GRPC_INTAKE_H
#define RPC_GRPC_INTAKE_H
#include <sys/queue.h>

#include "pkg/base/vec.h"
#include "pkg/rpc/grpc/core.h"

struct intake_call { /* {0} is not counted */
    grpc_call *handle;
    struct status *status;
    struct sender *sender;
    uint64_t read_before, delivered_before; /* bytes of its connection */
    TAILQ_ENTRY(intake_call) link;
};

struct intake { /* {0}, with the first field set, is empty */
    size_t max_request_size;
    LIST_HEAD(, sender) senders;  /* the connections on which a message is awaited */
    VEC(struct sender *) by_file; /* the same, by descriptor */
    int64_t next_check;
};

/* In bytes, for the core. */
size_t intake_quota(size_t max_request_size);

/* Around the wait for a call's message. If the call is shed
 * meanwhile, `status` gets what its client is told. */
void intake_begin(struct intake *intake, struct intake_call *call, grpc_call *handle,
                  struct status *status);
void intake_end(struct intake *intake, struct intake_call *call, size_t message_size);

/* Cancels calls if too much is on its way. Gives the time by which it must run again. */
int64_t intake_check(struct intake *intake, int64_t now);

void intake_release(struct intake *intake); /* once every wait has ended */
#endif
