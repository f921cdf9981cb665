#include "store/maintain/delete.h"

#include "store/block/block_describe.h"
#include "store/encoding/id.h"
#include "store/maintain/merge.h"
#include "store/maintain/readmit.h"
#include "store/read/block_partition.h"

enum { MOST_TRIES = 8 };

static bool count_selected(const struct catalog *catalog, const struct block_meta *block,
                           const struct selection *selection, uint64_t *rows, struct status *st) {
    struct slices slices = {0};
    struct time_range range = {selection->start, selection->end};
    bool ok = block_partitions(catalog, block, selection, range, &slices, st);
    *rows = 0;
    for (size_t i = 0; ok && i < slices.len; i++) {
        struct picked picked = {0};
        ok = partition_pick(partition_of(slices.at[i]), selection, PICK_ROWS, &picked, st);
        *rows += picked.rows.len;
        picked_release(&picked);
    }
    slices_release(&slices);
    return ok;
}

/* Lists the blocks that have selected rows as removed, and adds each again without them. */
static bool prepare(struct block_merge *merge, const struct block_metas *blocks,
                    const struct progress *progress, struct change *change, struct status *st) {
    int64_t done = 0, total = 0;
    for (size_t i = 0; i < blocks->len; i++) {
        uint64_t found;
        if (!count_selected(merge->catalog, &blocks->at[i], merge->without, &found, st))
            return false;
        if (found && !vec_push(&change->remove, blocks->at[i], st))
            return false;
        total += found ? blocks->at[i].size : 0;
    }
    for (size_t i = 0; i < change->remove.len; i++) {
        progress_report(progress, done, total);
        if (!merge_blocks(merge, &change->remove.at[i], 1, &change->add, st))
            return false;
        done += change->remove.at[i].size;
    }
    progress_report(progress, done, total);
    return true;
}

/* The selection's own copy of the tenant's name. A name that was read from a block's footer is
 * freed before the commit. */
static struct str lasting_name(const struct selection *selection, struct str tenant) {
    const struct str *name = selection->tenants;
    while (!str_equal(*name, tenant))
        name++;
    return *name;
}

static bool replace_aside(struct block_merge *merge, const struct aside *aside,
                          const struct block_meta *block, struct change *change,
                          struct status *st) {
    uint64_t found;
    if (!count_selected(merge->catalog, block, merge->without, &found, st))
        return false;
    if (!found)
        return true;
    struct block_merge own = *merge;
    if (aside->reason == ASIDE_UNLISTED && !id_generation(&block->id))
        own.generation = 0; /* so that it still comes back only on request */
    struct block_metas rest = {0};
    bool ok = merge_blocks(&own, block, 1, &rest, st) &&
              vec_push(&change->remove_aside, *aside, st) &&
              asides_add_blocks(&change->add_aside, &rest, aside->reason, st);
    if (aside->reason == ASIDE_WAITING)
        merge->left_out = own.left_out;
    if (ok && rest.len)
        change->add_aside.at[change->add_aside.len - 1].meta.tenant =
            lasting_name(merge->without, block->tenant);
    vec_release(&rest);
    return ok;
}

/* Nothing may bring the rows back. So what cannot be rewritten without them goes whole, unless it
 * holds other rows that are still owed to their pushers. */
static bool prepare_aside(struct block_merge *merge, const struct aside *aside,
                          struct change *change, struct status *st) {
    if (aside->form != ASIDE_LOG) {
        struct block_description description = {0};
        const struct block_meta *block = aside_describe(merge->catalog, aside, &description, st);
        bool replaced = block && replace_aside(merge, aside, block, change, st);
        block_description_release(&description);
        if (replaced || !is_damage(st) || aside->reason == ASIDE_WAITING)
            return replaced;
    }
    return vec_push(&change->remove_aside, *aside, st);
}

/* It commits even if no row is selected, since objects that are no longer listed may have some. */
static bool try_to_delete(struct catalog *catalog, struct block_merge *merge,
                          const struct progress *progress, struct status *st) {
    if (!catalog_reload(catalog, st))
        return false;
    struct generation *generation = catalog_acquire(catalog);
    const struct manifest *manifest = &generation->manifest;
    struct change change = {manifest->generation, .deletes = true};
    merge->generation = manifest->generation;
    bool ok = prepare(merge, &manifest->blocks, progress, &change, st);
    for (size_t i = 0; ok && i < manifest->asides.len; i++)
        ok = prepare_aside(merge, &manifest->asides.at[i], &change, st);
    ok = ok && cancel_check(merge->cancel, st) && catalog_commit(catalog, &change, st);
    catalog_abandon(catalog, &change);
    generation_release(generation);
    return ok;
}

bool delete_rows(struct catalog *catalog, const struct selection *selection,
                 const struct progress *progress, uint64_t *rows, struct status *st) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct block_merge merge = {catalog, .cancel = progress_cancel(progress),
                                    .without = selection};
        if (try_to_delete(catalog, &merge, progress, st)) {
            *rows = merge.left_out;
            return true;
        }
        if (st->code != STATUS_ABORTED && st->code != STATUS_STALE)
            return false;
    }
    if (st->code == STATUS_STALE)
        st->code = STATUS_DATA_LOSS;
    return false;
}

bool delete_count_aside(struct catalog *catalog, const struct selection *selection,
                        struct aside_toll *out, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    const struct asides *asides = &generation->manifest.asides;
    bool ok = true;
    *out = (struct aside_toll){0};
    for (size_t i = 0; ok && i < asides->len; i++) {
        const struct aside *aside = &asides->at[i];
        uint64_t found = 0;
        if (aside_is_retired(aside))
            ok = count_selected(catalog, &aside->meta, selection, &found, st) || is_damage(st);
        out->expired_rows += found;
        out->damaged += aside->reason == ASIDE_DAMAGED && aside->form != ASIDE_BLOCK;
    }
    generation_release(generation);
    return ok;
}
