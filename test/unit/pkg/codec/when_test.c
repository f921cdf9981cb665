#include "pkg/codec/when.h"

#include "pkg/base/clock.h"
#include "test/support/testing.h"

#define NOW (1700000000 * CLOCK_SECOND)
#define JANUARY_31 (1706659200 * CLOCK_SECOND) /* of 2024 */

TEST(reads_every_form) {
    static const struct {
        const char *text;
        int64_t time;
    } cases[] = {
        {"", NOW},
        {"now", NOW},
        {"now-1h", NOW - CLOCK_HOUR},
        {"now - 1_000s", NOW - 1000 * CLOCK_SECOND},
        {"-90m", NOW - 90 * CLOCK_MINUTE},
        {"now-1h30m", NOW - 90 * CLOCK_MINUTE},
        {"now+5min", NOW + 5 * CLOCK_MINUTE},
        {"now 5m", NOW + 5 * CLOCK_MINUTE},
        {"now-250ms", NOW - 250 * CLOCK_MILLISECOND},
        {"now-2days", NOW - 2 * CLOCK_DAY},
        {"now-1w", NOW - 7 * CLOCK_DAY},
        {"now-1M", NOW - 30 * CLOCK_DAY},
        {"now-1mon", NOW - 30 * CLOCK_DAY},
        {"now-1y", NOW - 365 * CLOCK_DAY},
        {"0", 0},
        {"1700000000", NOW},
        {"1700000000.25", NOW + 250 * CLOCK_MILLISECOND},
        {"1700000000001", NOW + CLOCK_MILLISECOND},
        {"1700000000000001", NOW + 1000},
        {"1700000000000000001", NOW + 1},
        {"20240131", JANUARY_31},
        {"20240231", 20240231 * CLOCK_SECOND},
        {"2024-01-31", JANUARY_31},
        {"2024-01-31 12:30", JANUARY_31 + 750 * CLOCK_MINUTE},
        {"2024-01-31T00:00:01.5Z", JANUARY_31 + 1500 * CLOCK_MILLISECOND},
        {"2024-01-31T02:00:00+02:00", JANUARY_31},
        {"2024-01-31T00:00:00-01:30", JANUARY_31 + 90 * CLOCK_MINUTE},
        {"99999999999999999999999", INT64_MAX},
        {"now+999999999999y", INT64_MAX},
        {"9999-12-31", INT64_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time;
        assert_ok(when_parse(str_from(cases[i].text), NOW, &time, ST));
        if (time != cases[i].time)
            fail_msg("\"%s\" gave %lld", cases[i].text, (long long)time);
    }
}

TEST(refuses_what_is_no_time) {
    static const char *const texts[] = {
        "yesterday",         "now-", "now-5", "now-h",      "1h",         "now-1x",
        "now-1h-5m",         "-5",   ".5",    "2024-02-30", "2024-13-01", "2024-01-31T25:00",
        "2024-01-31T12:00Zx"};
    int64_t time;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_fails(when_parse(str_from(texts[i]), NOW, &time, ST), STATUS_INVALID_ARGUMENT,
                     texts[i]);
}

TEST(arithmetic_stops_at_the_ends) {
    assert_true(when_add(INT64_MAX, 1) == INT64_MAX);
    assert_true(when_add(INT64_MIN, -1) == INT64_MIN);
    assert_true(when_scale(INT64_MAX, -2) == INT64_MIN);
    assert_true(when_scale(INT64_MIN, -2) == INT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_form),
        cmocka_unit_test(refuses_what_is_no_time),
        cmocka_unit_test(arithmetic_stops_at_the_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
