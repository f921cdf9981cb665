/* What `convert`, `diff` and `query` share: one or two sources, shown through a view, in a format.
 */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H
#include "cmd/report/source.h"
#include "pkg/sys/flags.h"
#include "querier/engine/output.h"

/* The numbers of the API's Divisor. */
enum report_divisor {
    DIVISOR_UNSET,
    DIVISOR_NONE,
    DIVISOR_SHARE,
    DIVISOR_SECOND,
    DIVISOR_SERIES_SECOND,
};

struct report_settings {
    /* output_flags */
    const char *to, *path, *type, *title;
    bool allocation, ticks;
    int64_t max_nodes; /* 0 is the format's default */
    int width;
    /* view_flags */
    struct view_options view;
    const char *focus, *ignore, *hide, *middle_out;
    /* table_flags */
    int order; /* enum functions_order */
    const char *filter, *function;
    /* comparison_flags */
    enum report_divisor divisor;
    /* listing_flags */
    bool series, list;
    struct flag_list group_by;
    int64_t step;

    const struct output *output; /* from report_check */
};

extern const struct flag output_flags[], view_flags[], table_flags[], comparison_flags[],
    listing_flags[];

/* For a command's `check`; it completes the settings. */
bool report_check(struct report_settings *settings, bool has_baseline, bool from_server,
                  struct status *st);

struct report { /* {settings} is empty */
    const struct report_settings *settings;
    struct source *current, *baseline; /* owned; the second may be NULL */
    /* Those of them that are on a server, all on the same one. */
    struct server_source *current_server, *baseline_server;
    const char *subject; /* what it is of, for the default title */

    /* Made on the way. */
    struct view *view;
    struct arena arena;
    bool current_is_empty, baseline_is_empty;
};

/* For whoever learns the totals, so that the user is told, once, of a side without samples. */
static inline void report_note_totals(struct report *report, int64_t total, int64_t baseline) {
    report->current_is_empty = !total;
    report->baseline_is_empty = report->baseline && !baseline;
}

/* Writes to standard output or to the file, which then is whole or as it was before. */
bool report_write(struct report *report, struct status *st);
void report_release(struct report *report);
#endif
