/* The profiles of native programs, and the text that Go's runtime prints. */
#include "pkg/format/golang/dump_line.h"
#include "test/support/format_assert.h"

#define MAP \
    "\nMAPPED_LIBRARIES:\n" \
    "7000-8000 r-xp 00002000 08:01 9   /lib/libjemalloc.so.2\n" \
    "0800-1000 r--p 00000000 08:01 7   /opt/my shop\n" \
    "1000-2000 r-xp 00000800 08:01 7   /opt/my shop (deleted)\n" \
    "3000-4000 r-xp 00000000 08:01 8   /lib/unused.so\n"
#define GOROUTINES "goroutines: goroutine/count\n"
#define MAIN "goroutine 1 [select]:\nmain.main()\n\t/m.go:9 +0x25\n\n"
#define MAIN_READ "main.main@/m.go:9 1 state=select\n"

/* Each sample's addresses, leaf first, and its last value; then the mappings and the notes. */
static void assert_native(struct str bytes, const char *expected) {
    struct format_result result = {0};
    struct buf out = {0};
    assert_ok(format_read(bytes, OPTIONS(0), &result, ST));
    assert_true(format_result_is_sound(&result));
    const struct profile *p = result.profiles.at[0];
    for (size_t i = 0; i < p->samples.len; i++) {
        for (uint32_t k = 0; k < p->samples.at[i].depth; k++) {
            struct location at = p->locations.at[p->frames.at[p->samples.at[i].first_frame + k]];
            buf_printf(&out, "%llx/%u ", (unsigned long long)at.address, at.mapping);
        }
        buf_printf(&out, "= %lld\n", (long long)p->values.at[(i + 1) * p->types.len - 1]);
    }
    for (size_t i = 1; i < p->mappings.len; i++) {
        struct mapping m = p->mappings.at[i];
        buf_printf(&out, "%llx-%llx+%llx %.*s\n", (unsigned long long)m.start,
                   (unsigned long long)m.limit, (unsigned long long)m.offset,
                   STR_ARG(profile_str(p, m.file)));
    }
    buf_str(&out, buf_view(&result.notes));
    assert_str(buf_view(&out), expected);
    format_result_release(&result);
    buf_release(&out);
}

static void write_words(const uint64_t *words, size_t count, size_t size, bool big_endian,
                        struct buf *out) {
    for (size_t i = 0; i < count * size; i++) {
        size_t byte = big_endian ? size - 1 - i % size : i % size;
        buf_byte(out, (char)(words[i / size] >> 8 * byte));
    }
}

TEST(gperftools_reads_every_layout_and_steps_back_only_callers) {
    static const uint64_t words[] = {0, 3, 0,      250,    0,      2, 2, 0x1100, 0x2000,
                                     1, 3, 0x1100, 0x1100, 0x2001, 0, 1, 0};
    for (size_t layout = 0; layout < 4; layout++) {
        struct buf file = {0};
        size_t size = layout < 2 ? 8 : 4;
        write_words(words, COUNT_OF(words), size, layout % 2, &file);
        buf_text(&file, "1000-2000 r-xp 00000800 08:01 7 /opt/shop\n");
        assert_native(buf_view(&file), "1100/1 1fff/1 = 500000\n"
                                       "1100/1 2000/0 = 250000\n"
                                       "1000-2000+800 /opt/shop\n");
        assert_native(str_slice(buf_view(&file), 0, 13 * size),
                      "1100/0 1fff/0 = 500000\n"
                      "it is cut off or damaged after 1 records, and so has no memory map; a "
                      "program must exit or call ProfilerStop to finish its profile\n");
        buf_release(&file);
    }
}

