/* What text and JSON mean: names that tell functions apart, values that are kept, and other tools'
 * files that are no profiles. */
#include "test/support/format_assert.h"

#define ONE_SAMPLE "perf: c/count samples/count event=c\n"

TEST(perf_drops_only_a_closing_argument_list) {
    static const char *const cases[][2] = {
        {"F::operator()"},
        {"F::operator()(int) const", "F::operator()"},
        {"my_operator()", "my_operator"},
        {"F::operator->*(int)", "F::operator->*"},
        {"F::q() const &&", "F::q"},
        {"bool operator><int>(int&, F&)", "bool operator><int>"},
        {"f(int) [clone .isra.0] [clone .cold]", "f"},
        {"f(int) (.llvm.123)", "f"},
        {"f(void (*)(int))", "f"},
        {"f(int)::L::g()", "f(int)::L::g"},
        {"f(int)::{lambda(long)#2}::operator()"},
        {"decltype (({parm#1}->q)()) dt<Q*>(Q*)", "decltype (({parm#1}->q)()) dt<Q*>"},
        {"f(int, std::vec"},
        {"<() as r::P>::parse"},
        {"<fn(u8) -> u8 as r::P>::parse"},
        {"r::apply::<fn(u8)->u8>"},
        {"main.f[go.shape.func(int)]"},
        {"Shop.total(of: Int) -> Int"},
        {"(extension in Shop):Cart.total"},
        {"-[Cart(Tax) total]"},
        {"RegExp:(a|b)+->(c)"},
        {"JS:~ /srv/(shop)/page.js:1:9"},
        {"void [App] Cart::Add(int32)[Optimized]", "void [App] Cart::Add"},
        {"Cart.add(I)V", "Cart.add"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf text = {0}, expected = {0};
        buf_printf(&text, "a 1 c:\n\t1f %s+0x8 (/m)\n", cases[i][0]);
        buf_printf(&expected, ONE_SAMPLE "a(process);%s(user) 1 1 comm=a tid=1\n",
                   cases[i][cases[i][1] != NULL]);
        assert_reads(buf_view(&text), NULL, buf_terminated(&expected));
        buf_release(&text);
        buf_release(&expected);
    }
}

TEST(perf_splits_at_arrows_between_names) {
    assert_reads(STR("a 1 c:\n\t1f A.<init>(I)V->B::operator<(int)->c<x->y> (/m)\n"), NULL,
                 ONE_SAMPLE "a(process);A.<init>(user);B::operator<_[i](inlined);"
                            "c<x->y>_[i](inlined) 1 1 comm=a tid=1\n");
}

TEST(perf_modules_lose_their_marks) {
    assert_reads(STR("a 1 c:\n\t1 [unknown] (/x/a (1).so (deleted)+0x12)\n"
                     "\t2 f (/tmp/perf-1.map (deleted))\n"),
                 NULL, ONE_SAMPLE "a(process);f(jit);[a (1).so](user) 1 1 comm=a tid=1\n");
}

TEST(perf_tells_a_thread_from_a_comment_by_its_frames) {
    assert_reads(STR("# memory nodes:\n#   0 [25G]: 0-15\n#\n# two 1 c:\n\t1f f (/m)\n"
                     "# a remark\n\t2f g (/m)\n#3 2 c:\n\t3f h (/m)\n"),
                 NULL,
                 ONE_SAMPLE "#_two(process);g(user);f(user) 1 1 comm=# two tid=1\n"
                            "#3(process);h(user) 1 1 comm=#3 tid=2\n");
    assert_reads(STR("a 1\n\t1f f (/m)\n\n#b 2\n\t2f g (/m)\n"), NULL,
                 "perf: samples/count\na(process);f(user) 1 comm=a tid=1\n"
                 "#b(process);g(user) 1 comm=#b tid=2\n");
}

TEST(perf_tells_an_unindented_frame_from_a_header_and_a_warning) {
    assert_reads(STR("cc1 1\n401000 f (/m)\n\ndd 2\n401010 g (/m)\n401020 h\n"
                     "1200 out of order events recorded.\n"),
                 NULL,
                 "perf: samples/count\ncc1(process);f(user) 1 comm=cc1 tid=1\n"
                 "dd(process);h(user);g(user) 1 comm=dd tid=2\n# skipped line 7, of no sample\n");
}

TEST(perf_reads_headers_of_few_fields) {
    assert_reads(STR("a 1\n\t1f f (/m)\n\ncc1 2/3\n\t2f g (/m)\n"), NULL,
                 "perf: samples/count\na(process);f(user) 1 comm=a tid=1\n"
                 "cc1(process);g(user) 1 comm=cc1 pid=2 tid=3\n");
    assert_reads(STR("a \n\t          401000 f\n"), NULL,
                 "perf: samples/count\na(process);f(user) 1 comm=a\n");
    assert_reads(STR("a c: \n\t          401000 f\n"), NULL,
                 ONE_SAMPLE "a(process);f(user) 1 1 comm=a\n");
    assert_reads(STR("a 28128    2000000 \n\t          401000 f\n"), NULL,
                 "perf: period/count samples/count\n"
                 "a(process);f(user) 2000000 1 comm=a tid=28128\n");
}

TEST(perf_adds_kinds_of_core_but_not_events) {
    assert_reads(STR("a 1 2 armv8_cortex_a53/cycles:u/:\n\t1f f (/m)\n"
                     "a 1 3 armv8_cortex_a72/cycles/u:\n\t1f f (/m)\n"
                     "a 1 4 armv8_cortex_a72/branches/:\n\t1f f (/m)\n"),
                 NULL,
                 "perf: cycles:u/count armv8_cortex_a53/cycles:u//count samples/count "
                 "event=armv8_cortex_a53/cycles:u/\na(process);f(user) 2 2 1 comm=a tid=1\n"
                 "perf: cycles:u/count armv8_cortex_a72/cycles/u/count samples/count "
                 "event=armv8_cortex_a72/cycles/u\na(process);f(user) 3 3 1 comm=a tid=1\n"
                 "perf: branches/count armv8_cortex_a72/branches//count "
                 "event=armv8_cortex_a72/branches/\na(process);f(user) 4 4 comm=a tid=1\n"
                 "# each of the 3 events is a sample type of its own; the default is the first on "
                 "all kinds of core, and `samples` counts only that one\n");
}

#define BARE \
    "# lines that are only a number count as the root's own value: 1; the first is line 1\n"

TEST(a_folded_number_alone_is_the_roots) {
    assert_reads(STR("40\n   2\na;b 1\n"), NULL, "folded: samples/count\n 42\na;b 1\n" BARE);
    assert_reads(STR(" 40\n"), NULL, "folded: samples/count\n 40\n");
    assert_reads(STR("3 5\na;b 1 2\n"), NULL,
                 "folded: samples/count before/count\n 5 3\na;b 2 1\n"
                 "# every line ends in two numbers, which are read as before and after\n" BARE);
    assert_reads(STR("3 5\n"), OPTIONS(.format = &format_folded), "folded: samples/count\n3 5\n");
}

#define MULTIPLIED "# the counts have fractions, so all are multiplied by "

TEST(tiny_counts_are_kept_and_noise_is_not) {
    assert_reads(STR("a 5\nb 1.4e-9\n"), NULL,
                 "folded: samples/count/10000000000\na 50000000000\nb 14\n" MULTIPLIED
                 "10000000000\n");
    assert_reads(STR("a 0.30000000000000004\nb 0.09999999999999999\n"), NULL,
                 "folded: samples/count/10\na 3\nb 1\n" MULTIPLIED "10\n");
    assert_reads(STR("a 7\nb 1e-17\n"), NULL,
                 "folded: samples/count\na 7\nb 0\n"
                 "# counts that are too small to keep beside the others: 1\n");
    assert_refused(STR("a 1e-20\nb 3e-20\n"), NULL, "too small");
    assert_refused(STR("a;b 7\na;c 8\na;d 1,234\n"), NULL, "line 3 ends in \"1,234\"");
}

#define SPEEDSCOPE(frames, samples, weights) \
    STR("{\"shared\":{\"frames\":[" frames "]},\"profiles\":[{\"samples\":[" samples \
        "],\"weights\":[" weights "]}]}")

TEST(json_keeps_values_that_have_no_frame) {
    assert_reads(SPEEDSCOPE("", "[]", "4"), NULL, "speedscope: samples/count\n 4\n");
    assert_refused(SPEEDSCOPE("{\"name\":\"a\"}", "[],[0]", "0.4,0.6"), NULL, "too small: 40%");
    assert_reads(STR("{\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"}}],"
                     "\"samples\":[1]}"),
                 NULL, "cpuprofile: samples/count\n 1\n");
    assert_reads(STR("{\"flamebearer\":{\"names\":[\"total\",\"a\"],"
                     "\"levels\":[[0,10,1,0],[1,7,3,1]]}}"),
                 NULL, "flamebearer: samples/count\n 1\na 3\nother 2\na;other 4\n");
}

