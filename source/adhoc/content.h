/* What an uploaded file holds, once it has been read. It never changes. */
#ifndef SOURCE_ADHOC_CONTENT_H
#define SOURCE_ADHOC_CONTENT_H
#include "pkg/format/types.h"
#include "source/source.h"
#include "tenant/adhoc.h"

struct adhoc_content {
    struct source *source; /* it has this upload alone, under its tenant */
    struct types types;    /* all of them, in the file's order */
    struct buf notes;      /* lines for people: what was skipped, estimated or dropped */
    struct adhoc upload;   /* with what was found in it */
    void (*free)(struct adhoc_content *content);
};

/* Reads a file. One upload gives the same content every time, and on every pod. A bad file is
 * STATUS_INVALID_ARGUMENT. Any thread. */
struct adhoc_loader {
    struct adhoc_content *(*load)(const void *self, struct str tenant, const struct adhoc *upload,
                                  struct str bytes, struct status *st);
    const void *self;
};
#endif
