#include "store/maintain/delete.h"

#include "store/maintain/merge.h"
#include "store/read/block_partition.h"

enum { MOST_TRIES = 8 };

static bool has_selected_rows(const struct catalog *catalog, const struct block_meta *block,
                              const struct selection *selection, bool *found, struct status *st) {
    struct slices slices = {0};
    struct time_range range = {selection->start, selection->end};
    bool ok = block_partitions(catalog, block, selection, range, &slices, st);
    *found = false;
    for (size_t i = 0; ok && !*found && i < slices.len; i++) {
        struct picked picked = {0};
        ok = partition_pick(partition_of(slices.at[i]), selection, PICK_SERIES, &picked, st);
        *found = picked.series.len > 0;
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
        bool found;
        if (!has_selected_rows(merge->catalog, &blocks->at[i], merge->without, &found, st))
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

static bool try_to_delete(struct catalog *catalog, struct block_merge *merge,
                          const struct progress *progress, struct status *st) {
    if (!catalog_reload(catalog, st))
        return false;
    struct generation *generation = catalog_acquire(catalog);
    struct change change = {.epoch = generation->manifest.epoch};
    bool ok = prepare(merge, &generation->manifest.blocks, progress, &change, st);
    if (ok && change.remove.len)
        ok = catalog_commit(catalog, &change, st);
    trash_add_blocks(catalog_trash(catalog), &change.add, 0);
    vec_release(&change.add);
    vec_release(&change.remove);
    generation_release(generation);
    return ok;
}

bool delete_rows(struct catalog *catalog, const struct selection *selection,
                 const struct cancel *cancel, const struct progress *progress, uint64_t *rows,
                 struct status *st) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct block_merge merge = {.catalog = catalog, .cancel = cancel, .without = selection};
        if (try_to_delete(catalog, &merge, progress, st)) {
            *rows = merge.left_out;
            return true;
        }
        if (st->code != STATUS_ABORTED && st->code != STATUS_STALE)
            break;
    }
    return false;
}
