/* The flags for files, parsed. */
#ifndef REPORT_FILTERS_H
#define REPORT_FILTERS_H
#include "cmd/report/files.h"
#include "pkg/format/format.h"
#include "pkg/model/selector.h"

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
