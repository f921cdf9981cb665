/* Replacing the manifest, by compare and swap. */
#include "store/encoding/keys.h"
#include "store/internal.h"

enum { MOST_RACES = 40, MOST_FAILURES = 2 };

/* Whether a write whose outcome was unknown did happen. With nothing added there is no telling our
 * removal from another process's, unless there is no other. */
static bool took_effect(const struct store *store, const struct change *change,
                        const struct manifest *manifest) {
    if (change->add_log)
        return manifest_has_log(manifest, &change->add_log->id);
    for (size_t i = 0; i < change->add.len; i++)
        if (manifest_has_block(manifest, &change->add.at[i].id))
            return true;
    return !change->add.len && !store_is_shared(store) && !change_is_possible(change, manifest);
}

static void back_off(int races) {
    uint32_t random;
    hash_random(&random, sizeof random);
    pool_wait_begin();
    clock_sleep(random % (CLOCK_MILLISECOND << (races < 8 ? races : 8)));
    pool_wait_end();
}

/* One commit in progress. */
struct attempt {
    const struct change *change;
    int races, failures;
    bool in_doubt; /* a write of ours may have happened, or may yet */
    struct status failure;
};

enum outcome { COMMITTED, TRY_AGAIN, GAVE_UP };

/* An earlier write that took effect is followed by one more, with no change, since in a directory
 * what can be read is not yet durable if its sync failed. */
static enum outcome write_next(struct store *store, struct attempt *a, struct manifest *current,
                               struct manifest *next, struct status *st) {
    static const struct change nothing;
    struct bucket *bucket = store->options.bucket;
    if (!catalog_get_manifest(store, current, st))
        return GAVE_UP;
    bool done = a->in_doubt && took_effect(store, a->change, current);
    if (!done && !change_is_possible(a->change, current)) {
        /* Blocks of ours may have been listed and replaced since. They must not be added again,
         * but then their inputs are gone, and nothing can add them. */
        a->in_doubt = false;
        if (catalog_adopt(store, current, st))
            status_set(st, STATUS_ABORTED, "another commit came first");
        return GAVE_UP;
    }
    if (a->failures == MOST_FAILURES || a->races == MOST_RACES) {
        a->in_doubt = done || store_is_shared(store);
        status_set(st, STATUS_UNAVAILABLE, "%s", a->failure.message);
        return GAVE_UP;
    }
    if (!manifest_apply(current, done ? &nothing : a->change, next, st))
        return GAVE_UP;
    if (bucket_put(bucket, KEY_MANIFEST, buf_view(&next->bytes), &current->version, NULL,
                   &a->failure))
        return COMMITTED;
    a->in_doubt = true;
    if (a->failure.code == STATUS_FAILED_PRECONDITION)
        back_off(++a->races);
    else
        a->failures++;
    return TRY_AGAIN;
}

static bool commit_in_memory(struct store *store, const struct change *change, struct status *st) {
    struct catalog *catalog = catalog_acquire(store);
    struct manifest next = {0};
    bool ok =
        manifest_apply(&catalog->manifest, change, &next, st) && catalog_adopt(store, &next, st);
    manifest_release(&next);
    catalog_release(store, catalog);
    return ok;
}

static bool commit_in_bucket(struct store *store, struct change *change, struct status *st) {
    struct attempt attempt = {.change = change};
    struct manifest current = {0}, next = {0};
    enum outcome outcome;
    do {
        manifest_release(&current);
        manifest_release(&next);
        outcome = write_next(store, &attempt, &current, &next, st);
    } while (outcome == TRY_AGAIN);

    if (outcome == COMMITTED) {
        trash_blocks(store, &change->remove, next.generation);
        if (change->remove_log)
            trash_log(store, change->remove_log, next.generation);
    } else if (!attempt.in_doubt && change->add_log) {
        trash_log(store, &change->add_log->id, 0);
    }
    if (outcome == COMMITTED || attempt.in_doubt) /* what is in doubt is left to the sweeper */
        change->add.len = 0;
    bool ok = outcome == COMMITTED && catalog_adopt(store, &next, st);
    manifest_release(&current);
    manifest_release(&next);
    return ok;
}

bool commit_change(struct store *store, struct change *change, struct status *st) {
    pthread_mutex_lock(&store->commit_lock);
    bool ok = store->options.bucket ? commit_in_bucket(store, change, st)
                                    : commit_in_memory(store, change, st);
    pthread_mutex_unlock(&store->commit_lock);
    return ok;
}
