/* Expiring, undeleting and rebuilding, with a fault at every step. */
#include <errno.h>
#include <stdlib.h>

#include "store/encoding/id.h"
#include "test/support/shared_rig.h"

struct place { /* one of the two */
    struct fault_disk *disk;
    struct memory_objects *objects;
    struct bucket *bucket; /* which stays open, so that a planned fault outlasts a store */
};

static void open_place(struct place *place) {
    place->bucket =
        place->disk ? fault_disk_open(place->disk, ST) : memory_bucket_open(place->objects);
    assert_ok(place->bucket);
}

/* Blocks of several days, some merged from others, and an open log. */
static struct model *fill(struct place *place) {
    struct model *model = model_new(4, 6 * CLOCK_HOUR);
    struct rig rig;
    open_place(place);
    assert_ok(rig_open(&rig, place->bucket, (struct store_options){RIG_MANUAL}, ST));
    for (int i = 0; i < 3; i++)
        assert_ok(model_push(model, rig.store, ST) && store_seal(rig.store, ST));
    assert_ok(store_compact(rig.store, true, NULL, ST) && model_push(model, rig.store, ST));
    store_close(rig.store);
    return model;
}

static bool rebuild(struct bucket *bucket, struct status *st) {
    struct rebuilding job = {.recovery.found = rig_fail_on_damage};
    return rebuild_manifest(bucket, &job, NULL, st);
}

/* All expires, some is pushed again and some deleted, and the manifest is lost on the way back. */
static bool suffer(struct bucket *bucket, struct model *model, struct status *st) {
    struct store_options options = {RIG_MANUAL, .bucket = bucket,
                                    .retention = {.has_age = true, .policy.age = CLOCK_DAY}};
    struct store *store = store_open(&options, st);
    bool ok = store && store_tidy(store, st) && model_retry(model, store, st) &&
              model_delete(model, store, st) && model_retry(model, store, st) &&
              store_seal(store, st);
    store_close(store);
    if (!ok || !bucket_delete(bucket, KEY_MANIFEST, st) || !rebuild(bucket, st))
        return false;
    options.retention.has_age = false;
    struct recovery recovery = {.found = rig_fail_on_damage};
    store = store_open(&options, st);
    ok = store && store_undelete(store, &(struct policy_wish){0}, &recovery, NULL, st);
    assert_true(!ok || !recovery.policy.age);
    store_close(store);
    return ok;
}

static void cure_and_check(struct place *place, struct model *model) {
    struct store_options options = {RIG_MANUAL, .retention.has_age = true};
    struct rig rig;
    bucket_close(place->bucket);
    if (place->disk)
        fault_disk_restart(place->disk);
    open_place(place);
    if (!rig_open(&rig, place->bucket, options, ST)) {
        assert_fails(false, STATUS_DATA_LOSS, "manifest is missing");
        assert_ok(rebuild(place->bucket, ST) && rig_open(&rig, place->bucket, options, ST));
    }
    rig_undelete(&rig);
    rig_check(&rig, model);
    rig_close(&rig);
    if (place->disk)
        fault_disk_free(place->disk);
    else
        memory_objects_free(place->objects);
    free(model);
}

TEST(a_disk_may_fail_or_lose_power_at_any_change) {
    for (int cuts_power = 0; cuts_power < 2; cuts_power++) {
        uint64_t n = 1;
        for (bool struck = true; struck; n++) {
            struct place place = {.disk = fault_disk_new(n)};
            struct model *model = fill(&place);
            if (cuts_power)
                fault_disk_cut_power(place.disk, n);
            else
                fault_disk_fail(place.disk, FAULT_ANY_CHANGE, n, EIO);
            bool ok = suffer(place.bucket, model, ST);
            struck = fault_disk_struck(place.disk);
            assert_ok(ok || (struck && ST->code == STATUS_UNAVAILABLE));
            cure_and_check(&place, model);
        }
        assert_in_range(n, 50, 1000);
    }
}

