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
    const char *subject;                /* what it is of, for the default title */
    size_t current_runs, baseline_runs; /* how many files each side is the sum of */
    struct library *library;            /* of names for native code; owned, and may be NULL */

    /* Made on the way. */
    struct view *view;
    struct regex *filter;
    bool current_is_empty, baseline_is_empty;
};

/* Release it after a failure too. */
bool report_init(struct report *report, const struct report_settings *settings, struct status *st);

/* Writes to standard output or to the file, which then is whole or as it was before. */
bool report_write(struct report *report, struct status *st);

/* The same for any text. */
bool report_deliver(const struct report_settings *settings, const struct buf *text,
                    struct status *st);

/* One of the files or selections that a side has. */
struct report_run {
    struct report_side *side;
    struct server_side *server; /* the same, if it is on a server */
    bool is_baseline;
    const char *name; /* for messages */
};

/* Its whole tree under the view, upright. *divisor is what --divisor comes to, apart from shares,
 * or 0 if that is not known. The run must outlive the tree. */
struct tree *report_read_run(struct report *report, const struct report_run *run, double *divisor,
                             struct status *st);

void report_release(struct report *report);
#endif
