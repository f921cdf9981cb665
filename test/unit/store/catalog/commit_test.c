/* A commit that loses a race must not take the winner's change for its own. */
#include "store/catalog/commit.h"

#include "store/catalog/manifest_object.h"
#include "store/encoding/id.h"
#include "store/encoding/keys.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

struct race {
    struct bucket *bucket;
    const struct change *rival; /* is committed right after the next read */
};

static bool read_and_be_overtaken(void *arg, struct manifest *out, struct status *st) {
    struct race *race = arg;
    struct manifest next = {0};
    bool ok = manifest_get(race->bucket, KEY_MANIFEST, out, st);
    if (race->rival)
        assert_ok(
            change_apply(race->rival, out, &next, ST) &&
            bucket_put(race->bucket, KEY_MANIFEST, buf_view(&next.bytes), &out->version, NULL, ST));
    race->rival = NULL;
    manifest_release(&next);
    return ok;
}

/* The store begins as `start`. Release *newest. */
static enum commit_outcome lose_a_race(struct manifest start, struct change ours,
                                       struct change rival, struct manifest *newest) {
    struct memory_objects *objects = memory_objects_new();
    struct race race = {memory_bucket_open(objects), &rival};
    struct manifest first = {0};
    assert_ok(manifest_make(&start, &first, ST) &&
              bucket_put(race.bucket, KEY_MANIFEST, buf_view(&first.bytes), NULL, NULL, ST));
    struct commit commit = {race.bucket, &ours, read_and_be_overtaken, &race};
    enum commit_outcome outcome = commit_run(&commit, newest, ST);
    manifest_release(&first);
    bucket_close(race.bucket);
    memory_objects_free(objects);
    return outcome;
}

#define ONE(item) \
    { .at = &(item), .len = 1 }

TEST(a_deletion_is_not_done_because_a_sweep_set_its_new_block_aside) {
    static const enum aside_reason reasons[] = {ASIDE_EXPIRED, ASIDE_UNLISTED};
    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        struct aside rewritten = {{.id = id_new(1)}, .reason = reasons[i]};
        struct aside stray = {rewritten.meta, ASIDE_UNLISTED, .form = ASIDE_BARE_BLOCK};
        struct change deletion = {1, .add_aside = ONE(rewritten), .deletes = true};
        struct change sweep = {1, .add_aside = ONE(stray), .advance_epoch = true};
        struct manifest newest;
        assert_int_equal(lose_a_race((struct manifest){.generation = 1}, deletion, sweep, &newest),
                         COMMIT_FAILED);
        assert_int_equal(ST->code, STATUS_ABORTED);
        manifest_release(&newest);
    }
}

TEST(a_waiting_block_reaches_the_quarantine_after_any_other_commit) {
    struct aside waiting = {{.id = id_new(1)}, .reason = ASIDE_WAITING};
    struct aside damaged = {waiting.meta, .reason = ASIDE_DAMAGED};
    struct manifest start = {.generation = 1, .asides = ONE(waiting)}, newest;
    struct change ours = {1, .add_aside = ONE(damaged), .remove_aside = ONE(waiting)};
    assert_int_equal(lose_a_race(start, ours, (struct change){0}, &newest), COMMIT_DONE);
    assert_int_equal(newest.asides.at[0].reason, ASIDE_DAMAGED);
    manifest_release(&newest);
}

TEST(a_retention_is_not_set_because_another_process_expired_the_same_block) {
    struct aside expired = {{.id = id_new(1)}, .reason = ASIDE_EXPIRED};
    struct manifest start = {.generation = 1, .blocks = ONE(expired.meta)}, newest;
    struct change expiry = {1, .remove = ONE(expired.meta), .add_aside = ONE(expired)};
    struct change with_policy = expiry, with_terms = expiry;
    with_policy.policy = &(struct policy){.age = CLOCK_DAY};
    with_terms.terms = STR("TERMS\0\0\0\1checksum");
    assert_int_equal(lose_a_race(start, with_policy, expiry, &newest), COMMIT_FAILED);
    manifest_release(&newest);
    assert_int_equal(lose_a_race(start, with_terms, expiry, &newest), COMMIT_FAILED);
    manifest_release(&newest);
}

TEST(two_blocks_are_not_back_because_another_process_brought_one_back) {
    struct block_meta blocks[] = {{.id = id_new(1)}, {.id = id_new(1)}};
    struct aside trash[] = {{.meta = blocks[0]}, {.meta = blocks[1]}};
    struct manifest start = {.generation = 1, .asides = {trash, 2, 2}}, newest;
    struct change one = {1, .add = ONE(blocks[0]), .remove_aside = ONE(trash[0])};
    struct change both = {1, .add = {blocks, 2, 2}, .remove_aside = start.asides};
    assert_int_equal(lose_a_race(start, both, one, &newest), COMMIT_FAILED);
    manifest_release(&newest);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deletion_is_not_done_because_a_sweep_set_its_new_block_aside),
        cmocka_unit_test(a_waiting_block_reaches_the_quarantine_after_any_other_commit),
        cmocka_unit_test(a_retention_is_not_set_because_another_process_expired_the_same_block),
        cmocka_unit_test(two_blocks_are_not_back_because_another_process_brought_one_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
