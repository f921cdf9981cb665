/* A reply as each protocol writes it, ready for either version of HTTP to send. */
#ifndef RPC_HTTP_REPLY_H
#define RPC_HTTP_REPLY_H
#include "pkg/codec/when.h"
#include "pkg/rpc/dispatch/call.h"

enum protocol {
    PROTOCOL_PLAIN, /* a route, or a request that is not understood */
    PROTOCOL_CONNECT,
    PROTOCOL_CONNECT_STREAM,
    PROTOCOL_GRPC,
    PROTOCOL_GRPC_WEB,
};

static inline bool protocol_is_framed(enum protocol protocol) {
    return protocol >= PROTOCOL_CONNECT_STREAM;
}

enum { REPLY_MAX_HEADERS = 14 };

struct reply { /* {0} is not begun. Names and values last as long as the call. */
    enum protocol protocol;
    const char *content_type; /* of the protocol; a route gives its own */

    int status; /* not 0 once the headers are final */
    struct rpc_header headers[REPLY_MAX_HEADERS], trailers[2];
    size_t header_count, trailer_count;
    bool is_whole;  /* nothing more will be added */
    bool is_broken; /* it cannot be sent, and the client must learn that by a reset */

    /* The body: three parts, so that a large message needs no copy to be framed. */
    struct buf parts[3];
    size_t taken[3];
    struct when_text date;
    char code[4];
};

void reply_add_header(struct reply *reply, const char *name, struct str value);

/* Sends one message of a stream. */
void reply_add_message(struct reply *reply, struct str message);

/* Ends the reply with the call's response or failure. Where the protocol leaves the HTTP status
 * open, `http_status` is used unless it is 0. */
void reply_end(struct reply *reply, struct call *call, int http_status);

/* Whether its status lets it have a Content-Length. */
static inline bool reply_has_length(const struct reply *reply) {
    return reply->status != 204 && reply->status != 304;
}

size_t reply_pending(const struct reply *reply);                /* bytes of the body */
size_t reply_take(struct reply *reply, void *out, size_t most); /* the next of them */
size_t reply_size(const struct reply *reply); /* bytes of memory that the body holds */
void reply_release(struct reply *reply);
#endif
