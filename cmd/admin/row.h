/* What is known of a subcommand of `fornax admin`, wherever it runs. The rows are in admin.c. */
#ifndef CMD_ADMIN_ROW_H
#define CMD_ADMIN_ROW_H
#include "cmd/admin/work.h"
#include "cmd/command.h"

struct admin_command {
    /* First, so that a subcommand is its row. Its first group of flags is its own: the switches and
     * texts among them are what a server is sent, and the others do not go with --url. */
    struct command command;
    /* Optional. Checks its own flags and completes the settings; a server does so again. */
    bool (*prepare)(struct admin_settings *s, const struct flag_list *arguments, struct status *st);
    bool (*changes)(const struct admin_settings *s); /* whether it changes the store */
    bool (*work)(struct admin *admin, struct status *st);
    /* It touches and tells of nothing but `tenant`, so a credential for that tenant is enough. */
    bool is_for_one_tenant;
    bool needs_no_store; /* it works on a bucket that cannot be opened as one */
    bool opens_store;    /* it opens the bucket and the store itself; they are closed for it */
};

static inline const struct flag *admin_command_flags(const struct admin_command *row) {
    return row->command.groups[0].flags;
}

static inline bool admin_command_is_online(const struct admin_command *row) {
    for (const struct flag_group *group = row->command.groups; group->flags; group++)
        if (group->flags == remote_access_flags)
            return true;
    return false;
}
#endif