TEST(any_request_may_fail_before_or_after_it_takes_effect) {
    for (enum memory_fault fault = MEMORY_FAIL_BEFORE; fault <= MEMORY_DIE_AFTER; fault++) {
        uint64_t n = 1;
        for (bool struck = true; struck; n += 2) {
            struct place place = {.objects = memory_objects_new()};
            struct model *model = fill(&place);
            memory_bucket_fail(place.bucket, n + fault % 2, fault);
            bool ok = suffer(place.bucket, model, ST);
            struck = memory_bucket_struck(place.bucket);
            assert_ok(ok || struck);
            cure_and_check(&place, model);
        }
        assert_in_range(n, 50, 1000);
    }
}

/* Returns whether it got as far as the n-th allocation. */
static bool suffer_without_allocation(uint64_t n) {
    struct place place = {.objects = memory_objects_new()};
    struct model *model = fill(&place);
    mem_fail_nth(n);
    bool ok = suffer(place.bucket, model, ST), struck = !mem_fail_nth(0);
    assert_ok(ok || ST->code == STATUS_RESOURCE_EXHAUSTED);
    cure_and_check(&place, model);
    return struck;
}

TEST(allocations_may_fail) {
    uint64_t n = rig_fail_allocations(suffer_without_allocation, 7);
    assert_in_range(n, 1000, 100000);
}

static void apply(struct manifest *manifest, struct change change) {
    struct manifest next = {0};
    assert_ok(change_apply(&change, manifest, &next, ST));
    manifest_release(manifest);
    *manifest = next;
}

TEST(time_that_two_compactors_saw_pass_counts_once_and_not_for_what_came_later) {
    struct manifest manifest = {0};
    struct change hour = {.waited = CLOCK_HOUR};
    apply(&manifest, hour);
    apply(&manifest, hour);
    assert_int_equal(manifest.clock, CLOCK_HOUR);

    struct change week = {.clock = manifest.clock, .waited = 7 * CLOCK_DAY};
    struct aside stray = {{.id = id_new(1)}, ASIDE_UNLISTED, ASIDE_LOG, 0};
    apply(&manifest, (struct change){.add_aside = {.at = &stray, .len = 1}});
    apply(&manifest, week);
    assert_int_equal(manifest.asides.at[0].since, manifest.clock);
    manifest_release(&manifest);
}

static void set_age(struct manifest *manifest, int64_t age) {
    apply(manifest, (struct change){.policy = &(struct policy){.age = age}});
}

static void expire(struct manifest *manifest, int64_t time) {
    struct aside block = {{.id = id_new(1), .times = {time, time}}, .reason = ASIDE_EXPIRED};
    apply(manifest, (struct change){.add_aside = {.at = &block, .len = 1}});
}

TEST(a_shortening_is_remembered_across_a_second_one_and_is_not_blamed_for_routine) {
    struct manifest manifest = {0};
    set_age(&manifest, 90 * CLOCK_DAY);
    expire(&manifest, clock_unix() - 89 * CLOCK_DAY); /* as it would a day later */
    assert_int_equal(manifest_age_before_cut(&manifest, 90 * CLOCK_DAY), 90 * CLOCK_DAY);

    set_age(&manifest, 3 * CLOCK_MINUTE);
    expire(&manifest, clock_unix() - CLOCK_DAY);
    set_age(&manifest, CLOCK_MINUTE);
    assert_int_equal(manifest_age_before_cut(&manifest, CLOCK_MINUTE), 90 * CLOCK_DAY);
    manifest_release(&manifest);
}

TEST(an_id_tells_its_generation_and_a_random_one_does_not) {
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        int64_t generation = (int64_t)(hash_next(&seed) >> (24 + i % 40));
        struct hash128 id = id_new(generation);
        assert_int_equal(id_generation(&id), generation);
        uint64_t random[] = {hash_next(&seed), hash_next(&seed)};
        memcpy(&id, random, sizeof id);
        assert_int_equal(id_generation(&id), 0);
    }
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_disk_may_fail_or_lose_power_at_any_change),
        cmocka_unit_test(any_request_may_fail_before_or_after_it_takes_effect),
        cmocka_unit_test(allocations_may_fail),
        cmocka_unit_test(time_that_two_compactors_saw_pass_counts_once_and_not_for_what_came_later),
        cmocka_unit_test(
            a_shortening_is_remembered_across_a_second_one_and_is_not_blamed_for_routine),
        cmocka_unit_test(an_id_tells_its_generation_and_a_random_one_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
