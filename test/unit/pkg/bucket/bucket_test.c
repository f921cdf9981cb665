/* What every kind of bucket must do. With FORNAX_TEST_BUCKET=URL it is asked of that object
 * store, as test/e2e/test_buckets.py does; otherwise of a directory and of the test doubles. */
#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/sys/metrics.h"
#include "test/support/disk_image.h"
#include "test/support/fault_disk.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

static struct bucket *bucket;

static void assert_holds(const char *key, const char *expected) {
    struct buf found = {0};
    assert_ok(bucket_get(bucket, key, &found, NULL, ST));
    assert_str(buf_view(&found), expected);
    buf_release(&found);
}

static void assert_absent(const char *key) {
    struct buf found = {0};
    assert_fails(bucket_get(bucket, key, &found, NULL, ST), STATUS_NOT_FOUND, key);
    assert_int_equal(found.len, 0);
    buf_release(&found);
}

static void create(const char *key, const char *content) {
    assert_ok(bucket_put(bucket, key, str_from(content), NULL, NULL, ST));
}

TEST(get_appends_the_object) {
    create("get/a-b_c.D/1", "world");
    create("get/empty", "");
    struct buf out = {0};
    buf_text(&out, "hello ");
    assert_ok(bucket_get(bucket, "get/a-b_c.D/1", &out, NULL, ST));
    assert_str(buf_view(&out), "hello world");
    buf_release(&out);
    assert_holds("get/empty", "");
    assert_absent("get/none");
    assert_absent("nowhere/none");
}

TEST(puts_are_conditional) {
    struct bucket_version first, second, read;
    assert_ok(bucket_put(bucket, "put", STR("1"), NULL, &first, ST));
    assert_fails(bucket_put(bucket, "put", STR("x"), NULL, NULL, ST), STATUS_FAILED_PRECONDITION,
                 "put: the object already exists");
    assert_ok(bucket_put(bucket, "put", STR("2"), &first, &second, ST));
    assert_fails(bucket_put(bucket, "put", STR("x"), &first, NULL, ST), STATUS_FAILED_PRECONDITION,
                 "has changed");
    assert_fails(bucket_put(bucket, "put", STR("x"), &(struct bucket_version){0}, NULL, ST),
                 STATUS_FAILED_PRECONDITION, "has changed");
    struct buf content = {0};
    assert_ok(bucket_get(bucket, "put", &content, &read, ST));
    assert_str(buf_view(&content), "2");
    assert_string_equal(read.text, second.text);
    buf_release(&content);
    assert_ok(bucket_delete(bucket, "put", ST));
    assert_ok(bucket_delete(bucket, "put", ST));
    assert_fails(bucket_put(bucket, "put", STR("x"), &second, NULL, ST), STATUS_FAILED_PRECONDITION,
                 "has changed");
    assert_absent("put");
}

enum { RACERS = 4, STEPS = 5 };

/* Adds a byte to the object, STEPS times. Gives NULL unless something else than a race fails. */
static void *lengthen(void *failure) {
    for (int done = 0; done < STEPS;) {
        struct buf content = {0};
        struct bucket_version version;
        bool ok = bucket_get(bucket, "race", &content, &version, ST);
        buf_byte(&content, '+');
        ok = ok && bucket_put(bucket, "race", buf_view(&content), &version, NULL, ST);
        buf_release(&content);
        if (!ok && ST->code != STATUS_FAILED_PRECONDITION)
            return memcpy(failure, ST, sizeof *ST);
        done += ok;
    }
    return NULL;
}

TEST(racing_puts_lose_no_update) {
    create("race", "");
    pthread_t threads[RACERS];
    struct status failures[RACERS] = {0};
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, lengthen, &failures[i]), 0);
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < RACERS; i++)
        assert_string_equal(failures[i].message, "");
    assert_holds("race", "++++++++++++++++++++");
}

static void upload_random(const char *key, size_t size, uint64_t *seed, struct buf *content) {
    while (content->len < size)
        buf_u64le(content, hash_next(seed));
    content->len = size;
    struct bucket_upload *upload = bucket_upload_new(bucket, key, ST);
    assert_ok(upload);
    for (size_t at = 0, step; at < size; at += step) {
        step = random_below(seed, 1 << 20);
        assert_ok(bucket_upload_write(upload, str_slice(buf_view(content), at, at + step), ST));
    }
    assert_absent(key);
    assert_ok(bucket_upload_finish(upload, ST));
    bucket_upload_free(upload);
}

