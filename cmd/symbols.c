/* `fornax symbols`: the files that a server has for naming native code. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/debuginfo/v1alpha1/debuginfo.pb-c.h"
#include "cmd/command.h"
#include "cmd/remote.h"
#include "ingest/debuginfo.h"
#include "pkg/codec/utf8.h"
#include "pkg/codec/when.h"
#include "pkg/format/units.h"
#include "pkg/sys/terminal.h"
#include "symdb/native/elf/file.h"

struct settings {
    struct remote_settings remote;
};

struct session {
    struct remote remote;
    struct arena arena;
    Debuginfo__V1alpha1__ListDebuginfoResponse *listed;
};

#define CALL(session, method, request, response, st) \
    client_call((session)->remote.client, "/" DEBUGINFO_SERVICE "/" method, (request), \
                &debuginfo__v1alpha1__##response##__descriptor, &(session)->arena, (st))

static void session_close(struct session *session) {
    remote_close(&session->remote);
    arena_release(&session->arena);
}

struct local_file {
    int fd;
    size_t size;
    struct build_id_text id;
    bool has_lines;
};

static bool identify(struct local_file *file, struct status *st) {
    struct elf_file elf;
    bool ok = elf_file_open(&elf, file->fd, ELF_C_READ, st);
    file->id = build_id_format(&elf.id);
    file->has_lines = table_has_lines(elf_file_origins(&elf));
    elf_file_close(&elf);
    return ok && (file->id.text[0] ||
                  status_fail(st, STATUS_INVALID_ARGUMENT,
                              "it has no GNU build ID; link it with --build-id, or give the server "
                              "its folder with --symbols"));
}

/* The caller closes the descriptor, unless that is -1. */
static bool open_file(const char *path, struct local_file *file, struct status *st) {
    struct stat about;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &about))
        return status_fail(st, STATUS_NOT_FOUND, "%s", strerror(errno));
    if (!S_ISREG(about.st_mode))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is no regular file");
    file->size = (size_t)about.st_size;
    return identify(file, st);
}

static bool print_outcome(const char *id, const char *outcome, const char *name,
                          struct status *st) {
    struct buf line = {0};
    buf_printf(&line, "%s\t%s\t", id, outcome);
    terminal_write(&line, str_from(name));
    buf_byte(&line, '\n');
    bool ok = command_print(&line, st);
    buf_release(&line);
    return ok;
}

static bool send_file(struct session *session, const char *path, const struct local_file *file,
                      struct status *st) {
    const char *target =
        arena_printf(&session->arena, st, DEBUGINFO_UPLOAD_PATH "%s", file->id.text);
    if (!target)
        return false;
    void *bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->fd, 0);
    if (bytes == MAP_FAILED)
        return status_fail(st, STATUS_UNAVAILABLE, "%s", strerror(errno));
    struct buf notes = {0};
    bool ok = client_send(session->remote.client, target, "application/octet-stream",
                          str_bytes(bytes, file->size), &notes, st);
    (void)munmap(bytes, file->size);
    struct str note = str_trim(buf_view(&notes));
    if (ok && note.len)
        command_note("%s: %.*s", path, (int)(note.len < 400 ? note.len : 400), note.ptr);
    buf_release(&notes);
    return ok;
}

static bool delete_id(struct session *session, const char *id, struct status *st) {
    Debuginfo__V1alpha1__DeleteDebuginfoRequest request =
        DEBUGINFO__V1ALPHA1__DELETE_DEBUGINFO_REQUEST__INIT;
    request.gnu_build_id = (char *)id;
    return CALL(session, "DeleteDebuginfo", &request, delete_debuginfo_response, st);
}

static bool explain_refusal(const char *path, const struct local_file *file, struct str reason,
                            struct status *st) {
    if (str_is(reason, DEBUGINFO_DISABLED))
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "this server takes no uploads: a fornax does if it takes pushes into "
                           "--data or --bucket, and any can be given --symbols");
    if (str_is(reason, DEBUGINFO_UNDER_WAY))
        return status_fail(st, STATUS_ABORTED,
                           "an upload of its build ID is under way; if that has failed, wait for 7 "
                           "minutes, or run 'fornax symbols delete %s'",
                           file->id.text);
    return print_outcome(file->id.text, "present", path, st);
}

