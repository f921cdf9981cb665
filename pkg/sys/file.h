/* Whole files. */
#ifndef SYS_FILE_H
#define SYS_FILE_H
#include "pkg/base/buf.h"

/* Appends all that `fd` has left to `out`. It may be a pipe. */
bool file_read_fd(int fd, struct buf *out, struct status *st);

/* The same for a file of settings or keys, which must be at most FILE_MAX_SIZE, so that a wrong
 * path cannot fill the memory. A failure names the path. */
enum { FILE_MAX_SIZE = 16 << 20 };
bool file_read(const char *path, struct buf *out, struct status *st);

/* Whether it is a pipe or the like, which has nothing to give to a second read. */
bool file_is_stream(const char *path);
#endif
