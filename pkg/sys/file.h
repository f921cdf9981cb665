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

/* An empty file without a name, in $TMPDIR or /tmp, which is gone once it is closed; or -1. */
int file_open_temporary(struct status *st);

bool file_write(int fd, struct str bytes, struct status *st);

/* Exactly `len` bytes from `offset` on. */
bool file_read_at(int fd, uint64_t offset, void *into, size_t len, struct status *st);
#endif
