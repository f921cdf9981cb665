/* `fornax token`: a credential for --auth-file. */
#include "cmd/command.h"
#include "cmd/operand.h"
#include "pkg/rpc/auth.h"

struct settings {
    const char *scopes, *tenants, *secret_file;
};

#define AT(member) FLAG_AT(struct settings, member)
static const struct flag flags[] = {
    {"scopes", FLAG_TEXT, AT(scopes), "SCOPES", "read",
     .help = "What it may do, with commas: metrics, read, write, or admin, which peers need"},
    {"tenants", FLAG_TEXT, AT(tenants), "IDS", "*", .help = "Whose data it may reach, with commas"},
    {"secret-file", FLAG_TEXT, AT(secret_file), "FILE",
     .help = "Use the secret in this file (- is standard input) in place of a new one"},
    {0},
};

static bool check(void *arg, const struct flag_list *arguments, struct status *st) {
    const struct settings *s = arg;
    char secret[AUTH_SECRET_SIZE];
    auth_make_secret(secret);
    struct buf line = {0};
    bool ok = auth_make_entry(arguments->at[0], s->scopes, s->tenants, secret, &line, st);
    buf_release(&line);
    return ok;
}

static bool run(const void *arg, const struct flag_list *arguments, struct status *st) {
    const struct settings *s = arg;
    char made[AUTH_SECRET_SIZE];
    auth_make_secret(made);
    struct buf given = {0}, line = {0};
    const char *secret = s->secret_file ? operand_secret(s->secret_file, &given, st) : made;
    bool ok = secret &&
              auth_make_entry(arguments->at[0], s->scopes, s->tenants, secret, &line, st) &&
              command_print(&line, st);
    if (ok && !s->secret_file)
        command_note("the secret, which is shown only now: %s", made);
    buf_release(&given);
    buf_release(&line);
    return ok;
}

const struct command command_token = {
    .name = "token",
    .summary = "Make a credential for a server's --auth-file",
    .description = "The line for the file, which holds only a hash, goes to standard output, and "
                   "the new secret to standard error. Clients send the secret as a bearer token, "
                   "or as the password of NAME.",
    .examples =
        (const struct example[]){
            {"Let Grafana read", "fornax token grafana >> credentials"},
            {"Let one team push", "fornax token shop --scopes write --tenants shop >> credentials"},
            {0},
        },
    .arguments = "NAME",
    .least_arguments = 1,
    .most_arguments = 1,
    .groups = (const struct flag_group[]){{.title = "Flags", .flags = flags}, {0}},
    .settings_size = sizeof(struct settings),
    .check = check,
    .run = run,
};
