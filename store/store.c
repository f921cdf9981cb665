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

#include "pkg/sys/metrics.h"
#include "store/catalog/survey.h"
#include "store/head/headlog_file.h"
#include "store/head/headlog_objects.h"
#include "store/maintain/compactor.h"
#include "store/maintain/delete.h"
#include "store/maintain/retention.h"
#include "store/maintain/sealer.h"
#include "store/maintain/sweep.h"
#include "store/maintain/undelete.h"
#include "store/maintain/verify.h"
#include "store/read/prefetch.h"
#include "store/read/snapshot.h"
#include "store/writer.h"

METRIC(head_bytes, METRIC_GAUGE, "fornax_store_head_bytes", "Memory held by heads.", NULL);

/* Each has a thread, so that a long compaction holds up neither sealing nor keeping up with other
 * processes. */
enum { CHORE_SEAL, CHORE_COMPACT, CHORE_WATCH, CHORE_COUNT };

enum { SWEEP_INTERVAL_IN_GRACES = 3, SWEEP_AGE_IN_GRACES = 6 };

struct store {
    struct store_options options; /* with the defaults filled in */
    size_t largest_head;
    atomic_bool is_warm; /* it has read the open logs and the newest indexes */
    int64_t warmed_generation;
    atomic_bool keeps_up;
    _Atomic int64_t strays_examined; /* up to this time on the manifest's clock */
    struct cancel closing;
    struct cache *cache;
    struct catalog *catalog;
    struct follower *follower;
    struct compactor *compactor;
    struct sealer *sealer;
    struct writer *writer;
    struct catalog_source source, whole_source;
    struct progress until_closing;
    struct chore chores[CHORE_COUNT];
};

static size_t share_of_memory(size_t parts, size_t most) {
    return mem_limit() && mem_limit() / parts < most ? mem_limit() / parts : most;
}

