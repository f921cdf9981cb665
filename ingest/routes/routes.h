/* The write routes other than Push: /ingest, as Pyroscope's SDKs and the web page use it, and OTLP
 * profiles over gRPC and HTTP. docs/ingest.md describes them. */
#ifndef INGEST_ROUTES_ROUTES_H
#define INGEST_ROUTES_ROUTES_H
#include "ingest/ingest.h"
#include "pkg/rpc/rpc.h"

/* The router borrows `ingester`. */
bool ingest_add_routes(struct router *router, struct ingester *ingester, struct status *st);
#endif
