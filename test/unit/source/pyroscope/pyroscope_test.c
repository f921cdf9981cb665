/* The source over an object store that fails, changes under it, or is asked too often. Whole
 * answers are compared with Pyroscope's in test/e2e. */
#include "source/pyroscope/pyroscope.h"

#include <stdio.h>

#include "pkg/codec/crc32c.h"
#include "pkg/sys/log.h"
#include "querier/engine/merge.h"
#include "source/pyroscope/catalog/watch.h"
#include "source/pyroscope/format/crc.h"
#include "test/support/pyroscope_fixture.h"
#include "test/support/testing.h"

#define CPU "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
#define API "{service_name=\"api\",__profile_type__=\"" CPU "\"}"

static const char *const fixtures[] = {"v2", "v1", "both"};

struct rig {
    struct memory_objects *objects;
    struct bucket *bucket, *writer;
    struct cache *cache;
    struct pyroscope *pyroscope;
    int64_t expected; /* of API in team-a */
};

static int64_t expected_total(const char *name) {
    char path[128];
    struct buf table = {0};
    (void)snprintf(path, sizeof path, "test/data/pyroscope/%s/EXPECTED.tsv", name);
    testing_read_file(path, &table);
    struct str row = buf_view(&table), field;
    size_t at = str_find(row, STR("team-a\t" CPU "\t{service_name=\"api\"}\t"));
    assert_true(at != STR_NONE);
    row = str_slice(row, at, row.len);
    for (int i = 0; i < 6; i++)
        (void)str_cut(row, '\t', &field, &row);
    int64_t total;
    assert_true(str_to_i64(field, &total) && total > 0);
    buf_release(&table);
    return total;
}

static struct rig rig_new(const char *name) {
    struct memory_objects *objects = pyroscope_fixture(name);
    return (struct rig){objects, memory_bucket_open(objects), memory_bucket_open(objects),
                        .expected = expected_total(name)};
}

static bool start(struct rig *rig, size_t cache_size, struct status *st) {
    return (rig->cache = cache_new(cache_size, st)) &&
           (rig->pyroscope = pyroscope_open(
                &(struct pyroscope_options){rig->bucket, rig->cache, .follows = false}, st));
}

static void stop(struct rig *rig) {
    pyroscope_close(rig->pyroscope);
    cache_free(rig->cache);
    rig->pyroscope = NULL;
    rig->cache = NULL;
}

static void rig_free(struct rig *rig) {
    stop(rig);
    bucket_close(rig->bucket);
    bucket_close(rig->writer);
    memory_objects_free(rig->objects);
}

static const struct str team_a = {"team-a", 6};

static struct selection selection_of(const struct selector *selector) {
    return (struct selection){&team_a, 1, selector, .start = 0, .end = INT64_MAX};
}

static bool merge_api(void *total, const struct reader *reader, struct status *st) {
    struct selector selector = {0};
    struct selection selection = selection_of(&selector);
    struct tree *tree = NULL;
    if (selector_parse(&selector, STR(API), st) &&
        (tree = merge_tree(reader, &selection, TREE_BY_NAME, st)))
        *(int64_t *)total = tree->total;
    bool ok = tree != NULL;
    tree_free(tree);
    selector_release(&selector);
    return ok;
}

static bool ask(const struct rig *rig, int64_t *total, struct status *st) {
    struct querier querier = {.source = pyroscope_source(rig->pyroscope)};
    return read_run(&querier, NULL, merge_api, total, st);
}

static int64_t total_of(const struct rig *rig) {
    int64_t total;
    assert_ok(ask(rig, &total, ST));
    return total;
}

static void list_again(const struct rig *rig) {
    struct source *source = pyroscope_source(rig->pyroscope);
    struct snapshot *snapshot = source->ops->snapshot(source, true, ST);
    assert_ok(snapshot);
    snapshot_release(snapshot);
}

struct keys {
    const char *part;
    struct strtab found;
};

static bool note_key(void *arg, const struct bucket_entry *entry, struct status *st) {
    struct keys *keys = arg;
    uint32_t id;
    return !strstr(entry->key, keys->part) ||
           strtab_intern(&keys->found, str_from(entry->key), &id, st);
}

static struct strtab keys_with(const struct rig *rig, const char *prefix, const char *part) {
    struct keys keys = {.part = part};
    assert_ok(bucket_list(rig->writer, prefix, note_key, &keys, ST));
    assert_true(keys.found.len > 0);
    return keys.found;
}

