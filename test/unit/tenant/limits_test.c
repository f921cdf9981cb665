#include <stdio.h>
#include <unistd.h>

#include "store/catalog/terms.h"
#include "tenant/limits_file.h"
#include "tenant/usage.h"
#include "test/support/testing.h"

static void assert_reads(const char *text, const char *description) {
    struct limits *limits;
    struct buf out = {0};
    assert_ok(limits = limits_read(str_from(text), ST));
    limits_describe(limits, &out);
    assert_str(buf_view(&out), description);
    buf_release(&out);
    limits_release(limits);
}

#define MERGES \
    "x-small: &small {series: 5, drop_labels: &ids [id, \"t_*\"]}\n" \
    "x-slow: &slow {series: 6, ingest_rate: 1.5 MB/s}\n" \
    "defaults: {retention: 2w, stored_bytes: 1Gi, rename_labels: {a: b}}\n" \
    "overrides:\n" \
    "  b: {query_threads: 1, <<: [*small, *slow], retention: 0}\n" \
    "  a: {<<: *small, series: 0, drop_labels: [], rename_labels: {}, stored_bytes: 0}\n"

TEST(overrides_replace_defaults_and_merge_keys_yield_to_what_is_written) {
    assert_reads(MERGES, "defaults: retention=14d stored_bytes=1GiB rename_labels=a:b\n"
                         "tenant a: retention=14d\n"
                         "tenant b: retention=for-ever stored_bytes=1GiB ingest_rate=1500kB/s "
                         "ingest_burst=15MB series=5 query_threads=1 drop_labels=id,t_* "
                         "rename_labels=a:b\n");
}