static bool offer_file(struct session *session, const char *path, const struct local_file *file,
                       struct status *st) {
    Debuginfo__V1alpha1__FileMetadata about = DEBUGINFO__V1ALPHA1__FILE_METADATA__INIT;
    about.gnu_build_id = (char *)file->id.text;
    about.name = utf8_is_clean(str_from(basename(path))) ? basename(path) : "";
    about.type = DEBUGINFO__V1ALPHA1__FILE_METADATA__TYPE__TYPE_EXECUTABLE_FULL;
    about.has_lines = file->has_lines;
    Debuginfo__V1alpha1__ShouldInitiateUploadRequest offer =
        DEBUGINFO__V1ALPHA1__SHOULD_INITIATE_UPLOAD_REQUEST__INIT;
    offer.file = &about;
    const Debuginfo__V1alpha1__ShouldInitiateUploadResponse *answer =
        CALL(session, "ShouldInitiateUpload", &offer, should_initiate_upload_response, st);
    if (!answer)
        return false;
    if (!answer->should_initiate_upload)
        return explain_refusal(path, file, str_from(answer->reason), st);
    Debuginfo__V1alpha1__UploadFinishedRequest finished =
        DEBUGINFO__V1ALPHA1__UPLOAD_FINISHED_REQUEST__INIT;
    finished.gnu_build_id = about.gnu_build_id;
    if (!send_file(session, path, file, st) ||
        !CALL(session, "UploadFinished", &finished, upload_finished_response, st))
        return false;
    if (!file->has_lines)
        command_note("%s has no DWARF, so it gives no lines and no inlined calls", path);
    return print_outcome(file->id.text, "uploaded", path, st);
}

static bool upload_one(struct session *session, const char *path, struct status *st) {
    struct local_file file;
    bool ok = open_file(path, &file, st) && offer_file(session, path, &file, st);
    if (file.fd >= 0)
        (void)close(file.fd);
    return ok;
}

static bool fetch_list(struct session *session, struct status *st) {
    Debuginfo__V1alpha1__ListDebuginfoRequest request =
        DEBUGINFO__V1ALPHA1__LIST_DEBUGINFO_REQUEST__INIT;
    session->listed = CALL(session, "ListDebuginfo", &request, list_debuginfo_response, st);
    return session->listed;
}

/* A word that could be either is a file if there is one. */
static bool delete_one(struct session *session, const char *word, struct status *st) {
    struct build_id id = build_id_parse(str_from(word));
    struct local_file file = {.fd = -1, .id = build_id_format(&id)};
    bool ok = (id.len && access(word, F_OK) != 0) || open_file(word, &file, st);
    if (file.fd >= 0)
        (void)close(file.fd);
    return ok && delete_id(session, file.id.text, st) &&
           print_outcome(file.id.text, "gone", word, st);
}

/* Goes on after a failure, unless the server would refuse the others too. */
static bool for_each(const struct settings *settings, const struct flag_list *words,
                     bool (*step)(struct session *session, const char *word, struct status *st),
                     struct status *st) {
    struct session session = {0};
    bool ok = remote_open(&session.remote, &settings->remote, st);
    size_t failed = 0;
    for (size_t i = 0; ok && i < words->len; i++) {
        if (step(&session, words->at[i], st))
            continue;
        status_prefix(st, "%s", words->at[i]);
        ok = words->len > 1 && st->code != STATUS_UNAUTHENTICATED &&
             st->code != STATUS_PERMISSION_DENIED && st->code != STATUS_FAILED_PRECONDITION;
        if (ok)
            command_note("%s", st->message);
        failed++;
    }
    session_close(&session);
    return ok &&
           (!failed || status_fail(st, STATUS_ABORTED, "%zu of %zu failed", failed, words->len));
}

