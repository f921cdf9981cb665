/* Whatever fails, and whenever: what was acknowledged is there exactly once, and the store opens.
 */
#include <errno.h>

#include "store/catalog/manifest_object.h"
#include "store/encoding/keys.h"
#include "test/support/memory_bucket.h"
#include "test/support/store_rig.h"

/* Also shows that nothing is left lying about, and that work goes on. */
static void reopen_and_check(struct fault_disk *disk, struct model *model) {
    struct rig rig;
    struct manifest manifest = {0};
    fault_disk_restart(disk);
    assert_ok(rig_open_disk(&rig, disk, ST));
    rig_check(&rig, model);
    assert_ok(model_push(model, rig.store, ST) && store_seal(rig.store, ST) &&
              store_tidy(rig.store, ST) && manifest_get(rig.bucket, KEY_MANIFEST, &manifest, ST));
    assert_int_equal(rig_count(&rig, "logs/"), rig_count_aside(&rig, true));
    assert_int_equal(rig_count(&rig, "blocks/"),
                     manifest.blocks.len + rig_count_aside(&rig, false));
    rig_undelete(&rig);
    model_settle(model, &rig.querier);
    manifest_release(&manifest);
    rig_close(&rig);
}

enum blow { FAILURE, POWER_CUT, KILL };

static void strike_at_every_change(enum blow blow) {
    uint64_t n = 1;
    for (bool struck = true; struck; n++) {
        struct fault_disk *disk = fault_disk_new(n);
        struct model *model = model_new(blow, CLOCK_HOUR);
        struct rig rig;
        if (blow == FAILURE)
            fault_disk_fail(disk, FAULT_ANY_CHANGE, n, n % 2 ? EIO : ENOSPC);
        else
            (blow == KILL ? fault_disk_kill : fault_disk_cut_power)(disk, n);
        bool worked = rig_open_disk(&rig, disk, ST) && rig_work(&rig, model, ST);
        struck = fault_disk_struck(disk);
        assert_ok(worked || (struck && ST->code == STATUS_UNAVAILABLE));
        rig_close(&rig);
        if (blow == KILL) { /* what a restarted process shows must outlast a power cut too */
            fault_disk_restart(disk);
            assert_ok(rig_open_disk(&rig, disk, ST) && store_tidy(rig.store, ST));
            model_settle(model, &rig.querier);
            rig_close(&rig);
        }
        if (blow != POWER_CUT)
            fault_disk_cut_power(disk, 0);
        reopen_and_check(disk, model);
        fault_disk_free(disk);
        free(model);
    }
    assert_in_range(n, 100, 1000);
}

TEST(each_write_sync_and_rename_may_fail) {
    strike_at_every_change(FAILURE);
}

TEST(power_may_be_cut_at_any_moment) {
    strike_at_every_change(POWER_CUT);
}

TEST(the_process_may_be_killed_at_any_moment) {
    strike_at_every_change(KILL);
}

/* With no seal to write it all anew from memory. */
TEST(a_log_goes_on_after_a_group_that_failed) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct fault_disk *disk = fault_disk_new(seed);
        struct model *model = model_new(seed, CLOCK_HOUR);
        struct rig rig;
        assert_ok(rig_open_disk(&rig, disk, ST) && model_push(model, rig.store, ST));
        fault_disk_fail(disk, seed % 2 ? FAULT_WRITE : FAULT_SYNC, 1, EIO);
        assert_fails(model_push(model, rig.store, ST), STATUS_UNAVAILABLE, "Input/output error");
        for (int i = 0; i < 4; i++)
            assert_ok(model_retry(model, rig.store, ST) && model_push(model, rig.store, ST));
        rig_check(&rig, model);
        rig_close(&rig);
        fault_disk_cut_power(disk, 0);
        reopen_and_check(disk, model);
        fault_disk_free(disk);
        free(model);
    }
}

static void await_ready(struct store *store) {
    for (int waits = 0; waits < 3000 && !store_ready(store, ST); waits++)
        clock_sleep(10 * CLOCK_MILLISECOND);
    assert_ok(store_ready(store, ST));
}

TEST(a_directory_turns_ready_again_after_a_failed_read_of_its_manifest) {
    struct fault_disk *disk = fault_disk_new(1);
    struct rig rig;
    struct store_options options = {.writes = true, .head_age = 20 * CLOCK_MILLISECOND};
    assert_ok(rig_open(&rig, fault_disk_open(disk, ST), options, ST));
    fault_disk_fail(disk, FAULT_READ, 1, EMFILE);
    assert_fails(store_seal(rig.store, ST), STATUS_UNAVAILABLE, "manifest: cannot open");
    await_ready(rig.store);
    rig_close(&rig);
    fault_disk_free(disk);
}

