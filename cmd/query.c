/* `fornax query` and `fornax diff`: a report on one side or two, from a server or from files. */
#include <unistd.h>

#include "cmd/command.h"
#include "cmd/memory.h"
#include "cmd/operand.h"
#include "cmd/report/files.h"
#include "cmd/report/gating.h"
#include "cmd/report/report.h"
#include "cmd/report/server.h"
#include "cmd/symbol_sources.h"
#include "pkg/base/clock.h"
#include "pkg/codec/when.h"

/* Selectors or paths. */
struct side {
    const char *text; /* the first; NULL if there is no such side */
    const char *const *runs;
    size_t run_count; /* 0 unless they are arguments of `diff` */
    bool on_server;
    const char *from, *until; /* NULL if not given */
    struct server_range range;
    bool sum_snapshots;
};

struct settings {
    struct report_settings report;
    struct files_settings files;
    struct symbol_sources symbols;
    struct remote_settings remote;
    struct side current, baseline;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag range_flags[] = {
    {"from", FLAG_TEXT, AT(current.from), "TIME",
     .help = "The start: now-6h, 2030-01-31T12:00:00Z, or Unix seconds or milliseconds (default "
             "now-1h)"},
    {"until", FLAG_TEXT, AT(current.until), "TIME", .help = "The end (default now)"},
    {"baseline-from", FLAG_TEXT, AT(baseline.from), "TIME",
     .help = "The start of the baseline, or left side, if it differs"},
    {"baseline-until", FLAG_TEXT, AT(baseline.until), "TIME",
     .help = "Its end; by default it is as long as the other side"},
    {"sum-snapshots", FLAG_SWITCH, AT(current.sum_snapshots),
     .help = "Add up snapshots, such as heaps in use, in place of showing their level"},
    {0},
};

static const struct flag baseline_flags[] = {
    {"baseline", FLAG_TEXT, AT(baseline.text), "SELECTOR", .help = "Compare with these series"},
    {0},
};

static bool has_range(const struct side *side) {
    return side->from || side->until;
}

/* Leaves *out alone if the flag was not given. */
static bool read_time(const char *flag, const char *text, int64_t now, int64_t *out,
                      struct status *st) {
    if (text && !when_parse(str_from(text), now, out, st))
        return status_wrap(st, "%s", flag);
    return !text || *out >= 0 ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s: \"%.64s\" is before 1970", flag, text);
}

/* An end of the baseline that was not given follows from the length of the other side. */
static bool read_ranges(struct side *current, struct side *baseline, struct status *st) {
    int64_t now = clock_unix();
    struct server_range *range = &current->range;
    *range = (struct server_range){now - CLOCK_HOUR, now};
    if (!read_time("--from", current->from, now, &range->from, st) ||
        !read_time("--until", current->until, now, &range->until, st))
        return false;
    int64_t length = range->until - range->from;
    range = &baseline->range;
    *range = current->range;
    if (!read_time("--baseline-from", baseline->from, now, &range->from, st) ||
        !read_time("--baseline-until", baseline->until, now, &range->until, st))
        return false;
    if (baseline->from && !baseline->until)
        range->until = when_add(range->from, length);
    if (baseline->until && !baseline->from)
        range->from = when_add(range->until, -length);
    return true;
}

static bool check_side(const struct side *side, struct status *st) {
    bool ok = !side->on_server || server_side_check(side->text, side->range, st);
    for (size_t i = 1; ok && side->on_server && i < side->run_count; i++)
        ok = server_side_check(side->runs[i], side->range, st);
    return ok;
}

static bool check_sides(struct settings *s, bool has_baseline, struct status *st) {
    bool any_server = s->current.on_server || s->baseline.on_server;
    s->baseline.sum_snapshots = s->current.sum_snapshots;
    if (!read_ranges(&s->current, &s->baseline, st))
        return false;
    if (!check_side(&s->current, st) || !check_side(&s->baseline, st))
        return false;
    if (any_server && !remote_check(&s->remote, st))
        return false;
    return report_check(&s->report, has_baseline, any_server, st);
}

static bool check_query(void *arg, const struct flag_list *arguments, struct status *st) {
    struct settings *s = arg;
    s->current.text = arguments->at[0];
    if (!s->baseline.text && has_range(&s->baseline))
        s->baseline.text = s->current.text;
    s->current.on_server = true;
    s->baseline.on_server = s->baseline.text;
    return check_sides(s, s->baseline.text, st);
}

