/* Commits, and deleting what they removed. */
#include "store/catalog/catalog.h"
#include "store/catalog/catalog_state.h"
#include "store/catalog/commit.h"
#include "store/catalog/manifest_object.h"
#include "store/encoding/id.h"

static bool commit_in_memory(struct catalog *catalog, const struct change *change,
                             struct status *st) {
    struct generation *current = catalog_acquire(catalog);
    struct manifest next = {0};
    bool ok =
        change_apply(change, &current->manifest, &next, st) && catalog_adopt(catalog, &next, st);
    manifest_release(&next);
    generation_release(current);
    return ok;
}

/* A checkpoint follows each change that a rebuild could not learn from the blocks and logs. One is
 * also written now and then anyway, since a newer checkpoint reveals more missing blocks. */
static bool calls_for_checkpoint(const struct change *change, int64_t generation) {
    enum { EVERY = 64 };
    return generation % EVERY == 0 || change->deletes || change_sets_retention(change) ||
           change->add_aside.len || change->remove_aside.len ||
           (change->remove.len && !change->add.len);
}

static bool commit_in_bucket(struct catalog *catalog, struct change *change, struct status *st) {
    struct commit commit = {catalog->options.bucket, change, catalog_read_manifest, catalog};
    struct manifest newest = {0};
    enum commit_outcome outcome = commit_run(&commit, &newest, st);
    bool ok = outcome == COMMIT_DONE;
    int64_t generation = newest.generation;
    if (ok) {
        garbage_add_removed(catalog->garbage, change, &newest);
        ok = catalog_adopt(catalog, &newest, st);
    }
    if (outcome == COMMIT_FAILED) {
        if (change->add_log)
            garbage_add(catalog->garbage, (struct garbage_item){change->add_log->id, true, 0});
        if (st->code == STATUS_ABORTED)
            (void)catalog_adopt(catalog, &newest, st); /* its failure replaces the status */
    } else { /* if it is in doubt, its blocks may be listed, so only a sweep may take them */
        if (calls_for_checkpoint(change, generation))
            catalog->is_checkpoint_due = true;
        change->add.len = change->add_aside.len = 0;
    }
    manifest_release(&newest);
    return ok;
}

bool catalog_commit(struct catalog *catalog, struct change *change, struct status *st) {
    pthread_mutex_lock(&catalog->commit_lock);
    bool ok = catalog->options.bucket ? commit_in_bucket(catalog, change, st)
                                      : commit_in_memory(catalog, change, st);
    pthread_mutex_unlock(&catalog->commit_lock);
    return ok;
}

/* This is safe even for a block that was listed after all, as take_deletable passes over those. */
void catalog_abandon(struct catalog *catalog, struct change *change) {
    for (size_t i = 0; i < change->add.len; i++)
        garbage_add(catalog->garbage, (struct garbage_item){.id = change->add.at[i].id});
    for (size_t i = 0; i < change->add_aside.len; i++)
        garbage_add(catalog->garbage, (struct garbage_item){.id = change->add_aside.at[i].meta.id});
    change_release(change);
}

bool catalog_checkpoint(struct catalog *catalog, struct status *st) {
    pthread_mutex_lock(&catalog->commit_lock);
    struct generation *generation = catalog_acquire(catalog);
    bool ok = !catalog->is_checkpoint_due ||
              manifest_put_checkpoint(catalog->options.bucket, &generation->manifest, st);
    catalog->is_checkpoint_due = !ok;
    generation_release(generation);
    pthread_mutex_unlock(&catalog->commit_lock);
    return ok;
}

static void set_entering(struct catalog *catalog, struct head *head) {
    pthread_mutex_lock(&catalog->lock);
    catalog->entering = head;
    pthread_mutex_unlock(&catalog->lock);
}

struct head *catalog_new_head(struct catalog *catalog, struct status *st) {
    pthread_mutex_lock(&catalog->lock);
    struct hash128 id = id_new(catalog->newest->manifest.generation);
    pthread_mutex_unlock(&catalog->lock);
    return head_new(id, clock_unix(), true, catalog->options.cache, st);
}

void catalog_abandon_log(struct catalog *catalog, const struct head *head) {
    garbage_add(catalog->garbage, (struct garbage_item){head->id, true, 0});
}

/* Any thread may be the first to read the manifest that lists it, and must not make a copy. */
bool catalog_add_head(struct catalog *catalog, struct head *head, struct status *st) {
    struct log_meta log = {head->id, head->created};
    set_entering(catalog, head);
    bool ok =
        catalog_commit(catalog, &(struct change){id_generation(&head->id), .add_log = &log}, st);
    set_entering(catalog, NULL);
    return ok;
}

/* A restore can list an item again. So nothing is taken while the manifest cannot be read, and an
 * item that is listed leaves the garbage unharmed. */
static bool take_deletable(struct catalog *catalog, struct garbage_item *out) {
    struct status failure;
    bool found = false;
    pthread_mutex_lock(&catalog->lock);
    const struct generation *oldest = catalog->newest;
    while (oldest->older)
        oldest = oldest->older;
    while (!found && health_check(&catalog->health, &failure) &&
           garbage_take(catalog->garbage, oldest->manifest.generation, out))
        found = !manifest_mentions(&catalog->newest->manifest, &out->id);
    pthread_mutex_unlock(&catalog->lock);
    return found;
}

bool catalog_empty_garbage(struct catalog *catalog, struct status *st) {
    struct bucket *bucket = catalog->options.bucket;
    if (catalog_is_shared(catalog) && garbage_has_due(catalog->garbage) &&
        !catalog_reload(catalog, st))
        return false;
    for (struct garbage_item item; take_deletable(catalog, &item);) {
        if (!garbage_delete(bucket, item, st)) {
            garbage_add(catalog->garbage, item);
            return false;
        }
    }
    return true;
}
