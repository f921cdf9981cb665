#include "querier/analysis/gate/gate.h"

#include "querier/analysis/gate/noise.h"
#include "test/support/testing.h"
#include "test/support/tree_text.h"

enum { MOST_RUNS = 10, PERIOD = 10000000 };

static const struct profile_type counts = {.unit = {"count", 5}};

struct runs {
    struct gate_run at[MOST_RUNS];
    struct gate_question question;
    struct gate_verdict verdict;
};

/* The runs of a side are folded texts, separated by "|". */
static void add_side(struct runs *runs, enum gate_side side, const char *texts) {
    for (struct str rest = str_from(texts), text; rest.len;) {
        (void)str_cut(rest, '|', &text, &rest);
        struct buf copy = {0};
        buf_str(&copy, text);
        struct tree *tree = tree_from_text(buf_terminated(&copy), ST);
        assert_ok(tree);
        buf_release(&copy);
        runs->at[runs->question.run_count++] = (struct gate_run){side, tree, PERIOD, &counts, 1};
    }
}

static void open_runs(struct runs *runs, const char *old, const char *new, enum gate_basis basis) {
    *runs = (struct runs){.question = {runs->at, .threshold = 0.05, .basis = basis}};
    add_side(runs, GATE_OLD, old);
    add_side(runs, GATE_NEW, new);
}

static void close_runs(struct runs *runs) {
    for (size_t i = 0; i < runs->question.run_count; i++)
        tree_free((struct tree *)runs->at[i].tree);
}

static bool judge(void *arg, struct status *st) {
    struct runs *runs = arg;
    return gate_judge(&runs->question, &runs->verdict, st);
}

/* `expected` is "pass", "unsure", "unknown", or each cause with its growth in percent and its
 * callers. */
static void check_runs(struct runs *runs, const char *expected) {
    static const char *const words[] = {[GATE_PASS] = "pass",
                                        [GATE_UNSURE] = "unsure",
                                        [GATE_UNKNOWN] = "unknown",
                                        [GATE_FAIL] = ""};
    assert_ok(judge(runs, ST));
    struct buf text = {0};
    buf_text(&text, words[runs->verdict.outcome]);
    for (size_t i = 0; i < runs->verdict.cause_count; i++) {
        const struct gate_cause *cause = &runs->verdict.causes[i];
        buf_printf(&text, "%s%s%s%s%.*s %.0f", i ? ", " : "", cause->is_new ? "new " : "",
                   cause->is_self ? "self " : "", cause->is_uniform ? "all " : "",
                   STR_ARG(cause->name), 100 * cause->growth);
        for (size_t j = 0; j < cause->caller_count; j++)
            buf_printf(&text, " <%.*s", STR_ARG(cause->callers[j]));
    }
    if (runs->verdict.has_suspect)
        buf_printf(&text, " of %.*s", STR_ARG(runs->verdict.suspect.name));
    assert_string_equal(buf_terminated(&text), expected);
    buf_release(&text);
    close_runs(runs);
}

static void check_by(enum gate_basis basis, const char *old, const char *new,
                     const char *expected) {
    struct runs runs;
    open_runs(&runs, old, new, basis);
    check_runs(&runs, expected);
}

/* As folded text, which states no period. */
static void check_plain(const char *old, const char *new, const char *expected) {
    struct runs runs;
    open_runs(&runs, old, new, GATE_BY_BOTH);
    runs.at[0].period = runs.at[1].period = 0;
    check_runs(&runs, expected);
}

static void check(const char *old, const char *new, const char *expected) {
    check_by(GATE_BY_BOTH, old, new, expected);
}

#define REST "m;b 20000\nm;c 20000\nm;d 20000\nm;e 20000\n"
#define OLD REST "m;a;x 20000\n"

TEST(the_threshold_is_a_share_of_the_old_whole) {
    check(OLD, OLD, "pass");
    check(OLD, REST "m;a;x 24000\n", "pass");
    check(OLD, REST "m;a;x 27000\n", "x 7 <a <m");
}