static bool run_upload(const void *settings, const struct flag_list *paths, struct status *st) {
    return for_each(settings, paths, upload_one, st);
}

static bool run_delete(const void *settings, const struct flag_list *words, struct status *st) {
    return for_each(settings, words, delete_one, st);
}

static const char *kind_of(const struct session *session,
                           const Debuginfo__V1alpha1__ObjectMetadata *object) {
    if (object->state != DEBUGINFO__V1ALPHA1__OBJECT_METADATA__STATE__STATE_UPLOADED)
        return "uploading";
    if (!session->remote.is_fornax)
        return "uploaded";
    return object->file->has_lines ? "lines" : "symbols";
}

static void write_object(const struct session *session,
                         const Debuginfo__V1alpha1__ObjectMetadata *object, struct buf *out) {
    const Google__Protobuf__Timestamp *time =
        object->finished_at ? object->finished_at : object->started_at;
    terminal_write(out, str_from(object->file->gnu_build_id));
    buf_printf(out, "\t%s\t%s\t%s\t", kind_of(session, object),
               units_format(STR("bytes"), object->size_bytes).text,
               when_format(when_scale(time ? time->seconds : 0, CLOCK_SECOND)).text);
    terminal_write(out, str_from(object->file->name));
    buf_byte(out, '\n');
}

static bool run_list(const void *arg, const struct flag_list *arguments, struct status *st) {
    (void)arguments;
    const struct settings *settings = arg;
    struct session session = {0};
    struct buf out = {0};
    bool ok = remote_open(&session.remote, &settings->remote, st) && fetch_list(&session, st);
    for (size_t i = 0; ok && i < session.listed->n_object; i++)
        if (session.listed->object[i]->file)
            write_object(&session, session.listed->object[i], &out);
    if (ok && !session.listed->n_object)
        command_note("nothing has been uploaded");
    ok = ok && command_print(&out, st);
    buf_release(&out);
    session_close(&session);
    return ok;
}

static bool check(void *settings, const struct flag_list *arguments, struct status *st) {
    (void)arguments;
    return remote_check(&((struct settings *)settings)->remote, st);
}

static const struct flag_group groups[] = {REMOTE_FLAGS(remote), {0}};

static const struct command command_upload = {
    .name = "upload",
    .summary = "Give a server programs, libraries or their debug files",
    .description = "Each file needs a GNU build ID. It names the addresses of that build in all of "
                   "the tenant's profiles, earlier ones too. A build that the server has is not "
                   "sent again, unless the file has DWARF and the server's had none.",
    .examples =
        (const struct example[]){{"After a build", "fornax symbols upload shop.debug"}, {0}},
    .arguments = "FILE...",
    .least_arguments = 1,
    .most_arguments = ANY_NUMBER,
    .groups = groups,
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run_upload,
};

static const struct command command_list = {
    .name = "list",
    .summary = "List the tenant's uploads",
    .description = "Each line has a build ID, whether the file gave lines or only symbols, its "
                   "size, the time of its upload, and its name.",
    .examples = (const struct example[]){{"See what is there", "fornax symbols list"}, {0}},
    .groups = groups,
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run_list,
};

static const struct command command_delete = {
    .name = "delete",
    .summary = "Delete uploads, by their file or its build ID",
    .description = "The profiles of that build then show addresses again. It is no failure if the "
                   "server has no such upload.",
    .examples =
        (const struct example[]){{"Take one back", "fornax symbols delete shop.debug"}, {0}},
    .arguments = "FILE...",
    .least_arguments = 1,
    .most_arguments = ANY_NUMBER,
    .groups = groups,
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run_delete,
};

const struct command command_symbols = {
    .name = "symbols",
    .summary = "Upload, list and delete the files that name a server's native code",
    .description = "Profiles of C, C++ and Rust often have only addresses. The server names them "
                   "when it is asked, from the file that has the same build ID.",
    .examples =
        (const struct example[]){{"After a build", "fornax symbols upload shop.debug"}, {0}},
    .subcommands =
        (const struct command *const[]){&command_upload, &command_list, &command_delete, NULL},
};
