#include "pkg/codec/wire.h"
#include "source/pyroscope/format/crc.h"
#include "test/support/pyroscope_bytes.h"
#include "test/support/pyroscope_sound.h"
#include "test/support/testing.h"

#define ULID "01MAT44S7SBEXX4KK1XXBPEXKC"
#define ABSENT "absent"

enum { TENANT = 1, API, DIRTY, SERVICE, TYPE, CPU, HEAP, STRINGS };

struct dataset {
    uint64_t format, name, first, last, size;
    struct str offsets, labels;
};

struct object {
    uint64_t version;
    const char *ulid;
    size_t data_size, padding; /* before the trailer; in a field of it that means nothing */
    struct dataset datasets[4];
};

static struct object usual(void) {
    return (struct object){
        .version = 1,
        .ulid = ULID,
        .data_size = 100,
        .datasets = {
            {0, API, 5, 7, 30, STR("\x00\x0a\x14"), STR("\2\4\2\5\6\2\5\7\4\2\1\5\6\0")},
            {.format = 7, .name = 99, .size = 1000},
            {0, DIRTY, 9, 9, 40, .offsets = STR("\x1e\x1e\x28\x3c")},
            {.format = 1, .size = 30, .offsets = STR("\x46")},
        }};
}

static void write_dataset(const struct dataset *d, struct buf *out) {
    size_t begun = wire_begin(out, 10);
    wire_put_varint(out, 1, TENANT);
    wire_put_varint(out, 2, d->name);
    wire_put_varint(out, 3, d->first);
    wire_put_varint(out, 4, d->last);
    wire_put_bytes(out, 5, d->offsets);
    wire_put_varint(out, 6, d->size);
    wire_put_bytes(out, 8, d->labels);
    wire_put_varint(out, 9, d->format);
    wire_put_varint(out, 40, 1);
    wire_end(out, begun);
}

static void put_zeros(struct buf *out, size_t count) {
    assert_true(buf_reserve(out, count));
    memset(out->ptr + out->len, 0, count);
    out->len += count;
}

static void write_object(const struct object *o, struct buf *out) {
    static const char *const strings[STRINGS] = {
        "", "team", "api", "a\xffz", "service_name", "__profile_type__", "cpu", "heap"};
    put_zeros(out, o->data_size);
    wire_put_varint(out, 1, o->version);
    wire_put_bytes(out, 2, str_from(o->ulid));
    wire_put_varint(out, 4, 3);
    wire_put_varint(out, 5, 2);
    for (size_t i = 0; i < COUNT_OF(o->datasets); i++)
        write_dataset(&o->datasets[i], out);
    for (size_t i = 0; i < STRINGS; i++)
        wire_put_bytes(out, 11, str_from(strings[i]));
    wire_put_key(out, 50, WIRE_BYTES);
    buf_varint(out, o->padding);
    put_zeros(out, o->padding);
    put_big_endian(out, out->len - o->data_size, 4);
    put_crc(out, o->data_size);
}

static void write_usual(struct buf *out) {
    struct object o = usual();
    write_object(&o, out);
}

static void describe_range(struct byte_range range, struct buf *text) {
    buf_printf(text, " %ju+%ju", (uintmax_t)range.offset, (uintmax_t)range.size);
}

static void describe_dataset(const struct trailer_dataset *d, struct buf *text) {
    buf_printf(text, "%u %.*s/%.*s %jd..%jd", d->position, STR_ARG(d->tenant), STR_ARG(d->service),
               (intmax_t)d->times.min, (intmax_t)d->times.max);
    describe_range(d->table, text);
    describe_range(d->index, text);
    describe_range(d->symbols, text);
    for (size_t i = 0; i < d->type_count; i++)
        buf_printf(text, " %.*s", STR_ARG(d->types[i]));
    buf_byte(text, '\n');
}

static bool describe(struct str bytes, struct buf *text, struct status *st) {
    struct region region = counted_region(bytes);
    struct trailer t;
    bool found, ok = trailer_read(&region, STR(ULID), &t, &found, st);
    if (ok) {
        assert_true(trailer_is_sound(&t, bytes.len));
        buf_printf(text, found ? "shard %u, level %u\n" : ABSENT, t.shard, t.level);
        for (size_t i = 0; i < t.datasets.len; i++)
            describe_dataset(&t.datasets.at[i], text);
        for (size_t i = 0; i < t.indexes.len; i++) {
            buf_str(text, t.indexes.at[i].tenant);
            describe_range(t.indexes.at[i].range, text);
        }
    }
    trailer_release(&t);
    return ok;
}

static bool reads_with(const struct object *o, const char *part) {
    struct buf bytes = {0}, text = {0};
    write_object(o, &bytes);
    bool ok = describe(buf_view(&bytes), &text, ST);
    if (ok && !strstr(buf_terminated(&text), part))
        assert_str(buf_view(&text), part);
    buf_release(&bytes);
    buf_release(&text);
    return ok;
}

