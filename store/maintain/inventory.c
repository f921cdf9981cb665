#include "store/maintain/inventory.h"

#include "store/catalog/catalog.h"
#include "store/catalog/manifest_object.h"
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
        inventory->visit(inventory->arg, &(struct inventory_entry){
                                             INVENTORY_PARTITION, "", part->service, part->times,
                                             part->rows, .samples = part->samples});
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
                                             block->rows, block->samples, .size = block->size});
        if (inventory->with_partitions && !list_partitions(catalog, block, inventory, st))
            return false;
    }
    for (size_t i = 0; i < manifest->logs.len; i++) {
        const struct log_meta *log = &manifest->logs.at[i];
        struct key key = key_of_log(&log->id);
        inventory->visit(inventory->arg, &(struct inventory_entry){INVENTORY_LOG, key.text,
                                                                   .times = {.min = log->created}});
    }
    vec_sort(manifest->asides.at, manifest->asides.len, sizeof *manifest->asides.at,
             block_meta_compare);
    for (size_t i = 0; i < manifest->asides.len; i++) {
        const struct aside *aside = &manifest->asides.at[i];
        const struct block_meta *meta = &aside->meta;
        struct key key = (aside->form == ASIDE_LOG ? key_of_log : key_of_block)(&meta->id);
        inventory->visit(inventory->arg,
                         &(struct inventory_entry){INVENTORY_ASIDE, key.text, meta->tenant,
                                                   meta->times, meta->rows, meta->samples,
                                                   meta->size, aside_reason_names[aside->reason]});
    }
    return true;
}

static void count_asides(const struct asides *asides, struct inventory *out) {
    out->in_trash = out->in_quarantine = out->waiting = out->expired = 0;
    out->aside_size = 0;
    for (size_t i = 0; i < asides->len; i++) {
        out->in_trash += aside_is_trash(&asides->at[i]);
        out->in_quarantine += aside_is_quarantined(&asides->at[i]);
        out->expired += asides->at[i].reason == ASIDE_EXPIRED;
        out->waiting += asides->at[i].reason == ASIDE_WAITING;
        out->aside_size += asides->at[i].reason == ASIDE_MISSING ? 0 : asides->at[i].meta.size;
    }
}

bool inventory_take(const struct catalog *catalog, struct inventory *inventory, struct status *st) {
    struct manifest manifest = {0};
    bool ok = manifest_get(catalog_options(catalog)->bucket, KEY_MANIFEST, &manifest, st);
    if (ok && inventory->visit)
        ok = list(catalog, &manifest, inventory, st);
    for (size_t i = 0; ok && inventory->visit_terms && i < manifest.terms.now.len; i++) {
        struct str tenant = manifest.terms.now.at[i].tenant;
        inventory->visit_terms(inventory->arg, tenant,
                               terms_policy(&manifest.terms, manifest.policy, tenant));
    }
    inventory->blocks = manifest.blocks.len;
    inventory->logs = manifest.logs.len;
    inventory->generation = manifest.generation;
    inventory->size = block_metas_size(&manifest.blocks);
    inventory->samples = 0;
    for (size_t i = 0; i < manifest.blocks.len; i++)
        inventory->samples += manifest.blocks.at[i].samples;
    count_asides(&manifest.asides, inventory);
    inventory->policy = manifest.policy;
    manifest_release(&manifest);
    return ok;
}
