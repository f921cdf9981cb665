#include "pkg/format/ghc/report.h"

#include <stdio.h>
#include <time.h>

#include "pkg/format/common/text.h"

/* From the right, as a Windows path has a colon of its own. The span is "12:1-59", "30:3" or
 * "(7,1)-(8,22)". */
static void parse_source(struct str source, struct profile_frame *frame) {
    size_t colon = str_find_last(source, STR(":"));
    if (colon == STR_NONE || source.ptr[0] == '<')
        return;
    struct str number, rest = str_slice(source, colon + 1, source.len);
    if (str_has_prefix(rest, STR("("))) {
        (void)str_cut(str_slice(rest, 1, rest.len), ',', &number, &rest);
    } else {
        source.len = colon;
        colon = str_find_last(source, STR(":"));
        number = str_slice(source, colon + 1, source.len);
    }
    if (colon != STR_NONE && str_to_i64(number, &frame->line))
        frame->file = str_slice(source, 0, colon);
}

bool ghc_add_centre(struct ghc_report *report, struct str module, struct str label,
                    struct str source, uint32_t *location, struct status *st) {
    report->name.len = 0;
    buf_str(&report->name, module);
    buf_byte(&report->name, '.');
    buf_str(&report->name, label);
    struct profile_frame frame = {.name = buf_view(&report->name)};
    parse_source(source, &frame);
    return buf_ok(&report->name, st) && profile_add_frame(report->profile, &frame, location, st);
}

void ghc_set_date(struct ghc_report *report, struct str text) {
    char terminated[64];
    struct tm date = {0};
    (void)snprintf(terminated, sizeof terminated, "%.*s", STR_ARG(text));
    if (!strptime(terminated, " %a %b %d %H:%M %Y", &date))
        return;
    int64_t seconds = timegm(&date);
    report->end_seconds = seconds > 0 && seconds < INT64_MAX / BILLION ? seconds : 0;
}