TEST(uploads_appear_whole_when_finished) {
    static const size_t sizes[] = {0, 1, 8 << 20, (8 << 20) + 1};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char key[32];
        (void)snprintf(key, sizeof key, "upload/%zu", sizes[i]);
        struct buf content = {0}, found = {0};
        upload_random(key, sizes[i], &seed, &content);
        assert_ok(bucket_get(bucket, key, &found, NULL, ST));
        assert_true(str_equal(buf_view(&found), buf_view(&content)));
        assert_ok(bucket_delete(bucket, key, ST));
        buf_release(&content);
        buf_release(&found);
    }
    struct bucket_upload *upload = bucket_upload_new(bucket, "upload/abandoned", ST);
    assert_ok(upload && bucket_upload_write(upload, STR("x"), ST));
    bucket_upload_free(upload);
    assert_absent("upload/abandoned");
}

TEST(ranges_in_any_order_equal_the_content) {
    enum { SIZE = 300000, LONGEST = 40000, MOST = 20 };
    static char into[MOST][LONGEST];
    uint64_t seed = 2;
    struct buf content = {0};
    upload_random("ranges", SIZE, &seed, &content);
    for (int round = 0; round < 20; round++) {
        struct bucket_range ranges[MOST];
        size_t count = random_below(&seed, MOST + 1), end = 0;
        for (size_t i = 0; i < count; i++) {
            size_t offset = random_below(&seed, 2) ? end + random_below(&seed, 3) * 1000UL
                                                   : random_below(&seed, SIZE);
            size_t len = random_below(&seed, 8) ? random_below(&seed, LONGEST) : 0;
            offset %= SIZE;
            end = offset + len < SIZE ? offset + len : SIZE;
            ranges[i] = (struct bucket_range){offset, end - offset, into[i]};
        }
        assert_ok(bucket_read(bucket, "ranges", ranges, count, ST));
        for (size_t i = 0; i < count; i++)
            assert_memory_equal(into[i], content.ptr + ranges[i].offset, ranges[i].len);
    }
    buf_release(&content);
}

TEST(a_range_past_the_end_is_data_loss) {
    char into[16];
    create("short/five", "12345");
    create("short/empty", "");
    const struct bucket_range past[] = {
        {0, 6, into}, {4, 2, into}, {5, 1, into}, {99, 1, into}, {UINT64_MAX, 2, into}};
    for (size_t i = 0; i < COUNT_OF(past); i++) {
        assert_fails(bucket_read(bucket, "short/five", &past[i], 1, ST), STATUS_DATA_LOSS,
                     "short/five");
        assert_fails(bucket_read(bucket, "short/empty", &past[i], 1, ST), STATUS_DATA_LOSS,
                     "short/empty");
    }
    assert_fails(bucket_read(bucket, "short/none", past, 1, ST), STATUS_NOT_FOUND, "short/none");
}

TEST(an_object_is_got_only_if_it_has_changed) {
    struct bucket_version version = {0}, written;
    struct buf out = {0};
    bool changed;
    assert_fails(bucket_get_if_changed(bucket, "changing", &out, &version, &changed, ST),
                 STATUS_NOT_FOUND, "changing");
    create("changing", "1");
    for (int i = 0; i < 2; i++) {
        assert_ok(bucket_get_if_changed(bucket, "changing", &out, &version, &changed, ST));
        assert_int_equal(changed, i == 0);
    }
    assert_ok(bucket_put(bucket, "changing", STR("2"), &version, &written, ST));
    assert_ok(bucket_get_if_changed(bucket, "changing", &out, &version, &changed, ST));
    assert_true(changed);
    assert_string_equal(version.text, written.text);
    assert_str(buf_view(&out), "12");
    buf_release(&out);
}

