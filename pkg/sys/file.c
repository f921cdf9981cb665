#include "pkg/sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 16 * 1024 };

static bool fail_by_errno(struct status *st) {
    return status_fail(st, errno == ENOENT ? STATUS_NOT_FOUND : STATUS_FAILED_PRECONDITION, "%s",
                       strerror(errno));
}

static bool read_at_most(int fd, size_t most, struct buf *out, struct status *st) {
    size_t start = out->len;
    for (ssize_t got = 1; got && buf_reserve(out, PIECE);) {
        got = read(fd, out->ptr + out->len, out->cap - out->len - 1);
        if (got < 0 && errno != EINTR)
            return fail_by_errno(st);
        out->len += got < 0 ? 0 : (size_t)got;
        if (out->len - start > most)
            return status_fail(st, STATUS_FAILED_PRECONDITION, "it is over %zu MiB", most >> 20);
    }
    return buf_ok(out, st);
}

bool file_read_fd(int fd, struct buf *out, struct status *st) {
    return read_at_most(fd, SIZE_MAX, out, st);
}

bool file_read(const char *path, struct buf *out, struct status *st) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd < 0 ? fail_by_errno(st) : read_at_most(fd, FILE_MAX_SIZE, out, st);
    if (fd >= 0)
        (void)close(fd);
    return ok || status_wrap(st, "cannot read %s", path);
}

bool file_is_stream(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 &&
           (S_ISFIFO(about.st_mode) || S_ISSOCK(about.st_mode) || S_ISCHR(about.st_mode));
}
