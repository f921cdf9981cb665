#include "cmd/serve/tenants.h"

#include "ingest/adhoc.h"
#include "querier/service/tenant/rules.h"
#include "querier/service/tenant/settings.h"

bool serve_tenants_open(struct serve_tenants *self, const struct serve_tenants_options *options,
                        struct querier *querier, struct router *router, struct status *st) {
    self->bucket = options->bucket;
    if (!self->bucket && options->keeps_in_memory) {
        self->bucket = self->memory = bucket_open_memory(st);
        if (!self->bucket)
            return false;
    }
    struct adhoc_shelf *shelf =
        adhoc_shelf_new(self->bucket, ingest_adhoc_loader(options->ingester), st);
    if (!shelf)
        return false;
    self->adhoc = (struct adhoc_host){querier, self->bucket, shelf, options->upload_retention};
    adhoc_switch_init(&self->source, querier->source, shelf);
    querier->source = &self->source.source;
    return adhoc_register(router, &self->adhoc, st) &&
           rules_service_register(router, self->bucket, st) &&
           settings_service_register(router, self->bucket, st);
}

void serve_tenants_close(struct serve_tenants *self) {
    adhoc_shelf_free(self->adhoc.shelf);
    bucket_close(self->memory);
}
