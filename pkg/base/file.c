#include "pkg/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PIECE = 16 * 1024 };

static bool cannot_read(const char *path, struct status *st) {
    return status_fail(st, errno == ENOENT ? STATUS_NOT_FOUND : STATUS_FAILED_PRECONDITION,
                       "cannot read %s: %s", path, strerror(errno));
}

bool file_read(const char *path, struct buf *out, struct status *st) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return cannot_read(path, st);
    bool ok = true;
    for (ssize_t got = 1; ok && got && buf_reserve(out, PIECE);) {
        got = read(fd, out->ptr + out->len, out->cap - out->len - 1);
        if (got > 0)
            out->len += (size_t)got;
        ok = got >= 0 || errno == EINTR || cannot_read(path, st);
    }
    close(fd);
    return ok && buf_ok(out, st);
}