static bool is_selector(const char *text) {
    return strchr(text, '{') && access(text, F_OK) != 0;
}

static void take_runs(struct side *side, const char *const *runs, size_t count) {
    side->text = runs[0];
    side->runs = runs;
    side->run_count = count;
    side->on_server = is_selector(runs[0]);
}

static bool divide_arguments(struct settings *s, const struct flag_list *arguments,
                             struct status *st) {
    size_t count = arguments->len, dividers = 0, at = 0;
    for (size_t i = 0; i < count; i++) {
        if (strcmp(arguments->at[i], "--") == 0) {
            dividers++;
            at = i;
        }
    }
    if (dividers > 1 || (dividers && (at == 0 || at == count - 1)))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "give -- once, between the two sides");
    if (!dividers && count > 2)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "unexpected argument \"%.120s\"; put -- between the sides if they have "
                           "several runs",
                           arguments->at[2]);
    size_t right = dividers ? at + 1 : count - 1;
    take_runs(&s->current, arguments->at + right, count - right);
    if (count > 1 || s->current.on_server)
        take_runs(&s->baseline, arguments->at, dividers ? at : 1);
    return true;
}

static bool is_mixed(const struct side *side) {
    for (size_t i = 1; i < side->run_count; i++)
        if (is_selector(side->runs[i]) != side->on_server)
            return true;
    return false;
}

static bool has_several_selectors(const struct side *side) {
    return side->on_server && side->run_count > 1;
}

/* Only the gate keeps runs apart; anything else is of their sum. */
static bool check_runs(const struct settings *s, struct status *st) {
    if (is_mixed(&s->baseline) || is_mixed(&s->current))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the runs of one side must be all files, or all selectors");
    if (s->report.fail_above && gating_is_output(&s->report))
        return true;
    return !(has_several_selectors(&s->baseline) || has_several_selectors(&s->current)) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "only the verdict of --fail-above takes several selectors a side; join "
                       "them in one, such as '{run=~\"1|2\"}'");
}

static bool check_diff(void *arg, const struct flag_list *arguments, struct status *st) {
    struct settings *s = arg;
    if (!divide_arguments(s, arguments, st))
        return false;
    const char *mistake = NULL;
    if (arguments->len == 1 && s->current.on_server && !has_range(&s->baseline))
        mistake = "one selector needs --baseline-from or --baseline-until to be compared with";
    if (!s->baseline.on_server && has_range(&s->baseline))
        mistake = "--baseline-from and --baseline-until need a selector; for files use --range";
    if (!s->current.on_server && !s->baseline.on_server && has_range(&s->current))
        mistake = "--from and --until need a selector; for files use --range";
    if (s->current.on_server && s->baseline.on_server && files_has_flags(&s->files))
        mistake = "the flags for files cannot be applied to selectors";
    if (!s->baseline.text && s->report.type)
        mistake = "--type cannot be applied to the two sides of one file";
    if (mistake)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", mistake);
    return operand_check_paths(arguments, st) && files_check(&s->files, st) &&
           symbol_sources_check(&s->symbols, st) && check_sides(s, true, st) && check_runs(s, st);
}

/* A side, and its places in the report. */
struct side_slot {
    const struct side *side;
    struct report_side **source;
    struct server_side **server;
    struct pool *pool;
};

static struct side_slot left_slot(const struct settings *s, struct report *report) {
    return (struct side_slot){&s->baseline, &report->baseline, &report->baseline_server,
                              report->pool};
}

static struct side_slot right_slot(const struct settings *s, struct report *report) {
    return (struct side_slot){&s->current, &report->current, &report->current_server, report->pool};
}

static bool connect_side(const struct remote *remote, struct side_slot it, struct status *st) {
    if (!it.side->on_server)
        return true;
    *it.server = server_side_new(remote, it.side->text, it.side->range, st);
    *it.source = (struct report_side *)*it.server;
    if (*it.server)
        (*it.server)->sum_snapshots = it.side->sum_snapshots;
    return *it.server;
}

/* --type wins over a selector's own. */
static bool names_its_type(const struct settings *s, struct side_slot it) {
    return !str_from(s->report.type).len && *it.server && (*it.server)->type_id;
}