TEST(a_fixed_time_or_another_speed_gives_the_same_growth) {
    check(OLD, "m;b 16000\nm;c 16000\nm;d 16000\nm;e 16000\nm;a;x 36000\n", "x 25 <a <m");
    check(OLD, "m;b 30000\nm;c 30000\nm;d 30000\nm;e 30000\nm;a;x 67500\n", "x 25 <a <m");
}

TEST(an_improvement_makes_nothing_else_grow) {
    check(OLD, REST "m;a;x 1000\n", "pass");
    check(OLD, "m;b 24000\nm;c 24000\nm;d 24000\nm;e 24000\nm;a;x 4000\n", "pass");
    check(OLD, "m;b 10000\nm;c 10000\nm;d 10000\nm;e 10000\nm;a;x 20000\n", "pass");
    check("m;a 5000\nm;b 5000\n", "m;a 2500\nm;b 5000\n", "unsure");
}

TEST(an_improvement_hides_no_regression) {
    check(OLD, "m;b 1000\nm;c 20000\nm;d 20000\nm;e 20000\nm;a;x 30000\n", "x 10 <a <m");
    check(REST "m;a;x 40000\nm;a;y 1000\n", REST "m;a;x 1000\nm;a;y 13100\n", "y 10 <a <m");
}

TEST(each_cause_has_one_line) {
    check(OLD, "m;b 20000\nm;c 20000\nm;d 20000\nm;e 30000\nm;a;x 32000\n", "x 12 <a <m, e 10 <m");
    /* All that it calls, alike. */
    check(REST "m;a;x 10000\nm;a;y 10000\n", REST "m;a;x 20000\nm;a;y 20000\n", "a 20 <m");
    /* A little under each of its callers. */
    check(REST "m;b;x 5000\nm;c;x 5000\nm;d;x 10000\n",
          REST "m;b;x 7500\nm;c;x 7500\nm;d;x 15000\n", "x 10 <m");
    check(REST "m;a;a;a 10000\nm;a 10000\n", REST "m;a;a;a 20000\nm;a 20000\n", "a 20 <m");
    check(OLD, OLD "m 10000\n", "self m 10");
}

TEST(a_function_that_is_most_of_the_profile) {
    const char *old = "m;hot 90000\nm;a 5000\nm;b 5000\n";
    check(old, "m;hot 135000\nm;a 5000\nm;b 5000\n", "hot 45 <m");
    check(old, "m;hot 93104\nm;a 3448\nm;b 3448\n", "hot 45 <m");
    check(old, "m;hot 45000\nm;a 5000\nm;b 5000\n", "unsure");
    check("m;hot 99000\ngc 1000\n", "m;hot 99600\ngc 400\n", "unsure");
    check("m;hot 200\n", "m;hot 400\n", "hot 100 <m");
    check("m;hot 200\n", "m;hot 240\n", "unsure");
    check(old, "m;hot 180000\nm;a 10000\nm;b 10000\n", "unknown");
    /* Less work for the collector is no growth of the whole program. */
    check(OLD "gc 25000\n", "m;b 24000\nm;c 24000\nm;d 24000\nm;e 24000\nm;a;x 24000\ngc 5000\n",
          "pass");
    check(OLD "gc1 1500\ngc2 1500\ngc3 1500\n", OLD "gc1 300\ngc2 300\ngc3 300\n", "pass");
}

TEST(changing_names_is_no_growth) {
    check(OLD, REST "m;renamed;x 20000\n", "pass");
    check(OLD, REST "m;a;renamed 20000\n", "pass");
    check(OLD, REST "m;a 20000\n", "pass");
    check(OLD, REST "m;a;wrapper;x 20000\n", "pass");
    check(REST "m;a 20000\n", REST "m;a 5000\nm;a;extracted 15000\n", "pass");
    check(OLD, REST "m;a;x 5000\nm;a;x;runtime.asyncPreempt 15000\n", "pass");
    check(OLD "m;b;runtime.asyncPreempt 1\n", REST "m;a;x;runtime.asyncPreempt 20000\n", "pass");
}

TEST(a_new_function_counts_for_what_it_adds) {
    check(OLD, OLD "m;n 10000\n", "new n 10 <m");
    check(OLD, REST "m;a;renamed 30000\n", "new renamed 10 <a <m");
    check(OLD, OLD "m;n;b 3000\nm;n;c 3000\nm;n;d 4000\n", "new n 10 <m");
    check(OLD, REST "m;a;renamed 20000\nm;a 10000\n", "a 10 <m");
    check("a 5000\nb 5000\n", "a 5000\nb 5000\nn 2000\n", "new n 20");
}