static struct store_options with_defaults(struct store_options o) {
    if (!o.cache_size)
        o.cache_size = mem_limit() ? mem_limit() / 4 : 1 << 30;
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

static bool changes_anything(const struct store_options *options) {
    return options->writes || options->compacts;
}

static bool seal_due(void *sealer, struct status *st) {
    return sealer_run(sealer, false, st);
}

static bool seal_all(void *sealer, struct status *st) {
    return sealer_run(sealer, true, st);
}

static bool seal_chore(void *arg, struct status *st) {
    struct store *store = arg;
    if (!changes_anything(&store->options))
        return true;
    writer_close_old_head(store->writer, store->options.head_age);
    return writer_seal(store->writer, seal_due, store->sealer, st);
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

static bool answers_queries(const struct store_options *options) {
    return options->writes == options->compacts; /* it does both, or nothing else */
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
    generation_release(generation);
    metric_set(&head_bytes, (double)bytes, NULL);
    if (!follower_keep_up(store->follower, chore_period(&store->options) * 9 / 10, st))
        return false;
    return (!answers_queries(&store->options) || warm_up(store, st)) &&
           writer_probe(store->writer, st) && count_own_logs(store, st);
}

static void init_chores(struct store *store) {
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

static void stop_chores(struct store *store) {
    cancel_raise(&store->closing);
    for (int i = 0; i < CHORE_COUNT; i++)
        chore_join(&store->chores[i]);
}

static bool has_chores(const struct store_options *options) {
    return options->bucket && !options->manual;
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
    if (o->bucket && !(survey_check_manifest(store->catalog, lists_logs, st) &&
                       retention_check_wish(store->catalog, st)))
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
    init_chores(store);
    bool ok = open_parts(store, st);
    for (int i = 0; ok && has_chores(options) && i < CHORE_COUNT; i++)
        ok = chore_start(&store->chores[i], st);
    if (ok)
        return store;
    stop_chores(store);
    free_store(store);
    return NULL;
}

static bool examine_strays(struct store *store, const struct progress *progress,
                           struct status *st) {
    int64_t examined = store->strays_examined;
    bool ok = undelete_strays(store->catalog, store->sealer, &examined, progress, st);
    store->strays_examined = examined;
    return ok;
}

static void tell_of_retention(struct store *store) {
    const struct store_options *o = &store->options;
    struct generation *generation = catalog_acquire(store->catalog);
    struct policy policy = generation->manifest.policy;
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
        if (retention_commit_wish(store->catalog, &ignored) && store->options.compacts) {
            (void)compactor_readmit_owed(store->compactor, NULL, &ignored);
            if (!catalog_is_shared(store->catalog)) /* on S3 they are many, and can take long */
                (void)examine_strays(store, NULL, &ignored);
        }
    }
    store->keeps_up = true;
    chore_wake(&store->chores[CHORE_COMPACT]);
}

void store_close(struct store *store) {
    if (!store)
        return;
    stop_chores(store);
    struct status st;
    if (has_chores(&store->options) && store->options.writes && !store_seal_own(store, &st))
        log_warn("recent profiles stay in their log", LOG_TEXT("error", st.message));
    if (store->options.bucket && !catalog_empty_garbage(store->catalog, &st))
        log_warn("replaced objects stay until a later sweep", LOG_TEXT("error", st.message));
    free_store(store);
}

bool store_ready(struct store *store, struct status *st) {
    if (!health_check(catalog_health(store->catalog), st) || !writer_check(store->writer, st) ||
        !sealer_check(store->sealer, st)) {
        st->code = STATUS_UNAVAILABLE;
        return false;
    }
    bool only_answers = has_chores(&store->options) && !changes_anything(&store->options);
    if (only_answers && !store->is_warm)
        return status_fail(st, STATUS_UNAVAILABLE, "the open logs are still being read");
    return true;
}

int64_t store_horizon(const struct store *store) {
    return policy_horizon(catalog_policy(store->catalog));
}

struct source *store_source(struct store *store) {
    return &store->source.source;
}

struct source *store_whole_source(struct store *store) {
    return &store->whole_source.source;
}

bool store_write(struct store *store, struct str tenant, const struct store_profile *profiles,
                 size_t count, struct status *st) {
    if (!store->options.writes)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "this process takes no profiles; send them to a writer");
    return writer_write(store->writer, tenant, profiles, count, st);
}

struct catalog *store_catalog(struct store *store) {
    return store->catalog;
}

bool store_seal_own(struct store *store, struct status *st) {
    writer_close_head(store->writer);
    return writer_seal(store->writer, seal_due, store->sealer, st);
}

bool store_seal(struct store *store, struct status *st) {
    if (!catalog_reload(store->catalog, st))
        return false;
    writer_close_head(store->writer);
    return writer_seal(store->writer, seal_all, store->sealer, st);
}

bool store_compact(struct store *store, bool whole, const struct progress *progress,
                   struct status *st) {
    return compactor_merge(store->compactor, whole, progress, st);
}

/* Deleting comes first, as the checkpoint may need the room. */
static bool finish_work(struct store *store, struct status *st) {
    return catalog_empty_garbage(store->catalog, st) &&
           (!changes_anything(&store->options) || catalog_checkpoint(store->catalog, st));
}

bool store_tidy(struct store *store, struct status *st) {
    struct status later;
    bool ok = store->options.compacts ? compactor_tidy(store->compactor, store_ready(store, &later),
                                                       &store->until_closing, st)
                                      : retention_commit_wish(store->catalog, st);
    if (store->options.compacts)
        ok &= examine_strays(store, &store->until_closing, ok ? st : &later);
    return finish_work(store, ok ? st : &later) && ok;
}

bool store_delete(struct store *store, const struct selection *selection,
                  const struct progress *progress, uint64_t *rows, struct status *st) {
    return store_seal(store, st) && examine_strays(store, progress, st) &&
           compactor_delete(store->compactor, selection, progress, rows, st) &&
           (finish_work(store, st) ||
            status_wrap(st, "the rows are deleted, but run this again to make that final"));
}

bool store_count_expired(struct store *store, const struct selection *selection, uint64_t *rows,
                         struct status *st) {
    return delete_count_expired(store->catalog, selection, rows, st);
}

bool store_undelete(struct store *store, const struct policy_wish *wish, struct recovery *recovery,
                    const struct progress *progress, struct status *st) {
    return undelete_all(store->catalog, store->sealer, wish, recovery, progress, st) &&
           finish_work(store, st);
}

/* A server seals its head first, so that what it has acknowledged is checked as it is stored. */
bool store_verify(struct store *store, struct verification *verification,
                  const struct progress *progress, struct status *st) {
    if (has_chores(&store->options) && store->options.writes)
        (void)store_seal_own(store, st); /* damage may be why it fails */
    return verify_all(store->catalog, store->follower, store->sealer, verification, progress, st) &&
           (!verification->drop_damaged ||
            (compactor_readmit_owed(store->compactor, progress, st) && finish_work(store, st)));
}

bool store_inspect(struct store *store, struct inventory *inventory, struct status *st) {
    return inventory_take(store->catalog, inventory, st);
}
