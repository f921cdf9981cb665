#include "querier/analysis/findings.h"

#include <math.h>

#include "querier/analysis/cells.h"
#include "querier/analysis/fit.h"
#include "store/store.h"
#include "test/support/sample_stack.h"
#include "test/support/testing.h"

#define CPU "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
#define HEAP "memory:inuse_space:bytes:space:bytes"

enum { MINUTES = 14, FUNCTIONS = 5, PODS = 3 };

static struct store *store;
static struct querier querier;
static const struct str tenant = {"shop", 4};
static const struct selection selection = {&tenant, 1, &(const struct selector){0}, 0,
                                           .end = CLOCK_HOUR};

/* In CPU time, f0 doubles halfway, and pod 2 has three times f1. In the heap, f2 grows. */
static int64_t value_of(bool is_heap, int pod, int minute, int function) {
    int64_t value = 10000 + (pod * 7 + minute * 3 + function * 5) % 11 * 10;
    if (is_heap)
        return value + (function == 2 ? minute * 1000 : 0);
    value *= function == 0 && minute >= MINUTES / 2 ? 2 : 1;
    return value * (function == 1 && pod == 2 ? 3 : 1);
}

static void store_one(bool is_heap, int pod, int minute) {
    static const uint32_t samples[FUNCTIONS] = {0, 1, 2, 3, 4};
    struct profile *profile = profile_new(ST);
    uint32_t stack[2];
    assert_ok(profile && profile_add_type(profile, STR("any"), STR("count"), ST) &&
              profile_add_frame(profile, &(struct profile_frame){.name = STR("main")}, stack, ST));
    for (int i = 0; i < FUNCTIONS; i++) {
        struct profile_frame frame = {.name = str_bytes(&"f0f1f2f3f4"[2 * i], 2)};
        assert_ok(profile_add_frame(profile, &frame, &stack[1], ST));
        add_sample(profile, stack, 2, value_of(is_heap, pod, minute, i));
    }
    struct label labels[] = {{STR(LABEL_PROFILE_TYPE), is_heap ? STR(HEAP) : STR(CPU)},
                             {STR("pod"), str_bytes(&"012"[pod], 1)},
                             {STR(LABEL_SERVICE), STR("app")}};
    struct store_row row = {{labels, COUNT_OF(labels)},
                            minute * CLOCK_MINUTE,
                            .samples = samples,
                            .sample_count = FUNCTIONS};
    struct store_profile stored = {profile, .id = {{is_heap, (uint8_t)pod, (uint8_t)minute, 1}},
                                   .rows = &row, .row_count = 1};
    assert_ok(store_write(store, tenant, &stored, 1, ST));
    profile_free(profile);
}

static int set_up(void **state) {
    (void)state;
    assert_ok((store = store_open(&(struct store_options){.writes = true, .manual = true}, ST)));
    querier.source = store_source(store);
    for (int i = 0; i < 2 * PODS * MINUTES; i++)
        store_one(i % 2, i / 2 % PODS, i / 2 / PODS);
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    store_close(store);
    return 0;
}

static void assert_finding(const struct finding *finding, enum finding_kind kind,
                           const char *name) {
    assert_int_equal(finding->kind, kind);
    assert_string_equal(finding->function.ptr, name);
}

static bool find(void *arg, const struct reader *reader, struct status *st) {
    (void)arg;
    struct arena arena = {0};
    struct findings findings;
    bool ok = findings_make(reader, &selection, 0, &arena, &findings, st);
    if (ok) {
        assert_int_equal(findings.len, 3);
        assert_finding(&findings.at[0], FINDING_LEAK, "f2");
        assert_finding(&findings.at[1], FINDING_REGRESSION, "f0");
        assert_finding(&findings.at[2], FINDING_OUTLIER, "f1");
    }
    arena_release(&arena);
    return ok;
}

static bool attempt(void *cancel, struct status *st) {
    return read_run(&querier, cancel, find, NULL, st);
}

TEST(an_answer_is_whole_or_an_error) {
    assert_ok(attempt(NULL, ST)); /* which fills the caches */
    testing_fail_each_allocation(attempt, NULL);
    assert_fails(attempt(&(struct cancel){.deadline = 1}, ST), STATUS_DEADLINE_EXCEEDED,
                 "deadline");
}

static double normal(uint64_t *seed) {
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)(hash_next(seed) >> 11) / 0x1p53;
    return sum;
}

static double strength_of_a_slope(const struct readings *readings) {
    struct fit fit = fit_effect(readings, 1);
    return fit.effect * fit.effect * fit.precision / fit.scatter;
}

/* Ordinary least squares would call most of these walks a slope of over three standard errors. */
TEST(a_walk_is_no_slope_and_a_slope_within_one_is) {
    uint64_t seed = 1;
    int false_alarms = 0, found = 0;
    for (int trial = 0; trial < 200; trial++) {
        struct readings readings = {.len = 100};
        double walk = 0;
        for (uint32_t i = 0; i < readings.len; i++) {
            walk += normal(&seed);
            readings.at[i] = (struct reading){walk + normal(&seed), 1, i, i};
        }
        false_alarms += strength_of_a_slope(&readings) > 9;
        for (uint32_t i = 0; i < readings.len; i++)
            readings.at[i].value += i;
        found += strength_of_a_slope(&readings) > 9;
    }
    assert_in_range(false_alarms, 0, 3);
    assert_int_equal(found, 200);
}

TEST(a_step_is_placed_and_measured_despite_a_spike) {
    uint64_t seed = 2;
    for (uint32_t step = 10; step < 90; step += 7) {
        struct readings readings = {.len = 100};
        for (uint32_t i = 0; i < readings.len; i++) {
            double value = 100 + normal(&seed) + (i >= step) * 6 + (i == 4 || i == 5) * 300;
            readings.at[i] = (struct reading){value, 1, i >= step, i};
        }
        fit_clip(&readings, 0);
        assert_int_equal(fit_split(&readings, 8, 92, -2), step);
        assert_true(fabs(fit_effect(&readings, -2).effect - 6) < 1.5);
    }
}

TEST(a_question_about_cells_is_checked) {
    static const char sound[] = {1, 20, 0, 0, 2, 2, 4, 1, 1, 'f', 2, 0, 0, 1};
    struct weights weights = {.at = &(struct weight){.each = 1}, .len = 1};
    struct scan scan = {.selection = &(struct selection){.weights = &weights}};
    struct buf share = {0};
    assert_ok(cells_share(&(struct slices){0}, &scan, str_bytes(sound, sizeof sound), &share, ST));
    static const size_t bounded[] = {5, 10, 11, 12, 13}; /* paths, columns, parents and names */
    for (size_t i = 0; i < COUNT_OF(bounded); i++) {
        char bytes[sizeof sound];
        memcpy(bytes, sound, sizeof sound);
        bytes[bounded[i]] = 100;
        assert_fails(
            cells_share(&(struct slices){0}, &scan, str_bytes(bytes, sizeof bytes), &share, ST),
            STATUS_INVALID_ARGUMENT, "malformed");
    }
    buf_release(&share);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_is_whole_or_an_error),
        cmocka_unit_test(a_walk_is_no_slope_and_a_slope_within_one_is),
        cmocka_unit_test(a_step_is_placed_and_measured_despite_a_spike),
        cmocka_unit_test(a_question_about_cells_is_checked),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
