/* Normalising, as it is seen from the querier. */
#include "ingest/ingest.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/rpc/tenant.h"
#include "pkg/sys/log.h"
#include "querier/engine/read.h"
#include "test/support/testing.h"

#define NOON (20000 * CLOCK_DAY + 12 * CLOCK_HOUR)
#define LABELS(...) \
    ((struct labels){(const struct label[]){__VA_ARGS__}, \
                     COUNT_OF(((const struct label[]){__VA_ARGS__}))})
#define L(name, value) ((struct label){STR(name), STR(value)})
#define APP L("__name__", "n"), L("service_name", "app")

static struct ingester ingester;
static struct ingest_report report;

static int open_store(void **state) {
    (void)state;
    report = (struct ingest_report){0};
    ingester =
        (struct ingester){.limits = {64 << 20, 1000000, 8192, 128, 16 << 10}, .go_fixes = true};
    ingester.store = store_open(&(struct store_options){.writes = true, .manual = true}, ST);
    return !ingester.store;
}

static int close_store(void **state) {
    (void)state;
    store_close(ingester.store);
    return 0;
}

static struct profile *new_profile(const char *first_type, const char *second_type) {
    struct profile *profile = profile_new(ST);
    assert_ok(profile && profile_add_type(profile, str_from(first_type), STR("u"), ST));
    assert_ok(!second_type || profile_add_type(profile, str_from(second_type), STR("u"), ST));
    profile->time = NOON;
    return profile;
}

/* Of one frame, or none; `labels` is "name=value,name=value". */
static void add_sample(struct profile *profile, const char *function, const char *labels,
                       int64_t first_value, int64_t second_value) {
    struct sample sample = {0};
    uint32_t location;
    if (function)
        assert_ok(profile_add_frame(profile, &(struct profile_frame){.name = str_from(function)},
                                    &location, ST) &&
                  profile_add_stack(profile, &location, 1, &sample, ST));
    for (struct str rest = str_from(labels), pair, name, value; rest.len;) {
        (void)str_cut(rest, ',', &pair, &rest);
        (void)str_cut(pair, '=', &name, &value);
        assert_ok(profile_add_label(profile, name, value, &sample, ST));
    }
    assert_ok(profile_add_sample(profile, sample, (int64_t[]){first_value, second_value}, ST));
}

static struct profile *one_sample(const char *labels) {
    struct profile *profile = new_profile("t", NULL);
    add_sample(profile, "f", labels, 1, 0);
    return profile;
}

/* Frees the profile. */
static bool write_item(struct ingest_item item) {
    bool ok = ingest_write(&ingester, STR(DEFAULT_TENANT), &item, 1, &report, ST);
    profile_free(item.profile);
    return ok;
}

static bool write_one(struct profile *profile, struct labels labels) {
    return write_item((struct ingest_item){.profile = profile, .labels = labels});
}

struct dump {
    const char *names; /* the labels to show, between commas; NULL for all */
    bool by_span;
    struct strtab lines;
};

static bool dump_points(void *arg, struct labels labels, const struct point *points, size_t count,
                        struct status *st) {
    struct dump *dump = arg;
    struct buf line = {0}, name = {0};
    for (size_t i = 0; i < count; i++) {
        line.len = 0;
        for (size_t n = 0; n < labels.len; n++) {
            name.len = 0;
            buf_printf(&name, ",%.*s,", STR_ARG(labels.at[n].name));
            if (!dump->names || strstr(dump->names, buf_terminated(&name)))
                buf_printf(&line, "%.*s=%.*s ", STR_ARG(labels.at[n].name),
                           STR_ARG(labels.at[n].value));
        }
        if (dump->by_span)
            buf_printf(&line, "%02x/%02x ", points[i].span.id.bytes[7],
                       points[i].span.trace.bytes[15]);
        if (points[i].time != NOON)
            buf_printf(&line, "@%lld ", (long long)(points[i].time - NOON));
        buf_i64(&line, points[i].value);
        uint32_t id;
        size_t before = dump->lines.len;
        assert_ok(strtab_intern(&dump->lines, buf_view(&line), &id, st));
        assert_int_equal(id, before);
    }
    buf_release(&line);
    buf_release(&name);
    return true;
}

