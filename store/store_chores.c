/* What a store does in the background. */
#include "pkg/sys/metrics.h"
#include "store/catalog/gauges.h"
#include "store/read/prefetch.h"
#include "store/store.h"
#include "store/store_state.h"

METRIC(head_bytes, METRIC_GAUGE, "fornax_store_head_bytes", "Memory held by heads.", NULL);

static bool seal_chore(void *arg, struct status *st) {
    struct store *store = arg;
    if (!changes_anything(&store->options))
        return true;
    writer_close_old_head(store->writer, store->options.head_age);
    return store_seal_due(store, st);
}

/* Freeing space comes first: merging needs some. */
static bool compact_chore(void *arg, struct status *st) {
    struct store *store = arg;
    if (!store->keeps_up)
        return true;
    struct status later;
    bool ok = store_tidy(store, st);
    if (store->options.compacts)
        ok &= store_compact(store, false, &store->until_closing, ok ? st : &later);
    return ok;
}

static int64_t chore_period(const struct store_options *options) {
    return options->head_age / 2 < CLOCK_SECOND ? options->head_age / 2 : CLOCK_SECOND;
}

/* The first reading of the logs may have been long. So a querier catches up once more before it
 * turns ready, and its first query has nothing to add. */
static bool warm_up(struct store *store, struct status *st) {
    struct generation *generation = catalog_acquire(store->catalog);
    if (!store->is_warm || store->warmed_generation != generation->manifest.generation)
        prefetch_newest_footers(generation);
    store->warmed_generation = generation->manifest.generation;
    generation_release(generation);
    if (!store->is_warm && !changes_anything(&store->options)) {
        follower_expect_queries(store->follower);
        if (!follower_catch_up(store->follower, clock_steady(), st))
            return false;
    }
    store->is_warm = true;
    return true;
}

static bool count_own_logs(struct store *store, struct status *st) {
    const struct catalog_options *options = catalog_options(store->catalog);
    struct generation *generation = catalog_acquire(store->catalog);
    bool ok = true;
    for (size_t i = 0; ok && options->logs->count && i < generation->manifest.logs.len; i++)
        if (generation->heads[i]->own)
            ok = options->logs->count(options->bucket, generation->heads[i], st);
    generation_release(generation);
    return ok;
}

static bool watch_chore(void *arg, struct status *st) {
    struct store *store = arg;
    struct generation *generation = catalog_acquire(store->catalog);
    size_t bytes = 0;
    for (size_t i = 0; i < generation->manifest.logs.len; i++)
        bytes += generation->heads[i]->size;
    if (store->gauged_generation != generation->manifest.generation)
        gauges_set_tenants(&generation->manifest);
    store->gauged_generation = generation->manifest.generation;
    generation_release(generation);
    metric_set(&head_bytes, (double)bytes, NULL);
    if (!follower_keep_up(store->follower, chore_period(&store->options) * 9 / 10, st))
        return false;
    return (!answers_queries(&store->options) || warm_up(store, st)) &&
           writer_probe(store->writer, st) && count_own_logs(store, st);
}

void store_init_chores(struct store *store) {
    static const struct chore_options kinds[CHORE_COUNT] = {
        [CHORE_SEAL] = {"seal", seal_chore, .backs_off = true},
        [CHORE_COMPACT] = {"compact", compact_chore, .backs_off = true},
        [CHORE_WATCH] = {"watch", watch_chore, .backs_off = false},
    };
    for (int i = 0; i < CHORE_COUNT; i++) {
        struct chore_options options = kinds[i];
        options.arg = store;
        options.period = chore_period(&store->options) / (i == CHORE_WATCH ? 3 : 1);
        options.closing = &store->closing;
        chore_init(&store->chores[i], options);
    }
}

void store_stop_chores(struct store *store) {
    cancel_raise(&store->closing);
    for (int i = 0; i < CHORE_COUNT; i++)
        chore_join(&store->chores[i]);
}
