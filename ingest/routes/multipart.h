/* multipart/form-data (RFC 7578). */
#ifndef INGEST_ROUTES_MULTIPART_H
#define INGEST_ROUTES_MULTIPART_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

bool multipart_detect(struct str content_type);

struct multipart_file {
    const char *name;   /* of the form's field */
    struct str content; /* in the body */
};

/* Fills in the content of each of `files` from the first part of its name that has a filename and
 * is not empty; that of the others stays empty. */
bool multipart_read(struct str content_type, struct str body, struct multipart_file *files,
                    size_t count, struct status *st);
#endif
