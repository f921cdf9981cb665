/* The store is its parts, put together. Each part is opaque and owns its locks, and calls only
 * those below it:
 *
 *   writer      pushes, and the head that takes them
 *   sealer      heads into blocks
 *   compactor   merging, retention, deleting and sweeping
 *   follower    copies of the logs that this process did not write
 *   catalog     which blocks and heads are live; commits, and the garbage
 *
 * What differs between memory, a directory and an object store is decided here, once, and given to
 * the parts as options. */
#include "store/store.h"

#include "store/catalog/grant.h"
#include "store/catalog/survey.h"
#include "store/head/headlog_file.h"
#include "store/head/headlog_objects.h"
#include "store/maintain/sweep.h"
#include "store/store_state.h"

enum { SWEEP_INTERVAL_IN_GRACES = 3, SWEEP_AGE_IN_GRACES = 6 };

static size_t share_of_memory(size_t parts, size_t most) {
    return mem_limit() && mem_limit() / parts < most ? mem_limit() / parts : most;
}

size_t store_cache_size(const struct store_options *options) {
    if (options->cache_size)
        return options->cache_size;
    return mem_limit() ? mem_limit() / 4 : 1 << 30;
}

static struct store_options with_defaults(struct store_options o) {
    o.cache_size = store_cache_size(&o);
    if (!o.head_size)
        o.head_size = share_of_memory(16, 64 << 20);
    if (!o.head_age)
        o.head_age = 5 * CLOCK_MINUTE;
    if (!o.dead_log_age)
        o.dead_log_age = o.head_age < INT64_MAX / 3 ? 3 * o.head_age : INT64_MAX;
    if (!o.settle_time)
        o.settle_time = 15 * CLOCK_MINUTE;
    if (!o.grace)
        o.grace = 10 * CLOCK_MINUTE;
    if (o.grace > INT64_MAX / 16) /* so that its multiples fit */
        o.grace = INT64_MAX / 16;
    if (!o.block_size)
        o.block_size = 512 << 20;
    if (!o.trash_time)
        o.trash_time = CLOCK_DAY;
    return o;
}

/* In a directory, a log that is not this process's has no writer. In a shared bucket only its age
 * suggests that, and a compactor takes it over. */
static int64_t takeover_age(const struct store_options *options, bool shared) {
    if (!shared)
        return INT64_MIN;
    return options->compacts ? options->dead_log_age : INT64_MAX;
}

static bool open_parts(struct store *store, struct status *st) {
    const struct store_options *o = &store->options;
    bool shared = o->bucket && bucket_is_shared(o->bucket), on_disk = o->bucket && !shared;
    store->cache = cache_new(o->cache_size, st);
    if (!store->cache)
        return false;

    struct catalog_options catalog = {.bucket = o->bucket,
                                      .cache = store->cache,
                                      .first_policy = policy_grant(o->first_policy, &o->retention),
                                      .wish = changes_anything(o) ? o->retention
                                                                  : (struct policy_wish){0},
                                      .grace = shared ? o->grace : 0,
                                      .must_exist = o->must_exist};
    if (o->bucket)
        catalog.logs = shared ? &headlog_object_ops : &headlog_file_ops;
    store->catalog = catalog_open(&catalog, st);
    if (!store->catalog)
        return false;
    bool lists_logs = on_disk || changes_anything(o) || o->manual; /* a querier must start soon */
    if (o->bucket &&
        !(survey_check_manifest(store->catalog, lists_logs, st) && grant_check(store->catalog, st)))
        return false;
    store->follower = follower_new(store->catalog, answers_queries(o), st);
    if (!store->follower)
        return false;
    catalog_source_init(&store->source, store->catalog, store->follower, false);
    catalog_source_init(&store->whole_source, store->catalog, store->follower, true);
    struct status failure; /* on a full disk, it is left to a later sweep */
    if (on_disk && changes_anything(o) && !sweep(store->catalog, INT64_MAX, &failure))
        log_warn("what a crash left stays until a later sweep", LOG_TEXT("error", failure.message));

    struct compactor_options compactor = {.block_size = o->block_size,
                                          .trash_time = o->trash_time,
                                          .settle_time = o->settle_time,
                                          .sweep_interval = o->grace * SWEEP_INTERVAL_IN_GRACES,
                                          .sweep_age = o->grace * SWEEP_AGE_IN_GRACES};
    store->compactor = compactor_new(store->catalog, &compactor, st);
    if (!store->compactor)
        return false;
    store->sealer = sealer_new(store->catalog, store->follower, takeover_age(o, shared), st);
    if (!store->sealer)
        return false;

    struct writer_options writer = {.head_size = o->bucket ? o->head_size : SIZE_MAX,
                                    .largest_head = o->bucket ? store->largest_head : SIZE_MAX,
                                    .waits = has_chores(o),
                                    .sealing = &store->chores[CHORE_SEAL]};
    store->writer = writer_new(store->catalog, &writer, st);
    return store->writer != NULL;
}