/* Settles what the side measures, and loads it if it is a file. `leader` may be NULL. */
static bool settle_side(const struct settings *s, struct side_slot it,
                        const struct side_slot *leader, struct status *st) {
    struct type_wish wish = {str_from(s->report.type), leader ? &(*leader->source)->type : NULL};
    if (!*it.server) {
        *it.source = files_open(&s->files, it.side->runs, it.side->run_count, wish, it.pool, st);
        return *it.source != NULL;
    }
    if (names_its_type(s, it) || (s->report.list && !wish.word.len))
        return true;
    /* Of two selections, one may well be empty, and then has no types to choose from. */
    return leader && *leader->server ? server_side_set_type(*it.server, wish.like, st)
                                     : server_side_choose_type(*it.server, wish, st);
}

/* A side that names no type measures what the other does. If neither names one, the right leads. */
static bool open_sides(const struct settings *s, const struct remote *remote, struct report *report,
                       struct status *st) {
    struct side_slot right = right_slot(s, report), left = left_slot(s, report);
    if (!s->current.on_server && !s->baseline.text)
        return files_open_sides(&s->files, s->current.text, report->pool, left.source, right.source,
                                st);
    if (!connect_side(remote, right, st) || !connect_side(remote, left, st))
        return false;
    if (names_its_type(s, left))
        return settle_side(s, right, &left, st);
    return settle_side(s, right, NULL, st) &&
           (!s->baseline.text || settle_side(s, left, &right, st));
}

static const char *name_of(const struct side *side, struct arena *arena, struct status *st) {
    if (side->run_count > 1)
        return arena_printf(arena, st, "%zu runs", side->run_count);
    return side->on_server ? side->text : basename(operand_name(side->text));
}

static bool open_report(const struct settings *s, const struct remote *remote,
                        struct report *report, struct status *st) {
    if (!report_init(report, &s->report, st) ||
        !symbol_sources_open(&s->symbols, &report->library, st))
        return false;
    report->subject = name_of(&s->current, &report->arena, st);
    if (report->subject && s->baseline.text && s->baseline.text != s->current.text) {
        const char *left = name_of(&s->baseline, &report->arena, st);
        report->subject =
            left ? arena_printf(&report->arena, st, "%s against %s", report->subject, left) : NULL;
    }
    if (s->baseline.text) {
        report->current_runs = s->current.run_count;
        report->baseline_runs = s->baseline.run_count;
    }
    return report->subject && open_sides(s, remote, report, st);
}

static bool write_report(const struct settings *s, const struct remote *remote, struct status *st) {
    struct report report;
    bool ok = open_report(s, remote, &report, st) && report_write(&report, st);
    report_release(&report);
    return ok;
}

/* Opens a side's runs after the first, to measure what that one does. */
static bool open_later_runs(const struct settings *s, const struct remote *remote,
                            struct side_slot first, struct gating_runs *runs, struct status *st) {
    for (size_t i = 1; i < first.side->run_count; i++) {
        struct side side = *first.side;
        take_runs(&side, side.runs + i, 1);
        struct report_run added = {.is_baseline = first.side == &s->baseline, .name = side.text};
        if (!vec_push(runs, added, st))
            return false;
        struct report_run *run = &runs->at[runs->len - 1];
        struct side_slot slot = {&side, &run->side, &run->server, first.pool};
        if (!connect_side(remote, slot, st) || !settle_side(s, slot, &first, st))
            return false;
    }
    return true;
}

static bool judge_runs(const struct settings *s, const struct remote *remote, struct report *report,
                       struct status *st) {
    struct gating_runs more = {0};
    bool ok = open_later_runs(s, remote, left_slot(s, report), &more, st) &&
              open_later_runs(s, remote, right_slot(s, report), &more, st) &&
              gating_run(report, &more, st);
    for (size_t i = 0; i < more.len; i++)
        if (more.at[i].side)
            more.at[i].side->free(more.at[i].side);
    vec_release(&more);
    return ok;
}

/* A graph comes first, so that it is there when the gate fails. */
static bool run_gate(const struct settings *s, const struct remote *remote, struct status *st) {
    struct settings firsts = *s;
    firsts.current.run_count = firsts.baseline.run_count = 1;
    bool has_several = s->current.run_count > 1 || s->baseline.run_count > 1;
    struct report report;
    bool ok = open_report(&firsts, remote, &report, st);
    if (ok && !gating_is_output(&s->report))
        ok = has_several ? write_report(s, remote, st) : report_write(&report, st);
    ok = ok && judge_runs(s, remote, &report, st);
    report_release(&report);
    return ok;
}

