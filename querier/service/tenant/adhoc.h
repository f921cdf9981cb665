/* adhocprofiles.v1.AdHocProfileService. */
#ifndef SERVICE_TENANT_ADHOC_H
#define SERVICE_TENANT_ADHOC_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"
#include "source/adhoc/shelf.h"

struct adhoc_host { /* everything is borrowed */
    const struct querier *querier;
    struct bucket *bucket; /* as for a document */
    struct adhoc_shelf *shelf;
    int64_t lifetime; /* of a new upload; 0 is for ever */
};

/* `host` must outlive the router. */
bool adhoc_register(struct router *router, struct adhoc_host *host, struct status *st);
#endif
