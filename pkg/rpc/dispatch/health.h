/* What a server says about itself: /ready, /metrics and grpc.health.v1. */
#ifndef RPC_DISPATCH_HEALTH_H
#define RPC_DISPATCH_HEALTH_H
#include "pkg/rpc/dispatch/server_state.h"

bool health_register(struct server_state *server, struct status *st);

/* Answers the request of a Watch. *told, 0 at first, remembers the answer. */
bool health_begin_watch(const struct server_state *server, struct str request, int *told,
                        struct buf *reply, struct status *st);

/* Whether the answer has changed; if so, the new one is appended. */
bool health_poll_watch(const struct server_state *server, int *told, struct buf *reply);
#endif