static bool run(const void *arg, const struct flag_list *arguments, struct status *st) {
    (void)arguments;
    const struct settings *s = arg;
    memory_favour_speed();
    struct remote remote = {0};
    bool any_server = s->current.on_server || s->baseline.on_server;
    bool ok = (!any_server || remote_open(&remote, &s->remote, st)) &&
              (s->report.fail_above ? run_gate : write_report)(s, &remote, st);
    remote_close(&remote);
    return ok;
}

const struct command command_query = {
    .name = "query",
    .summary = "Ask a server, fornax or Pyroscope, for a table or a graph",
    .description = "SELECTOR is a set of label matchers, such as '{service_name=\"api\"}', before "
                   "which a profile type ID may stand. Without one, and without --type, CPU time "
                   "is shown.\n"
                   "From Pyroscope the uncut profile is fetched, and the answer is built here, so "
                   "call graphs are exact there too.",
    .examples =
        (const struct example[]){
            {"What the server has", "fornax query '{}' --list"},
            {"The hottest functions of the last hour", "fornax query '{service_name=\"api\"}'"},
            {"Which services run a function",
             "fornax query '{}' --filter '^runtime.mallocgc$' --group-by service_name"},
            {"Its history", "fornax query '{}' --function runtime.mallocgc --series --from now-1d"},
            {"An exact call graph from Pyroscope",
             "fornax query '{service_name=\"api\"}' --url http://pyroscope:4040 --to dot"},
            {0},
        },
    .arguments = "SELECTOR",
    .least_arguments = 1,
    .most_arguments = 1,
    .groups =
        (const struct flag_group[]){
            {.title = "Selection", .flags = range_flags},
            {.flags = baseline_flags},
            COMMAND_FLAGS("Output", output_flags, report),
            COMMAND_FLAGS("Tables and lists", table_flags, report),
            COMMAND_FLAGS(NULL, listing_flags, report),
            COMMAND_FLAGS(NULL, comparison_flags, report),
            COMMAND_FLAGS("Views, applied in this order", view_flags, report),
            REMOTE_FLAGS(remote),
            {0},
        },
    .settings_size = sizeof(struct settings),
    .check = check_query,
    .run = run,
};

const struct command command_diff = {
    .name = "diff",
    .summary = "Compare two profiles, or two selections on a server",
    .description =
        "LEFT is the baseline. Each side is a file, a URL, or a selector in braces, which is "
        "sent to the server. One file is enough if it holds both sides (folded text "
        "with two columns, or a double flamebearer), and one selector with "
        "--baseline-from. A side may be several runs, with -- between the sides.\n"
        "--fail-above makes it a gate for CI. The scatter of several runs then measures "
        "the noise. Functions are compared with the code that did not change, unless "
        "--divisor says to trust the values, or only the shares.\n"
        "The sides are joined whole before anything is cut. pprof, d3 and speedscope "
        "cannot show two sides.",
    .examples =
        (const struct example[]){
            {"What changed most", "fornax diff old.pb.gz new.pb.gz"},
            {"The same as a red and blue flame graph",
             "fornax diff old.pb.gz new.pb.gz -o diff.svg"},
            {"Fail if a function grew by more than 5% of the whole",
             "fornax diff old/*.pb.gz -- new/*.pb.gz --fail-above 5%"},
            {"Two releases on a server", "fornax diff '{version=\"1.4\"}' '{version=\"1.5\"}'"},
            {"The last hour against the same hour yesterday",
             "fornax diff '{service_name=\"api\"}' --baseline-from now-25h"},
            {0},
        },
    .arguments = "LEFT [RIGHT] | LEFT... -- RIGHT...",
    .least_arguments = 1,
    .most_arguments = ANY_NUMBER,
    .has_sides = true,
    .groups =
        (const struct flag_group[]){
            COMMAND_FLAGS("Output", output_flags, report),
            COMMAND_FLAGS(NULL, comparison_flags, report),
            COMMAND_FLAGS("The gate", gate_flags, report),
            COMMAND_FLAGS("The top table", table_flags, report),
            COMMAND_FLAGS("Views, applied in this order", view_flags, report),
            COMMAND_FLAGS("Files", files_flags, files),
            COMMAND_FLAGS("Native code", symbol_source_flags, symbols),
            {.title = "Selectors", .flags = range_flags},
            REMOTE_FLAGS(remote),
            {0},
        },
    .settings_size = sizeof(struct settings),
    .check = check_diff,
    .run = run,
};
