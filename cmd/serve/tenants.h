/* The part of a server that keeps its tenants' settings and uploads. */
#ifndef SERVE_TENANTS_H
#define SERVE_TENANTS_H
#include "ingest/ingester.h"
#include "querier/service/tenant/adhoc.h"
#include "source/adhoc/switch.h"

struct serve_tenants {     /* {0} is closed */
    struct bucket *bucket; /* of the documents; NULL if it keeps none */
    struct bucket *memory;
    struct adhoc_switch source;
    struct adhoc_host adhoc;
};

struct serve_tenants_options {
    struct bucket *bucket; /* the store's, if it has one */
    bool keeps_in_memory;  /* without that */
    int64_t upload_retention;
    const struct ingester *ingester;
};

/* Adds the services, and lets the querier's source give uploads too. */
bool serve_tenants_open(struct serve_tenants *self, const struct serve_tenants_options *options,
                        struct querier *querier, struct router *router, struct status *st);
void serve_tenants_close(struct serve_tenants *self);
#endif
