/* `fornax admin`: looking after stored data. A command is a row here, and a function of work.h. */
#include "cmd/admin/admin.h"

#include "cmd/admin/import.h"
#include "cmd/admin/inspect.h"
#include "cmd/admin/local.h"
#include "cmd/admin/online.h"
#include "cmd/storage_apart.h"
#include "pkg/codec/quantity.h"
#include "pkg/codec/when.h"
#include "pkg/rpc/tenant.h"

#define AT(member) FLAG_AT(struct admin_settings, member)

static const struct flag memory_flags[] = {
    {"memory-limit", FLAG_SIZE, AT(memory_limit), "SIZE",
     .help = "By default the cgroup's limit or the machine's memory"},
    {0},
};

/* Never from the environment: a FORNAX_URL that was meant for `query` must not aim a `delete`. */
static const struct flag url_flags[] = {
    {"url", FLAG_TEXT, AT(remote.client.url), "URL",
     .help = "In place of both, have the running server at this HTTP address do it"},
    {0},
};

static bool check(const struct admin_command *command, struct admin_settings *s,
                  const struct flag_list *arguments, struct status *st) {
    s->command = command;
    s->now = clock_unix();
    return local_check(s, st) && online_check(s, st) &&
           (!command->prepare || command->prepare(s, arguments, st));
}

static bool run(const void *arg, const struct flag_list *arguments, struct status *st) {
    const struct admin_settings *s = arg;
    return s->remote.client.url ? online_run(s, arguments, st) : local_run(s, arguments, st);
}

/* Begins the row `id`. A `check` is not told its command, so each row needs its own. */
#define ADMIN_COMMAND(id) \
    static const struct admin_command id; \
    static bool check_##id(void *s, const struct flag_list *arguments, struct status *st) { \
        return check(&(id), s, arguments, st); \
    } \
    static const struct admin_command id

/* A row's `command` ends with one of these two. The flags of `id` are `id_flags`. */
// clang-format off
#define LOCAL_ONLY(id) WITH_GROUPS(id, {0})
#define LOCAL_OR_ONLINE(id) \
    WITH_GROUPS(id, {.flags = url_flags}, \
                {"With --url (also FORNAX_TOKEN and so on)", remote_access_flags, \
                 offsetof(struct admin_settings, remote), true}, {0})
#define WITH_GROUPS(id, ...) \
    .name = #id, .settings_size = sizeof(struct admin_settings), .check = check_##id, .run = run, \
    .groups = (const struct flag_group[]){ \
        {.title = "Flags", .flags = id##_flags}, {.flags = memory_flags}, \
        {"Data", storage_flags, offsetof(struct admin_settings, storage), false}, __VA_ARGS__}
// clang-format on

const struct admin_command *admin_find_online(struct str name) {
    for (const struct command *const *sub = command_admin.subcommands; *sub; sub++) {
        const struct admin_command *row = (const struct admin_command *)*sub;
        if (str_is(name, row->command.name) && admin_command_is_online(row))
            return row;
    }
    return NULL;
}

/* --from and --until are read as text, since FLAG_TIME could not tell a time of 0 from none. */
static bool parse_time(const char *flag, const char *text, int64_t now, int64_t *out,
                       struct status *st) {
    return !text || !text[0] || when_parse(str_from(text), now, out, st) ||
           status_wrap(st, "%s", flag);
}

static bool prepare_selection(struct admin_settings *s, const struct flag_list *arguments,
                              struct status *st) {
    struct selector selector = {0};
    bool ok = !arguments->len || selector_parse(&selector, str_from(arguments->at[0]), st);
    selector_release(&selector);
    s->times = TIME_RANGE_ALL;
    if (!ok || !parse_time("--from", s->from, s->now, &s->times.min, st) ||
        !parse_time("--until", s->until, s->now, &s->times.max, st))
        return false;
    if (s->times.min > s->times.max)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "--from is later than --until");
    return true;
}

static bool prepare_delete(struct admin_settings *s, const struct flag_list *arguments,
                           struct status *st) {
    if (!tenant_check(str_from(s->tenant), st))
        return status_wrap(st, "--tenant");
    if (!prepare_selection(s, arguments, st))
        return false;
    return (str_from(s->from).len && str_from(s->until).len) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "deleting needs both --from and --until");
}