TEST(a_cold_query_reads_each_object_once_and_a_repeat_reads_nothing) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]);
        struct strtab files = keys_with(&rig, "", "");
        assert_ok(start(&rig, 64 << 20, ST));
        assert_int_equal(total_of(&rig), rig.expected);
        struct memory_counts cold = memory_bucket_counts(rig.bucket);
        assert_int_equal(total_of(&rig), rig.expected);
        assert_int_equal(memory_bucket_counts(rig.bucket).requests, cold.requests);
        assert_int_equal(cold.puts + cold.deletes + cold.uploads, 0);
        assert_in_range(cold.reads, 1, files.len);
        strtab_release(&files);
        rig_free(&rig);
    }
}

TEST(a_cache_that_keeps_nothing_gives_the_same) {
    skip_if_looking_for_races();
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]);
        assert_ok(start(&rig, 1, ST));
        assert_int_equal(total_of(&rig), rig.expected);
        rig_free(&rig);
    }
}

TEST(a_failed_request_fails_the_query_and_the_next_listing_mends_it) {
    skip_if_looking_for_races();
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]);
        for (uint64_t n = 1, struck = true; struck; n += 1 + n / 2) {
            int64_t total;
            memory_bucket_fail(rig.bucket, n, MEMORY_FAIL_BEFORE);
            assert_ok(start(&rig, 64 << 20, ST));
            bool ok = ask(&rig, &total, ST);
            struck = memory_bucket_struck(rig.bucket);
            assert_true(struck ? !ok && ST->code == STATUS_UNAVAILABLE : ok);
            memory_bucket_fail(rig.bucket, 0, MEMORY_FAIL_BEFORE);
            list_again(&rig);
            assert_int_equal(total_of(&rig), rig.expected);
            stop(&rig);
        }
        rig_free(&rig);
    }
}

TEST(a_lack_of_memory_is_an_error_that_leaks_nothing_and_passes) {
    skip_if_looking_for_races();
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]);
        uint64_t seed = i;
        for (uint64_t n = 1, reached = true; reached;
             n += 1 + random_below(&seed, 1 + (uint32_t)n / 4)) {
            int64_t total = rig.expected;
            mem_fail_nth(n);
            bool ok = start(&rig, 64 << 20, ST) && ask(&rig, &total, ST);
            reached = mem_fail_nth(0) == 0;
            assert_true(ok || (reached && ST->code == STATUS_RESOURCE_EXHAUSTED));
            assert_int_equal(total, rig.expected);
            if (rig.pyroscope) {
                list_again(&rig);
                assert_int_equal(total_of(&rig), rig.expected);
            }
            stop(&rig);
        }
        rig_free(&rig);
    }
}

/* Objects that are taken out of the bucket, and put back once it has been listed. */
struct latecomers {
    const struct rig *rig;
    struct strtab keys;
    struct buf *contents;
    struct strtab sources; /* that are deleted then */
    int lists;             /* so far */
    bool have_come;
};

static void hold_back(struct latecomers *late) {
    late->contents = calloc(late->keys.len, sizeof *late->contents);
    for (size_t i = 0; i < late->keys.len; i++) {
        assert_ok(
            bucket_get(late->rig->writer, late->keys.at[i].ptr, &late->contents[i], NULL, ST));
        assert_ok(bucket_delete(late->rig->writer, late->keys.at[i].ptr, ST));
    }
}

static void come(struct latecomers *late) {
    late->have_come = true;
    for (size_t i = 0; i < late->keys.len; i++) {
        (void)bucket_put(late->rig->writer, late->keys.at[i].ptr, buf_view(&late->contents[i]),
                         NULL, NULL, ST);
        buf_release(&late->contents[i]);
    }
    for (size_t i = 0; i < late->sources.len; i++)
        (void)bucket_delete(late->rig->writer, late->sources.at[i].ptr, ST);
}

static void come_late(void *arg, const char *operation, const char *key) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    (void)key;
    struct latecomers *late = arg;
    pthread_mutex_lock(&lock);
    if (!late->have_come && (strcmp(operation, "list") != 0 || late->lists++))
        come(late);
    pthread_mutex_unlock(&lock);
}

static void ask_with_latecomers(struct rig *rig, struct latecomers *late) {
    hold_back(late);
    memory_bucket_set_hook(rig->bucket, come_late, late);
    assert_ok(start(rig, 64 << 20, ST));
    assert_int_equal(total_of(rig), rig->expected);
    assert_true(late->have_come);
    free(late->contents);
    strtab_release(&late->keys);
    strtab_release(&late->sources);
    rig_free(rig);
}

TEST(a_source_that_goes_after_the_listing_is_found_in_its_successor) {
    struct rig rig = rig_new("v2");
    struct latecomers late = {&rig, keys_with(&rig, "blocks/", ""), .lists = 0};
    struct strtab segments = keys_with(&rig, "segments/", "");
    size_t oldest = 0;
    for (size_t i = 0; i < segments.len; i++)
        oldest = str_compare(segments.at[i], segments.at[oldest]) < 0 ? i : oldest;
    assert_ok(strtab_intern(&late.sources, segments.at[oldest], &(uint32_t){0}, ST));
    strtab_release(&segments);
    ask_with_latecomers(&rig, &late);
}