TEST(a_full_disk_refuses_pushes_serves_queries_and_recovers) {
    struct fault_disk *disk = fault_disk_new(1);
    struct model *model = model_new(1, CLOCK_HOUR);
    struct rig rig;
    struct store_options options = {
        .writes = true, .compacts = true, .head_age = 20 * CLOCK_MILLISECOND};
    assert_ok(rig_open_disk(&rig, disk, ST) && rig_work(&rig, model, ST));
    fault_disk_set_full(disk, true);
    assert_fails(model_push(model, rig.store, ST), STATUS_UNAVAILABLE, "No space left");
    rig_close(&rig);

    assert_ok(rig_open(&rig, fault_disk_open(disk, ST), options, ST));
    assert_fails(model_push(model, rig.store, ST), STATUS_UNAVAILABLE, "No space left");
    assert_fails(store_ready(rig.store, ST), STATUS_UNAVAILABLE, "No space left");
    rig_check(&rig, model);
    fault_disk_set_full(disk, false);
    await_ready(rig.store);
    assert_ok(model_push(model, rig.store, ST));
    rig_close(&rig);
    reopen_and_check(disk, model);
    fault_disk_free(disk);
    free(model);
}

TEST(each_allocation_may_fail_in_a_shared_bucket) {
    for (uint64_t n = 0, left = 0; !left; n++) {
        size_t before = mem_used();
        struct memory_objects *objects = memory_objects_new();
        struct model *model = model_new(2, CLOCK_MINUTE);
        struct rig writer, other = {0};
        struct store_options options = {RIG_MANUAL};
        mem_fail_nth(n);
        bool ok = rig_open(&writer, memory_bucket_open(objects), options, ST) &&
                  model_push(model, writer.store, ST) && store_seal(writer.store, ST) &&
                  model_push(model, writer.store, ST) && model_retry(model, writer.store, ST) &&
                  rig_open(&other, memory_bucket_open(objects), options, ST) &&
                  model_query(model, &other.querier, true, ST) && store_seal(other.store, ST) &&
                  store_compact(other.store, true, NULL, ST) &&
                  model_delete(model, other.store, ST);
        left = mem_fail_nth(0);
        assert_ok(ok || ST->code == STATUS_RESOURCE_EXHAUSTED);
        if (other.store) /* it carries on */
            rig_check(&other, model);
        rig_close(&writer);
        rig_close(&other);
        memory_objects_free(objects);
        free(model);
        assert_true(!n || mem_used() == before); /* the first round makes the metrics' series */
    }
}

/* What the test above does not reach: recovery, verifying, and retention's reserve. */
static bool recover_and_go_on(struct fault_disk *disk, struct model *model, struct status *st) {
    struct rig rig;
    struct verification verification = {.found = rig_fail_on_damage};
    bool ok = rig_open_disk(&rig, disk, st) && model_push(model, rig.store, st) &&
              store_seal(rig.store, st) && store_verify(rig.store, &verification, NULL, st) &&
              store_tidy(rig.store, st);
    rig_close(&rig);
    return ok;
}

/* Returns whether it got as far as the n-th allocation. */
static bool recover_without_allocation(uint64_t n) {
    struct fault_disk *disk = fault_disk_new(1);
    struct model *model = model_new(2, CLOCK_MINUTE);
    struct rig rig;
    assert_ok(rig_open_disk(&rig, disk, ST) && model_push(model, rig.store, ST));
    rig_close(&rig);
    mem_fail_nth(n);
    bool ok = recover_and_go_on(disk, model, ST), struck = !mem_fail_nth(0);
    assert_ok(ok || ST->code == STATUS_RESOURCE_EXHAUSTED);
    reopen_and_check(disk, model);
    fault_disk_free(disk);
    free(model);
    return struck;
}

TEST(each_allocation_may_fail_in_a_directory) {
    uint64_t n = rig_fail_allocations(recover_without_allocation, 1);
    assert_in_range(n, 100, 5000);
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_write_sync_and_rename_may_fail),
        cmocka_unit_test(power_may_be_cut_at_any_moment),
        cmocka_unit_test(the_process_may_be_killed_at_any_moment),
        cmocka_unit_test(a_log_goes_on_after_a_group_that_failed),
        cmocka_unit_test(a_directory_turns_ready_again_after_a_failed_read_of_its_manifest),
        cmocka_unit_test(a_full_disk_refuses_pushes_serves_queries_and_recovers),
        cmocka_unit_test(each_allocation_may_fail_in_a_shared_bucket),
        cmocka_unit_test(each_allocation_may_fail_in_a_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