TEST(many_objects_are_got_whole_or_up_to_a_limit) {
    static const struct {
        const char *key;
        size_t limit;
        const char *expected;
    } cases[] = {{"gets/five", 0, ">12345"},
                 {"gets/five", 2, ">12"},
                 {"gets/five", 5, ">12345"},
                 {"gets/five", 99, ">12345"},
                 {"gets/five", SIZE_MAX, ">12345"},
                 {"gets/empty", 0, ">"},
                 {"gets/empty", 9, ">"},
                 {"gets/none", 0, ">"},
                 {"gets/none", 9, ">"}};
    create("gets/five", "12345");
    create("gets/empty", "");
    struct buf outs[COUNT_OF(cases)] = {0};
    struct bucket_getting gettings[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buf_byte(&outs[i], '>');
        gettings[i] = (struct bucket_getting){cases[i].key, cases[i].limit, &outs[i], i % 2};
    }
    assert_ok(bucket_get_many(bucket, gettings, COUNT_OF(cases), ST));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(gettings[i].found, strcmp(cases[i].key, "gets/none") != 0);
        assert_str(buf_view(&outs[i]), cases[i].expected);
        buf_release(&outs[i]);
    }
    gettings[1].key = "a b";
    assert_fails(bucket_get_many(bucket, gettings, 3, ST), STATUS_INVALID_ARGUMENT, "a b");
    assert_ok(bucket_get_many(bucket, NULL, 0, ST));
}

TEST(many_objects_are_read_and_a_failure_names_its_own) {
    create("reads/a", "abcdef");
    create("reads/b", "12345");
    char into[6] = {0};
    const struct bucket_range ranges[] = {
        {0, 1, into}, {99, 0, NULL}, {4, 2, into + 1}, {1, 2, into + 3}};
    struct bucket_reading readings[] = {
        {"reads/a", ranges, 3}, {"reads/none", NULL, 0}, {"reads/b", ranges + 3, 1}};
    assert_ok(bucket_read_many(bucket, readings, 3, ST));
    assert_string_equal(into, "aef23");
    readings[1] = (struct bucket_reading){"reads/none", ranges, 1};
    assert_fails(bucket_read_many(bucket, readings, 3, ST), STATUS_NOT_FOUND, "reads/none");
    readings[1] = (struct bucket_reading){"reads/b", ranges, 3};
    readings[2].key = "reads/a";
    assert_fails(bucket_read_many(bucket, readings, 3, ST), STATUS_DATA_LOSS, "reads/b");
    assert_ok(bucket_read_many(bucket, NULL, 0, ST));
}

TEST(many_objects_are_deleted) {
    create("deletes/a", "1");
    create("deletes/b/c", "2");
    create("deletes/kept", "3");
    const char *keys[] = {"deletes/a", "deletes/none", "deletes/b/c", "a b"};
    assert_fails(bucket_delete_many(bucket, keys, 4, ST), STATUS_INVALID_ARGUMENT, "a b");
    assert_ok(bucket_delete_many(bucket, keys, 3, ST));
    assert_ok(bucket_delete_many(bucket, NULL, 0, ST));
    assert_absent("deletes/a");
    assert_absent("deletes/b/c");
    assert_holds("deletes/kept", "3");
}

static bool delete_and_add_size(void *total, const struct bucket_entry *entry, struct status *st) {
    assert_true(llabs(clock_unix() - entry->modified) < CLOCK_HOUR);
    *(uint64_t *)total += entry->size;
    return bucket_delete(bucket, entry->key, st);
}

static bool object_to(void *arg, const struct bucket_entry *entry, struct status *st) {
    (void)arg, (void)entry;
    return status_fail(st, STATUS_ABORTED, "enough");
}

TEST(listing_visits_what_is_below_the_prefix) {
    create("list/a", "1");
    create("list/b/c/d", "22");
    create("list/b/e", "4444");
    create("listed", "88888888");
    assert_fails(bucket_list(bucket, "list/", object_to, NULL, ST), STATUS_ABORTED, "enough");
    assert_fails(bucket_list(bucket, "", object_to, NULL, ST), STATUS_ABORTED, "enough");
    uint64_t total = 0;
    assert_ok(bucket_list(bucket, "list/", delete_and_add_size, &total, ST));
    assert_int_equal(total, 7);
    assert_ok(bucket_list(bucket, "list/", object_to, NULL, ST));
    assert_ok(bucket_list(bucket, "never/", object_to, NULL, ST));
    assert_holds("listed", "88888888");
}