TEST(anonymous_functions_are_named_by_their_place) {
    assert_reads(SPEEDSCOPE("{\"name\":\"(anonymous)\",\"file\":\"a.js\",\"line\":3,\"col\":9},"
                            "{\"name\":\"\",\"file\":\"min.js\",\"line\":1,\"col\":9000},"
                            "{\"name\":\"(anonymous)\"}",
                            "[0,1,2]", "1"),
                 NULL,
                 "speedscope: samples/count\n"
                 "(anonymous) a.js:3@a.js:3;(anonymous) min.js:1:9000@min.js:1;(anonymous) 1\n");
    assert_reads(STR("{\"nodes\":[{\"id\":1,\"callFrame\":{\"url\":\"a.js\",\"lineNumber\":null}}],"
                     "\"samples\":[1]}"),
                 NULL, "cpuprofile: samples/count\n(anonymous) a.js@a.js:0 1\n");
}

TEST(other_text_is_refused) {
    static const char *const cases[][2] = {
        {"::1 - - [10/Oct/2024:13:55:36 +0000] \"GET /a;b HTTP/1.1\" 200 2326\n", "access log"},
        {"::1 - - [10/Oct/2024:13:55:36 +0000] \"GET /\" 200 5 \"-\" \"M (X11; L)\" 0.003\n",
         "access log"},
        {"Jan  5 10:00:01 web sshd[7]: Connection from ::1 port 5022\n", "system log"},
        {"2024-01-05T10:00:01Z a;b took 12\n2024-01-05T10:00:02Z took 13\n", "unknown format"},
        {"worker 12 1700000000.123456: error: no route\n", "unknown format"},
        {"HTTP/1.1 200 OK\n\ngoroutine profile: total 4\n1 @ 0x1 0x2\n", "other text above"},
        {"$ curl\nheap profile: 1: 8 [1: 8] @ heap/1048576\n", "other text above"},
        {"version: 1\ncreator: callgrind-3.19\nevents: Ir\n1 2\n3 4\n5 6\n7 8\n", "Callgrind"},
        {"Full thread dump OpenJDK 64-Bit Server VM:\n", "jstack"},
        {"top - 10:00:01 up 1 day,  load average: 0.10, 0.20, 0.30\n", "of top"},
        {"# Samples: 2K of event 'cycles'\n# Overhead  Command\n 9.1% a\n", "perf report"},
        {"# HELP up Up.\n# TYPE up gauge\nup 1\n", "Prometheus"},
        {"nr_free_pages 7\nnr_mlock 0\n", "kernel's counters"},
        {"rchar: 7\nwchar: 0\n", "unknown format"},
        {"Ip6InReceives     \t3\nIp6InHdrErrors    \t0\n", "unknown format"},
        {"0.10 0.20 0.30 1/200 4100\n", "unknown format"},
        {"name age\nann 1\nbob 2\n", "unknown format"},
        {"1\n2\n3\n", "unknown format"},
        {"name, count\nann, 1\nbob, 2\n", "unknown format"},
        {"ann; red; 1\nbob; blue; 2\n", "unknown format"},
        {"width = 80\nheight = 24\n", "unknown format"},
        {"#define A 1\n#define B 2\n", "only comments"},
        {"Chapter 1\n\ta story begins\n", "unknown format"},
        {"Step 1 cook:\n1 egg (large)\n", "unknown format"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(str_from(cases[i][0]), NULL, cases[i][1]);
    assert_reads(STR("width = 80\n"), OPTIONS(.format = &format_folded),
                 "folded: samples/count\nwidth = 80\n");
}

TEST(odd_folded_text_is_still_folded) {
    static const char *const lines[] = {
        "main (a.py:9) 3\nwork (a.py:3) 1\n",
        "unsigned int ns::f<a, b>(int, char) const 3\n",
        "0x7f00 1\n[unknown] 2\n",
        "process 12:\"python a.py -n 1\";thread (7): MainThread;f (a.py:1) 3\n",
        "goroutine 1 [running]:;main.main 3\n",
        "block (2 levels) in each - a.rb:3;b 1\n4100;b 2\n",
        "main; work 3\n",
        "dd 1\ncc1;main 2\n",
        "a 1 b: c;d 1\nf1 g (/m);h 2\n",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct buf expected = {0};
        buf_printf(&expected, "folded: samples/count\n%s", lines[i]);
        assert_reads(str_from(lines[i]), NULL, buf_terminated(&expected));
        buf_release(&expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(perf_drops_only_a_closing_argument_list),
        cmocka_unit_test(perf_splits_at_arrows_between_names),
        cmocka_unit_test(perf_modules_lose_their_marks),
        cmocka_unit_test(perf_tells_a_thread_from_a_comment_by_its_frames),
        cmocka_unit_test(perf_tells_an_unindented_frame_from_a_header_and_a_warning),
        cmocka_unit_test(perf_reads_headers_of_few_fields),
        cmocka_unit_test(perf_adds_kinds_of_core_but_not_events),
        cmocka_unit_test(a_folded_number_alone_is_the_roots),
        cmocka_unit_test(tiny_counts_are_kept_and_noise_is_not),
        cmocka_unit_test(json_keeps_values_that_have_no_frame),
        cmocka_unit_test(anonymous_functions_are_named_by_their_place),
        cmocka_unit_test(other_text_is_refused),
        cmocka_unit_test(odd_folded_text_is_still_folded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
