/* One socket of the HTTP port, with or without TLS. Its first bytes choose the version of HTTP.
 * Output is pulled: the version is asked for more only once the socket has taken all before it. */
#ifndef RPC_HTTP_CONNECTION_H
#define RPC_HTTP_CONNECTION_H
#include <openssl/types.h>

#include "pkg/rpc/http/exchange.h"

/* How long a client may go on sending after it has been answered. */
#define CONNECTION_LINGER (5 * CLOCK_SECOND)

enum { CONNECTION_PIECE = 64 * 1024 }; /* about how much is read, or produced, at a time */

/* A false from any of these closes the connection at once. */
struct http_version {
    bool (*open)(struct connection *c); /* sets `session` */
    bool (*receive)(struct connection *c, struct str bytes);
    bool (*produce)(struct connection *c); /* appends to `out`, and may set `is_finished` */
    void (*close)(struct connection *c);
};

extern const struct http_version http1, http2;

struct connection {
    struct http_client client;          /* first, so that a client is its connection */
    const struct http_version *version; /* NULL until it is known */
    void *session;
    struct buf in; /* read, and not yet parsed; while it is large, no more is read */
    struct buf out;
    bool input_ended; /* by the client */
    bool has_hung_up; /* the same, though some input is still to be read */
    bool is_retiring; /* it takes no new requests */
    bool is_finished; /* nothing follows `out` */

    /* Private. */
    uv_poll_t poll;
    int fd, events;
    SSL *ssl;
    size_t sent;            /* of `out` */
    size_t untrusted_bytes; /* its part of the loop's */
    bool read_needs_write, is_lingering, is_closed;
    LIST_ENTRY(connection) link;
};

/* Takes `fd` over, and closes it on failure. */
void connection_open(struct http_loop *loop, int fd, const union address *client);

/* Sends an error in plain HTTP/1.1, if the socket takes it at once. */
void connection_refuse(int fd, const struct status *reason);

/* Takes an exchange from the loop's `done`, and sends its reply if its connection is still open. */
void connection_complete_exchange(struct exchange *x);

/* Either may close the connection. It is freed on a later turn of the loop. */
void connection_tick(struct connection *c, int64_t now);
void connection_close(struct connection *c);

bool connection_owes_replies(const struct connection *c);

/* Whether one more connection may be opened. At the limit it closes the one that has been idle
 * longest, or else the untrusted one that has been quiet longest. */
bool connection_free_a_slot(struct http_loop *loop);

/* Closes the untrusted connections that hold the most memory, until together they are within their
 * allowance. */
void connection_trim_untrusted(struct http_loop *loop);
#endif