static bool prepare_undelete(struct admin_settings *s, const struct flag_list *arguments,
                             struct status *st) {
    (void)arguments;
    s->wish.has_age = s->retention != NULL;
    return !s->retention || quantity_duration(str_from(s->retention), &s->wish.policy.age) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "--retention takes a duration, such as 90d");
}

static bool prepare_import(struct admin_settings *s, const struct flag_list *arguments,
                           struct status *st) {
    if (!s->pyroscope_bucket)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "name the source with --pyroscope-bucket");
    return prepare_selection(s, arguments, st) && prepare_undelete(s, arguments, st) &&
           storage_check_apart(&s->storage, s->pyroscope_bucket, st);
}

static bool never(const struct admin_settings *s) {
    (void)s;
    return false;
}

static bool always(const struct admin_settings *s) {
    (void)s;
    return true;
}

static bool if_dropping(const struct admin_settings *s) {
    return s->drop_damaged;
}

static bool unless_dry_run(const struct admin_settings *s) {
    return !s->dry_run;
}

static const struct flag verify_flags[] = {
    {"drop-damaged", FLAG_SWITCH, AT(drop_damaged),
     .help = "Quarantine the damaged partitions of blocks, and a log from its damage on"},
    {0},
};

ADMIN_COMMAND(verify) = {
    .work = admin_verify,
    .changes = if_dropping,
    .command =
        {
            .summary = "Read every stored byte, and check it",
            .description = "Checks every checksum, decodes every column, and adds every rollup up "
                           "again. Each damaged object is named, and the exit status is then 1.",
            .examples = (const struct example[]){{"Check a backup",
                                                  "fornax admin verify --data backup"},
                                                 {0}},
            LOCAL_OR_ONLINE(verify),
        },
};

static const struct flag inspect_flags[] = {
    {"services", FLAG_SWITCH, AT(services), .help = "List the services in each block too"},
    {0},
};

ADMIN_COMMAND(inspect) = {
    .work = admin_inspect,
    .changes = never,
    .command =
        {
            .summary = "List the blocks and logs",
            .description = "A row is what one series got from one profile.",
            .examples =
                (const struct example[]){
                    {"See who fills a bucket",
                     "fornax admin inspect --bucket s3://profiles/prod --services"},
                    {0}},
            LOCAL_OR_ONLINE(inspect),
        },
};

static const struct flag compact_flags[] = {
    {"block-size", FLAG_SIZE, AT(block_size), "SIZE",
     .help = "Make no larger block (default 512MiB)"},
    {0},
};

ADMIN_COMMAND(compact) = {
    .work = admin_compact,
    .changes = always,
    .command =
        {
            .summary = "Seal every log, and merge each day into as few blocks as may be",
            .description = "A server does the same by itself in time. This is for after a "
                           "backfill, or before a backup.",
            .examples = (const struct example[]){{"Compact a directory",
                                                  "fornax admin compact --data data"},
                                                 {0}},
            LOCAL_OR_ONLINE(compact),
        },
};

static const struct flag delete_flags[] = {
    {"from", FLAG_TEXT, AT(from), "TIME", .help = "The first moment to delete"},
    {"until", FLAG_TEXT, AT(until), "TIME", .help = "The last"},
    {"tenant", FLAG_TEXT, AT(tenant), "ID", DEFAULT_TENANT, .help = "Whose data"},
    {"dry-run", FLAG_SWITCH, AT(dry_run), .help = "Only say how much would go"},
    {0},
};

ADMIN_COMMAND(delete) = {
    .work = admin_delete,
    .prepare = prepare_delete,
    .changes = unless_dry_run,
    .is_for_one_tenant = true,
    .command =
        {
            .summary = "Delete the profiles of some series and times, for good",
            .description =
                "The blocks concerned are rewritten without them, and without the "
                "symbols that only they used, and are swapped in one commit. Deleting all "
                "of a tenant, with '{}' --from 0 --until now, also deletes its settings, "
                "recording rules, uploaded profiles and uploaded symbols.",
            .examples =
                (const struct example[]){
                    {"Remove a day of one service",
                     "fornax admin delete '{service_name=\"shop\"}' --from now-1d --until now"},
                    {"Remove all of it from a running server",
                     "fornax admin delete '{service_name=\"shop\"}' --from 0 --until now --url "
                     "http://127.0.0.1:4040"},
                    {0}},
            .arguments = "SELECTOR",
            .least_arguments = 1,
            .most_arguments = 1,
            LOCAL_OR_ONLINE(delete),
        },
};

