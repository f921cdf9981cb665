#include "cmd/admin/local.h"

#include <unistd.h>

#include "cmd/memory.h"

bool local_check(const struct admin_settings *s, struct status *st) {
    if (s->memory_limit && s->memory_limit < MEMORY_LEAST_LIMIT)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--memory-limit must be at least 64MiB");
    return storage_check(&s->storage, st);
}

/* Opening would make an empty store of a mistyped path, and then find nothing wrong with it. */
static struct bucket *open_existing(const struct storage_settings *storage, struct status *st) {
    const char *path = storage->data ? storage->data : STORAGE_DEFAULT_DIRECTORY;
    if (!storage->bucket && access(path, F_OK) != 0) {
        status_set(st, STATUS_NOT_FOUND, "there is no directory %s; name one with --data", path);
        return NULL;
    }
    return storage_open_bucket(storage, st);
}

static void suggest_url(const struct admin_settings *s, struct status *st) {
    struct status cause = *st;
    if (!s->storage.bucket && cause.code == STATUS_FAILED_PRECONDITION &&
        admin_command_is_online(s->command))
        status_set(st, cause.code, "%s; if that is a server, give its --url in place of --data",
                   cause.message);
}

static void tell(void *arg, const char *text) {
    struct admin *admin = arg;
    progress_line_clear(&admin->line);
    command_note("%s", text);
}

/* Work that does not change the store needs no right to write. */
static bool open_store(struct admin *admin, struct status *st) {
    const struct admin_settings *s = admin->settings;
    bool changes = s->command->changes(s);
    struct storage_settings storage = s->storage;
    storage.remote.read_only = !changes;
    admin->bucket = open_existing(&storage, st);
    if (!admin->bucket) {
        suggest_url(s, st);
        return false;
    }
    struct store_options options = {.bucket = admin->bucket,
                                    .compacts = changes,
                                    .manual = true,
                                    .must_exist = true,
                                    .block_size = s->block_size};
    return s->command->needs_no_store || (admin->store = store_open(&options, st)) != NULL;
}

bool local_run(const struct admin_settings *s, const struct flag_list *arguments,
               struct status *st) {
    memory_limit_apply(s->memory_limit);
    struct admin admin = {
        .settings = s, .selector = arguments->len ? arguments->at[0] : NULL, .note = tell};
    bool ok = s->command->opens_store || open_store(&admin, st);
    ok = ok && s->command->work(&admin, st);
    progress_line_clear(&admin.line);
    ok = ok && command_print(&admin.out, st);
    buf_release(&admin.out);
    store_close(admin.store);
    bucket_close(admin.bucket);
    return ok;
}