TEST(tcmalloc_scales_only_what_was_sampled) {
#define RECORD "\n 2: 2000 [ 2: 2000] @ 0x1101\n" MAP
#define MAPPING "1000-2000+800 /opt/my shop\n"
    assert_native(STR("heap profile: 2: 2000 [ 2: 2000] @ heapprofile" RECORD),
                  "1100/1 = 2000\n" MAPPING);
    assert_native(STR("heap profile: 2: 2000 [ 2: 2000] @ heap_v2/1000" RECORD),
                  "1100/1 = 3163\n" MAPPING);
    assert_native(STR("heap profile: 2: 2000 [ 2: 2000] @ heap/2000" RECORD),
                  "1100/1 = 3163\n" MAPPING);
    assert_native(STR("heap profile: 3: 2500 [ 3: 2500] @ growth\n 1: 500 [ 1: 500] @ 0x1z" RECORD),
                  "1100/1 = 2000\n" MAPPING "skipped line 2, of no record\n"
                  "its header counts 500 bytes in use that no record has\n");
    assert_refused(STR("heap profile: 2: 2000 [ 2: 2000] @ fragmentationz" RECORD), NULL, "kind");
    assert_refused(STR("%warn\n%warn No data\nheap profile: 0: 0 [0: 0] @ heap_v2/0\n"), NULL,
                   "TCMALLOC_SAMPLE_PARAMETER");
    assert_refused(STR("heap profile: 1: 1 [1: 1] @ heap_v2/9000000000000000000\n"
                       "1: 1 [1: 1] @ 0x1\n"),
                   NULL, "line 2");
}

TEST(jemalloc_loses_no_fraction_and_hides_its_own_frames) {
    assert_native(STR("heap_v2/1000\n t*: 3: 3000 [0: 0]\n t0: 3: 3000 [0: 0] io pool\n"
                      "@ 0x7001 0x1101 0x7002\n t*: 1: 1000 [0: 0]\n t0: 1: 1000 [0: 0]\n"
                      "@ 0x7001\n t*: 1: 1000 [0: 0]\n"
                      "@ 0x1201\n t*: 1: 1000 [0: 0]\n" MAP),
                  "1100/1 7001/2 = 1581\n7000/2 = 1582\n1200/1 = 1582\n" MAPPING
                  "7000-8000+2000 /lib/libjemalloc.so.2\n");
    assert_native(STR("heap_v2/1\n t*: 1: 8 [0: 0]\n@ 0x11\n t*: 1: 8 [0: 0]\n"),
                  "10/0 = 8\n"
                  "it has no memory map, so it may be cut off, and its addresses belong to no "
                  "file\n");
}

TEST(joined_profiles_are_refused) {
    static const char *const files[] = {
        "heap_v2/1\n t*: 1: 8 [0: 0]\n@ 0x11\n t*: 1: 8 [0: 0]\n" MAP,
        "heap profile: 2: 2000 [ 2: 2000] @ heapprofile" RECORD,
        "goroutine profile: total 1\n1 @ 0x1\n#\t0x0\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct buf twice = {0};
        buf_printf(&twice, "%s%s", files[i], files[i]);
        assert_refused(buf_view(&twice), NULL, "starts a second");
        buf_release(&twice);
    }
}

TEST(go_text_has_labels_generics_and_foreign_frames) {
    assert_reads(STR("db/conns profile: total 3\n"
                     "3 @ 0x1 0x2 0x3\n"
                     "# labels: {\"a\":\" \\x41\\u00e9\\t\\\\ \", \"none\":\"\", \"b\":\"},\"}\n"
                     "#\t0x7f00\n"
                     "#   0x10   main.(*T[...]).f+0x1   C:/My Files/m.go:7\n"),
                 NULL,
                 "gotext: db/conns/count\n"
                 "main.(*T).f@C:/My Files/m.go:7; 3 a= A\xc3\xa9\t\\  b=},\n");
    assert_reads(STR("--- mutex:\ncycles/second=2000000000\nsampling period=5\n"
                     "101 10 @ 0x1\n#\t0x1\tf+0x1\tm.go:1\n"),
                 NULL, "gotext: contentions/count delay/nanoseconds\nf@m.go:1 10 50\n");
    assert_reads(STR("goroutine profile: total 0\n"), NULL, "gotext: goroutine/count\n");
    assert_refused(STR("--- contention:\ncycles/second=0\n"), NULL, "cycles/second");
}

TEST(go_text_tells_of_damage) {
    assert_reads(STR("goroutine profile: total 9\n"
                     "1 @ 0x1\n#\t0x1\tf+0x1\tm.go:1\n\n"
                     "x @ 0x2\n#\t0x2\tg+0x1\tm.go:2\n\n"
                     "2 @ 0x3"),
                 NULL,
                 "gotext: goroutine/count\nf@m.go:1 1\n 2\n"
                 "# skipped line 5, of no record\n"
                 "# records with no frames under them count as the root's own value: 1; the first "
                 "is line 8\n"
                 "# it may be cut off: its header counts 9, and its records 3\n");
}

