#include "cmd/serve/tenants.h"

#include "ingest/adhoc.h"
#include "querier/service/tenant/rules.h"
#include "querier/service/tenant/settings.h"

bool tenant_side_open(struct tenant_side *side, const struct tenant_side_options *options,
                      struct querier *querier, struct router *router, struct status *st) {
    side->bucket = options->bucket;
    if (!side->bucket && options->keeps_in_memory) {
        side->bucket = side->memory = bucket_open_memory(st);
        if (!side->bucket)
            return false;
    }
    struct adhoc_shelf *shelf =
        adhoc_shelf_new(side->bucket, ingest_adhoc_loader(options->ingester), st);
    if (!shelf)
        return false;
    side->adhoc = (struct adhoc_host){querier, side->bucket, shelf, options->upload_retention};
    adhoc_switch_init(&side->source, querier->source, shelf);
    querier->source = &side->source.source;
    return adhoc_register(router, &side->adhoc, st) &&
           rules_service_register(router, side->bucket, st) &&
           settings_service_register(router, side->bucket, st);
}

void tenant_side_close(struct tenant_side *side) {
    adhoc_shelf_free(side->adhoc.shelf);
    bucket_close(side->memory);
}
