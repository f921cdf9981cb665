/* What the connections and exchanges of the HTTP port share. */
#ifndef RPC_HTTP_LOOP_H
#define RPC_HTTP_LOOP_H
#include <sys/queue.h>
#include <uv.h>

#include "pkg/rpc/dispatch/server_state.h"

struct http_loop {
    struct server_state *server;
    uv_loop_t uv;
    bool checks_host; /* of every request: it is on loopback, without credentials or TLS */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
    size_t untrusted_bytes; /* the memory held by connections that are not trusted */
    size_t submitted;       /* exchanges that the scheduler has, or that wait in `done` */

    /* The only part that other threads touch: they add to `done`, and send `wake`. */
    pthread_mutex_t lock;
    struct exchange *done;
    uv_async_t wake;
};
#endif
