/* A service with more series and rows than memory takes at once. */
#include "store/read/block_partition.h"
#include "test/support/shared_rig.h"
#include "test/support/store_bulk.h"

static size_t count_partitions(const struct rig *rig) {
    struct slices slices = {0};
    assert_ok(block_partitions(store_catalog(rig->store), rig_generation(rig)->manifest.blocks.at,
                               &select_everything, TIME_RANGE_ALL, &slices, ST));
    size_t count = slices.len;
    slices_release(&slices);
    return count;
}

/* Pushes `times` rows to each of `pods` series, and returns how many partitions they became. */
static size_t seal_within(size_t limit, uint32_t pods, int64_t times) {
    struct memory_objects *objects = memory_objects_new();
    struct rig rig;
    rig_join(&rig, objects, 0);
    uint64_t digest = 0;
    struct bulk bulk = {.stacks = 3, .pods = pods};
    for (; bulk.time < times; bulk.time++, bulk.first_stack = (uint32_t)bulk.time % 7)
        digest += bulk_push(rig.store, bulk);
    mem_set_limit(limit);
    bool ok = store_seal(rig.store, ST);
    mem_set_limit(0);
    assert_ok(ok);
    size_t count = count_partitions(&rig);

    (void)bulk_push(rig.store, (struct bulk){.stacks = 3, .pods = pods}); /* a retry */
    bulk_check(&rig.querier, digest);
    struct verification verification = {.found = rig_fail_on_damage};
    assert_ok(store_verify(rig.store, &verification, NULL, ST));
    rig_close(&rig);
    memory_objects_free(objects);
    return count;
}

TEST(too_many_series_or_rows_become_several_partitions_with_the_same_answers) {
    enum { LIMIT = 16 << 20 };
    assert_in_range(seal_within(LIMIT, 10000, 1), 2, 10);
    assert_in_range(seal_within(LIMIT, 30, 500), 2, 10);
    assert_int_equal(seal_within(LIMIT, 100, 10), 1);
    assert_int_equal(seal_within(0, 10000, 1), 1);
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_many_series_or_rows_become_several_partitions_with_the_same_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
