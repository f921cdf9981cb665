#include "pkg/model/selector.h"

#include "test/support/testing.h"

TEST(reads_every_form) {
    static const char *const cases[][2] = {
        {"{}", "{}"},
        {" { } # nothing", "{}"},
        {"cpu", "{__name__=\"cpu\"}"},
        {"a:b:c{x='y',}", "{__name__=\"a:b:c\",x=\"y\"}"},
        {"{\"cpu\", \"k8s.pod\" != `a\\.\nb`}", "{__name__=\"cpu\",\"k8s.pod\"!=\"a\\\\.\\x0ab\"}"},
        {"{a=~\"x|y\", # first\n a!~'\\''}", "{a=~\"x|y\",a!~\"'\"}"},
        {"{a=\"\\t\\\"\\101\\x42\\u00e9\\U0001F600\"}",
         "{a=\"\\x09\\\"AB\xc3\xa9\xf0\x9f\x98\x80\"}"},
        {"{a=\"#}\"}", "{a=\"#}\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector selector = {0};
        struct buf text = {0};
        assert_ok(selector_parse(&selector, str_from(cases[i][0]), ST));
        selector_write(&selector, &text);
        assert_str(buf_view(&text), cases[i][1]);
        buf_release(&text);
        selector_release(&selector);
    }
}

TEST(a_name_stands_in_front_only_without_quotes) {
    static const char *const cases[] = {"a:b::{x=\"y\"}",       "cpu{}",
                                        "{__name__=\"a.b:c\"}", "{__name__=\"1:c\"}",
                                        "{__name__!=\"a\"}",    "{}"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector selector = {0};
        struct buf text = {0};
        assert_ok(selector_parse(&selector, str_from(cases[i]), ST));
        selector_write_named(&selector, &text);
        assert_str(buf_view(&text), cases[i]);
        buf_release(&text);
        selector_release(&selector);
    }
}

static void assert_refused(struct str text, const char *cause) {
    struct selector selector = {0};
    assert_fails(selector_parse(&selector, text, ST), STATUS_INVALID_ARGUMENT, cause);
    selector_release(&selector);
}

TEST(names_the_place_and_the_cause) {
    static const char *const cases[][2] = {
        {"", "write {} to match"},
        {"{", "expected a label name at the end"},
        {"{,}", "expected a label name at byte 2"},
        {"{a=\"b\",,}", "expected a label name at byte 8"},
        {"{a}", "expected =, !=, =~ or !~ at byte 3"},
        {"{a:b=\"c\"}", "expected =, !=, =~ or !~ at byte 3"},
        {"{1a=\"b\"}", "expected a label name"},
        {"{a=b}", "expected a quoted string at byte 4, after 'a='"},
        {"{a==\"b\"}", "expected a quoted string"},
        {"{a=\"b\" c=\"d\"}", "expected , or } at byte 8, after 'a=\"b\"'"},
        {"{a=\"b}", "not closed"},
        {"{a=\"b\nc\"}", "not closed"},
        {"{a=\"\\", "bad escape"},
        {"{a=\"\\.\"}", "bad escape"},
        {"{a=\"\\'\"}", "bad escape"},
        {"{a=\"\\400\"}", "bad escape"},
        {"{a=\"\\ud800\"}", "bad escape"},
        {"{a=\"\xff\"}", "UTF-8"},
        {"{a=~\"(\"}", "bad regular expression"},
        {"{a=~\"(?=x)\"}", "bad regular expression"},
        {"{} x", "unexpected text at byte 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(str_from(cases[i][0]), cases[i][1]);
}

static void assert_limit(const char *matcher, size_t count, const char *cause) {
    struct buf text = {0};
    buf_byte(&text, '{');
    for (size_t i = 0; i < count; i++)
        buf_text(&text, matcher);
    buf_byte(&text, '}');
    assert_refused(buf_view(&text), cause);
    buf_release(&text);
}

TEST(has_limits) {
    assert_limit("a='b',", SELECTOR_MAX_MATCHERS + 1, "more matchers");
    assert_limit("a=~'b',", SELECTOR_MAX_REGEXES + 1, "more regular expressions");
    assert_limit(" ", SELECTOR_MAX_TEXT, "over the limit");
}

TEST(matches_whole_values_and_takes_a_missing_label_as_empty) {
    const struct label pairs[] = {{STR("pod"), STR("api-1")}, {STR("text"), STR("a\nb")}};
    static const struct {
        const char *text;
        bool accepts;
    } cases[] = {
        {"{pod='api-1'}", true},      {"{pod!='api-1'}", false},    {"{pod=~'api'}", false},
        {"{pod=~'x|api-.'}", true},   {"{pod=~'(?i)API.*'}", true}, {"{pod!~'api'}", true},
        {"{text=~'a.b'}", true},      {"{zone=''}", true},          {"{zone!='x'}", true},
        {"{zone=~'.*'}", true},       {"{zone!=''}", false},        {"{zone=~'.+'}", false},
        {"{pod!='',pod='x'}", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selector selector = {0};
        assert_ok(selector_parse(&selector, str_from(cases[i].text), ST));
        if (selector_accepts(&selector, (struct labels){pairs, 2}) != cases[i].accepts)
            fail_msg("%s", cases[i].text);
        selector_release(&selector);
    }
}

TEST(reads_back_what_it_writes) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char bytes[12];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)random_below(&seed, 256);
        struct str name = {bytes, random_below(&seed, 5)},
                   value = {bytes + 4, random_below(&seed, 9)};
        struct selector written = {0}, read = {0};
        struct buf text = {0};
        assert_ok(selector_add(&written, name, MATCH_NOT_EQUAL, value, ST));
        selector_write(&written, &text);
        assert_ok(selector_parse(&read, buf_view(&text), ST));
        assert_true(read.len == 1 && read.at[0].op == MATCH_NOT_EQUAL &&
                    str_equal(read.at[0].name, name) && str_equal(read.at[0].value, value));
        buf_release(&text);
        selector_release(&written);
        selector_release(&read);
    }
}

static bool attempt_parse(void *arg, struct status *st) {
    struct selector selector = {0};
    bool ok = selector_parse(&selector, str_from(arg), st);
    selector_release(&selector);
    return ok;
}

TEST(survives_running_out_of_memory) {
    testing_fail_each_allocation(attempt_parse, "cpu{\"a.b\"=~\"x.*\",c=\"d\"}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_form),
        cmocka_unit_test(a_name_stands_in_front_only_without_quotes),
        cmocka_unit_test(names_the_place_and_the_cause),
        cmocka_unit_test(has_limits),
        cmocka_unit_test(matches_whole_values_and_takes_a_missing_label_as_empty),
        cmocka_unit_test(reads_back_what_it_writes),
        cmocka_unit_test(survives_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