#define EVEN(n) "m;a " #n "\nm;b " #n "\nm;c " #n "\nm;d " #n "\n"

TEST(a_uniform_slowdown_needs_several_runs) {
    const char *old = EVEN(10000) "|" EVEN(10100) "|" EVEN(9900);
    const char *slow = EVEN(12000) "|" EVEN(12100) "|" EVEN(11900);
    check(EVEN(10000), EVEN(12000), "unsure");
    check_by(GATE_BY_VALUES, EVEN(10000), EVEN(12000), "m 20");
    check(old, slow, "all m 20");
    check_by(GATE_BY_SHARES, old, slow, "pass");
    check(EVEN(8000) "|" EVEN(10000) "|" EVEN(12000), EVEN(9000) "|" EVEN(12000) "|" EVEN(15000),
          "unsure");
}

#define WITH(n) REST "m;a " #n "\n"

TEST(the_scatter_of_runs_is_the_noise) {
    check(WITH(19900) "|" WITH(20000) "|" WITH(20100), WITH(29900) "|" WITH(30000) "|" WITH(30100),
          "a 10 <m");
    check(WITH(10000) "|" WITH(20000) "|" WITH(30000), WITH(20000) "|" WITH(30000) "|" WITH(40000),
          "unsure of a");
}

static void check_refused(const char *old, const char *new, const char *words) {
    struct runs runs;
    struct status st = {0};
    open_runs(&runs, old, new, GATE_BY_BOTH);
    assert_false(judge(&runs, &st));
    assert_int_equal(st.code, STATUS_FAILED_PRECONDITION);
    assert_non_null(strstr(st.message, words));
    close_runs(&runs);
}

TEST(too_little_evidence_is_no_pass) {
    check("m;a 20\nm;b 80\n", "m;a 30\nm;b 80\n", "unsure of a");
    check_refused("m;a 2\nm;b 8\n", "m;a 4\nm;b 8\n", "too few samples");
    check_refused("a 500\nb 500\n", "c 500\nd 500\n", "no function in common");
    check_refused("a 500\nb 500\n", "c 5000\nd 5000\n", "no function in common");
}

#define DOZEN EVEN(100) "e 100\nf 100\ng 100\nh 100\ni 100\nj 100\nk 100\n"

TEST(counts_written_by_hand_are_exact) {
    check_plain("a;b 100\n", "a;b 150\n", "b 50 <a");
    check_plain("a;b 100\n", "a;b 100\n", "pass");
    check_plain("a;b 100\n", "a;b 105\n", "pass");
    check_plain("a;b 100\n", "a;b 50\n", "pass");
    check_plain("a;b 10\na;c 10\n", "a;b 20\na;c 10\n", "b 50 <a");
    check_plain("a;b 100\na;c 100\n", "a;b 112\na;c 100\n", "b 6 <a");
    check_plain("a 53\nb 47\nc 61\nd 39\n", "a 53\nb 47\nc 61\nd 53\n", "d 7");
    check_plain(DOZEN "l 100\n", DOZEN "l 250\n", "l 12");
}

TEST(counts_that_may_be_samples_are_not_exact) {
    check_plain("a;b 103\na;c 98\n", "a;b 121\na;c 96\n", "unsure of b");
    check_plain("a;b 110\na;c 98\n", "a;b 131\na;c 98\n", "unsure of b");
    /* Milliseconds, from a sample in every 10. */
    check_plain("a 900\nb 310\nc 420\nd 130\ne 20\nf 10\ng 10\nh 50\ni 70\nj 200\n",
                "a 880\nb 470\nc 400\nd 150\ne 10\nf 10\ng 30\nh 40\ni 60\nj 180\n", "unsure of b");
    check("a;b 100\na;c 100\n", "a;b 120\na;c 100\n", "unsure of b");
}

#define FOUR(n) "m;b " #n "\nm;c " #n "\nm;d " #n "\nm;e " #n "\n"