static bool dump_store(void *arg, const struct reader *reader, struct status *st) {
    struct selection all = {.tenants = &STR(DEFAULT_TENANT),
                            .tenant_count = 1,
                            .selector = &(struct selector){0},
                            .end = INT64_MAX};
    struct point_visitor query = {
        .by_span = ((struct dump *)arg)->by_span, .visit = dump_points, .arg = arg};
    query.with_zeros = !query.by_span;
    return read_points(reader, &all, NULL, query, st);
}

static int compare_lines(const void *a, const void *b) {
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

/* A line for each point, sorted. */
static void assert_dump(struct dump dump, const char *expected) {
    struct buf text = {0};
    assert_ok(read_run(&(struct querier){.source = store_source(ingester.store)}, NULL, dump_store,
                       &dump, ST));
    vec_sort(dump.lines.at, dump.lines.len, sizeof *dump.lines.at, compare_lines);
    for (size_t i = 0; i < dump.lines.len; i++)
        buf_printf(&text, "%s\n", dump.lines.at[i].ptr);
    assert_str(buf_view(&text), expected);
    buf_release(&text);
    strtab_release(&dump.lines);
}

static void assert_stored(const char *names, const char *expected) {
    assert_dump((struct dump){.names = names}, expected);
}

TEST(labels_are_derived_replaced_and_removed) {
    struct profile *profile = one_sample("");
    assert_ok(profile_add_string(profile, STR("p"), &profile->period_type.type, ST));
    assert_ok(write_one(profile, LABELS(L("z.z", "1"), L("__name__", "godeltaprof_memory"),
                                        L("empty", ""), L("__delta__", "false"), L("__unit__", "x"),
                                        L("__session_id__", "1"), L("__period_unit__", "x"))));
    assert_stored(NULL, "__name__=memory __name_replaced__=godeltaprof_memory __period_type__=p "
                        "__profile_type__=memory:t:u:p: __service_name__=unknown_service "
                        "__type__=t __unit__=u service_name=unknown_service z.z=1 1\n");
}

TEST(wall_is_renamed_only_when_the_client_says_cpu) {
    assert_ok(write_one(one_sample(""), LABELS(L("__name__", "wall"), L("__type__", "cpu"))));
    assert_ok(write_one(one_sample(""), LABELS(L("__name__", "wall"))));
    assert_stored(",__profile_type__,",
                  "__profile_type__=process_cpu:t:u:: 1\n__profile_type__=wall:t:u:: 1\n");
}

TEST(sample_labels_split_series_and_yield_to_the_request) {
    struct profile *profile = new_profile("t", NULL);
    add_sample(profile, "f", "a=1,b=2", 1, 0);
    add_sample(profile, "f", "", 2, 0);
    add_sample(profile, "g", "b=2,a=1,a=9", 4, 0);
    add_sample(profile, "f", "pod=x,service_name=x,__delta__=x,a=", 8, 0);
    add_sample(profile, "f", "a=\xff", 16, 0);
    assert_ok(write_one(profile, LABELS(APP, L("pod", "p"))));
    assert_stored(",a,b,pod,", "a=1 b=2 pod=p 5\na=\xef\xbf\xbd pod=p 16\npod=p 10\n");
}

TEST(a_series_names_the_labels_that_its_samples_gave) {
    struct profile *profile = new_profile("t", NULL);
    add_sample(profile, "f", "z=1,pod=x,a=2,service_name=x,span_id=00000000000000ab", 1, 0);
    add_sample(profile, "f", "pod=x,__by__=pod", 2, 0);
    ingester.limits.labels = 7; /* with the client's mark and __name_replaced__, but not ours */
    assert_ok(write_one(profile,
                        LABELS(L("__name__", "godeltaprof_n"), L("pod", "p"), L("__by__", "pod"))));
    assert_stored(",__by__,", "2\n__by__=a\nz 1\n");
}

TEST(own_labels_lie_between_the_request_and_the_samples) {
    struct profile *profile = one_sample("a=sample,b=sample");
    const char *const own[][2] = {{"service_name", "own"}, {"a", "own"}, {"b", "own"}};
    assert_ok(vec_resize(&profile->own_labels, COUNT_OF(own), ST));
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        struct profile_label *label = &profile->own_labels.at[i];
        assert_ok(profile_add_string(profile, str_from(own[i][0]), &label->name, ST) &&
                  profile_add_string(profile, str_from(own[i][1]), &label->value, ST));
    }
    assert_ok(write_one(profile, LABELS(L("__name__", "n"), L("a", "request"))));
    assert_stored(",a,b,service_name,", "a=request b=own service_name=own 1\n");
}

