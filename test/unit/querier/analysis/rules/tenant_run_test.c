/* Whatever fails on the way, a rule's minutes all arrive, in order and with the same bytes. */
#include "querier/analysis/rules/tenant_run.h"

#include "ingest/file.h"
#include "pkg/sys/log.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

#define TENANT STR("shop")
/* Each rule but the level, which comes last, also has a request with stale marks. */
enum { MINUTES = 2, RULES = 3, REQUESTS = RULES * (MINUTES + 1) - 1, MOST_RUNS = 8 };

static struct memory_objects *objects;
static struct querier querier;
static struct rules_options options;

static struct {
    uint64_t digests[REQUESTS]; /* of the requests of a run without faults */
    size_t known;
    unsigned times[REQUESTS];
} sent;

/* In that run they come rule by rule. */
static bool receive(void *arg, struct str tenant, struct str request, struct status *st) {
    (void)arg, (void)st;
    assert_str(tenant, "shop");
    size_t i = 0;
    while (i < sent.known && sent.digests[i] != hash_checksum(request))
        i++;
    assert_true(i < REQUESTS);
    if (i == sent.known)
        sent.digests[sent.known++] = hash_checksum(request);
    assert_true(i % (MINUTES + 1) == 0 || sent.times[i - 1]);
    sent.times[i]++;
    return true;
}

static void push(struct store *store, const char *text, int64_t time) {
    struct format_result file = {0};
    assert_ok(format_read(str_from(text), &(struct format_options){0}, &file, ST));
    file.profiles.at[0]->time = time;
    assert_ok(ingest_file(&(struct ingester){.store = store},
                          (struct ingest_file_place){TENANT, .service = STR("app")}, NULL, &file,
                          &(struct ingest_report){0}, ST));
    format_result_release(&file);
}

static bool backdate(void *arg, struct document *document, struct status *st) {
    for (size_t i = 0; i < document->len; i++) {
        struct stored_rule stored;
        struct buf bytes = {0};
        assert_ok(rulebook_decode(&document->at[i], document->arena, &stored, st));
        buf_varints(&bytes, (uint64_t)stored.order, 1, 1, *(const uint64_t *)arg);
        buf_sized(&bytes, stored.versions[0].bytes);
        assert_ok(document_set_copy(document, stored.id, &bytes, st));
        buf_release(&bytes);
    }
    return true;
}

static bool put_rule(struct str id, const char *type, struct str function, struct status *st) {
    struct arena arena = {0};
    struct str matcher = str_from(arena_printf(&arena, st, "{__profile_type__='%s'}", type));
    struct label label = {STR("team"), STR("a")};
    struct rule rule = {STR("profiles_recorded_x"),
                        {&matcher, 1},
                        {&STR("service_name"), 1},
                        {&label, 1},
                        function};
    struct rulebook_place place = {options.bucket, TENANT, &arena};
    bool ok = matcher.len && rulebook_put(place, id, 0, &rule, &(struct stored_rule){0}, st);
    arena_release(&arena);
    return ok;
}

static void fill(struct store *store) {
    int64_t start = (clock_unix() / CLOCK_HOUR - 5) * CLOCK_HOUR;
    for (int64_t minute = 1; minute <= MINUTES; minute++) {
        push(store, "main;work 3\nmain;idle 4\n", start + minute * CLOCK_HOUR);
        push(store, "goroutine profile: total 2\n2 @ 0x1\n#\t0x1\twork+0x1\tw.go:1\n\n",
             start + minute * CLOCK_HOUR);
    }
    assert_ok(put_rule(STR("all"), "folded:samples:count::", STR(""), ST));
    assert_ok(put_rule(STR("work"), "folded:samples:count::", STR("work"), ST));
    assert_ok(
        put_rule(STR("level"), "goroutines:goroutine:count:goroutine:count", STR("work"), ST));
    struct arena arena = {0};
    uint64_t since = (uint64_t)(start / CLOCK_MILLISECOND);
    assert_ok(document_change(options.bucket, &(struct document_kind){"rules", 0, SIZE_MAX}, TENANT,
                              &arena, backdate, &since, ST));
    arena_release(&arena);
}

/* Those of one process, which does not wait to try again. */
static void run_until_done(struct bucket *bucket) {
    struct rules_options own = options;
    struct tenant_state state = {.tenant = TENANT};
    struct lease lease;
    own.bucket = bucket;
    lease_init(&lease, NULL, TENANT, 0);
    for (int runs = 0; runs < MOST_RUNS; runs++) {
        tenant_run(&own, &lease, &(struct cancel){0}, &state);
        for (size_t i = 0; i < state.progress.len; i++)
            state.progress.at[i].retry_at = 0;
        if (state.due > clock_unix() / CLOCK_MILLISECOND && !state.is_unsaved)
            break;
    }
    vec_release(&state.progress);
}

static void start_over(void) {
    memset(sent.times, 0, sizeof sent.times);
    assert_ok(bucket_delete(options.bucket, "tenants/shop/rule-progress", ST));
}

static void assert_all_sent(unsigned most_times) {
    for (size_t i = 0; i < REQUESTS; i++)
        assert_in_range(sent.times[i], 1, most_times);
}

static bool send_all(void *arg, struct status *st) {
    (void)arg, (void)st;
    start_over();
    run_until_done(options.bucket);
    assert_all_sent(1);
    return true;
}

TEST(lack_of_memory_loses_no_minute) {
    testing_fail_each_allocation(send_all, NULL);
}