/* In byte order, in which a folder's keys lie between those of names that begin like it. */
static const char *const tree[] = {"tree/a!(x)/1", "tree/a'*/1", "tree/a-b",
                                   "tree/a.c/1",   "tree/a/b/1", "tree/a/b/2",
                                   "tree/a/c",     "tree/a0",    "tree/b/c/d/1"};

static bool tick_off(void *seen, const struct bucket_entry *entry, struct status *st) {
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        if (strcmp(entry->key, tree[i]) == 0)
            return ++((int *)seen)[i];
    return status_fail(st, STATUS_ABORTED, "%s was never written", entry->key);
}

static void assert_lists_after(const char *prefix, const char *after) {
    int seen[COUNT_OF(tree)] = {0};
    assert_ok(bucket_list_after(bucket, prefix, after, tick_off, seen, ST));
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        if (seen[i] !=
            (str_has_prefix(str_from(tree[i]), str_from(prefix)) && strcmp(tree[i], after) > 0))
            fail_msg("%s was listed %d times in %s after %s", tree[i], seen[i], prefix, after);
}

TEST(listing_starts_after_any_text) {
    for (size_t i = 0; i < COUNT_OF(tree); i++)
        create(tree[i], tree[i]);
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        assert_holds(tree[i], tree[i]);
        for (int len = (int)strlen("tree/"); len <= (int)strlen(tree[i]) + 1; len++) {
            char after[32];
            (void)snprintf(after, (size_t)len + 1, "%s0", tree[i]);
            assert_lists_after("tree/", after);
            assert_lists_after("tree/a/", after);
        }
    }
    assert_lists_after("tree/", "s");
    assert_lists_after("tree/", "u");
    assert_ok(bucket_delete_many(bucket, tree, COUNT_OF(tree), ST));
    assert_absent(tree[1]);
}

static bool add_folder(void *text, const char *folder, struct status *st) {
    buf_printf(text, "<%s>", folder);
    return buf_ok(text, st);
}

TEST(folders_are_listed_one_level_deep) {
    const char *keys[] = {"folders/a/1",          "folders/a/2",  "folders/a/b/1",
                          "folders/it's(!*)/c/1", "folders/file", "folders0/d/1"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        create(keys[i], "x");
    struct buf text = {0};
    assert_ok(bucket_list_folders(bucket, "folders/", add_folder, &text, ST));
    assert_true(str_is(buf_view(&text), "<folders/a/><folders/it's(!*)/>") ||
                str_is(buf_view(&text), "<folders/it's(!*)/><folders/a/>"));
    text.len = 0;
    assert_ok(bucket_list_folders(bucket, "folders/it's(!*)/", add_folder, &text, ST));
    assert_ok(bucket_list_folders(bucket, "folders/a/b/", add_folder, &text, ST));
    assert_ok(bucket_list_folders(bucket, "never/", add_folder, &text, ST));
    assert_str(buf_view(&text), "<folders/it's(!*)/c/>");
    assert_ok(bucket_list_folders(bucket, "", add_folder, &text, ST));
    assert_non_null(strstr(buf_terminated(&text), "<folders0/>"));
    buf_release(&text);
}

TEST(bad_keys_are_refused) {
    char too_long[BUCKET_MAX_KEY + 2] = {0};
    memset(too_long, 'a', BUCKET_MAX_KEY + 1);
    const char *keys[] = {"", "/a", "a/", "a//b", "../a", "a/./b", "a b", "a?b", "a~1", too_long};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_fails(bucket_put(bucket, keys[i], STR("x"), NULL, NULL, ST), STATUS_INVALID_ARGUMENT,
                     "not a valid key");
        assert_fails(bucket_delete(bucket, keys[i], ST), STATUS_INVALID_ARGUMENT, "key");
        assert_fails(bucket_upload_new(bucket, keys[i], ST), STATUS_INVALID_ARGUMENT, "key");
    }
    assert_fails(bucket_list(bucket, "a", object_to, NULL, ST), STATUS_INVALID_ARGUMENT, "slash");
}

static bool accept_entry(void *arg, const struct bucket_entry *entry, struct status *st) {
    (void)arg, (void)entry, (void)st;
    return true;
}

