/* Damage in a shared bucket is an error that names the object, and never a wrong number. */
#include "store/head/head_index.h"
#include "store/head/record.h"
#include "store/read/partition.h"
#include "test/support/shared_rig.h"
#include "test/support/store_bulk.h"

enum { GROUPS = RECAP_GROUPS + 3, REPEATED = 5, UNREPEATED = RECAP_GROUPS + 2 };

struct scene {
    struct memory_objects *objects;
    struct rig writer, reader;
    uint32_t groups;
    uint64_t digests[2 * RECAP_GROUPS]; /* of the first so many groups */
    struct key key;                     /* of the damaged object */
};

static void push_up_to(struct scene *s, uint32_t groups) {
    for (uint32_t i = s->groups; i < groups; s->groups = ++i) {
        struct bulk bulk = {.service = i % 2, .time = i, .first_stack = i / 4, .stacks = 2};
        s->digests[i + 1] = s->digests[i] + bulk_push(s->writer.store, bulk);
    }
}

static void set_scene(struct scene *s, uint32_t groups, uint32_t chosen) {
    *s = (struct scene){.objects = memory_objects_new()};
    rig_join(&s->writer, s->objects, 0);
    rig_join(&s->reader, s->objects, 0);
    push_up_to(s, groups);
    s->key = rig_key_of_group(&s->writer, chosen);
}

static void end_scene(struct scene *s) {
    rig_close(&s->writer);
    rig_close(&s->reader);
    memory_objects_free(s->objects);
}

static void expect_name(void *key, const char *damage) {
    assert_non_null(strstr(damage, key));
}

static size_t count_damage(struct scene *s, bool drop) {
    struct verification v = {.drop_damaged = drop, .found = expect_name, .arg = s->key.text};
    assert_ok(store_verify(s->reader.store, &v, NULL, ST));
    return v.damaged;
}

/* If it does not fail, it is right. */
static bool query_fails(struct scene *s) {
    uint64_t digest;
    if (bulk_read(&s->reader.querier, &select_everything, &digest, ST)) {
        assert_int_equal(digest, s->digests[s->groups]);
        return false;
    }
    assert_fails(false, STATUS_DATA_LOSS, s->key.text);
    return true;
}

/* Flips bits all over the object, and expects that each fails a cold query, or that none does. */
static void flip_all_over(struct scene *s, size_t step, bool is_needed) {
    size_t size = rig_size_of(&s->writer, s->key.text);
    for (size_t at = 0; at < size; at += step) {
        rig_flip(&s->writer, s->key.text, at);
        rig_rejoin(&s->reader, s->objects, at % 2 ? RIG_TINY_CACHE : 0);
        assert_int_equal(query_fails(s), is_needed);
        assert_int_equal(count_damage(s, false), 1);
        rig_flip(&s->writer, s->key.text, at);
        rig_catch_up(&s->reader);
        assert_false(query_fails(s)); /* nothing damaged was kept */
    }
}

TEST(any_flipped_bit_of_a_group_is_found) {
    struct scene s;
    set_scene(&s, 6, 5);
    flip_all_over(&s, 1, true);
    end_scene(&s);
}

TEST(any_flipped_bit_of_a_recap_is_found) {
    struct scene s;
    set_scene(&s, GROUPS, RECAP_GROUPS);
    flip_all_over(&s, 11, true);
    end_scene(&s);
}

TEST(a_flipped_bit_of_a_group_that_a_recap_repeats_is_found_but_harms_no_query) {
    struct scene s;
    set_scene(&s, GROUPS, REPEATED);
    flip_all_over(&s, 7, false);
    end_scene(&s);
}

enum harm { IN_HEADER, IN_INDEX, IN_DATA, MISSING, HARM_COUNT };

static void do_harm(struct scene *s, enum harm harm) {
    const size_t places[] = {[IN_HEADER] = 20,
                             [IN_INDEX] = LOG_HEADER_SIZE + 20,
                             [IN_DATA] = rig_size_of(&s->writer, s->key.text) - 1};
    if (harm == MISSING)
        assert_ok(bucket_delete(s->writer.bucket, s->key.text, ST));
    else
        rig_flip(&s->writer, s->key.text, places[harm]);
}

