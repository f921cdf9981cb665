#include "cmd/operand.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "cmd/command.h"
#include "cmd/web.h"
#include "ingest/scrape/kind.h"
#include "pkg/codec/utf8.h"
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

static bool clean_string(struct profile *profile, uint32_t *string, struct status *st) {
    if (utf8_is_clean(profile_str(profile, *string)))
        return true;
    struct buf clean = {0};
    utf8_clean(&clean, profile_str(profile, *string));
    bool ok = buf_ok(&clean, st) && profile_add_string(profile, buf_view(&clean), string, st);
    buf_release(&clean);
    return ok;
}

/* Ingest does this to every string, but only after a type has been chosen by its name. */
static bool clean_types(struct profile *profile, struct status *st) {
    for (size_t i = 0; i < profile->types.len; i++)
        if (!clean_string(profile, &profile->types.at[i].type, st) ||
            !clean_string(profile, &profile->types.at[i].unit, st))
            return false;
    return clean_string(profile, &profile->default_type, st);
}

static bool spell_types(struct format_result *file, struct status *st) {
    for (size_t i = 0; i < file->profiles.len; i++)
        if (!clean_types(file->profiles.at[i], st) ||
            !ingest_spell_types(file->format, file->profiles.at[i], st))
            return false;
    return true;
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
         spell_types(out, st);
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
    bool ok = fd >= 0 && format_read_fd(fd, options, out, st) && spell_types(out, st);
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

bool operand_names_service(const struct profile *profile) {
    return profile_own_label(profile, LABEL_SERVICE).len;
}

bool operand_store(const struct ingester *ingester, struct str tenant, struct str service,
                   struct str only_type, struct format_result *file, struct ingest_report *report,
                   struct status *st) {
    size_t count = file->profiles.len;
    struct ingest_item *items = mem_array(count, sizeof *items, st);
    struct label *labels = items ? mem_array(count, 2 * sizeof *labels, st) : NULL;
    for (size_t i = 0; labels && i < count; i++) {
        struct profile *profile = file->profiles.at[i];
        labels[2 * i] = (struct label){STR(LABEL_NAME), ingest_default_name(file->format, profile)};
        labels[2 * i + 1] = (struct label){STR(LABEL_SERVICE), service};
        items[i] = (struct ingest_item){
            .profile = profile,
            .labels = {&labels[2 * i], operand_names_service(profile) ? 1 : 2},
            .format = file->format,
            .only_type = only_type,
        };
        hash_random(&items[i].content, sizeof items[i].content);
    }
    bool ok = labels && ingest_write(ingester, tenant, items, count, report, st);
    mem_free(labels);
    mem_free(items);
    return ok;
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
