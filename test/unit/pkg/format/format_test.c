/* What holds for every format: encodings, streaming, refusals, damage and lack of memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "pkg/codec/gzip.h"
#include "pkg/codec/utf8.h"
#include "test/support/format_assert.h"

static const struct fixture {
    const char *path;
    bool is_binary;
} fixtures[] = {
    {FIXTURE("shop.folded"), false},
    {FIXTURE("differential.folded"), false},
    {FIXTURE("fractional.folded"), false},
    {FIXTURE("pprofutils.folded"), false},
    {FIXTURE("shop.perf"), false},
    {FIXTURE("detailed.prof"), false},
    {FIXTURE("percent.prof"), false},
    {FIXTURE("json.prof"), false},
    {FIXTURE("shop.cpuprofile"), false},
    {FIXTURE("old.cpuprofile"), false},
    {FIXTURE("shop.speedscope.json"), false},
    {FIXTURE("single.flamebearer.json"), false},
    {FIXTURE("double.flamebearer.json"), false},
    {"test/data/dumps/goroutine.txt", false},
    {"test/data/dumps/mutex.txt", false},
    {"test/data/dumps/panic.log", false},
    {"test/data/cases/jemalloc.heap", false},
    {"test/data/cases/tcmalloc.heap", false},
    {"test/data/dumps/cpu-a.gperftools", true},
    {FIXTURE("shop.nflxprofile"), true},
    {FIXTURE("shop.tree"), true},
};

static void for_each_fixture(void (*check)(struct str bytes, bool is_binary)) {
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        struct buf bytes = {0};
        testing_read_file(fixtures[i].path, &bytes);
        check(buf_view(&bytes), fixtures[i].is_binary);
        buf_release(&bytes);
    }
}

static bool read_as_file(struct str bytes, const struct format_options *options, struct buf *dump,
                         struct status *st) {
    int fd = memfd_create("profile", 0);
    assert_int_equal(pwrite(fd, bytes.ptr, bytes.len, 0), bytes.len);
    struct format_result result = {0};
    bool ok = format_read_fd(fd, options, &result, st);
    if (ok)
        format_result_dump(&result, dump);
    format_result_release(&result);
    close(fd);
    return ok;
}

/* From memory and from a file. Empties `variant`. */
static void assert_same(struct str original, struct buf *variant) {
    struct buf expected = {0}, dump = {0};
    assert_ok(read_and_dump(original, NULL, &expected, ST));
    assert_reads(buf_view(variant), NULL, buf_terminated(&expected));
    assert_ok(read_as_file(buf_view(variant), OPTIONS(0), &dump, ST));
    assert_str(buf_view(&dump), buf_terminated(&expected));
    buf_release(&expected);
    buf_release(&dump);
    buf_release(variant);
}

static void write_with_endings(struct str text, const char *ending, struct buf *out) {
    for (struct str line; str_cut(text, '\n', &line, &text);) {
        buf_str(out, line);
        buf_text(out, ending);
    }
}

#define NO_MARK "UTF-16 text without a byte order mark; save it as UTF-8"

static void write_utf16(struct str text, bool big_endian, struct buf *out) {
    for (uint32_t c; text.len;) {
        text = str_slice(text, utf8_decode(text, &c), text.len);
        buf_byte(out, (char)(big_endian ? c >> 8 : c));
        buf_byte(out, (char)(big_endian ? c : c >> 8));
    }
}

static void check_encodings(struct str bytes, bool is_binary) {
    struct buf variant = {0};
    assert_ok(gzip_compress(str_slice(bytes, 0, 9), 1, &variant, ST));
    assert_ok(gzip_compress(str_slice(bytes, 9, bytes.len), 1, &variant, ST));
    assert_same(bytes, &variant);
    if (is_binary)
        return;
    static const char *const endings[] = {"\r\n", "\r", " \t\n"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        write_with_endings(bytes, endings[i], &variant);
        assert_same(bytes, &variant);
    }
    buf_text(&variant, "\xef\xbb\xbf");
    buf_add(&variant, bytes.ptr, bytes.len - 1);
    assert_same(bytes, &variant);
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        write_utf16(bytes, big_endian, &variant);
        assert_refused(buf_view(&variant), NULL, NO_MARK);
        assert_refused(buf_view(&variant), OPTIONS(.format = &format_folded), NO_MARK);
        variant.len = 0;
        write_utf16(STR("\xef\xbb\xbf"), big_endian, &variant);
        write_utf16(bytes, big_endian, &variant);
        assert_same(bytes, &variant);
    }
}

