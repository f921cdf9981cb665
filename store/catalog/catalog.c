#include "store/catalog/catalog.h"

#include "store/catalog/catalog_state.h"
#include "store/catalog/gauges.h"
#include "store/catalog/manifest_object.h"
#include "store/encoding/keys.h"

const struct catalog_options *catalog_options(const struct catalog *catalog) {
    return &catalog->options;
}

struct garbage *catalog_garbage(struct catalog *catalog) {
    return catalog->garbage;
}

struct health *catalog_health(struct catalog *catalog) {
    return &catalog->health;
}

struct policy catalog_policy(struct catalog *catalog) {
    bool is_wish_open = catalog->is_wish_open; /* first, as it is closed after its commit */
    pthread_mutex_lock(&catalog->lock);
    struct policy policy = catalog->newest->manifest.policy;
    pthread_mutex_unlock(&catalog->lock);
    return is_wish_open ? policy_grant(policy, &catalog->options.wish) : policy;
}

void catalog_wish_terms(struct catalog *catalog, struct terms_wish wish) {
    pthread_mutex_lock(&catalog->lock);
    struct limits *old = catalog->terms_wish.limits;
    catalog->terms_wish = (struct terms_wish){limits_retain(wish.limits), wish.is_edit};
    pthread_mutex_unlock(&catalog->lock);
    limits_release(old);
}

struct terms_wish catalog_terms_wish(struct catalog *catalog) {
    pthread_mutex_lock(&catalog->lock);
    struct terms_wish wish = catalog->terms_wish;
    if (wish.limits)
        (void)limits_retain(wish.limits);
    pthread_mutex_unlock(&catalog->lock);
    return wish;
}

void catalog_close_wishes(struct catalog *catalog, struct terms_wish wish) {
    catalog->is_wish_open = false;
    pthread_mutex_lock(&catalog->lock);
    bool is_latest = catalog->terms_wish.limits == wish.limits;
    if (is_latest)
        catalog->terms_wish.limits = NULL;
    pthread_mutex_unlock(&catalog->lock);
    if (is_latest)
        limits_release(wish.limits);
}

struct fetcher catalog_fetcher(const struct catalog *catalog) {
    return (struct fetcher){catalog->options.bucket, catalog->options.cache};
}

bool catalog_is_shared(const struct catalog *catalog) {
    return catalog->options.logs && catalog->options.logs->is_shared;
}

struct block catalog_block(const struct catalog *catalog, const struct block_meta *meta) {
    return (struct block){.fetcher = catalog_fetcher(catalog), .meta = meta};
}

struct generation *catalog_acquire(struct catalog *catalog) {
    pthread_mutex_lock(&catalog->lock);
    struct generation *generation = catalog->newest;
    generation->references++;
    pthread_mutex_unlock(&catalog->lock);
    return generation;
}

static void free_generation(struct generation *generation) {
    for (size_t i = 0; generation->heads && i < generation->manifest.logs.len; i++)
        head_release(generation->heads[i]);
    mem_free(generation->heads);
    manifest_release(&generation->manifest);
    mem_free(generation);
}

void generation_release(struct generation *generation) {
    if (!generation)
        return;
    struct catalog *catalog = generation->catalog;
    pthread_mutex_lock(&catalog->lock);
    bool last = --generation->references == 0;
    if (last) {
        struct generation **link = &catalog->newest;
        while (*link != generation)
            link = &(*link)->older;
        *link = generation->older;
    }
    pthread_mutex_unlock(&catalog->lock);
    if (last)
        free_generation(generation);
}

bool catalog_copy_manifest(struct catalog *catalog, struct manifest *out, struct status *st) {
    struct generation *generation = catalog_acquire(catalog);
    bool ok = manifest_make(&generation->manifest, out, st);
    generation_release(generation);
    return ok;
}

struct catalog_snapshot *catalog_snapshot(struct catalog *catalog, struct status *st) {
    pthread_mutex_lock(&catalog->lock);
    struct generation *generation = catalog->newest;
    size_t heads = generation->manifest.logs.len;
    struct catalog_snapshot *snapshot =
        mem_array(1, sizeof *snapshot + heads * sizeof *snapshot->visible, st);
    if (snapshot) {
        generation->references++;
        snapshot->generation = generation;
        snapshot->fresh_as_of = catalog->fresh_as_of;
        for (size_t i = 0; i < heads; i++)
            snapshot->visible[i] = generation->heads[i]->visible;
    }
    pthread_mutex_unlock(&catalog->lock);
    return snapshot;
}

