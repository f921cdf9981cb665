/* Fetching files from the debuginfod servers that the operator has named, and from no others: no
 * redirect is followed. Any thread. */
#ifndef NATIVE_FIND_DEBUGINFOD_H
#define NATIVE_FIND_DEBUGINFOD_H
#include "pkg/base/cancel.h"
#include "symdb/native/build_id.h"

struct debuginfod_options {
    const char *const *urls; /* borrowed */
    size_t count;
    int64_t timeout; /* for which a server may stall; it is then left alone for as long */
    uint64_t max_size;
};

struct debuginfod *debuginfod_new(const struct debuginfod_options *options, struct status *st);
void debuginfod_free(struct debuginfod *servers); /* accepts NULL */

/* A temporary file with the debug file of that ID or, failing that, with the program itself. It
 * gives -1 and STATUS_NOT_FOUND only if every server has said that it has neither. */
int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id,
                     const struct cancel *cancel, struct status *st);
#endif
