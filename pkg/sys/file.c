#include "pkg/sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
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

int file_open_temporary(struct status *st) {
    const char *named = getenv("TMPDIR"); /* NOLINT(concurrency-mt-unsafe) */
    const char *folder = named && *named ? named : "/tmp";
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/fornax-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        status_set(st, STATUS_UNAVAILABLE, "cannot make a temporary file in %s: %s", folder,
                   strerror(errno));
    else
        (void)unlink(path);
    return fd;
}

bool file_write(int fd, struct str bytes, struct status *st) {
    while (bytes.len) {
        ssize_t done = TEMP_FAILURE_RETRY(write(fd, bytes.ptr, bytes.len));
        if (done < 0)
            return status_fail(st, STATUS_UNAVAILABLE, "cannot write a file: %s", strerror(errno));
        bytes = str_slice(bytes, (size_t)done, bytes.len);
    }
    return true;
}

bool file_read_at(int fd, uint64_t offset, void *into, size_t len, struct status *st) {
    for (size_t done = 0; done < len;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(fd, (char *)into + done, len - done, (off_t)(offset + done)));
        if (got <= 0)
            return status_fail(st, STATUS_UNAVAILABLE, "cannot read a file: %s",
                               got ? strerror(errno) : "it has become shorter");
        done += (size_t)got;
    }
    return true;
}
