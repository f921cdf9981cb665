/* What the connections and exchanges of the HTTP port share. */
#ifndef RPC_HTTP_LOOP_H
#define RPC_HTTP_LOOP_H
#include <sys/queue.h>
#include <uv.h>

#include "pkg/rpc/site.h"

struct http_loop {
    struct site *site;
    uv_loop_t uv;
    bool checks_host; /* see access_check_host */
    LIST_HEAD(, connection) connections;
    size_t connection_count;
    size_t held_by_strangers; /* in bytes; see room.h */
    size_t submitted;         /* exchanges that the scheduler has, or that wait in `done` */

    /* The only part that other threads touch: they add to `done`, and send `wake`. */
    pthread_mutex_t lock;
    struct exchange *done;
    uv_async_t wake;
};
#endif
