/* `fornax convert`: files to a report, with no server. */
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/command.h"
#include "cmd/memory.h"
#include "cmd/operand.h"
#include "cmd/report/files.h"
#include "cmd/report/report.h"
#include "cmd/symbol_sources.h"

struct settings {
    struct report_settings report;
    struct files_settings files;
    struct symbol_sources symbols;
};

static bool input_is_redirected(void) {
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode);
}

static bool check(void *arg, const struct flag_list *paths, struct status *st) {
    struct settings *settings = arg;
    if (!paths->len && !input_is_redirected())
        return status_fail(st, STATUS_INVALID_ARGUMENT, "an argument is missing: FILE...");
    if (!operand_check_paths(paths, st) || !files_check(&settings->files, st) ||
        !symbol_sources_check(&settings->symbols, st) ||
        !report_check(&settings->report, false, false, st))
        return false;
    /* The compiler knows a generic function by its name with the type parameters. */
    if (settings->report.output->features & OUTPUT_FOR_PGO)
        settings->files.no_go_fixes = true;
    return true;
}

static bool convert(const struct settings *settings, const char *const *paths, size_t count,
                    struct report *report, struct status *st) {
    report->subject = count == 1 ? basename(operand_name(paths[0]))
                                 : arena_printf(&report->arena, st, "%zu profiles", count);
    if (!report->subject || !symbol_sources_open(&settings->symbols, &report->library, st))
        return false;
    struct type_wish type = {.word = str_from(settings->report.type)};
    report->current = files_open(&settings->files, paths, count, type, report->pool, st);
    return report->current && report_write(report, st);
}

static bool run(const void *arg, const struct flag_list *arguments, struct status *st) {
    const struct settings *settings = arg;
    const char *const *paths = arguments->len ? arguments->at : (const char *const[]){"-"};
    size_t count = arguments->len ? arguments->len : 1;
    memory_favour_speed();
    struct report report;
    bool ok =
        report_init(&report, &settings->report, st) && convert(settings, paths, count, &report, st);
    report_release(&report);
    return ok;
}

const struct command command_convert = {
    .name = "convert",
    .summary = "Merge profile files into a table, a graph or another format",
    .description = "The format of each file is told from its content. A file given twice counts "
                   "twice. - is standard input, which is also read if it is a pipe and no file is "
                   "named. A URL is fetched. What was skipped, estimated or repaired is told on "
                   "standard error.",
    .examples =
        (const struct example[]){
            {"The hottest functions", "fornax convert cpu.pb.gz"},
            {"Ten seconds of a running Go program",
             "fornax convert 'http://127.0.0.1:6060/debug/pprof/profile?seconds=10'"},
            {"A flame graph of perf's samples on one CPU",
             "perf script | fornax convert --select '{cpu=\"0\"}' -o cpu0.svg"},
            {"The call graph of many heap profiles together",
             "fornax convert heap/*.pb.gz --type alloc_space --to dot"},
            {"Who calls one function", "fornax convert cpu.pb.gz --function runtime.mallocgc"},
            {"A profile for go build -pgo", "fornax convert cpu/*.pb.gz -o default.pgo"},
            {0},
        },
    .arguments = "FILE...",
    .most_arguments = ANY_NUMBER,
    .groups =
        (const struct flag_group[]){
            COMMAND_FLAGS("Output", output_flags, report),
            COMMAND_FLAGS("The top table", table_flags, report),
            COMMAND_FLAGS("Views, applied in this order", view_flags, report),
            COMMAND_FLAGS("Files", files_flags, files),
            COMMAND_FLAGS("Native code", symbol_source_flags, symbols),
            {0},
        },
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run,
};
