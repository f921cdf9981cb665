/* The flags that `convert`, `diff` and `query` share. */
#ifndef REPORT_SETTINGS_H
#define REPORT_SETTINGS_H
#include "pkg/sys/flags.h"
#include "querier/engine/output.h"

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
    enum divisor divisor;
    /* gate_flags */
    const char *fail_above;
    /* listing_flags */
    bool series, list;
    struct flag_list group_by;
    int64_t step;

    /* From report_check. */
    const struct output *output;
    bool names_divisor;
    double threshold; /* `fail_above`, as a fraction */
};

extern const struct flag output_flags[], view_flags[], table_flags[], comparison_flags[],
    gate_flags[], listing_flags[];

/* For a command's `check`; it completes the settings. */
bool report_check(struct report_settings *settings, bool has_baseline, bool from_server,
                  struct status *st);
#endif
