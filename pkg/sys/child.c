#include "pkg/sys/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pkg/base/mem.h"

enum { CHECK_EVERY_MS = 20, READ_SIZE = 1 << 16, KEPT_ERRORS = 200 };

struct child {
    const struct child_options *options;
    const char *name;
    int64_t deadline;
    pid_t pid;            /* 0 unless it has yet to be waited for */
    int streams[3];       /* its ends of standard input, output and error; -1 once closed */
    struct pollfd out[2]; /* our ends of the last two; likewise */
    struct buf errors;
};

static bool fail_with(const struct child *child, int error, struct status *st) {
    char text[128];
    return status_fail(st, error == ENOENT ? STATUS_NOT_FOUND : STATUS_UNAVAILABLE,
                       "cannot run %s: %s", child->name, strerror_r(error, text, sizeof text));
}

static void close_once(int *fd) {
    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
}

/* The input is a file in memory, so that writing it can neither block nor raise SIGPIPE. */
static bool open_streams(struct child *child, struct status *st) {
    struct str input = child->options->input;
    child->streams[0] = child->options->file_count
                            ? fcntl(child->options->files[0], F_DUPFD_CLOEXEC, 0)
                            : memfd_create("input", MFD_CLOEXEC);
    if (child->streams[0] < 0)
        return fail_with(child, errno, st);
    for (size_t done = 0; done < input.len;) {
        ssize_t count = pwrite(child->streams[0], input.ptr + done, input.len - done, (off_t)done);
        if (count < 0)
            return fail_with(child, errno, st);
        done += (size_t)count;
    }
    for (size_t i = 0; i < COUNT_OF(child->out); i++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC))
            return fail_with(child, errno, st);
        child->out[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        child->streams[i + 1] = ends[1];
    }
    return true;
}

/* It gets none of our other descriptors, and none of the signals that we block or ignore. */
static int describe_start(const struct child *child, posix_spawn_file_actions_t *files,
                          posix_spawnattr_t *attributes) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int error =
        posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    if (!error)
        error = posix_spawnattr_setsigmask(attributes, &none);
    if (!error)
        error = posix_spawnattr_setsigdefault(attributes, &all);
    for (int fd = 0; !error && fd <= STDERR_FILENO; fd++)
        error = posix_spawn_file_actions_adddup2(files, child->streams[fd], fd);
    int unused = STDERR_FILENO + 1;
    if (!error && child->options->file_count > 1)
        error = posix_spawn_file_actions_adddup2(files, child->options->files[1], unused++);
    return error ? error : posix_spawn_file_actions_addclosefrom_np(files, unused);
}

static bool start(struct child *child, struct status *st) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    (void)posix_spawn_file_actions_init(&files); /* both only fill in their struct */
    (void)posix_spawnattr_init(&attributes);
    pid_t pid = 0;
    char *const *environment = (char *const *)child->options->environment;
    int error = describe_start(child, &files, &attributes);
    if (!error)
        error = posix_spawnp(&pid, child->name, &files, &attributes,
                             (char *const *)child->options->arguments,
                             environment ? environment : environ);
    (void)posix_spawnattr_destroy(&attributes);
    (void)posix_spawn_file_actions_destroy(&files);
    for (size_t i = 0; i < COUNT_OF(child->streams); i++)
        close_once(&child->streams[i]);
    child->pid = error ? 0 : pid;
    return !error || fail_with(child, error, st);
}

static bool may_go_on(const struct child *child, struct status *st) {
    if (!cancel_check(child->options->cancel, st))
        return false;
    if (clock_steady() >= child->deadline)
        return status_fail(st, STATUS_DEADLINE_EXCEEDED, "%s did not finish in %g s", child->name,
                           (double)child->options->timeout / CLOCK_SECOND);
    return true;
}

static bool read_ready(const struct child *child, struct pollfd *from, struct buf *to,
                       struct status *st) {
    if (!from->revents)
        return true;
    if (!buf_reserve(to, READ_SIZE))
        return buf_ok(to, st);
    ssize_t count = read(from->fd, to->ptr + to->len, READ_SIZE);
    if (count < 0)
        return errno == EINTR || fail_with(child, errno, st);
    if (!count)
        close_once(&from->fd);
    to->len += (size_t)count;
    return true;
}

static bool read_all(struct child *child, struct buf *out, struct status *st) {
    size_t before = out->len;
    while (child->out[0].fd >= 0 || child->out[1].fd >= 0) {
        int ready = poll(child->out, COUNT_OF(child->out), CHECK_EVERY_MS);
        if (ready < 0 && errno != EINTR)
            return fail_with(child, errno, st);
        if (!may_go_on(child, st))
            return false;
        if (ready > 0 && !read_ready(child, &child->out[0], out, st))
            return false;
        if (ready > 0 && !read_ready(child, &child->out[1], &child->errors, st))
            return false;
        if (out->len - before > child->options->max_output)
            return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "%s wrote more than %zu bytes",
                               child->name, child->options->max_output);
        if (child->errors.len > KEPT_ERRORS)
            child->errors.len = KEPT_ERRORS;
    }
    return true;
}

static bool wait_for_exit(struct child *child, struct status *st) {
    int how = 0;
    pid_t ended;
    while (!(ended = waitpid(child->pid, &how, WNOHANG))) {
        if (!may_go_on(child, st))
            return false;
        clock_sleep(CLOCK_MILLISECOND);
    }
    child->pid = 0;
    if (ended < 0)
        return fail_with(child, errno, st);
    if (WIFSIGNALED(how))
        return status_fail(st, STATUS_INTERNAL, "%s was ended by signal %d", child->name,
                           WTERMSIG(how));
    struct str said = str_trim(buf_view(&child->errors));
    return !WEXITSTATUS(how) || status_fail(st, STATUS_INTERNAL, "%s exited with %d: %.*s",
                                            child->name, WEXITSTATUS(how), STR_ARG(said));
}

bool child_run(const struct child_options *options, struct buf *out, struct status *st) {
    struct child child = {.options = options,
                          .name = options->arguments[0],
                          .deadline = clock_steady() + options->timeout,
                          .streams = {-1, -1, -1},
                          .out = {{.fd = -1}, {.fd = -1}}};
    bool ok = open_streams(&child, st) && start(&child, st) && read_all(&child, out, st) &&
              wait_for_exit(&child, st);
    if (child.pid) {
        (void)kill(child.pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(child.pid, NULL, 0));
    }
    for (size_t i = 0; i < COUNT_OF(child.streams); i++)
        close_once(&child.streams[i]);
    for (size_t i = 0; i < COUNT_OF(child.out); i++)
        close_once(&child.out[i].fd);
    buf_release(&child.errors);
    return ok;
}
