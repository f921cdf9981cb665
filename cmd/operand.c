#include "cmd/operand.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cmd/command.h"
#include "cmd/web.h"
#include "ingest/scrape/kind.h"
#include "pkg/sys/file.h"

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

const char *operand_name(const char *path) {
    if (web_is_url(path))
        return web_name(path);
    return is_standard_input(path) ? "standard input" : path;
}

struct str operand_service(const char *path) {
    if (is_standard_input(path))
        return STR("stdin");
    struct fetch_url url;
    if (web_url_of(path, &url))
        return url.host;
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    base += strspn(base, ".");
    return str_bytes(base, strcspn(base, "."));
}

bool operand_check_paths(const struct flag_list *paths, struct status *st) {
    size_t count = 0;
    for (size_t i = 0; i < paths->len; i++)
        count += is_standard_input(paths->at[i]);
    return count < 2 ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "standard input (-) can be read only once");
}

/* Closing the result leaves standard input open. */
static int open_input(const char *path, struct status *st) {
    int fd = is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        status_set(st, STATUS_NOT_FOUND, "%s", strerror(errno));
    return fd;
}

static bool read_bytes(const char *path, struct buf *bytes, struct status *st) {
    int fd = open_input(path, st);
    if (fd < 0)
        return false;
    bool ok = file_read_fd(fd, bytes, st);
    (void)close(fd);
    return ok;
}

/* Without samples, only its URL tells a block profile from a mutex profile. */
static bool name_by_url(const char *path, struct format_result *file, struct status *st) {
    struct fetch_url url;
    enum scrape_kind kind;
    if (!web_url_of(path, &url) || !kind_of_path(url.path, &kind) || kind != KIND_BLOCK ||
        file->profiles.len != 1)
        return true;
    struct profile *profile = file->profiles.at[0];
    return profile_add_string(profile, str_from(kind_names[kind].stored), &profile->name, st);
}

static bool read_through(const char *path, const struct format_options *options, struct buf *bytes,
                         struct format_result *out, struct status *st) {
    bool ok = web_is_url(path) ? web_fetch(path, bytes, st) : read_bytes(path, bytes, st);
    ok = ok && format_read(buf_view(bytes), options, out, st) && name_by_url(path, out, st) &&
         ingest_file_spell(out, st);
    return ok || status_wrap(st, "%s", operand_name(path));
}

bool operand_read(const char *path, const struct format_options *options, struct format_result *out,
                  struct status *st) {
    if (web_is_url(path)) {
        struct buf bytes = {0};
        bool ok = read_through(path, options, &bytes, out, st);
        buf_release(&bytes);
        return ok;
    }
    int fd = open_input(path, st);
    bool ok = fd >= 0 && format_read_fd(fd, options, out, st) && ingest_file_spell(out, st);
    if (fd >= 0)
        (void)close(fd);
    return ok || status_wrap(st, "%s", operand_name(path));
}

bool operand_read_whole(const char *path, struct buf *bytes, struct format_result *out,
                        struct status *st) {
    return read_through(path, &(struct format_options){0}, bytes, out, st);
}

const char *operand_secret(const char *path, struct buf *text, struct status *st) {
    if (!read_bytes(path, text, st)) {
        status_prefix(st, "%s", operand_name(path));
        return NULL;
    }
    while (text->len && (text->ptr[text->len - 1] == '\n' || text->ptr[text->len - 1] == '\r'))
        text->len--;
    return buf_terminated(text);
}

void operand_tell_notes(const char *path, const struct buf *notes) {
    for (struct str rest = buf_view(notes), line; rest.len;) {
        (void)str_cut(rest, '\n', &line, &rest);
        command_note("%s: %.*s", operand_name(path), (int)line.len, line.ptr);
    }
}

void operand_tell_report(const struct ingest_report *report) {
    struct buf drops = {0};
    ingest_report_write_drops(report, &drops);
    for (struct str rest = buf_view(&drops), line; str_cut(rest, '\n', &line, &rest);)
        command_note("%.*s", STR_ARG(line));
    buf_release(&drops);
    if (report->stacks_cut)
        command_note("repaired %" PRIu64 " of the %" PRIu64 " stacks that Go cut short, by "
                     "inferring their callers (--no-go-fixes turns this off)",
                     report->stacks_repaired, report->stacks_cut);
}
