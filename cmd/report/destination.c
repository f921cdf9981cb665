#include "cmd/report/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/base/hash.h"

/* Each of these gives 0 or an errno. */
static int write_and_close(int fd, struct str bytes) {
    int error = 0;
    while (bytes.len && !error) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written >= 0)
            bytes = str_slice(bytes, (size_t)written, bytes.len);
        else if (errno != EINTR)
            error = errno;
    }
    return close(fd) != 0 && !error ? errno : error;
}

static int write_through(const char *path, struct str bytes) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return fd < 0 ? errno : write_and_close(fd, bytes);
}

static int replace(const char *path, const struct stat *old, struct str bytes) {
    char draft[PATH_MAX];
    const char *slash = strrchr(path, '/');
    unsigned unique;
    hash_random(&unique, sizeof unique);
    if (snprintf(draft, sizeof draft, "%.*s.fornax-%08x", slash ? (int)(slash + 1 - path) : 0, path,
                 unique) >= (int)sizeof draft)
        return ENAMETOOLONG;
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (fd < 0)
        return errno;
    int error = write_and_close(fd, bytes);
    if (!error && ((old && chmod(draft, old->st_mode & 0777) != 0) || rename(draft, path) != 0))
        error = errno;
    if (error)
        (void)unlink(draft);
    return error;
}

bool destination_write(const char *path, struct str bytes, struct status *st) {
    struct stat old;
    bool exists = lstat(path, &old) == 0;
    int error = exists && !S_ISREG(old.st_mode) ? write_through(path, bytes)
                                                : replace(path, exists ? &old : NULL, bytes);
    return !error ||
           status_fail(st, STATUS_UNAVAILABLE, "cannot write %s: %s", path, strerror(error));
}
