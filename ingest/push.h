/* push.v1.PusherService, by which Alloy and several SDKs send pprof. */
#ifndef INGEST_PUSH_H
#define INGEST_PUSH_H
#include "ingest/ingest.h"
#include "pkg/rpc/rpc.h"

/* The router borrows `ingester`. */
bool ingest_add_push(struct router *router, struct ingester *ingester, struct status *st);
#endif