TEST(a_listing_that_has_a_mark_but_not_the_replacement_is_not_believed) {
    struct rig rig = rig_new("v1");
    struct latecomers late = {.rig = &rig};
    struct strtab metas = keys_with(&rig, "", "/meta.json");
    for (size_t i = 0; i < metas.len; i++) {
        char mark[BUCKET_MAX_KEY];
        struct buf text = {0};
        (void)snprintf(mark, sizeof mark, "%.*sdeletion-mark.json",
                       (int)(metas.at[i].len - strlen("meta.json")), metas.at[i].ptr);
        if (!bucket_get(rig.writer, mark, &text, NULL, ST))
            assert_ok(strtab_intern(&late.keys, metas.at[i], &(uint32_t){0}, ST));
        buf_release(&text);
    }
    assert_true(late.keys.len < metas.len);
    strtab_release(&metas);
    ask_with_latecomers(&rig, &late);
}

TEST(a_listing_that_leaves_live_objects_out_shortens_no_answer) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]);
        struct latecomers late = {&rig, keys_with(&rig, "", "team-a"), .lists = 0};
        assert_ok(start(&rig, 64 << 20, ST));
        assert_int_equal(total_of(&rig), rig.expected);
        hold_back(&late);
        memory_bucket_set_hook(rig.bucket, come_late, &late);
        list_again(&rig);
        assert_true(late.have_come);
        assert_int_equal(total_of(&rig), rig.expected);
        free(late.contents);
        strtab_release(&late.keys);
        rig_free(&rig);
    }
}

static void list_slowly(void *arg, const char *operation, const char *key) {
    (void)arg;
    if (!strcmp(operation, "list") && !*key)
        clock_sleep(CLOCK_SECOND * 6 / 10);
}

/* A listing of over half a second goes on beside the updates, once it is due. */
TEST(a_slow_listing_does_not_hold_up_new_segments) {
    struct rig rig = rig_new("v2");
    struct latecomers late = {&rig, keys_with(&rig, "blocks/", ""), .lists = 0};
    struct watch watch = {.bucket = rig.bucket};
    bool whole = false;
    hold_back(&late);
    memory_bucket_set_hook(rig.bucket, list_slowly, NULL);
    assert_ok(watch_update(&watch, &whole, ST));
    size_t segments = watch.keys.entries.len;
    come(&late);
    watch.began -= CLOCK_MINUTE;
    watch.ended -= CLOCK_MINUTE;
    whole = false;
    assert_ok(watch_update(&watch, &whole, ST));
    assert_true(!whole && watch.keys.entries.len == segments);
    while (!whole) {
        clock_sleep(50 * CLOCK_MILLISECOND);
        assert_ok(watch_update(&watch, &whole, ST));
    }
    assert_int_equal(watch.keys.entries.len, segments + late.keys.len);
    watch_release(&watch);
    free(late.contents);
    strtab_release(&late.keys);
    rig_free(&rig);
}

static void mark_another(void *arg, const char *operation, const char *key) {
    struct rig *rig = arg;
    char mark[128];
    if (strcmp(operation, "list") != 0 || *key)
        return;
    (void)snprintf(mark, sizeof mark, "busy/phlaredb/%026llu/meta.json",
                   (unsigned long long)memory_bucket_counts(rig->writer).puts);
    (void)bucket_put(rig->writer, mark, STR("{}"), NULL, NULL, ST);
    memcpy(strrchr(mark, '/'), "/deletion-mark.json", sizeof "/deletion-mark.json");
    (void)bucket_put(rig->writer, mark, STR("{}"), NULL, NULL, ST);
}

TEST(a_compactor_that_marks_a_block_during_every_listing_stops_no_query) {
    struct rig rig = rig_new("v1");
    memory_bucket_set_hook(rig.bucket, mark_another, &rig);
    assert_ok(start(&rig, 64 << 20, ST));
    assert_int_equal(total_of(&rig), rig.expected);
    rig_free(&rig);
}

