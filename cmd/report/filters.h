/* The flags for files, as given and parsed. */
#ifndef REPORT_FILTERS_H
#define REPORT_FILTERS_H
#include "pkg/format/format.h"
#include "pkg/model/selector.h"
#include "pkg/sys/flags.h"

struct files_settings {
    const char *select, *range, *format;
    struct flag_list pid_comm;
    int columns;
    uint64_t sample_rate;
    bool no_go_fixes;
};

extern const struct flag files_flags[];

/* For a command's `check`. */
bool files_check(const struct files_settings *settings, struct status *st);

/* Whether any of them was given. */
bool files_has_flags(const struct files_settings *settings);

struct filters { /* {0} is empty */
    struct format_options reading;
    struct selector selector;
    bool has_range;
    int64_t from, to; /* nanoseconds after the start's whole second; `to` is excluded */
    VEC(struct format_process) processes;
};

/* It borrows from `settings`. Release it after a failure too. */
bool filters_init(struct filters *filters, const struct files_settings *settings,
                  struct status *st);
void filters_release(struct filters *filters);
#endif
