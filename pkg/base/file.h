/* Whole files. */
#ifndef BASE_FILE_H
#define BASE_FILE_H
#include "pkg/base/buf.h"

/* Appends the content of `path`, which may be a pipe, to `out`. A failure names the path. */
bool file_read(const char *path, struct buf *out, struct status *st);
#endif
