#include "store/catalog/gauges.h"

#include "pkg/sys/metrics.h"

METRIC(live_blocks, METRIC_GAUGE, "fornax_store_blocks", "Live blocks.", NULL);
METRIC(live_bytes, METRIC_GAUGE, "fornax_store_block_bytes", "The size of the live blocks.", NULL);
METRIC(live_logs, METRIC_GAUGE, "fornax_store_logs", "Logs that are not yet sealed.", NULL);
METRIC(aside_bytes, METRIC_GAUGE, "fornax_store_aside_bytes",
       "The size of the blocks and logs that are set aside.", "reason");
METRIC(tenant_bytes, METRIC_GAUGE, "fornax_tenant_stored_bytes",
       "The size of a tenant's live blocks.", "tenant");

void gauges_set_tenants(const struct manifest *manifest) {
    struct metric draft = metric_draft(&tenant_bytes);
    for (size_t i = 0; i < manifest->by_tenant.len;) {
        struct str tenant = manifest->by_tenant.at[i]->tenant;
        metric_add(&draft, (double)manifest_size_of(manifest, tenant), &tenant);
        i += manifest_blocks_of(manifest, tenant).len;
    }
    metric_publish(&tenant_bytes, &draft);
}

void gauges_set(const struct manifest *manifest) {
    metric_set(&live_blocks, (double)manifest->blocks.len, NULL);
    metric_set(&live_bytes, (double)block_metas_size(&manifest->blocks), NULL);
    metric_set(&live_logs, (double)manifest->logs.len, NULL);
    double bytes[ASIDE_REASONS] = {0};
    for (size_t i = 0; i < manifest->asides.len; i++)
        bytes[manifest->asides.at[i].reason] += (double)manifest->asides.at[i].meta.size;
    for (int reason = 0; reason < ASIDE_REASONS; reason++)
        metric_set(&aside_bytes, bytes[reason],
                   METRIC_LABELS(str_from(aside_reason_names[reason])));
}
