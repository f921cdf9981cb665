/* Documents and uploads over a bucket that fails, and from many pods at once. */
#include "tenant/document.h"

#include <pthread.h>

#include "pkg/base/clock.h"
#include "tenant/adhoc.h"
#include "tenant/upkeep.h"
#include "test/support/memory_bucket.h"
#include "test/support/testing.h"

#define TENANT STR("shop")

static const struct document_kind kind = {"counts", .most_entries = 2, .most_bytes = 1000};

/* Makes the value of "n" a byte longer, so an edit that counted twice would show. */
static bool count(void *arg, struct document *document, struct status *st) {
    (void)arg;
    const struct document_entry *entry = document_find(document, STR("n"));
    struct buf value = {0};
    buf_str(&value, entry ? entry->value : STR(""));
    buf_byte(&value, 'x');
    bool ok = document_set_copy(document, STR("n"), &value, st);
    buf_release(&value);
    return ok;
}

static bool count_once(struct bucket *bucket, struct status *st) {
    struct arena arena = {0};
    bool ok = document_change(bucket, &kind, TENANT, &arena, count, NULL, st);
    arena_release(&arena);
    return ok;
}

static size_t counted(struct bucket *bucket) {
    struct arena arena = {0};
    struct document document;
    assert_ok(document_get(bucket, &kind, TENANT, &arena, &document, ST));
    size_t n = document.len ? document.at[0].value.len : 0;
    arena_release(&arena);
    return n;
}

TEST(a_write_that_wins_and_is_told_it_lost_counts_once) {
    struct memory_objects *objects = memory_objects_new();
    struct bucket *bucket = memory_bucket_open(objects);
    for (size_t n = 1; n <= 2; n++) {
        memory_bucket_fail(bucket, 2, MEMORY_FAIL_RETRIED);
        assert_ok(count_once(bucket, ST));
        assert_true(memory_bucket_struck(bucket));
        assert_int_equal(counted(bucket), n);
    }
    memory_bucket_fail(bucket, 2, MEMORY_FAIL_BEFORE);
    assert_fails(count_once(bucket, ST), STATUS_UNAVAILABLE, "cannot store the counts");
    assert_int_equal(counted(bucket), 2);
    bucket_close(bucket);
    memory_objects_free(objects);
}

struct rival {
    struct bucket *bucket;
    int turns;
};

/* What another pod does, which takes no turns with this process. */
static void come_first(void *arg, const char *operation, const char *key) {
    struct rival *rival = arg;
    if (strcmp(operation, "put") != 0 || rival->turns-- <= 0)
        return;
    struct arena arena = {0};
    struct document document;
    struct buf bytes = {0};
    assert_ok(document_get(rival->bucket, &kind, TENANT, &arena, &document, ST));
    assert_ok(count(NULL, &document, ST));
    document_encode(&document, &bytes);
    assert_ok(bucket_put(rival->bucket, key, buf_view(&bytes),
                         document.version.text[0] ? &document.version : NULL, NULL, ST));
    buf_release(&bytes);
    arena_release(&arena);
}

TEST(no_change_is_lost_to_another_pod) {
    struct memory_objects *objects = memory_objects_new();
    struct bucket *bucket = memory_bucket_open(objects);
    struct rival rival = {memory_bucket_open(objects), 3};
    memory_bucket_set_hook(bucket, come_first, &rival);
    assert_ok(count_once(bucket, ST));
    assert_int_equal(counted(bucket), 4);
    bucket_close(rival.bucket);
    bucket_close(bucket);
    memory_objects_free(objects);
}

enum { THREADS = 8, COUNTS = 25 };

static void *count_often(void *bucket) {
    for (int i = 0; i < COUNTS; i++)
        assert_ok(count_once(bucket, ST));
    return NULL;
}

TEST(no_change_is_lost_to_another_thread) {
    struct bucket *bucket = bucket_open_memory(ST);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_often, bucket), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(counted(bucket), THREADS * COUNTS);
    bucket_close(bucket);
}

TEST(any_damage_is_noticed) {
    struct arena arena = {0};
    struct document document = {.arena = &arena};
    struct buf bytes = {0};
    assert_ok(count(NULL, &document, ST));
    document_encode(&document, &bytes);
    for (size_t i = 0; i < bytes.len; i++) {
        struct document read = {.arena = &arena};
        assert_fails(document_decode(str_bytes(bytes.ptr, i), &read, ST), STATUS_DATA_LOSS, "");
        bytes.ptr[i] ^= 1;
        assert_fails(document_decode(buf_view(&bytes), &read, ST), STATUS_DATA_LOSS, "damaged");
        bytes.ptr[i] ^= 1;
    }
    buf_release(&bytes);
    arena_release(&arena);
}