TEST(spans_stay_with_their_samples) {
    struct profile *profile = new_profile("t", NULL);
    add_sample(profile, "f", "span_id=00000000000000aB,trace_id=000000000000000000000000000000cd",
               1, 0);
    add_sample(profile, "f", "profile_id=0000000000000002,trace_id=1", 2, 0);
    add_sample(profile, "f", "span_id=000000000000000z", 4, 0);
    assert_ok(write_one(profile, LABELS(APP)));
    assert_stored(",span_id,trace_id,profile_id,", "7\n");
    assert_dump((struct dump){.names = "", .by_span = true}, "02/00 2\nab/cd 1\n");
}

TEST(a_negative_value_goes_alone_and_is_counted) {
    struct profile *profile = new_profile("a", "b");
    add_sample(profile, "f", "", -1, 2);
    add_sample(profile, "g", "", 0, 4);
    add_sample(profile, NULL, "", 8, 8);
    profile->dropped_samples = 3;
    assert_ok(write_one(profile, LABELS(APP)));
    assert_stored(",__type__,", "__type__=a 8\n__type__=b 14\n");
    struct ingest_report expected = {
        .samples = 3, .dropped_negative = 1, .dropped_bad_location = 3};
    assert_memory_equal(&report, &expected, sizeof report);
}

TEST(equal_samples_are_added_before_a_negative_sum_goes) {
    struct profile *profile = new_profile("a", "b");
    add_sample(profile, "f", "x=1,y=2", 10, -9);
    add_sample(profile, "g", "x=1,y=2", 100, 100);
    add_sample(profile, "f", "x=2", -1, 0);
    add_sample(profile, "twin", "y=2,x=1", -3, 4);
    add_sample(profile, NULL, "", 50, 0);
    add_sample(profile, NULL, "", -20, 0);
    profile->strings.at[profile->functions.at[2].name] = STR("f");
    assert_ok(write_one(profile, LABELS(APP)));
    assert_stored(",__type__,x,",
                  "__type__=a 30\n__type__=a x=1 107\n__type__=b 0\n__type__=b x=1 100\n");
    assert_int_equal(report.dropped_negative, 2);
}

TEST(a_type_with_no_value_gets_an_empty_row) {
    struct profile *profile = new_profile("a", "b");
    add_sample(profile, "f", "x=1", 5, 0);
    add_sample(profile, "f", "x=2", 0, 0);
    assert_ok(write_one(profile, LABELS(APP, L("pod", "p"))));
    assert_ok(write_one(new_profile("c", NULL), LABELS(APP)));
    assert_stored(",__type__,pod,x,",
                  "__type__=a pod=p 0\n__type__=a pod=p x=1 5\n__type__=b pod=p 0\n__type__=c 0\n");
}

TEST(a_profile_that_lost_every_sample_is_no_zero) {
    struct profile *profile = new_profile("t", NULL);
    add_sample(profile, "f", "", -1, 0);
    ingester.for_files = true;
    assert_ok(write_one(profile, LABELS(APP)));
    assert_stored(NULL, "");
}