TEST(encodings_change_nothing) {
    for_each_fixture(check_encodings);
    assert_reads(STR("\xff\xfe\x3d\xd8\x25\xdd \0001\0"), NULL,
                 "folded: samples/count\n\xf0\x9f\x94\xa5 1\n");
    assert_refused(STR("\xff\xfex\0 \0001"), NULL, "UTF-16 text is cut off");
    assert_refused(STR("\xff\xfex\0\x3d\xd8 \0001\0"), NULL, "UTF-16 text is damaged at byte 4");
    assert_refused(STR("\x3b\x4e\xfd\x51 \0001\0"), NULL, NO_MARK); /* starts outside Latin-1 */
    assert_refused(STR("2\0 \0001\0"), NULL, NO_MARK);              /* starts as a pprof does */
}

static void write_repeated(const char *path, size_t size, struct buf *out) {
    struct buf once = {0};
    testing_read_file(path, &once);
    while (out->len < size)
        buf_str(out, buf_view(&once));
    buf_release(&once);
}

TEST(large_text_streams_in_little_memory) {
    static const char *const paths[] = {FIXTURE("differential.folded"), FIXTURE("shop.perf")};
    for (size_t i = 0; i < 2 * COUNT_OF(paths); i++) {
        struct buf text = {0}, packed = {0}, expected = {0}, dump = {0};
        write_repeated(paths[i / 2], 4 << 20, &text);
        assert_ok(read_and_dump(buf_view(&text), OPTIONS(.untimed = true), &expected, ST));
        assert_ok(gzip_compress(buf_view(&text), 1, &packed, ST));
        mem_set_limit(mem_used() + (2 << 20));
        bool ok =
            read_as_file(buf_view(i % 2 ? &packed : &text), OPTIONS(.untimed = true), &dump, ST);
        mem_set_limit(0);
        assert_ok(ok);
        assert_str(buf_view(&dump), buf_terminated(&expected));

        assert_fails(read_as_file(str_bytes(packed.ptr, packed.len - 5), OPTIONS(0), &dump, ST),
                     STATUS_INVALID_ARGUMENT, "gzip data is cut off");
        assert_fails(read_as_file(buf_view(&packed), OPTIONS(.max_bytes = 1 << 20), &dump, ST),
                     STATUS_OUT_OF_RANGE, "1048576 bytes");
        assert_fails(read_and_dump(buf_view(&packed), OPTIONS(.max_bytes = 1 << 20), &dump, ST),
                     STATUS_OUT_OF_RANGE, "1048576 bytes");
        buf_release(&text);
        buf_release(&packed);
        buf_release(&expected);
        buf_release(&dump);
    }
}

TEST(a_large_gzipped_file_may_have_to_be_read_whole) {
    struct buf text = {0}, packed = {0};
    testing_read_file(FIXTURE("shop.cpuprofile"), &text);
    buf_printf(&text, "%1000000s", "");
    assert_ok(gzip_compress(buf_view(&text), 1, &packed, ST));
    assert_same(buf_view(&text), &packed);
    buf_release(&text);
}

TEST(a_line_may_be_longer_than_any_buffer) {
    struct buf text = {0}, copy = {0};
    for (int line = 0; line < 2; line++) {
        buf_text(&text, "first 1\n");
        for (int i = 0; i < 100000; i++)
            buf_text(&text, "frame;");
        buf_text(&text, "leaf 2\n");
    }
    buf_str(&copy, buf_view(&text));
    assert_same(buf_view(&text), &copy);
    buf_release(&text);
}

