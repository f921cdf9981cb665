#include "pkg/sys/pool.h"

#include <stdatomic.h>

#include "pkg/base/clock.h"
#include "test/support/testing.h"

enum { CORES = 6, ITEMS = 60 };

struct tracking {
    atomic_uint calls[ITEMS], in_lane[CORES], lanes_seen, shared;
    size_t fails_from;
};

static bool track(void *arg, size_t i, unsigned lane, struct status *st) {
    struct tracking *t = arg;
    t->shared += t->in_lane[lane]++;
    t->lanes_seen |= 1U << lane;
    t->calls[i]++;
    clock_sleep(CLOCK_MILLISECOND); /* time for every thread to join in */
    t->in_lane[lane]--;
    return i < t->fails_from || status_fail(st, STATUS_DATA_LOSS, "item %zu.", i);
}

TEST(each_item_runs_once_in_a_lane_of_its_own_below_the_bound) {
    struct pool *pool = pool_new(CORES, ST);
    assert_ok(pool);
    for (unsigned lanes = 1; lanes <= CORES + 1; lanes++) {
        struct tracking t = {.fails_from = ITEMS};
        assert_ok(pool_for_lanes(pool, lanes, ITEMS, track, &t, ST));
        for (size_t i = 0; i < ITEMS; i++)
            assert_int_equal(t.calls[i], 1);
        assert_int_equal(t.shared, 0);
        assert_int_equal(t.lanes_seen >> (lanes < CORES ? lanes : CORES), 0);
    }
    pool_free(pool);
}

TEST(the_first_failure_is_reported_and_stops_the_rest) {
    struct pool *pool = pool_new(CORES, ST);
    assert_ok(pool);
    struct tracking t = {.fails_from = 7};
    assert_fails(pool_for(pool, ITEMS, track, &t, ST), STATUS_DATA_LOSS, "item 7.");
    assert_int_equal(t.calls[7 + CORES], 0);
    pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_item_runs_once_in_a_lane_of_its_own_below_the_bound),
        cmocka_unit_test(the_first_failure_is_reported_and_stops_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
