/* A query that is stopped while it catches up with the logs, which it does for all queries. */
#include "pkg/base/cancel.h"
#include "test/support/memory_bucket.h"
#include "test/support/store_rig.h"

struct race {
    struct store *store;
    struct cancel cancel;
    int requests_left;
    pthread_t waiter;
    bool waiter_succeeded;
};

static bool take_snapshot(struct store *store, struct status *st) {
    struct source *source = store_source(store);
    struct snapshot *snapshot = source->ops->snapshot(source, true, st);
    if (snapshot)
        snapshot_release(snapshot);
    return snapshot != NULL;
}

static void *wait_patiently(void *arg) {
    struct race *race = arg;
    race->waiter_succeeded = take_snapshot(race->store, ST);
    return NULL;
}

static void stop_with_another_waiting(void *arg, const char *operation, const char *key) {
    (void)operation, (void)key;
    struct race *race = arg;
    if (!cancel_current() || --race->requests_left)
        return;
    assert_int_equal(pthread_create(&race->waiter, NULL, wait_patiently, race), 0);
    clock_sleep(5 * CLOCK_MILLISECOND); /* for it to arrive */
    cancel_raise(&race->cancel);
}

/* False if the query had made all its requests by then. */
static bool stop_at(int request, struct memory_objects *objects, struct model *model) {
    struct rig querier;
    assert_ok(rig_open(&querier, memory_bucket_open(objects),
                       (struct store_options){.manual = true}, ST));
    struct race race = {.store = querier.store, .requests_left = request};
    memory_bucket_set_hook(querier.bucket, stop_with_another_waiting, &race);
    cancel_set_current(&race.cancel);
    bool finished = take_snapshot(querier.store, ST);
    cancel_set_current(NULL);
    assert_true(finished || test_status.code == STATUS_CANCELLED);
    if (race.cancel.raised) {
        assert_int_equal(pthread_join(race.waiter, NULL), 0);
        assert_true(race.waiter_succeeded);
    }
    assert_ok(store_ready(querier.store, ST));
    rig_check(&querier, model);
    rig_close(&querier);
    return !finished;
}

TEST(a_query_that_stops_at_any_request_fails_no_other_and_spoils_no_copy) {
    struct memory_objects *objects = memory_objects_new();
    struct model *model = model_new(1, 20 * CLOCK_MINUTE);
    struct rig writer;
    assert_ok(
        rig_open(&writer, memory_bucket_open(objects), (struct store_options){RIG_MANUAL}, ST));
    for (int i = 0; i < 40; i++)
        assert_ok(model_push(model, writer.store, ST));
    int request = 1;
    while (stop_at(request, objects, model))
        request++;
    assert_true(request > 5);
    rig_close(&writer);
    memory_objects_free(objects);
    free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_query_that_stops_at_any_request_fails_no_other_and_spoils_no_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
