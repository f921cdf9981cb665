/* A subcommand. Help, the man page and completion are all made from these descriptions. */
#ifndef CMD_COMMAND_H
#define CMD_COMMAND_H
#include "pkg/sys/flags.h"

#define ANY_NUMBER SIZE_MAX

/* A row of `groups`, for a table that describes a member of the command's `struct settings`. */
#define COMMAND_FLAGS(title, flags, member) \
    { (title), (flags), offsetof(struct settings, member), false }

/* The code with which `run` fails if it did its work, and found what a gate forbids. No server can
 * send it. The exit status is then 3. */
#define COMMAND_GATE_FAILED ((enum status_code)(STATUS_STALE + 1))

struct example {
    const char *purpose, *line;
};

struct command {
    const char *name;
    const char *summary;            /* one line, without a full stop */
    const char *description;        /* paragraphs, separated by "\n" */
    const struct example *examples; /* ends with {0} */

    /* Either these, which end with NULL, or all that follows. */
    const struct command *const *subcommands;

    const char *arguments; /* as usage shows them: "FILE..." */
    size_t least_arguments, most_arguments;
    bool has_sides;                  /* `--` divides its arguments; see flags_parse_sides */
    const struct flag_group *groups; /* ends with {0} */
    size_t settings_size;

    /* Optional. Looks for mistakes of usage, and may complete the settings; if it fails the exit
     * status is 2. */
    bool (*check)(void *settings, const struct flag_list *arguments, struct status *st);
    /* If it fails, the message is printed, and the exit status is 1. */
    bool (*run)(const void *settings, const struct flag_list *arguments, struct status *st);
    /* In place of `run`, for a command that prints something about all the commands. */
    void (*describe)(const struct command *root, struct buf *out);
};

extern const struct command command_admin, command_convert, command_diff, command_findings,
    command_generate, command_limits, command_push, command_query, command_serve, command_symbols,
    command_token;

/* Tells the user something on standard error, as one line. Control characters are escaped. */
void command_note(const char *fmt, ...) __attribute__((format(printf, 1, 2)));

/* Writes all of `text` to standard output, or fails; so does a `text` that ran out of memory. */
bool command_print(const struct buf *text, struct status *st);
#endif
