/* However a merge lays partitions out, whether it copies or rewrites them, no answer changes. */
#include <glob.h>

#include "store/read/block_partition.h"
#include "test/support/shared_rig.h"
#include "test/support/store_bulk.h"

struct scene {
    struct memory_objects *objects;
    struct rig rig;
    uint64_t digest;      /* of all that was pushed */
    struct slices slices; /* as last listed */
};

static void set_scene(struct scene *s) {
    *s = (struct scene){.objects = memory_objects_new()};
    rig_join(&s->rig, s->objects, 0);
}

static void end_scene(struct scene *s) {
    slices_release(&s->slices);
    rig_close(&s->rig);
    memory_objects_free(s->objects);
}

static void push(struct scene *s, struct bulk bulk) {
    s->digest += bulk_push(s->rig.store, bulk);
}

static void seal(struct scene *s) {
    assert_ok(store_seal(s->rig.store, ST));
}

static void merge(struct scene *s) {
    assert_ok(store_compact(s->rig.store, true, NULL, ST));
}

/* A limit of 0 is none. */
static void merge_within(struct scene *s, size_t limit) {
    mem_set_limit(limit);
    bool ok = store_compact(s->rig.store, true, NULL, ST);
    mem_set_limit(0);
    assert_ok(ok);
}

static void check_afresh(struct scene *s) {
    struct verification verification = {.found = rig_fail_on_damage};
    rig_rejoin(&s->rig, s->objects, 0);
    bulk_check(&s->rig.querier, s->digest);
    assert_ok(store_verify(s->rig.store, &verification, NULL, ST));
}

/* Lists the partitions of the only block. */
static size_t list_parts(struct scene *s) {
    const struct block_metas *blocks = &rig_generation(&s->rig)->manifest.blocks;
    assert_int_equal(blocks->len, 1);
    slices_release(&s->slices);
    s->slices = (struct slices){0};
    assert_ok(block_partitions(store_catalog(s->rig.store), blocks->at, &select_everything,
                               TIME_RANGE_ALL, &s->slices, ST));
    return s->slices.len;
}

static struct block_part part_at(const struct scene *s, size_t i) {
    return block_of_slice(s->slices.at[i])->part;
}

TEST(a_partition_that_is_alone_in_its_service_keeps_its_pages_and_its_totals) {
    struct scene s;
    set_scene(&s);
    for (int64_t i = 0; i < 12; i++)
        push(&s, (struct bulk){.service = 1, .time = i * CLOCK_MINUTE, .stacks = 1500, .pods = 2});
    seal(&s);
    assert_int_equal(list_parts(&s), 1);
    struct block_part before = part_at(&s, 0);
    assert_int_not_equal(before.totals.size, 0);
    push(&s, (struct bulk){.service = 0, .stacks = 10, .pods = 4});
    push(&s, (struct bulk){.service = 2, .stacks = 10, .pods = 4});
    seal(&s);
    merge(&s);
    assert_int_equal(list_parts(&s), 3);
    assert_int_equal(part_at(&s, 1).totals.checksum, before.totals.checksum);
    assert_int_equal(part_at(&s, 1).weight, before.weight);
    check_afresh(&s);
    end_scene(&s);
}

enum { HEAVY = 4 };

/* Each has stacks of its own, and all overlap in time. */
static struct bulk heavy(uint32_t i, int64_t round) {
    return (struct bulk){.time = i + 10 * round, .first_stack = 2000 * i, .stacks = 2000};
}

/* One block, in which one service has HEAVY partitions. */
static void merge_heavy_partitions(struct scene *s) {
    set_scene(s);
    for (uint32_t i = 0; i < HEAVY; i++) {
        push(s, heavy(i, 0));
        push(s, heavy(i, 1));
        seal(s);
    }
    rig_rejoin(&s->rig, s->objects, 0);
    merge_within(s, 4 * (size_t)rig_generation(&s->rig)->manifest.blocks.at[0].weight);
    assert_int_equal(list_parts(s), HEAVY);
}

TEST(partitions_too_heavy_to_join_share_a_block_until_there_is_memory) {
    struct scene s;
    merge_heavy_partitions(&s);
    check_afresh(&s);
    push(&s, heavy(0, 2));
    seal(&s);
    merge(&s);
    assert_int_equal(list_parts(&s), 1);
    check_afresh(&s);
    end_scene(&s);
}

TEST(a_retry_is_found_in_any_partition_of_its_service) {
    struct scene s;
    merge_heavy_partitions(&s);
    for (uint32_t i = 0; i < HEAVY; i++)
        bulk_push(s.rig.store, heavy(i, i % 2));
    check_afresh(&s);
    seal(&s);
    assert_int_equal(list_parts(&s), HEAVY);
    end_scene(&s);
}

