#include "ingest/totals/totals.h"

#include "ingest/scrape/process.h"
#include "ingest/scrape/record.h"
#include "test/support/testing.h"

enum { STACKS = 6, SIZES = 2, IN_USE = 7 };

/* What a process has allocated, in a sample for each stack and size. */
struct model {
    int64_t bytes[STACKS * SIZES];
};

/* Its samples, and so its tables, begin at `first`. */
static struct profile *heap_of(const struct model *model, size_t first, struct status *st) {
    struct profile *profile = profile_new(st);
    bool ok = profile && profile_add_type(profile, STR("alloc_objects"), STR("count"), st) &&
              profile_add_type(profile, STR("inuse_space"), STR("bytes"), st) &&
              profile_add_type(profile, STR("alloc_space"), STR("bytes"), st);
    for (size_t i = 0; ok && i < COUNT_OF(model->bytes); i++) {
        size_t at = (first + i) % COUNT_OF(model->bytes);
        struct profile_frame frame = {.name = STR("f"), .line = (int64_t)(at % STACKS)};
        int64_t values[] = {model->bytes[at], IN_USE, model->bytes[at]};
        struct sample sample = {0};
        uint32_t location;
        ok = profile_add_frame(profile, &frame, &location, st) &&
             profile_add_stack(profile, &location, 1, &sample, st) &&
             profile_add_sample(profile, sample, values, st);
    }
    if (ok)
        return profile;
    profile_free(profile);
    return NULL;
}

static void add_by_stack(const struct profile *profile, int64_t sums[STACKS]) {
    for (size_t i = 0; i < profile->samples.len; i++) {
        uint32_t location = profile->frames.at[profile->samples.at[i].first_frame];
        const int64_t *values = &profile->values.at[3 * i];
        assert_true(values[0] >= 0 && values[1] == IN_USE && values[2] == values[0]);
        sums[profile->lines.at[profile->locations.at[location].first_line].number] += values[2];
    }
}

TEST(the_increases_of_each_stack_add_up_to_its_last_total) {
    for (uint64_t trial = 0, seed = 1; trial < 100; trial++) {
        struct model model = {0};
        struct history history = {0};
        int64_t sums[STACKS] = {0};
        for (int64_t step = 0; step < 8; step++) {
            for (int i = 0; i < 3; i++)
                model.bytes[random_below(&seed, STACKS * SIZES)] += random_below(&seed, 50);
            struct profile *profile = heap_of(&model, random_below(&seed, STACKS * SIZES), ST);
            struct reading now = {.time = step};
            assert_ok(profile && totals_are_in(profile) && totals_of(profile, &now.totals, ST));
            const struct reading *earlier = history_find_earlier(&history, &now);
            assert_true(!earlier == !step);
            assert_ok(!earlier || totals_subtract(profile, &earlier->totals, ST));
            history_add(&history, &now, earlier);
            add_by_stack(profile, sums);
            profile_free(profile);
        }
        for (size_t i = 0; i < STACKS; i++)
            assert_int_equal(sums[i], model.bytes[i] + model.bytes[i + STACKS]);
        history_release(&history);
    }
}

TEST(a_history_keeps_its_latest_processes) {
    struct history history = {0};
    for (int64_t i = 1; i <= HISTORY_MOST + 3; i++) {
        struct reading now = {.time = i, .mark = (uint64_t)i};
        assert_ok(vec_push(&now.totals, ((struct total){1, {i, i}}), ST));
        assert_null(history_find_earlier(&history, &now));
        history_add(&history, &now, NULL);
    }
    assert_int_equal(history.len, HISTORY_MOST);
    assert_int_equal(history.at[HISTORY_MOST - 1].mark, 4);
    history_expire(&history, HISTORY_MOST);
    assert_int_equal(history.len, 4);
    history_expire(&history, INT64_MAX);
    assert_int_equal(history.len, 1);
    assert_int_equal(history.at[0].mark, HISTORY_MOST + 3);
    history_release(&history);
}

static bool subtract_through_a_record(void *arg, struct status *st) {
    (void)arg;
    struct record written = {0}, read = {0};
    struct reading now = {0};
    struct buf bytes = {0};
    struct profile *profile = heap_of(&(struct model){{5, 6}}, 0, st);
    bool ok = profile && totals_of(profile, &now.totals, st);
    history_add(&written.histories[KIND_HEAP], &now, NULL);
    record_write(&written, &bytes);
    ok = ok && buf_ok(&bytes, st) && record_read(buf_view(&bytes), &read, st) &&
         totals_subtract(profile, &read.histories[KIND_HEAP].at[0].totals, st);
    int64_t sums[STACKS] = {0};
    if (ok)
        add_by_stack(profile, sums);
    assert_true(!sums[0] && !sums[1]);
    record_release(&written);
    record_release(&read);
    buf_release(&bytes);
    profile_free(profile);
    return ok;
}

TEST(running_out_of_memory_is_an_error) {
    testing_fail_each_allocation(subtract_through_a_record, NULL);
}

TEST(an_age_reaches_back_past_the_collections_that_go_remembers) {
    int64_t age;
    assert_true(process_age(STR("\n# PauseEnd = [900 700 0]\n# NumGC = 2\n"), 1000, &age));
    assert_int_equal(age, 300);
    assert_true(process_age(STR("\n# PauseEnd = [900 700 800]\n# NumGC = 30\n"), 1000, &age));
    assert_int_equal(age, 3000);
    assert_true(process_age(STR("\n# PauseEnd = [0 0]\n# NumGC = 0\n"), 1000, &age));
    assert_int_equal(age, 0);
    assert_false(process_age(STR("\n# NumGC = 2\n"), 1000, &age));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_increases_of_each_stack_add_up_to_its_last_total),
        cmocka_unit_test(a_history_keeps_its_latest_processes),
        cmocka_unit_test(running_out_of_memory_is_an_error),
        cmocka_unit_test(an_age_reaches_back_past_the_collections_that_go_remembers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