void catalog_snapshot_release(struct catalog_snapshot *snapshot) {
    if (snapshot)
        generation_release(snapshot->generation);
    mem_free(snapshot);
}

/* With the lock held. */
static struct head *head_for(struct catalog *catalog, const struct log_meta *log,
                             struct status *st) {
    if (catalog->entering && hash128_equal(&catalog->entering->id, &log->id))
        return head_retain(catalog->entering);
    for (size_t i = 0; catalog->newest && i < catalog->newest->manifest.logs.len; i++) {
        struct head *head = catalog->newest->heads[i];
        if (!hash128_equal(&head->id, &log->id))
            continue;
        if (!head_must_start_afresh(head))
            return head_retain(head);
        catalog->fresh_as_of = INT64_MIN;
    }
    return head_new(log->id, log->created, false, catalog->options.cache, st);
}

static bool has_copy_to_replace(const struct generation *generation) {
    for (size_t i = 0; i < generation->manifest.logs.len; i++)
        if (head_must_start_afresh(generation->heads[i]))
            return true;
    return false;
}

/* A manifest is adopted if it is newer, or to replace a copy that must start afresh. */
static bool is_worth_adopting(const struct generation *newest, const struct manifest *manifest) {
    return !newest || manifest->generation > newest->manifest.generation ||
           (manifest->generation == newest->manifest.generation && has_copy_to_replace(newest));
}

struct replacement {
    const struct manifest *old, *newer;
};

static bool was_replaced(const void *arg, const struct hash128 *id) {
    const struct replacement *r = arg;
    return manifest_has_block(r->old, id) && !manifest_has_block(r->newer, id);
}

static void note_replacement(struct cache *cache, const struct generation *old,
                             const struct manifest *manifest) {
    for (size_t i = 0; old && i < old->manifest.blocks.len; i++) {
        if (!manifest_has_block(manifest, &old->manifest.blocks.at[i].id)) {
            cache_forget_owners(cache, was_replaced,
                                &(struct replacement){&old->manifest, manifest});
            break;
        }
    }
}

/* With the lock held. */
static bool find_heads(struct catalog *catalog, struct generation *generation, struct status *st) {
    size_t count = generation->manifest.logs.len;
    generation->heads = mem_array(count, sizeof *generation->heads, st);
    if (!generation->heads)
        return false;
    for (size_t i = 0; i < count; i++) {
        generation->heads[i] = head_for(catalog, &generation->manifest.logs.at[i], st);
        if (!generation->heads[i])
            return false;
    }
    return true;
}

bool catalog_adopt(struct catalog *catalog, struct manifest *manifest, struct status *st) {
    struct generation *generation = mem_new(struct generation, st);
    if (!generation)
        return false;
    *generation = (struct generation){.manifest = *manifest, .catalog = catalog};
    *manifest = (struct manifest){0};

    pthread_mutex_lock(&catalog->lock);
    struct generation *old = catalog->newest;
    bool wanted = is_worth_adopting(old, &generation->manifest);
    bool adopted = wanted && find_heads(catalog, generation, st);
    if (adopted) {
        generation->references = 2; /* the catalog's, and ours */
        generation->older = old;
        catalog->newest = generation;
    }
    pthread_mutex_unlock(&catalog->lock);

    if (!adopted) {
        free_generation(generation);
        return !wanted;
    }
    note_replacement(catalog->options.cache, old, &generation->manifest);
    if (catalog->options.bucket)
        gauges_set(&generation->manifest);
    generation_release(old);
    generation_release(generation);
    return true;
}