TEST(deleting_reaches_every_partition_of_a_service) {
    for (int limited = 0; limited < 2; limited++) {
        struct scene s;
        merge_heavy_partitions(&s);
        struct selection doomed = {&STR(BULK_TENANT), 1, &(struct selector){0},
                                   .start = BULK_START + heavy(2, 0).time,
                                   .end = BULK_START + heavy(2, 1).time};
        uint64_t rows;
        mem_set_limit(limited ? 6 * (size_t)part_at(&s, 0).weight : 0);
        bool ok = store_delete(s.rig.store, &doomed, NULL, &rows, ST);
        mem_set_limit(0);
        assert_ok(ok);
        assert_int_equal(rows, 5);
        s.digest = bulk_digest(heavy(0, 0)) + bulk_digest(heavy(1, 0)) + bulk_digest(heavy(3, 1));
        assert_int_equal(list_parts(&s), limited ? 3 : 1);
        check_afresh(&s);
        end_scene(&s);
    }
}

TEST(a_peer_is_told_which_partition_of_a_service_is_meant) {
    struct scene s;
    merge_heavy_partitions(&s);
    struct source *source = s.rig.querier.source;
    struct buf names[HEAVY] = {0};
    struct str views[HEAVY];
    struct slices decoded = {0};
    for (size_t i = 0; i < HEAVY; i++) {
        s.slices.at[i]->ops->encode(s.slices.at[i], &names[i]);
        views[HEAVY - 1 - i] = buf_view(&names[i]);
    }
    assert_ok(source->ops->decode(source, views, HEAVY, &select_everything, &decoded, ST));
    assert_int_equal(decoded.len, HEAVY);
    for (size_t i = 0; i < HEAVY; i++)
        assert_int_equal(decoded.at[HEAVY - 1 - i]->times.min, s.slices.at[i]->times.min);
    names[0].ptr[names[0].len - 1] ^= 1;
    assert_fails(source->ops->decode(source, views, HEAVY, &select_everything, &decoded, ST),
                 STATUS_INVALID_ARGUMENT, "no such slice");
    for (size_t i = 0; i < HEAVY; i++)
        buf_release(&names[i]);
    slices_release(&decoded);
    end_scene(&s);
}

TEST(symbols_and_totals_are_found_on_either_side_of_a_full_spool) {
    enum { SERVICES = 6 };
    struct scene s;
    set_scene(&s);
    for (unsigned i = 0; i < SERVICES; i++) {
        push(&s, (struct bulk){.service = i, .stacks = 120, .name_words = 1000, .pods = 4});
        if (i == SERVICES - 2)
            seal(&s);
    }
    seal(&s);
    check_afresh(&s);
    merge(&s);
    assert_int_equal(list_parts(&s), SERVICES);
    assert_in_range(part_at(&s, 0).totals.offset, 1,
                    part_at(&s, SERVICES - 1).sections[SECTION_IDS].offset);
    check_afresh(&s);
    end_scene(&s);
}

TEST(a_total_that_is_too_large_for_its_page_lies_with_the_other_rollups) {
    struct scene s;
    set_scene(&s);
    push(&s, (struct bulk){.stacks = 53000, .pods = 3});
    seal(&s);
    assert_int_equal(list_parts(&s), 1);
    assert_int_equal(part_at(&s, 0).totals.size, 0);
    struct cache_pin *pin;
    const struct block_rows *rows = block_rows(block_of_slice(s.slices.at[0]), &pin, ST);
    assert_ok(rows);
    assert_int_equal(rows->rollups.len, 1);
    cache_unpin(pin);
    push(&s, (struct bulk){.service = 1});
    seal(&s);
    merge(&s);
    check_afresh(&s);
    end_scene(&s);
}

static bool count_series(void *count, struct labels labels, struct status *st) {
    (void)labels, (void)st;
    ++*(size_t *)count;
    return true;
}

struct listing {
    struct time_range range;
    size_t count;
};

static bool list_series(void *arg, const struct reader *reader, struct status *st) {
    struct listing *l = arg;
    struct selection selection = {&STR(BULK_TENANT), 1, &(struct selector){0},
                                  .start = BULK_START + l->range.min,
                                  .end = BULK_START + l->range.max};
    return read_series(reader, &selection, (struct series_visitor){count_series, &l->count}, st);
}

static size_t count_listed(struct scene *s, int64_t start, int64_t end) {
    struct listing listing = {.range = {start, end}};
    assert_ok(read_run(&s->rig.querier, NULL, list_series, &listing, ST));
    return listing.count;
}

TEST(listing_is_exact_between_rows_and_needs_no_rows_for_a_range_wider_than_any_gap) {
    static const int64_t times[] = {0, CLOCK_SECOND, 11 * CLOCK_SECOND + CLOCK_SECOND / 2,
                                    13 * CLOCK_SECOND, 20 * CLOCK_SECOND};
    struct scene s;
    set_scene(&s);
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        push(&s, (struct bulk){.time = times[i]});
        if (i == 1) /* so the longest gap lies between two inputs */
            seal(&s);
    }
    for (int copied = 0; copied < 2; copied++) {
        push(&s, (struct bulk){.service = 1, .time = CLOCK_HOUR + copied});
        seal(&s);
        merge(&s);
        rig_rejoin(&s.rig, s.objects, 0);
        assert_int_equal(count_listed(&s, times[1] + 1, times[1] + 12 * CLOCK_SECOND), 1);
        assert_int_equal(memory_bucket_counts(s.rig.bucket).reads, 1);
        for (size_t i = 1; i < COUNT_OF(times); i++) {
            assert_int_equal(count_listed(&s, times[i - 1] + 1, times[i] - 1), 0);
            assert_int_equal(count_listed(&s, times[i - 1], times[i] - 1), 1);
            assert_int_equal(count_listed(&s, times[i - 1] + 1, times[i]), 1);
        }
    }
    end_scene(&s);
}

