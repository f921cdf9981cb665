/* What this release does with what a later one may write, as docs/storage-format.md promises. */
#include "store/encoding/format.h"
#include "store/encoding/keys.h"
#include "store/head/headlog_file.h"
#include "test/support/memory_bucket.h"
#include "test/support/store_rig.h"

struct scene {
    struct memory_objects *objects;
    struct model *model;
    struct rig rig;
    struct buf bytes; /* of the object that is being changed */
};

/* With one log of one group. */
static void set_scene(struct scene *s) {
    *s = (struct scene){.objects = memory_objects_new(), .model = model_new(1, CLOCK_MINUTE)};
    assert_ok(
        rig_open(&s->rig, memory_bucket_open(s->objects), (struct store_options){RIG_MANUAL}, ST) &&
        model_push(s->model, s->rig.store, ST));
}

static void take_out(struct scene *s, const char *key) {
    assert_ok(bucket_get(s->rig.bucket, key, &s->bytes, NULL, ST) &&
              bucket_delete(s->rig.bucket, key, ST));
}

static void put_back_and_restart(struct scene *s, const char *key) {
    assert_ok(bucket_put(s->rig.bucket, key, buf_view(&s->bytes), NULL, NULL, ST));
    rig_close(&s->rig);
    assert_ok(
        rig_open(&s->rig, memory_bucket_open(s->objects), (struct store_options){RIG_MANUAL}, ST));
}

static void end_scene(struct scene *s) {
    rig_close(&s->rig);
    memory_objects_free(s->objects);
    buf_release(&s->bytes);
    free(s->model);
}

static void assert_refused(struct scene *s, const char *message) {
    struct verification dropping = {.drop_damaged = true, .found = rig_fail_on_damage};
    assert_fails(model_query(s->model, &s->rig.querier, true, ST), STATUS_FAILED_PRECONDITION,
                 message);
    assert_fails(store_verify(s->rig.store, &dropping, NULL, ST), STATUS_FAILED_PRECONDITION,
                 message);
}

static void refuse_record_with(size_t offset, char byte, const char *message) {
    struct scene s;
    set_scene(&s);
    struct hash128 id = rig_generation(&s.rig)->manifest.logs.at[0].id;
    struct key key = key_of_log_group(&id, 1);
    take_out(&s, key.text);
    s.bytes.ptr[offset] = byte;
    char checked[sizeof id + LOG_HEADER_SIZE - 8];
    memcpy(checked, &id, sizeof id);
    memcpy(checked + sizeof id, s.bytes.ptr, LOG_HEADER_SIZE - 8);
    store_u64le((uint8_t *)s.bytes.ptr + LOG_HEADER_SIZE - 8,
                hash_checksum(str_bytes(checked, sizeof checked)));
    put_back_and_restart(&s, key.text);
    assert_refused(&s, message);
    assert_fails(store_seal(s.rig.store, ST), STATUS_FAILED_PRECONDITION, message);
    size_t torn;
    assert_fails(headlog_replay_file(buf_view(&s.bytes), "file", rig_generation(&s.rig)->heads[0],
                                     &torn, ST),
                 STATUS_FAILED_PRECONDITION, message);
    end_scene(&s);
}

TEST(a_record_of_a_newer_version_or_an_unknown_kind_is_refused_and_never_dropped) {
    refuse_record_with(8, STORE_FORMAT_VERSION + 1, "format version 3");
    refuse_record_with(12, 5, "record of kind 5");
}

TEST(a_block_of_a_newer_version_is_refused_and_never_dropped) {
    struct scene s;
    set_scene(&s);
    assert_ok(store_seal(s.rig.store, ST));
    struct block_meta meta = rig_generation(&s.rig)->manifest.blocks.at[0];
    struct key key = key_of_block(&meta.id);
    take_out(&s, key.text);
    s.bytes.ptr[s.bytes.len - 16] = STORE_FORMAT_VERSION + 1;
    s.bytes.len -= 8;
    buf_u64le(&s.bytes, hash_checksum(str_slice(buf_view(&s.bytes),
                                                (size_t)(meta.size - meta.footer_size), SIZE_MAX)));
    put_back_and_restart(&s, key.text);
    assert_refused(&s, "format version 3");
    end_scene(&s);
}

TEST(spans_with_an_unknown_flag_are_refused) {
    struct span_samples spans = {0};
    assert_ok(spans_read(STR("\0\1\1\1"), 2, 1, &spans, ST));
    assert_fails(spans_read(STR("\4\1\1\1"), 2, 1, &spans, ST), STATUS_DATA_LOSS, "malformed");
    vec_release(&spans);
}

TEST(bytes_after_the_last_field_of_the_manifest_are_ignored) {
    struct scene s;
    set_scene(&s);
    take_out(&s, KEY_MANIFEST);
    s.bytes.len -= 8;
    buf_text(&s.bytes, "more");
    buf_u64le(&s.bytes, hash_checksum(buf_view(&s.bytes)));
    put_back_and_restart(&s, KEY_MANIFEST);
    rig_check(&s.rig, s.model);
    end_scene(&s);
}

TEST(bytes_after_the_last_field_of_a_footer_are_ignored) {
    struct block_part part = {.rows = 1, .sections = {{0, 1, 0}, {1, 1, 0}, {2, 1, 0}, {3, 1, 0}}};
    struct block_footer read = {0};
    block_footer_encode(&(struct block_footer){.parts = {.at = &part, .len = 1}}, &read.bytes);
    read.bytes.len -= 24;
    buf_text(&read.bytes, "moreFORNAXBL");
    buf_u32le(&read.bytes, STORE_FORMAT_VERSION);
    buf_u32le(&read.bytes, (uint32_t)read.bytes.len + 12);
    buf_u64le(&read.bytes, hash_checksum(buf_view(&read.bytes)));
    assert_ok(block_footer_decode(&read, ST));
    assert_int_equal(read.rows, 1);
    block_footer_release(&read);
}

int main(void) {
    log_configure(LOG_LEVEL_OFF, LOG_FORMAT_LOGFMT);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_record_of_a_newer_version_or_an_unknown_kind_is_refused_and_never_dropped),
        cmocka_unit_test(a_block_of_a_newer_version_is_refused_and_never_dropped),
        cmocka_unit_test(spans_with_an_unknown_flag_are_refused),
        cmocka_unit_test(bytes_after_the_last_field_of_the_manifest_are_ignored),
        cmocka_unit_test(bytes_after_the_last_field_of_a_footer_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