static bool add_upload(struct bucket *bucket, int64_t lifetime, uint64_t size, struct status *st) {
    struct arena arena = {0};
    struct adhoc upload;
    bool ok = adhoc_begin(&upload, STR("a.folded"), STR("a 1"), lifetime, &arena, st);
    upload.size = size;
    ok = ok && adhoc_add(bucket, TENANT, &upload, STR("a 1"), &arena, st);
    arena_release(&arena);
    return ok;
}

static bool count_entry(void *total, const struct bucket_entry *entry, struct status *st) {
    (void)entry, (void)st;
    ++*(size_t *)total;
    return true;
}

/* Every upload that is listed can be read. Gives the number of files. */
static size_t check_uploads(struct bucket *bucket, size_t *listed) {
    struct arena arena = {0};
    struct adhoc_list list;
    assert_ok(adhoc_list(bucket, TENANT, &arena, &list, ST));
    for (size_t i = 0; i < list.len; i++) {
        struct buf bytes = {0};
        assert_ok(adhoc_read(bucket, TENANT, &list.at[i], &bytes, ST));
        buf_release(&bytes);
    }
    *listed = list.len;
    arena_release(&arena);
    size_t files = 0;
    assert_ok(bucket_list(bucket, "tenants/shop/files/", count_entry, &files, ST));
    return files;
}

TEST(an_upload_is_whole_or_swept_away_whichever_request_fails) {
    for (enum memory_fault fault = MEMORY_FAIL_BEFORE; fault <= MEMORY_DIE_AFTER; fault++) {
        for (uint64_t n = 1; n <= 3; n++) {
            struct memory_objects *objects = memory_objects_new();
            struct bucket *bucket = memory_bucket_open(objects);
            memory_bucket_fail(bucket, n, fault);
            bool ok = add_upload(bucket, 0, 3, ST);
            assert_true(memory_bucket_struck(bucket));
            memory_bucket_cut_off(bucket, false);
            size_t listed, files = check_uploads(bucket, &listed);
            assert_true(listed >= ok && listed <= 1);
            assert_ok(tenants_sweep(bucket, INT64_MAX, ST));
            assert_int_equal(check_uploads(bucket, &listed), files); /* it may be under way */
            memory_objects_age(objects, 2 * CLOCK_HOUR);
            assert_ok(tenants_sweep(bucket, INT64_MAX, ST));
            files = check_uploads(bucket, &listed);
            assert_int_equal(files, listed);
            assert_true(listed >= ok);
            bucket_close(bucket);
            memory_objects_free(objects);
        }
    }
}

TEST(uploads_are_limited_in_size_and_make_room_when_they_expire) {
    struct bucket *bucket = bucket_open_memory(ST);
    size_t listed;
    assert_ok(add_upload(bucket, 1, 1 << 30, ST));
    assert_int_equal(check_uploads(bucket, &listed), 1);
    assert_int_equal(listed, 0);
    assert_ok(add_upload(bucket, 0, 1 << 30, ST));
    assert_fails(add_upload(bucket, 0, 1, ST), STATUS_RESOURCE_EXHAUSTED, "more than 1 GiB");
    assert_ok(tenants_sweep(bucket, INT64_MAX, ST));
    assert_int_equal(check_uploads(bucket, &listed), 1);
    assert_int_equal(listed, 1);
    bucket_close(bucket);
}

TEST(an_upload_that_could_not_be_read_back_is_not_listed) {
    struct bucket *bucket = bucket_open_memory(ST);
    struct arena arena = {0};
    struct adhoc upload;
    size_t listed;
    assert_ok(adhoc_begin(&upload, STR("\xff"), STR("a 1"), 0, &arena, ST));
    assert_fails(adhoc_add(bucket, TENANT, &upload, STR("a 1"), &arena, ST), STATUS_INTERNAL,
                 "cannot be listed");
    assert_int_equal(check_uploads(bucket, &listed), 0);
    arena_release(&arena);
    bucket_close(bucket);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_that_wins_and_is_told_it_lost_counts_once),
        cmocka_unit_test(no_change_is_lost_to_another_pod),
        cmocka_unit_test(no_change_is_lost_to_another_thread),
        cmocka_unit_test(any_damage_is_noticed),
        cmocka_unit_test(an_upload_is_whole_or_swept_away_whichever_request_fails),
        cmocka_unit_test(uploads_are_limited_in_size_and_make_room_when_they_expire),
        cmocka_unit_test(an_upload_that_could_not_be_read_back_is_not_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
