#include "pkg/sys/flags.h"

#include "pkg/base/clock.h"
#include "pkg/codec/quantity.h"
#include "test/support/testing.h"

struct settings {
    bool invert;
    const char *output;
    struct flag_list labels;
    int role;
    int32_t nodes;
    size_t size;
    int64_t age, from, until;
};

#define AT(member) FLAG_AT(struct settings, member)
static const char *const roles[] = {"", "querier", "writer", "compactor", NULL};
static const struct flag flags[] = {
    {"invert", FLAG_SWITCH, AT(invert), .help = "Leaf first"},
    {"output", FLAG_TEXT, AT(output), "FILE", .letter = 'o'},
    {"label", FLAG_LIST, AT(labels), .value = "PAIR"},
    {"role", FLAG_CHOICE, AT(role), "ROLE", "writer", "What to do", .choices = roles},
    {"max-nodes", FLAG_NUMBER, AT(nodes), "N", .least = -1},
    {"cache-size", FLAG_SIZE, AT(size), "SIZE", .fallback = "1KiB"},
    {"age", FLAG_DURATION, AT(age), .value = "DURATION"},
    {"from", FLAG_TIME, AT(from), "TIME", .fallback = "now-1h"},
    {"until", FLAG_TIME, AT(until), "TIME", .fallback = "now"},
    {0},
};
static const struct flag_group groups[] = {{.flags = flags, .from_environment = true}, {0}};

static struct settings got;
static struct flag_list arguments;

static int forget(void **state) {
    (void)state;
    flags_release(groups, &got);
    vec_release(&arguments);
    got = (struct settings){0};
    return 0;
}

#define PARSE(...) \
    (forget(NULL), flags_parse(groups, &got, (char *[]){__VA_ARGS__}, \
                               COUNT_OF(((char *[]){__VA_ARGS__})), &arguments, ST))

TEST(flags_and_arguments_mix) {
    assert_ok(PARSE("a", "--invert", "-o", "x", "-", "--label=k=v", "--label", "l", "--max-nodes",
                    "-1", "--role=compactor", "--", "--age"));
    assert_true(got.invert && got.nodes == -1 && got.role == 3 && got.labels.len == 2);
    assert_string_equal(got.output, "x");
    assert_string_equal(got.labels.at[0], "k=v");
    assert_int_equal(arguments.len, 3);
    assert_string_equal(arguments.at[1], "-");
    assert_string_equal(arguments.at[2], "--age");
    assert_int_equal(got.until - got.from, CLOCK_HOUR);
}

TEST(a_flag_beats_the_environment_which_beats_the_default) {
    assert_ok(PARSE("a"));
    assert_int_equal(got.size, 1024);
    assert_int_equal(setenv("FORNAX_CACHE_SIZE", "2kB", 1), 0);
    assert_ok(PARSE("a"));
    assert_int_equal(got.size, 2000);
    assert_ok(PARSE("--cache-size", "3"));
    assert_int_equal(got.size, 3);
    assert_int_equal(setenv("FORNAX_CACHE_SIZE", "lots", 1), 0);
    assert_fails(PARSE("a"), STATUS_INVALID_ARGUMENT, "FORNAX_CACHE_SIZE: \"lots\" is not a size");
    assert_int_equal(unsetenv("FORNAX_CACHE_SIZE"), 0);
}

TEST(mistakes_are_named) {
    const enum status_code bad = STATUS_INVALID_ARGUMENT;
    assert_fails(PARSE("--ivnert"), bad, "unknown flag --ivnert; did you mean --invert?");
    assert_fails(PARSE("--inverted"), bad, "did you mean --invert?");
    assert_fails(PARSE("-role", "writer"), bad, "did you mean --role?");
    assert_fails(PARSE("--output"), bad, "--output needs a value");
    assert_fails(PARSE("--invert=maybe"), bad, "not true or false");
    assert_fails(PARSE("--role="), bad, "is not querier, writer or compactor");
    assert_fails(PARSE("--max-nodes", "-2"), bad, "--max-nodes: \"-2\" is too small");
    assert_fails(PARSE("--max-nodes", "4294967296"), bad, "too large");
    assert_fails(PARSE("--age", "5"), bad, "not a duration");
    assert_fails(PARSE("--colour"), bad, "unknown flag --colour");
    assert_null(strstr(test_status.message, "did you mean"));
}

TEST(quantities) {
    const int64_t refused = -1;
    const struct {
        bool (*read)(struct str text, int64_t *out);
        const char *text;
        int64_t value;
    } cases[] = {
        {quantity_size, "512MiB", 512 << 20},
        {quantity_size, "1.5Gi", 1536 << 20},
        {quantity_size, "2 gb", 2000000000},
        {quantity_size, "9223372036854775807B", INT64_MAX},
        {quantity_size, "8388608TiB", refused},
        {quantity_size, "MiB", refused},
        {quantity_size, "1.2.3", refused},
        {quantity_size, "-1", refused},
        {quantity_size, "", refused},
        {quantity_duration, "0", 0},
        {quantity_duration, "1h30m", 90 * CLOCK_MINUTE},
        {quantity_duration, "0.001s", CLOCK_MILLISECOND},
        {quantity_duration, "0.5y", 365 * CLOCK_DAY / 2},
        {quantity_duration, "200y200y", refused},
        {quantity_duration, "1h30", refused},
        {quantity_duration, "", refused},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        if ((cases[i].read(str_from(cases[i].text), &value) ? value : refused) != cases[i].value)
            fail_msg("\"%s\" was misread", cases[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_and_arguments_mix),
        cmocka_unit_test(a_flag_beats_the_environment_which_beats_the_default),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(quantities),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
