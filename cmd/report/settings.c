#include "cmd/report/settings.h"

#include <unistd.h>

#include "pkg/codec/quantity.h"
#include "pkg/format/svg/svg.h"

#define AT(member) FLAG_AT(struct report_settings, member)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

const struct flag output_flags[] = {
    {"to", FLAG_TEXT, AT(to), "FORMAT", .help = "The format, by default that of -o, else top",
     .choices = output_names},
    {"output", FLAG_TEXT, AT(path), "FILE", .letter = 'o',
     .help = "Write to this file in place of standard output"},
    {"type", FLAG_TEXT, AT(type), "SAMPLE_TYPE",
     .help = "What to measure, such as cpu or alloc_space; also NAME:SAMPLE_TYPE, or a whole "
             "profile type ID"},
    {"alloc", FLAG_SWITCH, AT(allocation), .help = "The same as --type alloc_space"},
    {"bytes", FLAG_SWITCH, AT(allocation), .help = "The same as --type alloc_space"},
    {"ticks", FLAG_SWITCH, AT(ticks), .help = "The same as --type ticks"},
    {"max-nodes", FLAG_NUMBER, AT(max_nodes), "N", .least = -1,
     .help =
         "How many rows or nodes to keep, or -1 for all. By default 30 for tables, 100 for call "
         "graphs, 8192 for flame graphs, and all for the rest"},
    {"title", FLAG_TEXT, AT(title), "TEXT", .help = "The heading of a drawing"},
    {"width", FLAG_NUMBER, AT(width), "PIXELS", .least = SVG_MIN_WIDTH,
     .help = "The width of a flame graph"},
    {0},
};

const struct flag view_flags[] = {
    {"as-recorded", FLAG_SWITCH, AT(view.as_recorded),
     .help = "Leave out the frames that the repair of cut Go stacks inferred"},
    {"package-name", FLAG_SWITCH, AT(view.package_name),
     .help = "Replace each stack by the package path of its leaf"},
    {"invert", FLAG_SWITCH, AT(view.invert),
     .help = "Put the leaf first; tables and call graphs stay as they are"},
    {"runtime", FLAG_CHOICE, AT(view.runtime), "NAME",
     .help = "Clean the frames of this runtime, and drop its noise",
     CHOICES("", "java", "nodejs", "nodejs-package", "go")},
    {"focus", FLAG_TEXT, AT(focus), "REGEX", .help = "Keep the stacks with a frame that matches"},
    {"ignore", FLAG_TEXT, AT(ignore), "REGEX", .help = "Drop the stacks with a frame that matches"},
    {"hide", FLAG_TEXT, AT(hide), "REGEX", .help = "Take the frames that match out of each stack"},
    {"middle-out", FLAG_TEXT, AT(middle_out), "TEXT",
     .help = "Start each stack at the caller of the first frame that contains this"},
    {"ignore-libtype", FLAG_SWITCH, AT(view.ignore_kind),
     .help = "In d3, merge frames that differ only in being user, kernel, JIT or inlined code"},
    {0},
};

const struct flag table_flags[] = {
    {"sort", FLAG_CHOICE, AT(order), "VALUE", "self", "What ranks the functions",
     CHOICES("self", "total")},
    {"filter", FLAG_TEXT, AT(filter), "REGEX", .help = "List only the functions that match"},
    {"function", FLAG_TEXT, AT(function), "NAME",
     .help =
         "Show one function: its lines, callers and callees; or with query --series, its history"},
    {0},
};

const struct flag comparison_flags[] = {
    {"divisor", FLAG_CHOICE, AT(divisor), "KIND",
     .help = "What each side is divided by before they are compared, by default none for files "
             "and series-second on a server",
     CHOICES("", "none", "share", "second", "series-second")},
    {0},
};

const struct flag gate_flags[] = {
    {"fail-above", FLAG_TEXT, AT(fail_above), "PERCENT",
     .help = "Exit with 3 if a function grew by more than this share of the whole, such as 5%, "
             "beyond noise, and name it in place of the table"},
    {0},
};

const struct flag listing_flags[] = {
    {"list", FLAG_SWITCH, AT(list), .help = "List the series, with their profile types and labels"},
    {"series", FLAG_SWITCH, AT(series), .help = "Print values over time, separated by tabs"},
    {"group-by", FLAG_LIST, AT(group_by), "LABEL", .help = "Split top or --series by this label"},
    {"step", FLAG_DURATION, AT(step), "DURATION", .least = CLOCK_MILLISECOND,
     .help = "The time between the points of --series; by default a 60th of the range"},
    {0},
};