static void free_store(struct store *store) {
    writer_free(store->writer);
    sealer_free(store->sealer);
    compactor_free(store->compactor);
    follower_free(store->follower);
    catalog_close(store->catalog);
    cache_free(store->cache);
    mem_free(store);
}

struct store *store_open(const struct store_options *options, struct status *st) {
    struct store *store = mem_new(struct store, st);
    if (!store)
        return NULL;
    store->options = with_defaults(*options);
    store->largest_head = options->head_size ? options->head_size : share_of_memory(5, 1 << 30);
    store->until_closing.cancel = &store->closing;
    store_init_chores(store);
    bool ok = open_parts(store, st);
    for (int i = 0; ok && has_chores(options) && i < CHORE_COUNT; i++)
        ok = chore_start(&store->chores[i], st);
    if (ok)
        return store;
    store_stop_chores(store);
    free_store(store);
    return NULL;
}

static void tell_of_retention(struct store *store) {
    const struct store_options *o = &store->options;
    struct generation *generation = catalog_acquire(store->catalog);
    struct policy policy = generation->manifest.policy;
    struct limits *limits = catalog_terms_wish(store->catalog).limits;
    if (changes_anything(o) && o->retention.has_age && !limits)
        terms_tell_of_shortfall(&generation->manifest.terms, o->retention.policy.age);
    limits_release(limits);
    if (!changes_anything(o) && !policy_equal(policy, policy_grant(policy, &o->retention)))
        log_warn("a querier follows the store's retention, and not its flags");
    else if (generation->manifest.format == 1 && !o->retention.has_age)
        log_warn("this store has no retention yet, and keeps everything; --retention sets one");
    generation_release(generation);
}

void store_begin_upkeep(struct store *store) {
    if (store->options.bucket) {
        tell_of_retention(store);
        struct status ignored; /* tidying tries again */
        if (grant_commit(store->catalog, &ignored) && store->options.compacts) {
            (void)compactor_readmit_owed(store->compactor, NULL, &ignored);
            if (!catalog_is_shared(store->catalog)) /* in a bucket they are many, and slow */
                (void)undelete_strays(store->catalog, store->sealer, &store->strays, NULL,
                                      &ignored);
        }
    }
    store->keeps_up = true;
    chore_wake(&store->chores[CHORE_COMPACT]);
}

void store_close(struct store *store) {
    if (!store)
        return;
    store_stop_chores(store);
    struct status st;
    if (has_chores(&store->options) && store->options.writes && !store_seal_own(store, &st))
        log_warn("recent profiles stay in their log", LOG_TEXT("error", st.message));
    if (store->options.bucket && !catalog_empty_garbage(store->catalog, &st))
        log_warn("replaced objects stay until a later sweep", LOG_TEXT("error", st.message));
    free_store(store);
}

void store_follow_limits(struct store *store, struct limits *limits, bool is_edit) {
    if (!changes_anything(&store->options))
        return;
    catalog_wish_terms(store->catalog, (struct terms_wish){limits, is_edit});
    if (has_chores(&store->options))
        chore_wake(&store->chores[CHORE_COMPACT]);
    else if (!store->options.bucket)
        (void)grant_commit(store->catalog, &(struct status){0});
}

struct store_horizon store_horizon(const struct store *store, struct str tenant) {
    struct generation *generation = catalog_acquire(store->catalog);
    const struct manifest *manifest = &generation->manifest;
    struct store_horizon horizon = {
        manifest_horizon(manifest, catalog_policy(store->catalog), tenant),
        terms_set_age(&manifest->terms, tenant)};
    generation_release(generation);
    return horizon;
}

int64_t store_size_of(const struct store *store, struct str tenant) {
    struct generation *generation = catalog_acquire(store->catalog);
    int64_t size = manifest_size_of(&generation->manifest, tenant);
    generation_release(generation);
    return size;
}

struct source *store_source(struct store *store) {
    return &store->source.source;
}

struct source *store_whole_source(struct store *store) {
    return &store->whole_source.source;
}

static bool check_writes(const struct store *store, struct status *st) {
    return store->options.writes ||
           status_fail(st, STATUS_FAILED_PRECONDITION, "this process takes no profiles; %s",
                       store->options.bucket ? "send them to a writer"
                                             : "it needs --data or --bucket to keep them");
}

bool store_write(struct store *store, struct str tenant, const struct store_profile *profiles,
                 size_t count, struct status *st) {
    struct writer_input input = {.profiles = profiles, .count = count};
    return check_writes(store, st) && writer_write(store->writer, tenant, input, st);
}

bool store_write_copies(struct store *store, struct str tenant, const struct store_copy *copies,
                        size_t count, struct status *st) {
    struct writer_input input = {.copies = copies, .count = count};
    return check_writes(store, st) && writer_write(store->writer, tenant, input, st);
}

struct catalog *store_catalog(struct store *store) {
    return store->catalog;
}
