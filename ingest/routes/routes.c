#include "ingest/routes/routes.h"

bool ingest_add_routes(struct router *router, struct ingester *ingester, struct status *st) {
    return router_add_routes(router, NULL, 0, ingester, st);
}