/* The same block under another ULID, as when its job is run again. */
static void write_twin(const struct rig *rig, struct str key, char last_digit) {
    char twin[BUCKET_MAX_KEY];
    struct buf bytes = {0};
    assert_ok(bucket_get(rig->writer, key.ptr, &bytes, NULL, ST));
    size_t ulid_end = key.len - strlen("/block.bin");
    struct str ulid = str_slice(key, ulid_end - ULID_SIZE, ulid_end);
    size_t in_trailer = str_find_last(buf_view(&bytes), ulid);
    memcpy(twin, key.ptr, key.len + 1);
    memset(twin + ulid_end - 12, last_digit, 12);
    memset(bytes.ptr + in_trailer + ULID_SIZE - 12, last_digit, 12);
    size_t size = __builtin_bswap32(load_u32le((uint8_t *)bytes.ptr + bytes.len - 8)) + 4;
    bytes.len -= CRC_SIZE;
    buf_u32le(&bytes,
              __builtin_bswap32(crc32c_add(0, str_bytes(bytes.ptr + bytes.len - size, size))));
    assert_ok(bucket_put(rig->writer, twin, buf_view(&bytes), NULL, NULL, ST));
    buf_release(&bytes);
}

TEST(a_job_that_was_run_again_counts_once_whichever_copy_is_left) {
    skip_if_looking_for_races();
    struct rig rig = rig_new("v2");
    struct strtab blocks = keys_with(&rig, "blocks/", "");
    assert_ok(start(&rig, 64 << 20, ST));
    assert_int_equal(total_of(&rig), rig.expected);
    for (const char *digit = "Z0"; *digit; digit++) {
        for (size_t i = 0; i < blocks.len; i++)
            write_twin(&rig, blocks.at[i], *digit);
        list_again(&rig);
        assert_int_equal(total_of(&rig), rig.expected);
    }
    struct strtab winners = keys_with(&rig, "blocks/", "000000000000/");
    for (size_t i = 0; i < blocks.len; i++) {
        assert_ok(bucket_delete(rig.writer, winners.at[i].ptr, ST));
        assert_ok(bucket_delete(rig.writer, blocks.at[i].ptr, ST));
    }
    list_again(&rig);
    assert_int_equal(total_of(&rig), rig.expected);
    strtab_release(&winners);
    strtab_release(&blocks);
    rig_free(&rig);
}

TEST(a_peer_reads_the_named_slices_and_only_for_their_tenant) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct rig rig = rig_new(fixtures[i]), peer = rig;
        assert_ok(start(&rig, 64 << 20, ST) && start(&peer, 64 << 20, ST));
        struct source *own = pyroscope_source(rig.pyroscope),
                      *other = pyroscope_source(peer.pyroscope);
        struct selector selector = {0};
        struct selection selection = selection_of(&selector), foreign = selection;
        foreign.tenants = &STR("team-b");
        struct snapshot *snapshot = own->ops->snapshot(own, false, ST);
        struct slices listed = {0}, named = {0};
        assert_ok(snapshot && selector_parse(&selector, STR(API), ST) &&
                  own->ops->slices(snapshot, &selection, &listed, ST));
        for (size_t j = 0; j < listed.len; j++) {
            struct buf name = {0};
            listed.at[j]->ops->encode(listed.at[j], &name);
            const struct str names[] = {buf_view(&name)};
            assert_fails(other->ops->decode(other, names, 1, &foreign, &named, ST),
                         STATUS_INVALID_ARGUMENT, "no such slice");
            assert_ok(other->ops->decode(other, names, 1, &selection, &named, ST));
            buf_release(&name);
        }
        struct tree *tree = merge_slices(named.at, named.len,
                                         &(struct scan){.selection = &selection}, TREE_BY_NAME, ST);
        assert_ok(tree);
        assert_int_equal(tree->total, rig.expected);
        tree_free(tree);
        slices_release(&named);
        slices_release(&listed);
        snapshot_release(snapshot);
        selector_release(&selector);
        stop(&peer);
        rig_free(&rig);
    }
}

int main(void) {
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cold_query_reads_each_object_once_and_a_repeat_reads_nothing),
        cmocka_unit_test(a_cache_that_keeps_nothing_gives_the_same),
        cmocka_unit_test(a_failed_request_fails_the_query_and_the_next_listing_mends_it),
        cmocka_unit_test(a_lack_of_memory_is_an_error_that_leaks_nothing_and_passes),
        cmocka_unit_test(a_source_that_goes_after_the_listing_is_found_in_its_successor),
        cmocka_unit_test(a_listing_that_has_a_mark_but_not_the_replacement_is_not_believed),
        cmocka_unit_test(a_listing_that_leaves_live_objects_out_shortens_no_answer),
        cmocka_unit_test(a_slow_listing_does_not_hold_up_new_segments),
        cmocka_unit_test(a_compactor_that_marks_a_block_during_every_listing_stops_no_query),
        cmocka_unit_test(a_job_that_was_run_again_counts_once_whichever_copy_is_left),
        cmocka_unit_test(a_peer_reads_the_named_slices_and_only_for_their_tenant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