TEST(a_failing_bucket_loses_no_minute) {
    for (enum memory_fault fault = MEMORY_FAIL_BEFORE; fault <= MEMORY_DIE_AFTER; fault++) {
        bool has_struck = true;
        for (uint64_t n = 1; has_struck; n++) {
            struct bucket *bucket = memory_bucket_open(objects);
            start_over();
            memory_bucket_fail(bucket, n, fault);
            run_until_done(bucket);
            has_struck = memory_bucket_struck(bucket);
            bucket_close(bucket);
            run_until_done(options.bucket);
            assert_all_sent(fault >= MEMORY_DIE_BEFORE ? 2 : 1);
        }
    }
}

static void run_once(const struct rules_options *own, struct tenant_state *state) {
    static struct lease lease;
    if (!lease_is_held(&lease))
        lease_init(&lease, NULL, TENANT, 0);
    for (size_t i = 0; i < state->progress.len; i++)
        state->progress.at[i].retry_at = 0;
    tenant_run(own, &lease, &(struct cancel){0}, state);
}

static struct snapshot *time_out(struct source *source, bool latest, struct status *st) {
    (void)source, (void)latest;
    status_set(st, STATUS_DEADLINE_EXCEEDED, "the deadline passed");
    return NULL;
}

/* If it went back to many minutes at once, it would time out again, and never catch up. */
TEST(a_rule_that_timed_out_takes_single_minutes_until_it_has_caught_up) {
    struct source slow = {&(struct source_ops){.snapshot = time_out}};
    struct rules_options failing = options;
    failing.querier = &(struct querier){.source = &slow};
    struct tenant_state tenant = {.tenant = TENANT};
    start_over();
    run_once(&failing, &tenant);
    const struct rule_progress *first = &tenant.progress.at[0];
    int64_t evaluated = first->evaluated;
    while (tenant.due <= clock_unix() / CLOCK_MILLISECOND) {
        run_once(&options, &tenant);
        first = &tenant.progress.at[0];
        assert_int_equal(first->evaluated, ++evaluated);
    }
    assert_false(first->runs_alone);
    assert_all_sent(1);
    vec_release(&tenant.progress);
}

static bool refuse_the_level(void *arg, struct str tenant, struct str request, struct status *st) {
    (void)arg, (void)tenant;
    return !str_contains(request, STR("level")) || status_fail(st, STATUS_UNAVAILABLE, "not now");
}

/* After a pause of a whole minute, one minute is sent. So others would stay behind for good. */
TEST(a_rule_that_cannot_be_sent_does_not_lengthen_the_pause_of_those_that_get_on) {
    struct rules_options refusing = options;
    refusing.send = refuse_the_level;
    int64_t longest = options.interval / CLOCK_MILLISECOND;
    struct tenant_state tenant = {.tenant = TENANT, .pause = longest};
    start_over();
    run_once(&refusing, &tenant);
    int64_t shortest = tenant.pause;
    assert_in_range(shortest, 1, longest / 10);
    run_once(&refusing, &tenant);
    assert_int_equal(tenant.pause, shortest);
    run_once(&refusing, &tenant);
    assert_int_equal(tenant.pause, 2 * shortest);
    vec_release(&tenant.progress);
}

TEST(a_lease_passes_on_when_it_is_given_up_or_stands_still) {
    struct lease first, second;
    lease_init(&first, options.bucket, TENANT, CLOCK_HOUR);
    lease_init(&second, options.bucket, TENANT, CLOCK_HOUR);
    assert_ok(lease_renew(&first, ST) && lease_renew(&second, ST));
    assert_true(lease_is_held(&first) && !lease_is_held(&second));

    second.seen_at -= CLOCK_HOUR;
    assert_ok(lease_renew(&first, ST) && lease_renew(&second, ST));
    assert_false(lease_is_held(&second));

    second.seen_at -= CLOCK_HOUR;
    assert_ok(lease_renew(&second, ST) && lease_renew(&first, ST));
    assert_true(lease_is_held(&second) && !lease_is_held(&first));

    assert_ok(lease_give_up(&second, ST) && lease_renew(&first, ST));
    assert_true(lease_is_held(&first) && !lease_is_held(&second));
}

static bool put_and_delete(void *arg, struct status *st) {
    (void)arg;
    bool ok = put_rule(STR("new"), "a:b:c:d:e", STR("f"), st);
    uint64_t left = mem_fail_nth(0);
    struct arena arena = {0};
    struct rulebook_place place = {options.bucket, TENANT, &arena};
    assert_true(rulebook_delete(place, STR("new"), &(struct status){0}) == ok);
    arena_release(&arena);
    (void)mem_fail_nth(left);
    return ok;
}

TEST(a_rule_is_stored_whole_or_not_at_all) {
    testing_fail_each_allocation(put_and_delete, NULL);
}

int main(void) {
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    objects = memory_objects_new();
    struct store *store = store_open(&(struct store_options){.writes = true, .manual = true}, ST);
    assert_ok(store);
    querier.source = store_source(store);
    options = (struct rules_options){.querier = &querier,
                                     .bucket = memory_bucket_open(objects),
                                     .send = receive,
                                     .interval = CLOCK_HOUR,
                                     .catch_up = CLOCK_DAY,
                                     .most_series = 10};
    fill(store);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lack_of_memory_loses_no_minute),
        cmocka_unit_test(a_failing_bucket_loses_no_minute),
        cmocka_unit_test(a_rule_that_timed_out_takes_single_minutes_until_it_has_caught_up),
        cmocka_unit_test(
            a_rule_that_cannot_be_sent_does_not_lengthen_the_pause_of_those_that_get_on),
        cmocka_unit_test(a_lease_passes_on_when_it_is_given_up_or_stands_still),
        cmocka_unit_test(a_rule_is_stored_whole_or_not_at_all),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    store_close(store);
    bucket_close(options.bucket);
    memory_objects_free(objects);
    return failed;
}
