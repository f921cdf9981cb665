/* `fornax admin`: looking after stored data. */
#include <unistd.h>

#include "cmd/admin/work.h"
#include "cmd/command.h"
#include "cmd/memory.h"
#include "pkg/codec/when.h"
#include "pkg/rpc/tenant.h"

#define AT(member) FLAG_AT(struct admin_settings, member)

static const struct flag memory_flags[] = {
    {"memory-limit", FLAG_SIZE, AT(memory_limit), "SIZE",
     .help = "By default the cgroup's limit or the machine's memory"},
    {0},
};

#define GROUPS(own_flags) \
    (const struct flag_group[]) { \
        {.title = "Flags", .flags = (own_flags)}, {.flags = memory_flags}, \
            {"Data", storage_flags, offsetof(struct admin_settings, storage), false}, {0}, \
    }

static bool check(void *arg, const struct flag_list *arguments, struct status *st) {
    (void)arguments;
    const struct admin_settings *s = arg;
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

/* Work that `changes` the store also clears away what an interrupted command left, which may be the
 * very data that was to be deleted. Other work needs no right to write. */
static bool with_store(bool (*work)(struct admin *admin, struct status *st), bool changes,
                       const struct admin_settings *s, const struct flag_list *arguments,
                       struct status *st) {
    memory_limit_apply(s->memory_limit);
    struct storage_settings storage = s->storage;
    storage.s3.read_only = !changes;
    struct admin admin = {.settings = s,
                          .selector = arguments->len ? arguments->at[0] : NULL,
                          .bucket = open_existing(&storage, st)};
    struct store_options options = {.bucket = admin.bucket,
                                    .compacts = changes,
                                    .manual = true,
                                    .must_exist = true,
                                    .block_size = s->block_size};
    if (admin.bucket)
        admin.store = store_open(&options, st);
    bool ok = admin.store && work(&admin, st) && command_print(&admin.out, st);
    buf_release(&admin.out);
    store_close(admin.store);
    bucket_close(admin.bucket);
    return ok;
}

/* These are no FLAG_TIME, which could not tell a time of 0 from none. */
static bool parse_time(const char *flag, const char *text, int64_t now, int64_t *out,
                       struct status *st) {
    if (!text || !text[0])
        return status_fail(st, STATUS_INVALID_ARGUMENT, "deleting needs both --from and --until");
    return when_parse(str_from(text), now, out, st) || status_wrap(st, "%s", flag);
}

static bool check_delete(void *arg, const struct flag_list *arguments, struct status *st) {
    struct admin_settings *s = arg;
    struct selector selector = {0};
    bool ok =
        check(arg, arguments, st) && selector_parse(&selector, str_from(arguments->at[0]), st);
    selector_release(&selector);
    int64_t now = clock_unix();
    if (!ok || !parse_time("--from", s->from, now, &s->times.min, st) ||
        !parse_time("--until", s->until, now, &s->times.max, st))
        return false;
    if (s->times.min > s->times.max)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--from is later than --until");
    return true;
}

static bool run_verify(const void *arg, const struct flag_list *arguments, struct status *st) {
    const struct admin_settings *s = arg;
    return with_store(admin_verify, s->drop_damaged, s, arguments, st);
}

static bool run_inspect(const void *s, const struct flag_list *arguments, struct status *st) {
    return with_store(admin_inspect, false, s, arguments, st);
}

static bool run_compact(const void *s, const struct flag_list *arguments, struct status *st) {
    return with_store(admin_compact, true, s, arguments, st);
}

static bool run_delete(const void *arg, const struct flag_list *arguments, struct status *st) {
    const struct admin_settings *s = arg;
    return with_store(admin_delete, !s->dry_run, s, arguments, st);
}

static const struct flag verify_flags[] = {
    {"drop-damaged", FLAG_SWITCH, AT(drop_damaged),
     .help = "Give up damaged blocks, and the rest of a log after its damage"},
    {0},
};

static const struct command command_verify = {
    .name = "verify",
    .summary = "Read every stored byte, and check it",
    .description = "Checks every checksum, decodes every column, and adds every rollup up again. "
                   "Each damaged object is named, and the exit status is then 1.",
    .examples =
        (const struct example[]){{"Check a backup", "fornax admin verify --data backup"}, {0}},
    .groups = GROUPS(verify_flags),
    .settings_size = sizeof(struct admin_settings),
    .check = check,
    .run = run_verify,
};

static const struct flag inspect_flags[] = {
    {"services", FLAG_SWITCH, AT(services), .help = "List the services in each block too"},
    {0},
};

static const struct command command_inspect = {
    .name = "inspect",
    .summary = "List the blocks and logs",
    .description = "A row is what one series got from one profile.",
    .examples =
        (const struct example[]){{"See who fills a bucket",
                                  "fornax admin inspect --bucket s3://profiles/prod --services"},
                                 {0}},
    .groups = GROUPS(inspect_flags),
    .settings_size = sizeof(struct admin_settings),
    .check = check,
    .run = run_inspect,
};

static const struct flag compact_flags[] = {
    {"block-size", FLAG_SIZE, AT(block_size), "SIZE", "512MiB", .help = "Make no larger block"},
    {0},
};

static const struct command command_compact = {
    .name = "compact",
    .summary = "Seal every log, and merge each day into as few blocks as may be",
    .description = "A server does the same by itself in time. This is for after a backfill, or "
                   "before a backup.",
    .examples =
        (const struct example[]){{"Compact a directory", "fornax admin compact --data data"}, {0}},
    .groups = GROUPS(compact_flags),
    .settings_size = sizeof(struct admin_settings),
    .check = check,
    .run = run_compact,
};

static const struct flag delete_flags[] = {
    {"from", FLAG_TEXT, AT(from), "TIME", .help = "The first moment to delete"},
    {"until", FLAG_TEXT, AT(until), "TIME", .help = "The last"},
    {"tenant", FLAG_TEXT, AT(tenant), "ID", DEFAULT_TENANT, .help = "Whose data"},
    {"dry-run", FLAG_SWITCH, AT(dry_run), .help = "Only say how much would go"},
    {0},
};

static const struct command command_delete = {
    .name = "delete",
    .summary = "Delete the profiles of some series and times, for good",
    .description = "The blocks concerned are rewritten without them, and without the symbols that "
                   "only they used, and are swapped in one commit.",
    .examples =
        (const struct example[]){{"Remove a day of one service",
                                  "fornax admin delete '{service_name=\"shop\"}' --from now-1d "
                                  "--until now"},
                                 {0}},
    .arguments = "SELECTOR",
    .least_arguments = 1,
    .most_arguments = 1,
    .groups = GROUPS(delete_flags),
    .settings_size = sizeof(struct admin_settings),
    .check = check_delete,
    .run = run_delete,
};

const struct command command_admin = {
    .name = "admin",
    .summary = "Check, list, compact and delete stored data",
    .description =
        "On a directory, stop the server first. On S3 these are safe beside running pods.",
    .examples =
        (const struct example[]){{"Check the data", "fornax admin verify --data data"}, {0}},
    .subcommands = (const struct command *const[]){&command_verify, &command_inspect,
                                                   &command_compact, &command_delete, NULL},
};