static const struct flag undelete_flags[] = {
    {"retention", FLAG_TEXT, AT(retention), "DURATION",
     .help = "The store's retention from now on; what is older stays in the trash"},
    {0},
};

ADMIN_COMMAND(undelete) = {
    .work = admin_undelete,
    .prepare = prepare_undelete,
    .changes = always,
    .command =
        {
            .summary = "Bring back what is in the trash",
            .description = "The trash has the blocks that expired in the last day, and objects "
                           "that the manifest did not list. A quarantined object comes back too, "
                           "once a sound copy is in its place. Nothing counts twice, and nothing "
                           "that 'admin delete' removed comes back. If the blocks went because the "
                           "store's retention was shortened, that is undone.",
            .examples = (const struct example[]){{"Undo a retention that was too short",
                                                  "fornax admin undelete --retention 90d"},
                                                 {0}},
            LOCAL_OR_ONLINE(undelete),
        },
};

static const struct flag rebuild_flags[] = {
    {"drop-damaged", FLAG_SWITCH, AT(drop_damaged),
     .help = "Quarantine damaged objects and go on, instead of failing"},
    {0},
};

ADMIN_COMMAND(rebuild) = {
    .work = admin_rebuild,
    .changes = always,
    .needs_no_store = true,
    .command =
        {
            .summary = "Make the manifest again from the blocks and logs",
            .description = "For a manifest that is lost, damaged or older than the data. It counts "
                           "nothing twice, and deletes nothing. Stop the servers first.",
            .examples = (const struct example[]){{"Mend a directory",
                                                  "fornax admin rebuild --data data"},
                                                 {0}},
            LOCAL_ONLY(rebuild),
        },
};

static const struct flag import_flags[] = {
    {"pyroscope-bucket", FLAG_TEXT, AT(pyroscope_bucket), "DIR",
     .help = "Pyroscope's directory, or the s3://, gs:// or azure:// URL of its bucket; it is only "
             "read"},
    {"tenant", FLAG_LIST, AT(tenants), "ID", .help = "Whose data; by default every tenant's"},
    {"from", FLAG_TEXT, AT(from), "TIME", .help = "The first moment to import"},
    {"until", FLAG_TEXT, AT(until), "TIME", .help = "The last"},
    {"retention", FLAG_TEXT, AT(retention), "DURATION",
     .help = "The store's retention from now on; 0 keeps everything, as a new store does"},
    {0},
};

ADMIN_COMMAND(import) = {
    .work = admin_import,
    .prepare = prepare_import,
    .changes = always,
    .opens_store = true,
    .command =
        {
            .summary = "Copy the profiles of Pyroscope's bucket into the store",
            .description = "It writes only the rows that the store lacks, so it can be interrupted "
                           "and run again. It ends by comparing the totals of both sides. If some "
                           "are missing, or an object is damaged, the exit status is 1.",
            .examples =
                (const struct example[]){
                    {"Take over all of the history",
                     "fornax admin import --pyroscope-bucket s3://pyroscope --data data"},
                    {"Only a week of one service",
                     "fornax admin import '{service_name=\"shop\"}' --from now-7d "
                     "--pyroscope-bucket s3://pyroscope"},
                    {0}},
            .arguments = "[SELECTOR]",
            .most_arguments = 1,
            LOCAL_ONLY(import),
        },
};

const struct command command_admin = {
    .name = "admin",
    .summary = "Check, list, compact, delete, recover and import stored data",
    .description = "A directory that a server is using is reached through that server, with --url. "
                   "On an object store all but rebuild are also safe beside running pods.",
    .examples =
        (const struct example[]){{"Check the data", "fornax admin verify --data data"}, {0}},
    .subcommands =
        (const struct command *const[]){&verify.command, &inspect.command, &compact.command,
                                        &delete.command, &undelete.command, &rebuild.command,
                                        &import.command, NULL},
};