TEST(the_crc_is_castagnolis) {
    assert_true(crc_matches(STR("123456789"), 0xe3069283));
    assert_true(crc_matches(STR(""), 0));
}

TEST(datasets_keep_their_positions_among_unknown_ones) {
    struct object o = usual();
    assert_ok(reads_with(&o, "shard 3, level 2\n"
                             "0 team/api 5000000..7999999 0+10 10+10 20+10 cpu heap\n"
                             "2 team/a\xef\xbf\xbdz 9000000..9999999 30+0 30+10 40+20\n"
                             "team 70+30"));
}

TEST(times_stop_at_the_ends_of_their_range) {
    struct object o = usual();
    o.datasets[0].first = (uint64_t)INT64_MIN;
    o.datasets[0].last = INT64_MAX;
    assert_ok(reads_with(&o, "-9223372036854775808..9223372036854775807"));
}

TEST(only_a_long_trailer_takes_a_second_read) {
    struct object o = usual();
    o.data_size = 200000;
    assert_ok(reads_with(&o, "team/api"));
    assert_int_equal(region_reads, 1);
    o.padding = 70000;
    assert_ok(reads_with(&o, "team/api"));
    assert_int_equal(region_reads, 2);
}

TEST(a_trailer_past_the_limit_is_refused_unless_it_is_none) {
    struct object o = usual();
    struct buf bytes = {0}, text = {0};
    o.padding = TRAILER_MAX_BYTES;
    write_object(&o, &bytes);
    assert_fails(describe(buf_view(&bytes), &text, ST), STATUS_FAILED_PRECONDITION, "limit");
    bytes.ptr[o.data_size] = 0;
    assert_ok(describe(buf_view(&bytes), &text, ST));
    assert_str(buf_view(&text), ABSENT);
    buf_release(&bytes);
    buf_release(&text);
}

TEST(a_small_trailer_keeps_little_memory) {
    struct buf bytes = {0};
    struct trailer trailer;
    bool found;
    write_usual(&bytes);
    struct region region = region_over(buf_view(&bytes));
    size_t before = mem_used();
    assert_ok(trailer_read(&region, STR(ULID), &trailer, &found, ST));
    assert_in_range(mem_used() - before, 1, 640);
    trailer_release(&trailer);
    buf_release(&bytes);
}

TEST(a_half_written_object_has_no_trailer_and_a_changed_one_is_damaged) {
    struct buf bytes = {0}, text = {0};
    write_usual(&bytes);
    for (size_t len = 0; len < bytes.len; len++, text.len = 0) {
        assert_ok(describe(str_bytes(bytes.ptr, len), &text, ST));
        assert_str(buf_view(&text), ABSENT);
    }
    bytes.ptr[bytes.len - 20] ^= 1;
    assert_fails(describe(buf_view(&bytes), &text, ST), STATUS_DATA_LOSS, "checksum");
    buf_release(&bytes);
    buf_release(&text);
}

#define assert_refused(change, code, part) \
    do { \
        struct object o = usual(); \
        o.change; \
        assert_fails(reads_with(&o, ""), code, part); \
    } while (0)

TEST(what_is_not_sound_is_refused) {
    assert_refused(version = 2, STATUS_FAILED_PRECONDITION, "version 2");
    assert_refused(ulid = "01MAT44S7SBEXX4KK1XXBPEXKD", STATUS_DATA_LOSS, "another object");
    assert_refused(data_size = 99, STATUS_DATA_LOSS, "more data");
    assert_refused(datasets[0].size = 100, STATUS_DATA_LOSS, "more data");
    assert_refused(datasets[0].first = 8, STATUS_DATA_LOSS, "ends before");
    assert_refused(datasets[0].name = STRINGS, STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].offsets = STR(""), STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].offsets = STR("\0\1"), STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].offsets = STR("\0\2\1"), STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].offsets = STR("\0\2\x1f"), STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].labels = STR("\1\5\x08"), STATUS_DATA_LOSS, "malformed");
    assert_refused(datasets[0].labels = STR("\2\5\6"), STATUS_DATA_LOSS, "malformed");
}

TEST(damage_and_lack_of_memory_are_survived) {
    struct buf bytes = {0};
    write_usual(&bytes);
    check_guarded(buf_view(&bytes), describe, ABSENT);
    check_forged(write_usual, describe);
    buf_release(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_crc_is_castagnolis),
        cmocka_unit_test(datasets_keep_their_positions_among_unknown_ones),
        cmocka_unit_test(times_stop_at_the_ends_of_their_range),
        cmocka_unit_test(only_a_long_trailer_takes_a_second_read),
        cmocka_unit_test(a_trailer_past_the_limit_is_refused_unless_it_is_none),
        cmocka_unit_test(a_small_trailer_keeps_little_memory),
        cmocka_unit_test(a_half_written_object_has_no_trailer_and_a_changed_one_is_damaged),
        cmocka_unit_test(what_is_not_sound_is_refused),
        cmocka_unit_test(damage_and_lack_of_memory_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
