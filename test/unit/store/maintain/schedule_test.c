#include "store/maintain/schedule.h"

#include "pkg/base/clock.h"
#include "test/support/testing.h"

enum { MIB = 1 << 20 };

static const struct schedule_rules usual = {.block_size = 512 << 20, .settle_time = CLOCK_HOUR};

/* `day` has a letter for each block of one day, by time: L is 80 MiB, e an eighth of that, and s
 * is small; O is as L, in format 1. `expected` has a digit for the length of each merge. */
static void expect(struct schedule_rules rules, bool settled, const char *day,
                   const char *expected) {
    struct block_metas blocks = {0};
    for (int64_t i = 0; day[i]; i++) {
        struct block_meta block = {.tenant = STR("one"),
                                   .times = {i, i},
                                   .created = settled ? 0 : clock_unix(),
                                   .size = day[i] == 'e' ? 10 * MIB : 80 * MIB,
                                   .index_size = day[i] != 'O'};
        block.size = day[i] == 's' ? 2000 : block.size;
        assert_ok(vec_push(&blocks, block, ST));
    }
    struct schedule schedule = {0};
    char lengths[8] = "";
    assert_ok(schedule_make(&blocks, &rules, &schedule, ST));
    assert_in_range(schedule.lengths.len, 0, sizeof lengths - 1);
    for (size_t i = 0; i < schedule.lengths.len; i++)
        lengths[i] = (char)('0' + schedule.lengths.at[i]);
    assert_string_equal(lengths, expected);
    schedule_release(&schedule);
    vec_release(&blocks);
}

TEST(a_day_that_still_gets_blocks_merges_four_or_more_of_like_size) {
    expect(usual, false, "eee", "");
    expect(usual, false, "eeee", "4");
    expect(usual, false, "Leee", "");
    expect(usual, false, "Leeee", "4");
}

TEST(with_many_writers_a_merge_waits_for_two_blocks_of_each) {
    struct schedule_rules rules = usual;
    rules.writers = 3;
    expect(rules, false, "eeeee", "");
    expect(rules, false, "eeeeee", "6");
    expect(rules, true, "ee", "2");
}

TEST(a_large_settled_block_is_rewritten_only_to_take_in_an_eighth_of_its_size) {
    expect(usual, true, "Ls", "");
    expect(usual, true, "sL", "");
    expect(usual, true, "Lsss", "3");
    expect(usual, true, "Le", "2");
    expect(usual, true, "sLe", "3");
}

TEST(on_request_a_day_becomes_as_few_blocks_as_their_size_allows) {
    struct schedule_rules rules = usual;
    rules.all_settled = true;
    expect(rules, false, "Ls", "2");
    expect(rules, false, "L", "");
    expect(rules, false, "LLLLLLLL", "62");
}

TEST(no_merge_makes_a_block_of_over_an_eighth_of_the_stores_or_the_tenants_size) {
    struct schedule_rules rules = usual;
    struct term term = {STR("one"), .size = 8 * 20 * (int64_t)MIB};
    rules.store_size = 8 * 30 * (int64_t)MIB;
    expect(rules, true, "eeeeee", "33");
    rules.terms = &(struct terms){.now = {&term, 1, 1}};
    expect(rules, true, "eeeeee", "222");
}

TEST(format_1_is_renewed_alone_once_its_day_has_settled) {
    struct schedule_rules rules = usual;
    expect(rules, true, "O", "");
    rules.renews = true;
    expect(rules, false, "O", "");
    expect(rules, true, "O", "1");
    expect(rules, true, "OO", "2");
    expect(rules, true, "L", "");
    rules.block_size = MIB;
    expect(rules, true, "OO", "11");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_day_that_still_gets_blocks_merges_four_or_more_of_like_size),
        cmocka_unit_test(with_many_writers_a_merge_waits_for_two_blocks_of_each),
        cmocka_unit_test(a_large_settled_block_is_rewritten_only_to_take_in_an_eighth_of_its_size),
        cmocka_unit_test(on_request_a_day_becomes_as_few_blocks_as_their_size_allows),
        cmocka_unit_test(
            no_merge_makes_a_block_of_over_an_eighth_of_the_stores_or_the_tenants_size),
        cmocka_unit_test(format_1_is_renewed_alone_once_its_day_has_settled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
