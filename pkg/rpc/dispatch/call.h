/* The path of a call, whichever port and protocol carry it. The port adds the headers, has the call
 * admitted, fills `body`, and submits it; `done` then finds the reply or the failure. */
#ifndef RPC_DISPATCH_CALL_H
#define RPC_DISPATCH_CALL_H
#include "pkg/codec/compression.h"
#include "pkg/rpc/address.h"
#include "pkg/rpc/dispatch/scheduler.h"
#include "pkg/rpc/dispatch/server_state.h"
#include "pkg/rpc/dispatch/spool.h"
#include "pkg/rpc/router.h"

struct call {
    struct job job;       /* first, so that a job is its call */
    struct rpc_call view; /* what the handler sees */
    struct server_state *server;
    struct arena arena;
    struct cancel cancel;
    VEC(struct rpc_header) headers;
    int64_t began, ran; /* on clock_steady() */
    bool has_own_deadline;
    const void *request; /* decoded, for the log */
    size_t reply_size;   /* what counts against the tenant until the call is released */
    int health;          /* what a Watch was last told */
    char client[ADDRESS_TEXT_SIZE];

    /* From the port. */
    const struct endpoint *endpoint;
    struct str method, path, query; /* for a route */
    bool json, accepts_gzip;
    enum compression compression; /* of `body` */
    struct buf body;
    struct spool spool; /* in its place, if the endpoint says so */

    /* For the port. A method's reply is in `response.body` too. */
    struct status status;
    struct route_response response;
    bool response_is_gzip;
    void (*done)(struct call *call); /* on any thread */
};

/* `call` must be zeroed, and must not move. */
void call_init(struct call *call, struct server_state *server, void (*done)(struct call *call));
void call_release(struct call *call);

/* The functions that give false leave the reason in `status`. */
bool call_add_header(struct call *call, struct str name, struct str value); /* copies both */

/* Checks access to `endpoint`, and sets the deadline. A negative `timeout` is none. */
bool call_admit(struct call *call, int64_t timeout);

/* Whether a body of `size` bytes is within the limit. */
bool call_check_size(struct call *call, uint64_t size);

/* Makes room for `size` more bytes in `body`, within the tenant's part of the memory. A write that
 * gets none is STATUS_UNAVAILABLE, on which clients send it again. */
bool call_reserve_body(struct call *call, size_t size);
void call_release_body(struct call *call);

/* Appends to a body that is not in frames, and whose size has been checked. */
bool call_add_body(struct call *call, struct str bytes);

/* Until `done`, the port may touch nothing but `cancel`. */
void call_submit(struct call *call);

/* A stream is not submitted: the port answers it as it goes. This takes the message in `body` and
 * appends the answer to `reply`. */
bool call_answer_stream(struct call *call, struct buf *reply);

/* Whether a stream has more to say unasked; if so, it is appended to `reply`. */
bool call_poll_stream(struct call *call, struct buf *reply);

/* Counts and logs a call that has ended with `status`. Submitted calls do this themselves. */
void call_record(const struct call *call);
#endif
