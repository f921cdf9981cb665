/* Choosing which blocks to merge. Only neighbours in time, of one tenant and day, are merged. While
 * a day still gets blocks, four or more are merged once none of them is over half of their size, so
 * a row is rewritten about log2(blocks) times. When it has settled, it becomes as few as may be. */
#include "pkg/sys/metrics.h"
#include "store/admin.h"
#include "store/maintain/rewrite.h"

METRIC(compactions, METRIC_HISTOGRAM, "fornax_store_compaction_duration_seconds",
       "Time taken to merge blocks.", NULL);

enum { FEWEST_UNSETTLED = 4, MOST_INPUTS = 64 };

static bool share_a_day(const struct block_meta *a, const struct block_meta *b) {
    return str_equal(a->tenant, b->tenant) && day_of(a->times.min) == day_of(b->times.min);
}

static bool is_known_damaged(const struct store *store, const struct hash128 *id) {
    for (size_t i = 0; i < store->damaged_blocks.len; i++)
        if (hash128_equal(&store->damaged_blocks.at[i], id))
            return true;
    return false;
}

/* How many blocks, from the first on, are best merged; 0 for none. */
static size_t run_length(const struct store *store, const struct block_meta *blocks, size_t count,
                         bool settled) {
    int64_t budget = mem_limit() ? (int64_t)(mem_limit() / 4) : INT64_C(1) << 30;
    int64_t size = 0, weight = 0, largest = 0;
    size_t best = 0;
    for (size_t n = 1; n <= count && n <= MOST_INPUTS; n++) {
        const struct block_meta *block = &blocks[n - 1];
        size += block->size;
        weight += block->weight;
        largest = block->size > largest ? block->size : largest;
        if ((uint64_t)size > store->options.block_size || weight > budget)
            break;
        if (settled ? n >= 2 : n >= FEWEST_UNSETTLED && largest <= size / 2)
            best = n;
    }
    return best;
}

/* The merges that are due. Their inputs are `blocks`, one run after the other. */
struct agenda {
    struct block_metas blocks;
    struct ids lengths;
    int64_t bytes;
};

static bool plan_day(const struct store *store, const struct block_meta *blocks, size_t count,
                     bool whole, struct agenda *agenda, struct status *st) {
    bool settled = true;
    for (size_t i = 0; !whole && i < count; i++)
        settled &= clock_unix() - blocks[i].created > store->options.settle_time;
    for (size_t at = 0, length; at < count; at += length ? length : 1) {
        length = run_length(store, &blocks[at], count - at, settled);
        if (length && !vec_push(&agenda->lengths, (uint32_t)length, st))
            return false;
        for (size_t i = at; i < at + length; i++) {
            agenda->bytes += blocks[i].size;
            if (!vec_push(&agenda->blocks, blocks[i], st))
                return false;
        }
    }
    return true;
}

static bool plan(const struct store *store, const struct manifest *manifest, bool whole,
                 struct agenda *agenda, struct status *st) {
    struct block_metas sorted = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < manifest->blocks.len; i++)
        if (!is_known_damaged(store, &manifest->blocks.at[i].id))
            ok = vec_push(&sorted, manifest->blocks.at[i], st);
    block_metas_sort(&sorted);
    for (size_t first = 0, end = 0; ok && first < sorted.len; first = end) {
        while (end < sorted.len && share_a_day(&sorted.at[first], &sorted.at[end]))
            end++;
        ok = plan_day(store, &sorted.at[first], end - first, whole, agenda, st);
    }
    vec_release(&sorted);
    return ok;
}

/* Finds which input was to blame, so that the others can still be merged. */
static void set_damaged_aside(struct store *store, const struct block_metas *inputs) {
    struct status st;
    if (!catalog_reload(store, &st))
        return;
    struct catalog *catalog = catalog_acquire(store);
    for (size_t i = 0; i < inputs->len; i++)
        if (manifest_has_block(&catalog->manifest, &inputs->at[i].id) &&
            !verify_block(store, &inputs->at[i], &st) && st.code == STATUS_DATA_LOSS)
            (void)vec_push(&store->damaged_blocks, inputs->at[i].id, &st);
    catalog_release(store, catalog);
}

/* Losing to another process is no failure, but makes the rest of the agenda stale. */
static bool merge(struct store *store, struct change *change, bool *lost, struct status *st) {
    int64_t began = clock_steady();
    bool ok = rewrite_blocks(store, change->remove.at, change->remove.len, NULL, &change->add, NULL,
                             st) &&
              commit_change(store, change, st);
    trash_blocks(store, &change->add, 0);
    vec_release(&change->add);
    if (ok) {
        metric_observe(&compactions, (double)(clock_steady() - began) / CLOCK_SECOND, NULL);
        return true;
    }
    size_t known = store->damaged_blocks.len;
    if (st->code == STATUS_DATA_LOSS || st->code == STATUS_NOT_FOUND)
        set_damaged_aside(store, &change->remove);
    *lost = st->code == STATUS_ABORTED ||
            (st->code == STATUS_NOT_FOUND && store->damaged_blocks.len == known);
    return *lost;
}

/* The agenda has its own copy of the manifest: a catalog would keep heads and replaced blocks alive
 * for as long as the merges take. One that fails does not hold the others up. */
static bool run_agenda(struct store *store, bool whole, const struct progress *progress,
                       int64_t *done, bool *idle, struct status *st) {
    struct agenda agenda = {0};
    struct manifest manifest = {0};
    struct catalog *catalog = catalog_acquire(store);
    bool ok = manifest_apply(&catalog->manifest, &(struct change){0}, &manifest, st), lost = false;
    catalog_release(store, catalog);
    ok = ok && plan(store, &manifest, whole, &agenda, st);
    *idle = !agenda.lengths.len;
    int64_t total = *done + agenda.bytes;
    size_t count = ok ? agenda.lengths.len : 0;
    for (size_t i = 0, first = 0; !lost && !store->closing.raised && i < count; i++) {
        struct change change = {
            .epoch = manifest.epoch,
            .remove = {.at = &agenda.blocks.at[first], .len = agenda.lengths.at[i]}};
        progress_report(progress, *done, total);
        struct status failure;
        if (!merge(store, &change, &lost, &failure) || !trash_empty(store, &failure)) {
            *st = failure;
            ok = false;
        }
        for (size_t end = first + change.remove.len; first < end; first++)
            *done += agenda.blocks.at[first].size;
    }
    vec_release(&agenda.blocks);
    vec_release(&agenda.lengths);
    manifest_release(&manifest);
    return ok;
}

bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st) {
    enum { MOST_ROUNDS = 32 }; /* under steady writes, retention gets its turn too */
    pthread_mutex_lock(&store->compact_lock);
    int64_t done = 0;
    bool ok = true, idle = false;
    for (int round = 0; ok && !idle && round < MOST_ROUNDS; round++)
        ok = run_agenda(store, whole, progress, &done, &idle, st);
    pthread_mutex_unlock(&store->compact_lock);
    progress_report(progress, done, done);
    return ok;
}