static bool use_everything(void *arg, struct status *st) {
    struct buf content = {0};
    struct bucket_version version;
    struct bucket_upload *upload = bucket_upload_new(bucket, "memory/a", st);
    bool ok =
        upload && bucket_upload_write(upload, STR("abc"), st) && bucket_upload_finish(upload, st) &&
        bucket_get(bucket, "memory/a", &content, &version, st) &&
        bucket_put(bucket, "memory/a", STR("def"), &version, NULL, st) &&
        bucket_read(bucket, "memory/a", &(struct bucket_range){1, 1, arg}, 1, st) &&
        bucket_get_many(bucket, &(struct bucket_getting){"memory/a", 2, .out = &content}, 1, st) &&
        bucket_get_if_changed(bucket, "memory/a", &content, &version, &(bool){false}, st) &&
        bucket_list(bucket, "memory/", accept_entry, NULL, st) &&
        bucket_list_after(bucket, "", "memory/", accept_entry, NULL, st) &&
        bucket_list_folders(bucket, "", add_folder, &content, st) &&
        bucket_delete_many(bucket, &(const char *){"memory/a"}, 1, st);
    bucket_upload_free(upload);
    buf_release(&content);
    return ok;
}

TEST(running_out_of_memory_is_survived) {
    char byte;
    /* The first failure of each operation makes a series of metrics, which is no leak. */
    for (uint64_t n = 1, left = 0; !left; n++) {
        mem_fail_nth(n);
        (void)use_everything(&byte, ST);
        left = mem_fail_nth(0);
    }
    testing_fail_each_allocation(use_everything, &byte);
    assert_int_equal(byte, 'e');
}

TEST(requests_and_bytes_are_counted) {
    struct buf text = {0};
    metrics_write(&text);
    assert_non_null(strstr(buf_terminated(&text),
                           "fornax_bucket_requests_total{operation=\"get\",code=\"not_found\"}"));
    assert_non_null(strstr(buf_terminated(&text), "fornax_bucket_bytes_total{operation=\"read\"}"));
    buf_release(&text);
}

static int check(const char *name, struct bucket *opened) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(get_appends_the_object),
        cmocka_unit_test(puts_are_conditional),
        cmocka_unit_test(racing_puts_lose_no_update),
        cmocka_unit_test(uploads_appear_whole_when_finished),
        cmocka_unit_test(ranges_in_any_order_equal_the_content),
        cmocka_unit_test(a_range_past_the_end_is_data_loss),
        cmocka_unit_test(an_object_is_got_only_if_it_has_changed),
        cmocka_unit_test(many_objects_are_got_whole_or_up_to_a_limit),
        cmocka_unit_test(many_objects_are_read_and_a_failure_names_its_own),
        cmocka_unit_test(many_objects_are_deleted),
        cmocka_unit_test(listing_visits_what_is_below_the_prefix),
        cmocka_unit_test(listing_starts_after_any_text),
        cmocka_unit_test(folders_are_listed_one_level_deep),
        cmocka_unit_test(bad_keys_are_refused),
        cmocka_unit_test(running_out_of_memory_is_survived),
        cmocka_unit_test(requests_and_bytes_are_counted),
    };
    if (!opened) {
        print_error("%s: %s\n", name, ST->message);
        return 1;
    }
    bucket = opened;
    print_message("%s\n", name);
    int failed = cmocka_run_group_tests_name(name, tests, NULL, NULL);
    bucket_close(bucket);
    return failed;
}

int main(void) {
    const char *url = getenv("FORNAX_TEST_BUCKET");
    if (url)
        return check("object store",
                     bucket_open_remote(url, &(struct bucket_remote_options){0}, ST));

    struct disk_image *scratch = disk_image_new();
    int failed = check("directory", bucket_open_directory(disk_image_root(scratch), ST));
    disk_image_free(scratch);

    struct fault_disk *disk = fault_disk_new(1);
    fault_disk_set_short(disk, true);
    failed += check("directory with short reads and writes", fault_disk_open(disk, ST));
    fault_disk_free(disk);

    struct memory_objects *objects = memory_objects_new();
    failed += check("memory", memory_bucket_open(objects));
    memory_objects_free(objects);
    return failed;
}
