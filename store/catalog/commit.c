#include "store/catalog/commit.h"

#include "pkg/sys/pool.h"
#include "store/encoding/keys.h"

enum { MOST_RACES = 40, MOST_FAILURES = 2 };

static bool has_aside(const struct manifest *manifest, const struct aside *aside) {
    const struct aside *found = manifest_find_aside(manifest, &aside->meta.id);
    return found && found->reason == aside->reason && found->form == aside->form;
}

static bool has_any_addition(const struct manifest *manifest, const struct change *change) {
    for (size_t i = 0; i < change->add.len; i++)
        if (manifest_has_block(manifest, &change->add.at[i].id))
            return true;
    for (size_t i = 0; i < change->add_aside.len; i++)
        if (has_aside(manifest, &change->add_aside.at[i]))
            return true;
    return false;
}

/* Whether the manifest still has something that the change removes, or lacks what it sets. */
static bool is_any_part_undone(const struct manifest *manifest, const struct change *change) {
    if (change->remove_log && manifest_has_log(manifest, change->remove_log))
        return true;
    for (size_t i = 0; i < change->remove.len; i++)
        if (manifest_has_block(manifest, &change->remove.at[i].id))
            return true;
    for (size_t i = 0; i < change->remove_aside.len; i++)
        if (has_aside(manifest, &change->remove_aside.at[i]))
            return true;
    return (change->policy && !policy_equal(*change->policy, manifest->policy)) ||
           (change->terms.len && !str_equal(change->terms, manifest->encoded_terms));
}

/* Whether a write whose outcome was unknown did happen. An addition alone does not prove that,
 * since another process may have moved the same block into or out of the trash. With nothing added
 * there is no telling our removal from another process's, unless there is no other. */
static bool took_effect(const struct commit *commit, const struct manifest *manifest) {
    const struct change *change = commit->change;
    if (change->add_log)
        return manifest_has_log(manifest, &change->add_log->id);
    if (change->add.len || change->add_aside.len)
        return has_any_addition(manifest, change) && !is_any_part_undone(manifest, change);
    return !bucket_is_shared(commit->bucket) && !change_is_possible(change, manifest);
}

static void back_off(int races) {
    uint32_t random;
    hash_random(&random, sizeof random);
    pool_wait_begin();
    clock_sleep(random % (CLOCK_MILLISECOND << (races < 8 ? races : 8)));
    pool_wait_end();
}

static enum commit_outcome failed(bool in_doubt) {
    return in_doubt ? COMMIT_IN_DOUBT : COMMIT_FAILED;
}

static enum commit_outcome swap(const struct commit *commit, struct manifest *current,
                                struct manifest *next, struct status *st) {
    static const struct change nothing;
    struct status failure = {0}; /* of the latest write */
    for (int races = 0, failures = 0;;) {
        bool has_written = races || failures;
        manifest_release(current);
        manifest_release(next);
        if (!commit->read(commit->arg, current, st))
            return failed(has_written);

        bool done = has_written && took_effect(commit, current);
        if (!done && !change_is_possible(commit->change, current)) {
            /* Blocks of ours may have been listed and replaced since. They must not be added again,
             * but then their inputs are gone, and nothing can add them. */
            status_set(st, STATUS_ABORTED, "another commit came first");
            return COMMIT_FAILED;
        }
        if (failures == MOST_FAILURES || races == MOST_RACES) {
            status_set(st, STATUS_UNAVAILABLE, "%s", failure.message);
            return failed(done || bucket_is_shared(commit->bucket));
        }

        /* A write that took effect is followed by one more, with no change, since in a directory
         * what can be read is not yet durable if its sync failed. */
        if (!change_apply(done ? &nothing : commit->change, current, next, st))
            return failed(has_written);
        if (bucket_put(commit->bucket, KEY_MANIFEST, buf_view(&next->bytes), &current->version,
                       &next->version, &failure))
            return COMMIT_DONE;
        if (failure.code == STATUS_FAILED_PRECONDITION)
            back_off(++races);
        else
            failures++;
    }
}

enum commit_outcome commit_run(const struct commit *commit, struct manifest *newest,
                               struct status *st) {
    struct manifest current = {0}, next = {0};
    enum commit_outcome outcome = swap(commit, &current, &next, st);
    *newest = outcome == COMMIT_DONE ? next : current;
    manifest_release(outcome == COMMIT_DONE ? &current : &next);
    return outcome;
}