TEST(timed_samples_give_a_row_for_each_series_and_millisecond) {
    struct profile *profile = new_profile("t", NULL);
    const int64_t offsets[] = {2500000, 0, 999999, 2000000, 2000001};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        add_sample(profile, "f", i < 4 ? "cpu=0" : "cpu=1", 1 << i, 0);
        assert_ok(vec_push(&profile->offsets, offsets[i], ST));
    }
    assert_ok(write_one(profile, LABELS(APP)));
    assert_stored(",cpu,", "0\n@2000000 0\ncpu=0 6\ncpu=0 @2000000 9\ncpu=1 @2000000 16\n");
}

TEST(types_are_spelled_by_their_format) {
    const struct format perf = {.name = "perf"};
    const char *const types[] = {"cpu-clock:u/x", "a.b:c", "a-b"};
    const struct format *formats[] = {&perf, &format_pprof, &format_pprof};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct profile *profile = new_profile(types[i], "other");
        add_sample(profile, types[i], "", 1, 1);
        ingester.for_files = i == 2;
        const char *const spelled[] = {"cpu_clock_u_x", "a.b_c", "a_b"};
        assert_ok(write_item((struct ingest_item){.profile = profile,
                                                  .labels = LABELS(APP),
                                                  .format = formats[i],
                                                  .only_type = str_from(spelled[i])}));
    }
    assert_stored(",__type__,", "__type__=a.b_c 1\n__type__=a_b 1\n__type__=cpu_clock_u_x 1\n");
}