TEST(a_file_reads_the_same_however_it_was_saved) {
    static const char *const forms[] = {
        "defaults:\n  series: 7",
        "\357\273\277defaults:\r\n  series: 7\r\n",
        "---\n# a note\ndefaults:\n    series:\t'7'  # another\noverrides:\n...\n",
        "{\n\t\"defaults\": {\"series\": 7}\n}\n",
        "defaults: {series: 7}\n---\n",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_reads(forms[i], "defaults: series=7\n");
}

TEST(a_tenant_is_the_text_that_was_written) {
    assert_reads("overrides: {007: , 1e3: , no: , null: {}, 0x10: }",
                 "defaults: no limits\ntenant 007: no limits\ntenant 0x10: no limits\n"
                 "tenant 1e3: no limits\ntenant no: no limits\ntenant null: no limits\n");
}

TEST(a_fault_names_its_line_and_its_cause) {
    static const char *const faults[][2] = {
        {"# only a note\n", "line 1: the file is empty"},
        {"- a\n", "line 1: the file must be a map"},
        {"\nlimits: {}", "line 2: limits is Pyroscope's key; fornax has defaults"},
        {"series: 1", "line 1: \"series\" is no section"},
        {"defaults:\n  serie: 1", "line 2: \"serie\" is no limit; there are retention,"},
        {"defaults:\n  series:1", "line 1: \"defaults\" must be a map of limits"},
        {"defaults:\n  series: 1\n  series: 2",
         "line 3: \"series\" is given twice, first on line 2"},
        {"overrides:\n  1: {}\n  \"1\": {}", "line 3: \"1\" is given twice"},
        {"defaults:\n\tseries: 1", "line 2: it is indented with a tab"},
        {"defaults:\n  series: 1\n   retention: 1d", "line 3: bad YAML"},
        {"defaults:\n  # caf\xe9\n", "line 2: "},
        {"defaults:\xc2\xa0\n  series: 1", "line 1: it has a no-break space"},
        {"defaults: {drop_labels: [a,\xc2\xa0z]}", "line 1: it has a no-break space"},
        {"{}\n---\n{}", "line 3: a second document"},
        {"defaults: &a {<<: *a}", "line 1: *a has no anchor"},
        {"defaults: {<<: 1}", "<< takes a map"},
        {"[[[[[[[[[[[[[[[[[", "nested more than 16 deep"},
        {"defaults:\n  retention:\n", "line 2: retention has no value"},
        {"defaults: {retention: 90}", "a duration with its unit"},
        {"defaults: {retention: 3m}", "m is minutes"},
        {"defaults: {retention: 9999y}", "a duration with its unit"},
        {"defaults: {stored_bytes: 50}", "a size with its unit"},
        {"defaults: {stored_bytes: 0.5}", "a size with its unit"},
        {"defaults: {stored_bytes: 0.1B}", "a size with its unit"},
        {"defaults: {stored_bytes: \"\"}", "a size with its unit"},
        {"defaults: {ingest_rate: 4MiB}", "a size for each second"},
        {"defaults: {ingest_rate: 4/s}", "a size for each second"},
        {"defaults: {series: -1}", "a whole number"},
        {"defaults: {series: 1e+06}", "a whole number"},
        {"defaults: {series: [1]}", "a whole number"},
        {"defaults: {drop_labels: pod}", "a list of label names"},
        {"defaults: {drop_labels: [service_name]}", "no rule changes service_name"},
        {"defaults: {drop_labels: [\"a|b\"]}", "no regular expression"},
        {"defaults: {drop_labels: [\"*_id\"]}", "* may only end a name"},
        {"defaults: {rename_labels: {a: __name__}}", "no rule changes"},
        {"defaults: {rename_labels: {a: span_id}}", "but not renamed"},
        {"overrides:\n  a b: {}", "line 2: \"a b\" is no tenant ID"},
        {"overrides:\n  \"*\": {}", "belong under defaults"},
        {"overrides:\n  shop:\n  series: 1", "line 3: series must be indented under a tenant"},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_fails(limits_read(str_from(faults[i][0]), ST), STATUS_INVALID_ARGUMENT,
                     faults[i][1]);
}

static bool read_and_grant(void *arg, struct status *st) {
    (void)arg;
    struct limits *limits = limits_read(STR(MERGES), st);
    struct terms none = {0}, terms = {0};
    struct buf bytes = {0};
    bool ok = limits &&
              terms_grant((struct terms_basis){&none, .asides = &(struct asides){0}},
                          (struct terms_wish){.limits = limits}, &bytes, st) &&
              terms_decode(buf_view(&bytes), &terms, st);
    if (ok)
        assert_int_equal(terms_policy(&terms, (struct policy){0}, STR("a")).age, 14 * CLOCK_DAY);
    terms_release(&terms);
    buf_release(&bytes);
    limits_release(limits);
    return ok;
}

TEST(each_allocation_may_fail) {
    testing_fail_each_allocation(read_and_grant, NULL);
}

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int64_t series_after(struct limits_file *file, int refreshes) {
    while (refreshes--)
        (void)limits_file_refresh(file);
    struct limits *limits = limits_file_acquire(file);
    int64_t series = limits->at[0].series;
    limits_release(limits);
    return series;
}

TEST(a_file_that_is_half_written_emptied_or_missing_does_no_harm) {
    char path[] = "/tmp/fornax-limits-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    save(path, "defaults:\n  series: 1000\n");
    struct limits_file *file;
    assert_ok(file = limits_file_open(path, ST));
    save(path, "defaults:\n  series: 10");
    assert_int_equal(series_after(file, 4), 1000);
    save(path, "defaults:\n  series: 2");
    assert_int_equal(series_after(file, 1), 1000);
    save(path, "defaults:\n  series: 2000\n");
    assert_int_equal(series_after(file, 1), 1000);
    assert_int_equal(series_after(file, 1), 2000);
    save(path, "");
    assert_int_equal(series_after(file, 9), 2000);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(series_after(file, 9), 2000);
    save(path, "defaults:\n"); /* a cut that stays is meant */
    assert_int_equal(series_after(file, 5), 0);
    assert_int_equal(unlink(path), 0);
    limits_file_close(file);
}

static void push_series(struct active_series *active, uint64_t first, uint64_t end) {
    struct numtab series = {0};
    for (uint32_t id; first < end; first++)
        assert_ok(numtab_add(&series, first, &id, ST));
    assert_ok(active_series_add(active, &series, SIZE_MAX, ST));
    numtab_release(&series);
}

TEST(a_series_is_active_for_one_to_two_periods_and_an_idle_tenant_is_forgotten) {
    struct limits *limits;
    struct usages *usages;
    struct usage *usage;
    assert_ok(limits = limits_read(STR("defaults: {ingest_rate: 1B/s}"), ST));
    assert_ok(usages = usages_new(ST));
    assert_ok(usage = usage_acquire(usages, limits, STR("a"), ST));
    int64_t start = clock_steady();
    usages_review(usages, limits, start);
    push_series(&usage->series, 0, 3);
    usages_review(usages, limits, start + ACTIVE_SERIES_PERIOD);
    push_series(&usage->series, 2, 4);
    assert_int_equal(active_series_count(&usage->series), 4);
    usages_review(usages, limits, start + 2 * ACTIVE_SERIES_PERIOD);
    assert_int_equal(active_series_count(&usage->series), 2);

    usage->bytes = (struct spending){86400, start};
    usage_release(usages, usage);
    usages_review(usages, limits, start + CLOCK_HOUR);
    size_t while_in_debt = mem_used();
    usages_review(usages, limits, start + 2 * CLOCK_DAY);
    assert_true(mem_used() + sizeof *usage <= while_in_debt);
    usages_free(usages);
    limits_release(limits);
}

/* Gives what the tenant had spent before. */
static double spend(struct usages *usages, const struct limits *limits, const char *tenant) {
    struct usage *usage;
    assert_ok(usage = usage_acquire(usages, limits, str_from(tenant), ST));
    double spent = usage->bytes.spent++;
    usage_release(usages, usage);
    return spent;
}

TEST(invented_names_take_bounded_memory_and_free_no_tenant_of_its_limits) {
    struct limits *limits;
    struct usages *usages;
    assert_ok(limits = limits_read(STR("overrides: {named: {series: 1}}"), ST));
    assert_ok(usages = usages_new(ST));
    size_t when_full = 0;
    for (int i = 0; i < USAGES_MOST + 100; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", i);
        when_full = i == USAGES_MOST ? mem_used() : when_full;
        (void)spend(usages, limits, name);
    }
    assert_int_equal(mem_used(), when_full);
    assert_true(spend(usages, limits, "0") == 1);
    assert_true(spend(usages, limits, "named") == 0 && spend(usages, limits, "named") == 1);
    usages_review(usages, limits, clock_steady() + CLOCK_HOUR);
    assert_true(spend(usages, limits, "late") == 0 && spend(usages, limits, "late") == 1);
    usages_free(usages);
    limits_release(limits);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overrides_replace_defaults_and_merge_keys_yield_to_what_is_written),
        cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_tenant_is_the_text_that_was_written),
        cmocka_unit_test(a_fault_names_its_line_and_its_cause),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(a_file_that_is_half_written_emptied_or_missing_does_no_harm),
        cmocka_unit_test(a_series_is_active_for_one_to_two_periods_and_an_idle_tenant_is_forgotten),
        cmocka_unit_test(invented_names_take_bounded_memory_and_free_no_tenant_of_its_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