static bool misuse(const char *message, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "%s", message);
}

static bool check_type(struct report_settings *s, struct status *st) {
    if ((s->type != NULL) + s->allocation + s->ticks > 1)
        return misuse("give only one of --type, --alloc, --bytes and --ticks", st);
    if (s->allocation || s->ticks)
        s->type = s->ticks ? "ticks" : "alloc_space";
    return true;
}

/* The sign is needed, as 0.05 could mean two things. */
static bool check_threshold(struct report_settings *s, struct status *st) {
    enum { PARTS = 1000000 };
    struct str text = str_from(s->fail_above);
    int64_t parts = 0;
    if (s->fail_above && !(str_has_suffix(text, STR("%")) &&
                           quantity_scaled(str_slice(text, 0, text.len - 1), PARTS, &parts)))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--fail-above: \"%.64s\" is not a percentage, such as 5%% or 0.5%%",
                           s->fail_above);
    s->threshold = (double)parts / PARTS / 100;
    return true;
}

static bool check_expressions(struct report_settings *s, struct status *st) {
    s->view.focus = str_from(s->focus);
    s->view.ignore = str_from(s->ignore);
    s->view.hide = str_from(s->hide);
    s->view.middle_out = str_from(s->middle_out);
    struct view *view = view_new(&s->view, st);
    if (!view)
        return false;
    view_free(view);
    if (!s->filter)
        return true;
    struct regex *filter = regex_new(s->filter, strlen(s->filter), st);
    if (!filter)
        return status_wrap(st, "--filter");
    regex_free(filter);
    return true;
}

/* By --to, else by the ending of -o, else the top table. */
static bool choose_output(struct report_settings *s, struct status *st) {
    int index = 0;
    if (s->to && !flag_choose(output_names, s->to, &index, st))
        return status_wrap(st, "--to");
    const char *dot = s->path ? strrchr(basename(s->path), '.') : NULL;
    bool by_ending = dot && !s->to && !s->list && !s->series;
    s->output = by_ending ? output_for_file(str_from(s->path)) : &outputs[index];
    return s->output || status_fail(st, STATUS_INVALID_ARGUMENT,
                                    "no format ends in \"%.32s\": name one with --to", dot);
}

static bool check_combination(const struct report_settings *s, bool has_baseline,
                              struct status *st) {
    bool listing = s->list || s->series, top = s->output->kind == ANSWER_FUNCTIONS && !listing;
    const struct {
        bool made;
        const char *message;
    } mistakes[] = {
        {s->list + s->series + (s->to != NULL) > 1, "give only one of --to, --list and --series"},
        {has_baseline && listing, "--list and --series take no baseline"},
        {has_baseline && !(s->output->features & OUTPUT_COMPARES),
         "this format cannot show two sides; use top, json, folded, flamebearer or a graph"},
        {s->function && !top && !s->series, "this format cannot take --function; use --focus"},
        {s->filter && (!top || s->function), "only the top table takes --filter; use --focus"},
        {s->group_by.len && !s->series && (!top || s->function),
         "only the top table and --series take --group-by"},
        {s->fail_above && (s->function || s->filter),
         "--fail-above judges every function; narrow it with --focus, --ignore or --hide"},
        {s->width > SVG_MAX_WIDTH, "--width is too large"},
        {s->step && !s->series, "--step needs --series"},
        {s->output->features & OUTPUT_BINARY && !s->path && isatty(STDOUT_FILENO),
         "this format is binary: write it to a file with -o, or to a pipe"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        if (mistakes[i].made)
            return misuse(mistakes[i].message, st);
    return true;
}

bool report_check(struct report_settings *settings, bool has_baseline, bool from_server,
                  struct status *st) {
    if (settings->path && strcmp(settings->path, "-") == 0)
        settings->path = NULL;
    settings->names_divisor = settings->divisor != DIVISOR_UNSET;
    if (!settings->divisor)
        settings->divisor = from_server && has_baseline ? DIVISOR_SERIES_SECOND : DIVISOR_NONE;
    return choose_output(settings, st) && check_type(settings, st) &&
           check_threshold(settings, st) && check_expressions(settings, st) &&
           output_check(settings->output, &settings->view, settings->max_nodes, st) &&
           check_combination(settings, has_baseline, st);
}
