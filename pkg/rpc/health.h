/* What a server says about itself: /ready, /metrics and grpc.health.v1. */
#ifndef RPC_HEALTH_H
#define RPC_HEALTH_H
#include "pkg/rpc/site.h"

bool health_register(struct site *site, struct status *st);

/* Answers the request of a Watch. *told, 0 at first, remembers the answer. */
bool health_begin_watch(const struct site *site, struct str request, int *told, struct buf *reply,
                        struct status *st);

/* Whether the answer has changed; if so, the new one is appended. */
bool health_poll_watch(const struct site *site, int *told, struct buf *reply);
#endif
