/* Deleting rewrites the blocks concerned, so there are no tombstones for queries to heed. */
#include "store/admin.h"
#include "store/maintain/rewrite.h"

enum { MOST_TRIES = 8 };

static bool has_selected_rows(struct store *store, const struct block_meta *block,
                              const struct selection *selection, bool *found, struct status *st) {
    struct slices slices = {0};
    bool ok = slices_of_block(store, block, selection,
                              (struct time_range){selection->start, selection->end}, &slices, st);
    *found = false;
    for (size_t i = 0; ok && !*found && i < slices.len; i++) {
        struct picked picked = {0};
        ok = slice_pick_series(&slices.at[i], selection, &picked, st);
        *found = picked.series.len > 0;
        picked_release(&picked);
    }
    slices_release(&slices);
    return ok;
}

static bool try_to_delete(struct store *store, const struct selection *selection,
                          const struct progress *progress, uint64_t *rows, struct status *st) {
    struct catalog *catalog = catalog_acquire(store);
    const struct block_metas *blocks = &catalog->manifest.blocks;
    struct change change = {.epoch = catalog->manifest.epoch};
    int64_t done = 0, total = 0;
    bool ok = true, found;
    for (size_t i = 0; ok && i < blocks->len; i++) {
        ok = has_selected_rows(store, &blocks->at[i], selection, &found, st) &&
             (!found || vec_push(&change.remove, blocks->at[i], st));
        total += found ? blocks->at[i].size : 0;
    }
    *rows = 0;
    for (size_t i = 0; ok && i < change.remove.len; done += change.remove.at[i++].size) {
        progress_report(progress, done, total);
        ok = rewrite_blocks(store, &change.remove.at[i], 1, selection, &change.add, rows, st);
    }
    progress_report(progress, done, total);
    ok = ok && (!change.remove.len || commit_change(store, &change, st));
    trash_blocks(store, &change.add, 0);
    vec_release(&change.add);
    vec_release(&change.remove);
    catalog_release(store, catalog);
    return ok;
}

bool store_seal(struct store *store, struct status *st) {
    return catalog_reload(store, st) && seal_heads(store, true, st);
}

bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st) {
    if (!store_seal(store, st))
        return false;
    pthread_mutex_lock(&store->compact_lock);
    bool ok = false;
    for (int tries = 0; !ok && tries < MOST_TRIES; tries++) {
        ok = catalog_reload(store, st) && try_to_delete(store, selection, progress, rows, st);
        if (!ok && st->code != STATUS_ABORTED && st->code != STATUS_NOT_FOUND)
            break;
    }
    pthread_mutex_unlock(&store->compact_lock);
    return ok;
}
