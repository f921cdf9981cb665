/* Running another program as a filter, with no shell. Any thread. */
#ifndef SYS_CHILD_H
#define SYS_CHILD_H
#include "pkg/base/buf.h"
#include "pkg/base/cancel.h"

struct child_options {
    const char *const *arguments; /* the first is looked for in PATH; ends with NULL */
    struct str input;
    size_t max_output;
    int64_t timeout;             /* in nanoseconds */
    const struct cancel *cancel; /* may be NULL */

    const char *const *environment; /* ends with NULL; NULL gives it ours */
    /* Open files to lend it. The first is in place of `input`, and the second is descriptor 3. */
    const int *files;
    size_t file_count; /* at most 2 */
};

/* Adds the program's standard output to `out`. However it ends, the process is gone on return.
 *
 *     STATUS_NOT_FOUND           there is no such program
 *     STATUS_DEADLINE_EXCEEDED   it outlasted `timeout`
 *     STATUS_RESOURCE_EXHAUSTED  it wrote more than `max_output`
 *     STATUS_INTERNAL            it failed; the message has the start of its standard error */
bool child_run(const struct child_options *options, struct buf *out, struct status *st);
#endif