/* Without its log, which is a file. */
static void load_format_1(struct scene *s) {
    static const char folder[] = "test/data/store-v1/";
    glob_t found;
    assert_int_equal(glob("test/data/store-v1/blocks/*", 0, NULL, &found), 0);
    assert_int_equal(glob("test/data/store-v1/manifest", GLOB_APPEND, NULL, &found), 0);
    *s = (struct scene){.objects = memory_objects_new()};
    struct bucket *bucket = memory_bucket_open(s->objects);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct buf bytes = {0};
        testing_read_file(found.gl_pathv[i], &bytes);
        assert_ok(bucket_put(bucket, found.gl_pathv[i] + strlen(folder), buf_view(&bytes), NULL,
                             NULL, ST));
        buf_release(&bytes);
    }
    bucket_close(bucket);
    globfree(&found);
    rig_join(&s->rig, s->objects, 0);
}

static size_t count_format_1(const struct scene *s) {
    const struct block_metas *blocks = &rig_generation(&s->rig)->manifest.blocks;
    size_t count = 0;
    for (size_t i = 0; i < blocks->len; i++)
        count += block_is_format_1(&blocks->at[i]);
    return count;
}

TEST(format_1_is_renewed_with_the_same_answers) {
    struct scene s;
    load_format_1(&s);
    assert_int_equal(count_format_1(&s), 4);
    assert_ok(bulk_read(&s.rig.querier, &select_everything, &s.digest, ST));
    assert_int_not_equal(s.digest, 0);
    merge(&s);
    assert_int_equal(count_format_1(&s), 0);
    check_afresh(&s);
    end_scene(&s);
}

enum { DAYS = 3 };

static void seal_two_blocks_a_day(struct scene *s) {
    set_scene(s);
    for (int64_t i = 0; i < 2; i++) {
        for (int64_t day = 0; day < DAYS; day++)
            push(s, (struct bulk){.time = day * CLOCK_DAY + i});
        seal(s);
    }
    rig_rejoin(&s->rig, s->objects, 0);
}

TEST(the_merges_of_a_round_share_one_commit) {
    struct scene s;
    seal_two_blocks_a_day(&s);
    int64_t generation = rig_generation(&s.rig)->manifest.generation;
    merge(&s);
    assert_int_equal(rig_generation(&s.rig)->manifest.generation, generation + 1);
    assert_int_equal(rig_generation(&s.rig)->manifest.blocks.len, DAYS);
    check_afresh(&s);
    end_scene(&s);
}

TEST(any_request_of_a_batch_of_merges_may_fail) {
    for (enum memory_fault fault = MEMORY_FAIL_BEFORE; fault <= MEMORY_DIE_AFTER; fault++) {
        uint64_t n = 1;
        for (bool struck = true; struck; n++) {
            struct scene s;
            seal_two_blocks_a_day(&s);
            memory_bucket_fail(s.rig.bucket, n, fault);
            bool merged = store_compact(s.rig.store, true, NULL, ST);
            struck = memory_bucket_struck(s.rig.bucket);
            assert_ok(merged || (struck && ST->code == STATUS_UNAVAILABLE));
            check_afresh(&s);
            merge(&s);
            assert_int_equal(rig_generation(&s.rig)->manifest.blocks.len, DAYS);
            check_afresh(&s);
            end_scene(&s);
        }
        assert_in_range(n, 4 * DAYS, 100);
    }
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partition_that_is_alone_in_its_service_keeps_its_pages_and_its_totals),
        cmocka_unit_test(partitions_too_heavy_to_join_share_a_block_until_there_is_memory),
        cmocka_unit_test(a_retry_is_found_in_any_partition_of_its_service),
        cmocka_unit_test(deleting_reaches_every_partition_of_a_service),
        cmocka_unit_test(a_peer_is_told_which_partition_of_a_service_is_meant),
        cmocka_unit_test(symbols_and_totals_are_found_on_either_side_of_a_full_spool),
        cmocka_unit_test(a_total_that_is_too_large_for_its_page_lies_with_the_other_rollups),
        cmocka_unit_test(
            listing_is_exact_between_rows_and_needs_no_rows_for_a_range_wider_than_any_gap),
        cmocka_unit_test(format_1_is_renewed_with_the_same_answers),
        cmocka_unit_test(the_merges_of_a_round_share_one_commit),
        cmocka_unit_test(any_request_of_a_batch_of_merges_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