TEST(a_total_that_grew_as_much_is_a_second_witness) {
    const char *old = FOUR(110) "m;a 60\n", *slow = FOUR(110) "m;a 100\n";
    check(old, slow, "a 8 <m");
    check_by(GATE_BY_SHARES, old, slow, "unsure of a");
    check(old, FOUR(102) "m;a 93\n", "unsure of a");
    /* One growth of the total is a witness only once. */
    check(FOUR(110) "m;a 60\nm;x 20\n", FOUR(102) "m;a 96\nm;x 80\n", "x 11 <m");
    check(old, FOUR(121) "m;a 110\n", "unsure of a");
}

TEST(a_large_doubt_is_no_pass) {
    check(EVEN(10000), EVEN(16000), "unknown");
    check_by(GATE_BY_SHARES, EVEN(10000), EVEN(16000), "pass");
    check(EVEN(10000) "testing.(*B).runN 10\n", EVEN(16000) "testing.(*B).runN 16\n", "unsure");
    check("testing.(*B).runN;hot 500\n", "testing.(*B).runN;hot 700\n", "unknown");
    check_by(GATE_BY_SHARES, "m;hot 500\n", "m;hot 500\n", "unknown");
    check("m;hot 500\n", "m;hot 500\n", "unsure");
}

static double sample_value(const char *text, const char *type_id, int64_t period) {
    struct profile_type type;
    struct tree *tree = tree_from_text(text, ST);
    double value = 0;
    assert_ok(tree && profile_type_parse(str_from(type_id), &type, ST) &&
              noise_sample_value(&(struct gate_run){GATE_OLD, tree, period, &type, 1}, &value, ST));
    tree_free(tree);
    return value;
}

TEST(the_value_of_a_sample) {
    const char *cpu = "p:cpu:nanoseconds:cpu:nanoseconds", *folded = "folded:samples:count::";
    const char *varied = "a 3\nb 250001\nc 250002\nd 250003\ne 250004\nf 250005\ng 250006\n"
                         "h 750000\ni 990000\nj 5000000\n";
    assert_true(sample_value("a 40\nb 80\n", cpu, 10) == 10);
    assert_true(sample_value("a 7000000\nb 7100000\n", cpu, 1000000) == 100000);
    assert_true(sample_value("a 40\nb 60\n", cpu, 0) == 20);
    assert_true(sample_value("a 4000\nb 6000\n", folded, 0) == 1);
    assert_true(sample_value("a 20202020\nb 30303030\n", folded, 0) == 10101010);
    assert_true(sample_value(varied, folded, 0) == 250002);
    assert_true(sample_value(varied, "m:alloc_objects:count:space:bytes", 524288) == 32768);
}

TEST(it_survives_a_lack_of_memory) {
    struct runs runs;
    open_runs(&runs, OLD "|" OLD, REST "m;a;n;x 40000\n|" REST "m;a;n;x 40000\n", GATE_BY_BOTH);
    testing_fail_each_allocation(judge, &runs);
    assert_int_equal(runs.verdict.cause_count, 1);
    close_runs(&runs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_threshold_is_a_share_of_the_old_whole),
        cmocka_unit_test(a_fixed_time_or_another_speed_gives_the_same_growth),
        cmocka_unit_test(an_improvement_makes_nothing_else_grow),
        cmocka_unit_test(an_improvement_hides_no_regression),
        cmocka_unit_test(each_cause_has_one_line),
        cmocka_unit_test(a_function_that_is_most_of_the_profile),
        cmocka_unit_test(changing_names_is_no_growth),
        cmocka_unit_test(a_new_function_counts_for_what_it_adds),
        cmocka_unit_test(a_uniform_slowdown_needs_several_runs),
        cmocka_unit_test(the_scatter_of_runs_is_the_noise),
        cmocka_unit_test(too_little_evidence_is_no_pass),
        cmocka_unit_test(counts_written_by_hand_are_exact),
        cmocka_unit_test(counts_that_may_be_samples_are_not_exact),
        cmocka_unit_test(a_total_that_grew_as_much_is_a_second_witness),
        cmocka_unit_test(a_large_doubt_is_no_pass),
        cmocka_unit_test(the_value_of_a_sample),
        cmocka_unit_test(it_survives_a_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
