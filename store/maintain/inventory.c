#include "store/maintain/inventory.h"

#include "store/catalog/catalog.h"
#include "store/encoding/keys.h"

static bool list_partitions(const struct catalog *catalog, const struct block_meta *meta,
                            const struct inventory *inventory, struct status *st) {
    struct block block = catalog_block(catalog, meta);
    struct cache_pin *pin;
    const struct block_footer *footer = block_footer(&block, &pin, st);
    if (!footer)
        return false;
    for (size_t i = 0; i < footer->parts.len; i++) {
        const struct block_part *part = &footer->parts.at[i];
        inventory->visit(inventory->arg,
                         &(struct inventory_entry){INVENTORY_PARTITION, "", part->service,
                                                   part->times, part->rows, part->samples, 0});
    }
    cache_unpin(pin);
    return true;
}

static bool list(const struct catalog *catalog, struct manifest *manifest,
                 const struct inventory *inventory, struct status *st) {
    block_metas_sort(&manifest->blocks);
    for (size_t i = 0; i < manifest->blocks.len; i++) {
        const struct block_meta *block = &manifest->blocks.at[i];
        struct key key = key_of_block(&block->id);
        inventory->visit(inventory->arg, &(struct inventory_entry){
                                             INVENTORY_BLOCK, key.text, block->tenant, block->times,
                                             block->rows, block->samples, block->size});
        if (inventory->with_partitions && !list_partitions(catalog, block, inventory, st))
            return false;
    }
    for (size_t i = 0; i < manifest->logs.len; i++) {
        const struct log_meta *log = &manifest->logs.at[i];
        struct key key = key_of_log(&log->id);
        inventory->visit(inventory->arg, &(struct inventory_entry){INVENTORY_LOG, key.text,
                                                                   .times = {.min = log->created}});
    }
    return true;
}

bool inventory_take(const struct catalog *catalog, struct inventory *inventory, struct status *st) {
    struct manifest manifest = {0};
    bool ok = manifest_get(catalog_options(catalog)->bucket, &manifest, st);
    if (ok && inventory->visit)
        ok = list(catalog, &manifest, inventory, st);
    inventory->blocks = manifest.blocks.len;
    inventory->logs = manifest.logs.len;
    inventory->generation = manifest.generation;
    inventory->size = inventory->samples = 0;
    for (size_t i = 0; i < manifest.blocks.len; i++) {
        inventory->size += manifest.blocks.at[i].size;
        inventory->samples += manifest.blocks.at[i].samples;
    }
    manifest_release(&manifest);
    return ok;
}
