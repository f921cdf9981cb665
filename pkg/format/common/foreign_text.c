/* The text of other tools, known by one or two of its first lines. */
#include <fnmatch.h>
#include <stdio.h>

#include "pkg/base/mem.h"
#include "pkg/format/common/foreign.h"
#include "pkg/format/common/lines.h"

enum { SNIFFED_LINES = 40, SNIFFED_WIDTH = 256 };

#define D "[0-9]"
#define CLOCK D D ":" D D ":" D D
#define GO_TEXT "a Go profile that is damaged, or has other text above it"
#define PPROF_TEXT "a report of pprof; give the profile itself, or write one with `pprof -proto`"
#define FOLD_WITH(script) "; fold it with FlameGraph's " script
#define COUNTERS "a file of the kernel's counters, not a profile"

/* The first row wins whose patterns, as fnmatch takes them, each match a whole line. */
static const struct {
    const char *patterns[2];
    const char *what;
} kinds[] = {
    {{"heap profile: *"}, "a heap profile whose first line is damaged, or has other text above it"},
    {{"heap_v2/" D "*"}, "a jemalloc profile that is cut off, or has other text above it"},
    {{"[a-z]* profile: total " D "*"}, GO_TEXT},
    {{"--- [a-z]*:", "cycles/second=*"}, GO_TEXT},
    {{"*goroutine " D "* \\[*\\]:*"},
     "a dump of Go's goroutines in which no frame has lines of its own; if it is quoted in JSON, "
     "take it out with `jq -r`"},
    {{"time_unit: *", "snapshot=*"},
     "the output of Valgrind's Massif; record with heaptrack, and fold with `heaptrack_print -F`"},
    {{"# callgrind format"}, "a Callgrind profile, which has no whole stacks; record with perf"},
    {{"events: *", "creator: *"},
     "a Callgrind profile, which has no whole stacks; record with perf"},
    {{"events: *", "f[ln]=*"},
     "a Cachegrind or Callgrind profile, which has no whole stacks; record with perf"},
    {{"PeriodType: *"},
     "the output of `pprof -raw`; give the profile itself, or write one with `pprof -proto`"},
    {{"*flat *flat% *sum% *cum *cum%*"}, PPROF_TEXT},
    {{"-----------+------*"}, PPROF_TEXT},
    {{"*Process*,*Stack*,*Weight*"},
     "a table from xperf or WPA; fold it with UIforETW's xperf_to_collapsedstacks.py"},
    {{"BeginHeader"}, "a dump from xperf; fold it with UIforETW's xperf_to_collapsedstacks.py"},
    {{"Full thread dump *"}, "a dump of Java's threads" FOLD_WITH("stackcollapse-jstack.pl")},
    {{"*.* {", "  startTime = *"}, "the output of `jfr print`; give the recording itself"},
    {{"#0  *", "#1  0x*"}, "a debugger's backtrace" FOLD_WITH("stackcollapse-gdb.pl")},
    {{"@*\\[", "*\\]: " D "*"}, "bpftrace's output" FOLD_WITH("stackcollapse-bpftrace.pl")},
    {{" *`*+0x*"}, "DTrace's output" FOLD_WITH("stackcollapse.pl")},
    {{"    - * (" D "*)"}, "the output of a BCC tool; run it with -f"},
    {{"Analysis of sampling *"},
     "the output of macOS's sample" FOLD_WITH("stackcollapse-sample.awk")},
    {{"# Samples: *", "#*Overhead*"}, "the output of `perf report`; use `perf script`"},
    {{"# Samples: *", "#*Children*"}, "the output of `perf report`; use `perf script`"},
    {{"*Performance counter stats for*"},
     "the output of `perf stat`; use `perf record -g` and `perf script`"},
    {{"# tracer: *"}, "the output of ftrace; use `perf record -g` and `perf script`"},
    {{"Flat profile:"}, "a report of gprof, which has no whole stacks; record with perf"},
    {{"*ncalls *tottime *"},
     "a report of Python's cProfile, which has no whole stacks; record with py-spy"},
    {{"v8-version,*"}, "a log of V8; run node with --cpu-prof instead"},
    {{"top - " CLOCK "*"}, "the output of top, not a profile"},
    {{"# TYPE * *", "# HELP *"}, "a page of Prometheus metrics, not a profile"},
    {{"nr_free_pages " D "*"}, COUNTERS},
    {{"usage_usec " D "*", "user_usec " D "*"}, COUNTERS},
    {{"nr_periods " D "*", "nr_throttled " D "*"}, COUNTERS},
    {{"inactive_anon " D "*", "active_file " D "*"}, COUNTERS},
    {{"oom " D "*", "oom_kill " D "*"}, COUNTERS},
    {{"cpu  " D "*", "cpu0 " D "*"}, COUNTERS},
    {{"MemTotal: *"}, COUNTERS},
    {{"* \\[" D D "/[A-Z][a-z][a-z]/" D D D D ":" CLOCK "*\\] \"*"},
     "a web server's access log, not a profile"},
    {{"[A-Z][a-z][a-z] ?" D " " CLOCK " *"}, "a system log, not a profile"},
};

static bool has_line(char (*head)[SNIFFED_WIDTH], size_t count, const char *pattern) {
    for (size_t i = 0; pattern && i < count; i++)
        if (fnmatch(pattern, head[i], 0) == 0)
            return true;
    return !pattern;
}

const char *foreign_text(struct str text) {
    char head[SNIFFED_LINES][SNIFFED_WIDTH];
    size_t count = 0;
    struct lines lines = lines_over(text);
    for (struct str line; count < SNIFFED_LINES && lines_next(&lines, &line);) {
        line = str_slice(line, 0, SNIFFED_WIDTH - 1);
        if (line.len)
            (void)snprintf(head[count++], SNIFFED_WIDTH, "%.*s", (int)line.len, line.ptr);
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (has_line(head, count, kinds[i].patterns[0]) &&
            has_line(head, count, kinds[i].patterns[1]))
            return kinds[i].what;
    return NULL;
}