/* Unless `always`, a manifest that is still the newest generation's is not fetched again. */
static bool read_if_changed(struct catalog *catalog, bool always, struct manifest *manifest,
                            bool *changed, struct status *st) {
    struct bucket *bucket = catalog->options.bucket;
    pthread_mutex_lock(&catalog->lock);
    int64_t known = catalog->newest->manifest.generation;
    if (!always && !has_copy_to_replace(catalog->newest))
        manifest->version = catalog->newest->manifest.version;
    pthread_mutex_unlock(&catalog->lock);

    bool ok = manifest_get_if_changed(bucket, manifest, changed, st);
    if (!ok && st->code == STATUS_NOT_FOUND)
        st->code = STATUS_DATA_LOSS;
    if (ok && *changed && manifest->generation < known)
        ok = status_fail(st, STATUS_DATA_LOSS,
                         "%s/" KEY_MANIFEST " has gone back from generation %lld to %lld; if the "
                         "store was restored or emptied, restart this process",
                         bucket_name(bucket), (long long)known, (long long)manifest->generation);
    health_note(&catalog->health, ok ? NULL : st);
    return ok;
}

bool catalog_read_manifest(void *catalog, struct manifest *manifest, struct status *st) {
    bool changed;
    return read_if_changed(catalog, true, manifest, &changed, st);
}

bool catalog_reload(struct catalog *catalog, struct status *st) {
    struct manifest manifest = {0};
    bool changed;
    bool ok = read_if_changed(catalog, false, &manifest, &changed, st) &&
              (!changed || catalog_adopt(catalog, &manifest, st));
    manifest_release(&manifest);
    return ok;
}

bool catalog_lists_log(struct catalog *catalog, const struct head *head) {
    struct status failure;
    if (!health_check(&catalog->health, &failure) && failure.code == STATUS_DATA_LOSS)
        return false;
    pthread_mutex_lock(&catalog->lock);
    bool listed = manifest_has_log(&catalog->newest->manifest, &head->id);
    pthread_mutex_unlock(&catalog->lock);
    return listed;
}

bool catalog_lists_block(struct catalog *catalog, const struct hash128 *id) {
    pthread_mutex_lock(&catalog->lock);
    bool listed = manifest_has_block(&catalog->newest->manifest, id);
    pthread_mutex_unlock(&catalog->lock);
    return listed;
}

static bool was_followed(struct head *head, const struct generation *followed) {
    if (head->own)
        return true;
    for (size_t i = 0; i < followed->manifest.logs.len; i++)
        if (followed->heads[i] == head)
            return !head_must_start_afresh(head);
    return false;
}

bool catalog_mark_fresh(struct catalog *catalog, const struct generation *followed,
                        int64_t moment) {
    bool fresh = true;
    pthread_mutex_lock(&catalog->lock);
    for (size_t i = 0; fresh && i < catalog->newest->manifest.logs.len; i++)
        fresh = was_followed(catalog->newest->heads[i], followed);
    if (fresh)
        catalog->fresh_as_of = moment;
    pthread_mutex_unlock(&catalog->lock);
    return fresh;
}

int64_t catalog_fresh_as_of(struct catalog *catalog) {
    pthread_mutex_lock(&catalog->lock);
    int64_t moment = catalog->fresh_as_of;
    pthread_mutex_unlock(&catalog->lock);
    return moment;
}

struct catalog *catalog_open(const struct catalog_options *options, struct status *st) {
    struct catalog *catalog = mem_new(struct catalog, st);
    if (!catalog)
        return NULL;
    *catalog = (struct catalog){.options = *options,
                                .garbage = garbage_new(options->grace, st),
                                .health = HEALTH_INIT,
                                .is_wish_open = true,
                                .is_checkpoint_due = true,
                                .commit_lock = PTHREAD_MUTEX_INITIALIZER,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .fresh_as_of = INT64_MIN};
    struct manifest manifest = {0};
    const struct policy *first = options->must_exist ? NULL : &options->first_policy;
    if (!catalog->garbage)
        goto fail;
    if (options->bucket && !options->is_blank &&
        !manifest_open(options->bucket, first, &manifest, st))
        goto fail;
    if (!options->bucket)
        manifest.policy = options->first_policy;
    if (!catalog_adopt(catalog, &manifest, st))
        goto fail;
    return catalog;
fail:
    manifest_release(&manifest);
    catalog_close(catalog);
    return NULL;
}

void catalog_close(struct catalog *catalog) {
    if (!catalog)
        return;
    generation_release(catalog->newest);
    limits_release(catalog->terms_wish.limits);
    garbage_free(catalog->garbage);
    mem_free(catalog);
}