static void check_kept(struct scene *s, uint32_t groups) {
    assert_int_equal(rig_generation(&s->reader)->manifest.logs.len, 0);
    assert_int_equal(count_damage(s, false), 0);
    bulk_check(&s->reader.querier, s->digests[groups]);
}

TEST(dropping_keeps_the_groups_before_the_damage_or_all_if_a_recap_repeats_it) {
    static const struct {
        uint32_t damaged, kept;
    } cases[] = {{1, GROUPS},
                 {REPEATED, GROUPS},
                 {RECAP_GROUPS - 1, GROUPS},
                 {RECAP_GROUPS, RECAP_GROUPS - 1},
                 {UNREPEATED, UNREPEATED - 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (enum harm harm = 0; harm < HARM_COUNT; harm++) {
            struct scene s;
            set_scene(&s, GROUPS, cases[i].damaged);
            do_harm(&s, harm);
            assert_int_equal(count_damage(&s, true), 1);
            check_kept(&s, cases[i].kept);
            end_scene(&s);
        }
    }
}

TEST(a_damaged_log_is_sealed_whole_or_not_at_all) {
    for (enum harm harm = 0; harm < HARM_COUNT; harm++) {
        struct scene s;
        set_scene(&s, GROUPS, UNREPEATED);
        do_harm(&s, harm);
        assert_fails(store_seal(s.reader.store, ST), STATUS_DATA_LOSS, s.key.text);
        end_scene(&s);

        set_scene(&s, REPEATED - 1, REPEATED);
        rig_catch_up(&s.reader);
        push_up_to(&s, GROUPS);
        do_harm(&s, harm);
        assert_ok(store_seal(s.reader.store, ST));
        check_kept(&s, GROUPS);
        end_scene(&s);
    }
}

TEST(a_follower_answers_again_once_a_recap_repeats_the_damaged_group) {
    for (enum harm harm = 0; harm < MISSING; harm++) {
        struct scene s;
        set_scene(&s, RECAP_GROUPS - 1, REPEATED);
        do_harm(&s, harm);
        assert_true(query_fails(&s));
        push_up_to(&s, RECAP_GROUPS);
        rig_catch_up(&s.reader);
        assert_false(query_fails(&s));
        end_scene(&s);
    }
}

TEST(a_piece_that_is_gone_from_a_listed_log_is_data_loss) {
    struct scene s;
    set_scene(&s, GROUPS, RECAP_GROUPS);
    rig_rejoin(&s.reader, s.objects, RIG_TINY_CACHE);
    rig_catch_up(&s.reader);
    do_harm(&s, MISSING);
    assert_true(query_fails(&s));
    assert_fails(store_seal(s.reader.store, ST), STATUS_DATA_LOSS, s.key.text);
    end_scene(&s);
}

TEST(any_flipped_bit_of_a_blocks_index_is_found) {
    struct scene s;
    set_scene(&s, 8, 1);
    assert_ok(store_seal(s.writer.store, ST));
    struct block_meta block = rig_generation(&s.writer)->manifest.blocks.at[0];
    s.key = key_of_block(&block.id);
    for (int64_t at = block.size - block.index_size; at < block.size; at++) {
        rig_flip(&s.writer, s.key.text, (size_t)at);
        rig_rejoin(&s.reader, s.objects, at % 2 ? RIG_TINY_CACHE : 0);
        assert_true(query_fails(&s));
        assert_int_equal(count_damage(&s, false), 1);
        assert_true(query_fails(&s));
        rig_flip(&s.writer, s.key.text, (size_t)at);
        assert_false(query_fails(&s)); /* nothing damaged was kept */
    }
    end_scene(&s);
}

TEST(a_flipped_bit_of_a_block_is_found_and_is_not_copied_into_a_merged_one) {
    for (size_t at = 0, size = 1; at < size; at += 13) {
        struct scene s;
        set_scene(&s, 8, 1);
        assert_ok(store_seal(s.writer.store, ST));
        struct block_meta block = rig_generation(&s.writer)->manifest.blocks.at[0];
        s.key = key_of_block(&block.id);
        size = rig_size_of(&s.writer, s.key.text);
        int64_t before_index = block.size - block.index_size - (int64_t)at;
        s.digests[s.groups] += bulk_push(s.writer.store, (struct bulk){.service = 2});
        assert_ok(store_seal(s.writer.store, ST));
        rig_flip(&s.writer, s.key.text, at < size ? at : size - 1);
        (void)query_fails(&s);
        assert_int_equal(count_damage(&s, false), 1);
        if (store_compact(s.reader.store, true, NULL, ST)) { /* it was in the spare footer */
            assert_in_range(before_index, 1, block.footer_size);
            assert_int_equal(count_damage(&s, false), 0);
            assert_false(query_fails(&s));
        } else {
            assert_fails(false, STATUS_DATA_LOSS, s.key.text);
        }
        end_scene(&s);
    }
}

static bool heal_and_list(void *arg, const struct reader *reader, struct status *st) {
    struct scene *s = arg;
    struct slices slices = {0};
    uint32_t rows = 0;
    push_up_to(s, RECAP_GROUPS);
    rig_catch_up(&s->reader);
    bool ok = read_slices(reader, &select_everything, &slices, st);
    for (size_t i = 0; ok && i < slices.len; i++) {
        struct picked picked = {0};
        ok = partition_pick(partition_of(slices.at[i]), &select_everything, PICK_ROWS, &picked, st);
        rows += (uint32_t)picked.rows.len;
        picked_release(&picked);
    }
    slices_release(&slices);
    return ok && (rows >= RECAP_GROUPS - 1 ||
                  status_fail(st, STATUS_INTERNAL, "the answer has only %u rows", rows));
}

TEST(a_snapshot_from_before_a_recap_healed_its_log_gives_no_short_answer) {
    struct scene s;
    set_scene(&s, RECAP_GROUPS - 1, REPEATED);
    do_harm(&s, IN_INDEX);
    if (!read_run(&s.reader.querier, NULL, heal_and_list, &s, ST))
        assert_fails(false, STATUS_DATA_LOSS, s.key.text);
    end_scene(&s);
}

static void push_once_more(void *scene, const char *damage) {
    (void)damage;
    push_up_to(scene, GROUPS + 1);
}

TEST(dropping_keeps_what_the_writer_adds_to_a_healed_log_meanwhile) {
    struct scene s;
    set_scene(&s, GROUPS, REPEATED);
    do_harm(&s, IN_INDEX);
    struct verification v = {.drop_damaged = true, .found = push_once_more, .arg = &s};
    assert_ok(store_verify(s.reader.store, &v, NULL, ST));
    check_kept(&s, GROUPS + 1);
    end_scene(&s);
}

int main(void) {
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_flipped_bit_of_a_group_is_found),
        cmocka_unit_test(any_flipped_bit_of_a_recap_is_found),
        cmocka_unit_test(a_flipped_bit_of_a_group_that_a_recap_repeats_is_found_but_harms_no_query),
        cmocka_unit_test(dropping_keeps_the_groups_before_the_damage_or_all_if_a_recap_repeats_it),
        cmocka_unit_test(a_damaged_log_is_sealed_whole_or_not_at_all),
        cmocka_unit_test(a_follower_answers_again_once_a_recap_repeats_the_damaged_group),
        cmocka_unit_test(a_piece_that_is_gone_from_a_listed_log_is_data_loss),
        cmocka_unit_test(any_flipped_bit_of_a_blocks_index_is_found),
        cmocka_unit_test(a_flipped_bit_of_a_block_is_found_and_is_not_copied_into_a_merged_one),
        cmocka_unit_test(a_snapshot_from_before_a_recap_healed_its_log_gives_no_short_answer),
        cmocka_unit_test(dropping_keeps_what_the_writer_adds_to_a_healed_log_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