TEST(a_name_is_found_from_the_sample_types) {
    const char *const cases[][3] = {
        {"samples", "cpu", "process_cpu"},       {"samples", "wall", "wall"},
        {"x", "inuse_space", "memory"},          {"objects", "x", "memory"},
        {"contentions", "delay", "mutex"},       {"goroutine", NULL, "goroutines"},
        {"exception", "lock_time", "lock_time"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct profile *profile = new_profile(cases[i][0], cases[i][1]);
        assert_str(ingest_default_name(&format_pprof, profile), cases[i][2]);
        assert_str(ingest_default_name(&(struct format){.name = "ghc"}, profile), "ghc");
        profile_free(profile);
    }
    struct profile *profile = new_profile("contentions", "delay");
    assert_str(ingest_pprof_name(profile, &LABELS(L("delay", "block_duration"))), "block");
    profile_free(profile);
}

TEST(addresses_go_where_there_are_names_and_build_ids_stay) {
    struct profile *profile = one_sample("");
    struct mapping named = {.start = 1, .limit = 2, .offset = 3, .flags = MAPPING_HAS_FUNCTIONS};
    assert_ok(profile_add_string(profile, STR("old"), &named.build_id, ST) &&
              vec_push(&profile->mappings, named, ST) && vec_resize(&profile->locations, 3, ST));
    profile->locations.at[0].address = 7;
    profile->locations.at[1] = (struct location){.address = 8, .mapping = 1, .line_count = 1};
    profile->locations.at[2] = (struct location){.address = 9, .mapping = 1};
    struct ingest_item item = {
        .profile = profile,
        .labels = LABELS(APP, L("service_root_path", "/"), L("service_repository", "a\"b"))};
    assert_ok(ingest_write(&ingester, STR("t"), &item, 1, NULL, ST));
    const struct location *locations = profile->locations.at;
    const struct mapping *mappings = profile->mappings.at;
    assert_true(locations[0].address == 7 && !locations[1].address && locations[2].address == 9);
    assert_true(!mappings[1].start && !mappings[1].limit && !mappings[1].offset);
    assert_str(profile_str(profile, mappings[1].build_id), "old");
    assert_int_equal(locations[0].mapping, 0);
    profile_free(profile);
}

#define assert_refused(profile, labels, part) \
    assert_fails(write_one(profile, labels), STATUS_INVALID_ARGUMENT, part)

TEST(faults_are_named_and_nothing_is_stored) {
    assert_refused(one_sample(""), LABELS(L("a", "1")), "__name__ is missing");
    assert_refused(one_sample(""), LABELS(APP, L("a", "1"), L("a", "1")), "\"a\" is given twice");
    assert_refused(one_sample(""), LABELS(L("__name__", "n"), L("service_name", "")), "is empty");
    assert_refused(one_sample(""), LABELS(APP, L("a", "\xff")), "not valid UTF-8");
    assert_refused(one_sample("=x"), LABELS(APP), "has no name");
    assert_refused(new_profile("t", "t"), LABELS(APP), "\"t:u\" occurs twice");

    struct profile *profile = one_sample("");
    assert_ok(vec_push(&profile->offsets, INT64_MAX, ST));
    assert_refused(profile, LABELS(APP), "sample 1");
    profile = one_sample("");
    assert_ok(vec_push(&profile->offsets, clock_unix() - NOON + CLOCK_HOUR, ST));
    assert_refused(profile, LABELS(APP), "10 minutes ahead");

    ingester.limits = (struct ingest_limits){.labels = 3, .label_bytes = 20};
    assert_refused(one_sample("a=1,b=2"), LABELS(APP),
                   "4 labels, more than the 3 that --max-labels");
    assert_refused(one_sample("a=123456789012345678901"), LABELS(APP), "--max-label-size");
    assert_stored(NULL, "");
    assert_ok(write_one(one_sample("a=12345678901234567890"), LABELS(APP)));
}

static bool write_recorded(void *bytes, struct status *st) {
    struct ingester own = ingester;
    own.store = store_open(&(struct store_options){.writes = true, .manual = true}, st);
    own.for_files = true;
    struct ingest_item item = {.profile = own.store ? profile_new(st) : NULL,
                               .labels = LABELS(APP, L("service_git_ref", "main\0"))};
    bool ok =
        item.profile && pprof_read(buf_view(bytes), 0, item.profile, st) &&
        profile_add_label(item.profile, STR("a"), STR("\xff"), item.profile->samples.at, st) &&
        profile_add_label(item.profile, STR("span_id"), STR("0000000000000001"),
                          item.profile->samples.at, st) &&
        (item.profile->values.at[0] = -1) &&
        vec_resize(&item.profile->offsets, item.profile->samples.len, st) &&
        ingest_write(&own, STR("t"), &item, 1, NULL, st);
    profile_free(item.profile);
    store_close(own.store);
    return ok;
}

TEST(running_out_of_memory_is_an_error) {
    struct buf bytes = {0};
    testing_read_file("test/data/deep/cpu.pb.gz", &bytes);
    testing_fail_each_allocation(write_recorded, &bytes);
    buf_release(&bytes);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_store, close_store)

int main(void) {
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        STORE_TEST(labels_are_derived_replaced_and_removed),
        STORE_TEST(wall_is_renamed_only_when_the_client_says_cpu),
        STORE_TEST(sample_labels_split_series_and_yield_to_the_request),
        STORE_TEST(a_series_names_the_labels_that_its_samples_gave),
        STORE_TEST(own_labels_lie_between_the_request_and_the_samples),
        STORE_TEST(spans_stay_with_their_samples),
        STORE_TEST(a_negative_value_goes_alone_and_is_counted),
        STORE_TEST(equal_samples_are_added_before_a_negative_sum_goes),
        STORE_TEST(a_type_with_no_value_gets_an_empty_row),
        STORE_TEST(a_profile_that_lost_every_sample_is_no_zero),
        STORE_TEST(timed_samples_give_a_row_for_each_series_and_millisecond),
        STORE_TEST(types_are_spelled_by_their_format),
        STORE_TEST(a_name_is_found_from_the_sample_types),
        STORE_TEST(addresses_go_where_there_are_names_and_build_ids_stay),
        STORE_TEST(faults_are_named_and_nothing_is_stored),
        STORE_TEST(running_out_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