TEST(a_refusal_says_what_the_file_is) {
    assert_refused(STR(" \n"), NULL, "empty");
    assert_refused(STR("# only this\n"), NULL, "only comments");
    assert_refused(STR("\nDear reader,\nsee page 2\nof the report\n"), NULL, "line 2 with \"Dear");
    assert_refused(STR("<?xml version 1\n<svg width 2\n"), NULL, "SVG");
    assert_refused(STR("PERFILE2\x68\0"), NULL, "perf script");
    assert_refused(STR("{\"traceEvents\": []}"), NULL, "Chrome trace");
    assert_refused(STR("[{\"ph\": \"B\"}]"), NULL, "Chrome trace");
    assert_refused(STR("{\"a\": {\"flamebearer\": 1}}"), NULL, "JSON, but not from");
    assert_refused(STR("{\n\"a\": 1"), NULL, "JSON line");
    assert_refused(STR("\xfe\1\2\3"), NULL, "binary");

    struct buf packed = {0}, pprof = {0};
    testing_read_file("test/data/sample.pb.gz", &packed);
    assert_ok(gzip_expand(buf_view(&packed), SIZE_MAX, &pprof, ST));
    assert_refused(str_bytes(packed.ptr, packed.len / 2), NULL, "gzip data is cut off");
    assert_refused(str_bytes(pprof.ptr, pprof.len - 1), NULL, "pprof");
    assert_null(strstr(test_status.message, "unknown format"));
    buf_release(&packed);
    buf_release(&pprof);
}

/* In a block of its exact size, so that a sanitizer sees any read past the end. */
static void assert_read_or_refused(struct str bytes) {
    char *copy = malloc(bytes.len);
    struct buf dump = {0};
    memcpy(copy, bytes.ptr, bytes.len);
    if (!read_and_dump(str_bytes(copy, bytes.len), NULL, &dump, ST))
        assert_int_equal(test_status.code, STATUS_INVALID_ARGUMENT);
    buf_release(&dump);
    free(copy);
}

static void check_damage(struct str bytes, bool is_binary) {
    static const char telling[] = " \n\t;:,\"[]{}()-.09e";
    uint64_t seed = bytes.len;
    struct buf edited = {0};
    for (size_t len = 1; len < bytes.len; len++)
        assert_read_or_refused(str_slice(bytes, 0, len));
    for (int round = 0; round < 600; round++) {
        size_t at = random_below(&seed, (uint32_t)bytes.len);
        size_t from = random_below(&seed, (uint32_t)bytes.len);
        edited.len = 0;
        buf_str(&edited, str_slice(bytes, 0, at));
        if (round % 2)
            buf_str(&edited, str_slice(bytes, from, from + 1 + random_below(&seed, 30)));
        else
            buf_byte(&edited,
                     (char)(is_binary ? random_below(&seed, 256)
                                      : (uint8_t)telling[random_below(&seed, sizeof telling - 1)]));
        buf_str(&edited, str_slice(bytes, at + random_below(&seed, 3), bytes.len));
        assert_read_or_refused(buf_view(&edited));
    }
    buf_release(&edited);
}

TEST(damage_gives_a_sound_profile_or_a_refusal) {
    size_t before = mem_used();
    for_each_fixture(check_damage);
    assert_int_equal(mem_used(), before);
}

static bool attempt_read(void *arg, struct status *st) {
    struct buf dump = {0};
    bool ok = read_as_file(buf_view(arg), OPTIONS(0), &dump, st);
    buf_release(&dump);
    return ok;
}

static void check_allocations(struct str bytes, bool is_binary) {
    struct buf text = {0}, packed = {0};
    if (!is_binary) {
        buf_text(&text, "\xff\xfe");
        write_utf16(bytes, false, &text);
    }
    assert_ok(gzip_compress(is_binary ? bytes : buf_view(&text), 1, &packed, ST));
    testing_fail_each_allocation(attempt_read, &packed);
    buf_release(&text);
    buf_release(&packed);
}

TEST(lack_of_memory_is_an_error) {
    for_each_fixture(check_allocations);
    struct buf streamed = {0};
    write_repeated(FIXTURE("shop.perf"), 400000, &streamed);
    testing_fail_each_allocation(attempt_read, &streamed);
    buf_release(&streamed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encodings_change_nothing),
        cmocka_unit_test(large_text_streams_in_little_memory),
        cmocka_unit_test(a_large_gzipped_file_may_have_to_be_read_whole),
        cmocka_unit_test(a_line_may_be_longer_than_any_buffer),
        cmocka_unit_test(a_refusal_says_what_the_file_is),
        cmocka_unit_test(damage_gives_a_sound_profile_or_a_refusal),
        cmocka_unit_test(lack_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
