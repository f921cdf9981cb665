/* The current cancel of a thread, and the general code that heeds it. */
#include "pkg/base/cancel.h"

#include "api/querier/v1/querier.pb-c.h"
#include "pkg/codec/gzip.h"
#include "pkg/codec/proto.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/sys/cache.h"
#include "pkg/sys/pool.h"
#include "test/support/testing.h"

#define assert_stops(call) assert_fails(call, STATUS_CANCELLED, "cancelled")

static struct cancel cancel;

static int begin(void **state) {
    (void)state;
    cancel = (struct cancel){0};
    cancel_set_current(&cancel);
    return 0;
}

static void raise_now(void) {
    cancel_raise(&cancel);
    cancel_set_current(&cancel); /* which drops the credit */
}

struct item {
    uint32_t key, place;
};

static size_t comparisons, raise_at;

static int compare_items(const void *a, const void *b) {
    if (++comparisons == raise_at)
        cancel_raise(&cancel);
    return COMPARE(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static bool sort_some(size_t count, size_t stop_after, struct status *st) {
    struct item *items = mem_array(count, sizeof *items, st);
    bool *seen = mem_array(count, sizeof *seen, st);
    assert_ok(items && seen);
    uint64_t seed = count;
    for (uint32_t i = 0; i < count; i++)
        items[i] = (struct item){random_below(&seed, 5000), i};
    begin(NULL);
    comparisons = 0;
    raise_at = stop_after;
    bool ok = cancel_sort(items, count, sizeof *items, compare_items, st);
    for (size_t i = 0; i < count; i++) {
        assert_false(seen[items[i].place]);
        seen[items[i].place] = true;
        assert_true(!ok || !i || items[i - 1].key <= items[i].key);
    }
    mem_free(items);
    mem_free(seen);
    return ok;
}

TEST(a_sort_stops_soon_and_loses_no_item) {
    static const size_t counts[] = {0, 1, 8192, 8193, 16385, 100001};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        assert_ok(sort_some(counts[i], 0, ST));
    for (size_t whole = comparisons, at = 1; at < whole - 2000; at += whole / 23) {
        assert_stops(sort_some(100001, at, ST));
        assert_true(comparisons - at < whole / 10);
    }
}

static bool look_and_raise(void *calls, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    ++*(atomic_size_t *)calls;
    clock_sleep(CLOCK_MILLISECOND); /* time for every thread to join in */
    if (i == 50)
        cancel_raise(&cancel);
    return cancel_current() == &cancel || status_fail(st, STATUS_INTERNAL, "a helper has none");
}

static bool has_none(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)arg, (void)i, (void)lane;
    clock_sleep(CLOCK_MILLISECOND);
    return !cancel_current() || status_fail(st, STATUS_INTERNAL, "a helper has kept one");
}

TEST(helpers_have_it_for_one_loop) {
    struct pool *pool = pool_new(4, ST);
    assert_ok(pool);
    atomic_size_t calls = 0;
    assert_stops(pool_for(pool, 100000, look_and_raise, &calls, ST));
    assert_true(calls < 100000);
    cancel_set_current(NULL);
    assert_ok(pool_for(pool, 50, has_none, NULL, ST));
    pool_free(pool);
}

static bool load_plainly(void *arg, struct cache_value *out, struct status *st) {
    (void)arg;
    *out = (struct cache_value){mem_array(1, 1, st), 1, mem_free, false};
    return out->object != NULL;
}

/* Asks for what it is itself loading, which only the deadline can end. */
static bool load_after_waiting(void *cache, struct cache_value *out, struct status *st) {
    struct cancel soon = {.deadline = clock_steady() + 20 * CLOCK_MILLISECOND};
    const struct cancel *outer = cancel_set_current(&soon);
    struct cache_pin *pin;
    assert_fails(cache_get(cache, &(struct cache_key){0}, load_plainly, NULL, &pin, ST),
                 STATUS_DEADLINE_EXCEEDED, "deadline");
    assert_null(pin);
    cancel_set_current(outer);
    return load_plainly(NULL, out, st);
}

TEST(a_wait_for_a_load_ends_and_the_load_goes_on) {
    struct cache *cache = cache_new(1 << 20, ST);
    assert_ok(cache);
    struct cache_pin *pin;
    assert_ok(cache_get(cache, &(struct cache_key){0}, load_after_waiting, cache, &pin, ST));
    cache_unpin(pin);
    assert_true(cache_has(cache, &(struct cache_key){0}));
    cache_free(cache);
}

/* Each piece ends at another bit, or in a stored block. */
TEST(gzip_in_pieces_gives_the_bytes_back_or_stops) {
    enum { PIECE = 4 << 20, PIECES = 12 };
    struct buf plain = {0}, packed = {0}, again = {0};
    uint64_t seed = 1;
    for (size_t piece = 1; piece <= PIECES; piece++) {
        size_t noise = piece == 2 ? 200000 : 1000;
        assert_true(buf_reserve(&plain, PIECE));
        memset(plain.ptr + plain.len, (int)piece, PIECE);
        plain.len += PIECE;
        for (size_t i = 1; i <= noise; i++)
            plain.ptr[plain.len - i] = (char)random_below(&seed, piece == 2 ? 256 : 9);
    }
    for (size_t len = 2 * (size_t)PIECE + 1, i = 0; i < 2; len = plain.len, i++) {
        struct str bytes = str_slice(buf_view(&plain), 0, len);
        packed.len = again.len = 0;
        assert_ok(gzip_compress(bytes, i ? 1 : 4, &packed, ST));
        assert_ok(gzip_expand(buf_view(&packed), len, &again, ST));
        assert_true(str_equal(buf_view(&again), bytes));
    }
    raise_now();
    assert_stops(gzip_compress(buf_view(&plain), 1, &packed, ST));
    buf_release(&plain);
    buf_release(&packed);
    buf_release(&again);
}

static void check_encoders(const ProtobufCMessageDescriptor *type, const char *before,
                           const char *item, const char *after) {
    struct buf text = {0}, wire = {0}, out = {0};
    struct arena arena = {0};
    begin(NULL);
    buf_text(&text, before);
    for (int i = 0; i < 1000; i++)
        buf_printf(&text, "%s{\"%s\":%d}", i ? "," : "", item, i);
    buf_text(&text, after);
    const ProtobufCMessage *message = proto_json_read(type, buf_view(&text), &arena, ST);
    assert_ok(message && proto_encode(message, &wire, ST) && buf_reserve(&out, wire.len));
    assert_int_equal(protobuf_c_message_get_packed_size(message), wire.len);
    assert_int_equal(protobuf_c_message_pack(message, (uint8_t *)out.ptr), wire.len);
    assert_memory_equal(out.ptr, wire.ptr, wire.len);

    raise_now();
    assert_stops(proto_encode(message, &out, ST));
    assert_stops(proto_json_write(message, &out, ST));
    assert_true(out.len < 100);
    assert_stops(proto_decode(type, buf_view(&wire), &arena, ST));
    buf_release(&text);
    buf_release(&wire);
    buf_release(&out);
    arena_release(&arena);
}

TEST(long_lists_are_encoded_as_protobuf_c_does_or_stop) {
    check_encoders(&querier__v1__select_series_response__descriptor,
                   "{\"series\":[{},{\"labels\":[{\"name\":\"a\"}],\"points\":[", "timestamp",
                   "]}]}");
    check_encoders(&querier__v1__select_functions_response__descriptor, "{\"functions\":[", "self",
                   "],\"total\":7}");
}

TEST(building_and_writing_a_profile_stop) {
    struct profile *profile = profile_new(ST);
    struct sample sample = {0};
    uint32_t location;
    assert_ok(
        profile && profile_add_type(profile, STR("cpu"), STR("seconds"), ST) &&
        profile_add_frame(profile, &(struct profile_frame){.name = STR("f")}, &location, ST) &&
        profile_add_stack(profile, &location, 1, &sample, ST));
    for (int64_t value = 0; value < 1000; value++)
        assert_ok(profile_add_sample(profile, sample, &value, ST));
    raise_now();
    struct buf out = {0};
    assert_stops(profile_add_stack(profile, &location, 1, &sample, ST));
    assert_stops(pprof_write(profile, &out, ST));
    assert_true(out.len < 100);
    buf_release(&out);
    profile_free(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_sort_stops_soon_and_loses_no_item, begin),
        cmocka_unit_test_setup(helpers_have_it_for_one_loop, begin),
        cmocka_unit_test_setup(a_wait_for_a_load_ends_and_the_load_goes_on, begin),
        cmocka_unit_test_setup(gzip_in_pieces_gives_the_bytes_back_or_stops, begin),
        cmocka_unit_test_setup(long_lists_are_encoded_as_protobuf_c_does_or_stop, begin),
        cmocka_unit_test_setup(building_and_writing_a_profile_stop, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
