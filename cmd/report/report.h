/* What `convert`, `diff` and `query` share: one or two sides, shown through a view, in a format. A
 * report fills in a query, has it answered, and writes the answer. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H
#include "cmd/report/server.h"
#include "cmd/report/settings.h"

struct report {
    const struct report_settings *settings;
    struct pool *pool;
    struct arena arena;

    /* The caller sets these. */
    struct report_side *current, *baseline; /* owned; the second may be NULL */
    /* Those of them that are on a server, all on the same one. */
    struct server_side *current_server, *baseline_server;
    const char *subject; /* what it is of, for the default title */

    /* Made on the way. */
    struct view *view;
    struct regex *filter;
    bool current_is_empty, baseline_is_empty;
};

/* Release it after a failure too. */
bool report_init(struct report *report, const struct report_settings *settings, struct status *st);

/* Writes to standard output or to the file, which then is whole or as it was before. */
bool report_write(struct report *report, struct status *st);
void report_release(struct report *report);
#endif
