#include "pkg/rpc/dispatch/scheduler.h"

#include <semaphore.h>

#include "test/support/testing.h"

enum { SLOTS = 4, SLOTS_PER_TENANT = 3, MAX_QUEUED = 6 }; /* on one core */

/* Runs until it is let go. */
struct held {
    struct job job;
    struct cancel cancel;
    sem_t started, go, finished;
    struct status outcome;
};

static struct pool *pool;
static struct scheduler *scheduler;
static struct held jobs[32];
static size_t job_count;
static unsigned most_threads; /* of the jobs that are submitted next */

static void run(struct job *job) {
    struct held *held = (struct held *)job;
    sem_post(&held->started);
    sem_wait(&held->go);
}

static void finish(struct job *job, const struct status *refusal) {
    struct held *held = (struct held *)job;
    if (refusal)
        held->outcome = *refusal;
    sem_post(&held->finished);
}

/* Gives the first. */
static struct held *submit(enum lane_id lane, const char *tenant, size_t count) {
    for (struct held *held = &jobs[job_count]; held < &jobs[job_count + count]; held++) {
        *held = (struct held){.job = {.lane = lane,
                                      .tenant = str_from(tenant),
                                      .cancel = &held->cancel,
                                      .most_threads = most_threads,
                                      .run = run,
                                      .finish = finish}};
        sem_init(&held->started, 0, 0);
        sem_init(&held->go, 0, 0);
        sem_init(&held->finished, 0, 0);
        scheduler_submit(scheduler, &held->job);
    }
    job_count += count;
    return &jobs[job_count - count];
}

static void await(sem_t *event) {
    struct timespec end = {.tv_sec = time(NULL) + 60};
    assert_int_equal(sem_timedwait(event, &end), 0);
}

static int set_up(void **state) {
    (void)state;
    job_count = most_threads = 0;
    assert_ok(pool = pool_new(1, ST));
    assert_ok(scheduler = scheduler_new(pool, MAX_QUEUED, true, ST));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    for (size_t i = 0; i < job_count; i++)
        sem_post(&jobs[i].go);
    scheduler_free(scheduler);
    pool_free(pool);
    return 0;
}

TEST(a_flooding_tenant_leaves_a_slot_and_loses_its_own_jobs) {
    struct held *flood = submit(LANE_QUERY, "loud", SLOTS_PER_TENANT + MAX_QUEUED + 1);
    struct held *last = &flood[SLOTS_PER_TENANT + MAX_QUEUED];
    assert_int_equal(last->outcome.code, STATUS_RESOURCE_EXHAUSTED);
    assert_non_null(strstr(last->outcome.message, "--max-queued"));
    assert_int_equal(last[-1].outcome.code, STATUS_OK);

    struct held *quiet = submit(LANE_QUERY, "quiet", 2);
    await(&quiet[0].started);
    assert_int_equal(quiet[1].outcome.code, STATUS_OK);
    assert_int_equal(last[-1].outcome.code, STATUS_RESOURCE_EXHAUSTED);

    sem_post(&flood[0].go); /* its slot goes past all that "loud" has waiting */
    await(&quiet[1].started);
    assert_int_not_equal(sem_trywait(&flood[SLOTS_PER_TENANT].started), 0);
}

TEST(queries_do_not_hold_up_writes_or_probes) {
    (void)submit(LANE_QUERY, "a", SLOTS + MAX_QUEUED);
    (void)submit(LANE_QUERY, "b", SLOTS + MAX_QUEUED);
    await(&submit(LANE_WRITE, "a", 1)->started);
    await(&submit(LANE_OTHER, "", 1)->started);
}

TEST(waiting_jobs_end_when_cancelled_or_late) {
    struct held *waiting = &submit(LANE_QUERY, "a", SLOTS_PER_TENANT + 3)[SLOTS_PER_TENANT];
    cancel_raise(&waiting[0].cancel);
    waiting[2].cancel.deadline = 1;
    scheduler_sweep(scheduler);
    assert_int_equal(waiting[0].outcome.code, STATUS_CANCELLED);
    assert_int_equal(waiting[2].outcome.code, STATUS_DEADLINE_EXCEEDED);
    sem_post(&jobs[0].go);
    await(&waiting[1].started);
}

TEST(a_tenant_keeps_to_its_threads_until_they_are_raised) {
    most_threads = 1;
    struct held *slow = submit(LANE_QUERY, "slow", 3);
    await(&slow[0].started);
    await(&submit(LANE_QUERY, "other", 1)->started);
    assert_int_not_equal(sem_trywait(&slow[1].started), 0);
    most_threads = 3;
    (void)submit(LANE_QUERY, "slow", 1);
    await(&slow[1].started);
    await(&slow[2].started);
}

static bool note_lane(void *lanes, size_t i, unsigned lane, struct status *st) {
    (void)i, (void)st;
    atomic_fetch_or((atomic_uint *)lanes, lane);
    clock_sleep(CLOCK_MILLISECOND);
    return true;
}

TEST(a_loop_gets_only_the_helpers_that_its_ration_has_left) {
    struct pool *wide;
    assert_ok(wide = pool_new(4, ST));
    for (unsigned most = 1; most <= 2; most++) {
        struct pool_ration ration = {most, 1};
        atomic_uint lanes = 0;
        pool_set_ration(&ration);
        assert_ok(pool_for(wide, 20, note_lane, &lanes, ST));
        pool_set_ration(NULL);
        assert_true(lanes < most && ration.used == 1);
    }
    pool_free(wide);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_flooding_tenant_leaves_a_slot_and_loses_its_own_jobs,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_tenant_keeps_to_its_threads_until_they_are_raised, set_up,
                                        tear_down),
        cmocka_unit_test(a_loop_gets_only_the_helpers_that_its_ration_has_left),
        cmocka_unit_test_setup_teardown(queries_do_not_hold_up_writes_or_probes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(waiting_jobs_end_when_cancelled_or_late, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
