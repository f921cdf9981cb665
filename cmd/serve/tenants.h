/* The part of a server that keeps its tenants' settings and uploads. */
#ifndef SERVE_TENANTS_H
#define SERVE_TENANTS_H
#include "ingest/ingester.h"
#include "querier/service/tenant/adhoc.h"
#include "source/adhoc/switch.h"

struct tenant_side {       /* {0} is closed */
    struct bucket *bucket; /* of the documents; NULL if it keeps none */
    struct bucket *memory;
    struct adhoc_switch source;
    struct adhoc_host adhoc;
};

struct tenant_side_options {
    struct bucket *bucket; /* the store's, if it has one */
    bool keeps_in_memory;  /* without that */
    int64_t upload_retention;
    const struct ingester *ingester;
};

/* Adds the services, and lets the querier's source give uploads too. */
bool tenant_side_open(struct tenant_side *side, const struct tenant_side_options *options,
                      struct querier *querier, struct router *router, struct status *st);
void tenant_side_close(struct tenant_side *side);
#endif