TEST(a_dump_has_only_the_frames_of_its_goroutines) {
    assert_reads(STR("{\"level\":\"info\",\"msg\":\"up\"}\nfatal error: stack overflow\n\n"
                     "runtime stack:\nruntime.throw({0x1, 0x2})\n\t/p.go:1 +0x1 fp=0x1\n\n"
                     "goroutine 7 gp=0x1 m=0 mp=0x2 [running, locked to thread]:\n"
                     "panic({0x1?, 0x2?})\n"
                     "10:00:01 dialing db.local:5432\n"
                     "\t/p.go:2 +0x1\n"
                     "...12 frames elided...\n"
                     "main.f[...](...)\n#011C:/My Files/m.go:3\n"
                     "runtime.goexit({})\n\t/a.s:4 +0x1\n"
                     "created by main.main in goroutine 1\n\t/m.go:5 +0x1\n"
                     "[originating from goroutine 1]:\nmain.main(...)\n\t/m.go:5 +0x1\n\n"
                     "goroutine 8 [chan send, 3 minutes labels:{\"k\": \"a, [b]\"}]:\n"
                     "\tgoroutine running on other thread; stack unavailable\n\n" MAIN
                     "main.raced()\n      /m.go:6 +0x1\n"),
                 NULL,
                 GOROUTINES "main.f@C:/My Files/m.go:3;[frames elided];runtime.gopanic@/p.go:2 1 "
                            "state=running created_by=main.main\n"
                            " 1 state=chan send k=a, [b]\n" MAIN_READ
                            "# skipped line 31, with a frame of no goroutine\n");
    assert_reads(STR("10:00:01 the goroutine failed: " MAIN), NULL, GOROUTINES MAIN_READ);
    assert_reads(STR("goroutine 1 [select]:\nmain.main()\n\t/m.go:9 +0x25\nruntime.main()\n\t/p"),
                 NULL,
                 GOROUTINES MAIN_READ "# skipped line 4, with a call that has no file under it\n");
    assert_refused(STR("web: goroutine 1 [running]:\\nmain.main()\\n\n"), NULL, "jq -r");
}

TEST(the_dumps_of_a_log_are_not_added_up) {
#define WRITER(id) "goroutine " id " [running]:\nmain.dump" id "()\n\t/m.go:1 +0x1\n\n"
    assert_reads(STR(WRITER("5") MAIN WRITER("6") MAIN), NULL,
                 GOROUTINES
                 "main.dump6@/m.go:1 1 state=running\n" MAIN_READ
                 "# it holds 2 dumps; only the largest is read, which starts at line 9\n");
    assert_reads(STR(WRITER("5") MAIN "http: panic serving [::1]:80: oops\n" WRITER("6")), NULL,
                 GOROUTINES
                 "main.dump5@/m.go:1 1 state=running\n" MAIN_READ
                 "# it holds 2 dumps; only the largest is read, which starts at line 1\n");
}

/* It would take hours if the indent were skipped once for each word. */
TEST(a_header_is_read_in_one_pass) {
    struct buf line = {0};
    struct dump_header header;
    buf_printf(&line, "%*s", 10000000, "");
    for (int i = 0; i < 1000000; i++)
        buf_text(&line, "goroutine ");
    buf_text(&line, "7 [running]:");
    assert_ok(buf_ok(&line, ST));
    assert_true(dump_parse_header(buf_view(&line), &header));
    assert_true(header.id == 7 && header.has_prefix);
    buf_release(&line);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gperftools_reads_every_layout_and_steps_back_only_callers),
        cmocka_unit_test(tcmalloc_scales_only_what_was_sampled),
        cmocka_unit_test(jemalloc_loses_no_fraction_and_hides_its_own_frames),
        cmocka_unit_test(joined_profiles_are_refused),
        cmocka_unit_test(go_text_has_labels_generics_and_foreign_frames),
        cmocka_unit_test(go_text_tells_of_damage),
        cmocka_unit_test(a_dump_has_only_the_frames_of_its_goroutines),
        cmocka_unit_test(the_dumps_of_a_log_are_not_added_up),
        cmocka_unit_test(a_header_is_read_in_one_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
