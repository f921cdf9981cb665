#include "cmd/manual.h"

enum { PAGE_WIDTH = 100, HELP_COLUMN = 30 };

void manual_write_usage(const struct command *command, const char *path, struct buf *out) {
    buf_text(out, path);
    if (command->subcommands)
        buf_text(out, " COMMAND ...");
    if (command->arguments)
        buf_printf(out, " %s", command->arguments);
    if (command->groups)
        buf_text(out, " [FLAGS]");
}

/* Fills lines that start at `indent`, of which the first is begun already. */
static void write_wrapped(struct str text, size_t indent, struct buf *out) {
    for (size_t column = indent; text.len;) {
        struct str word;
        (void)str_cut(text, ' ', &word, &text);
        if (column > indent && column + 1 + word.len > PAGE_WIDTH) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        if (column > indent) {
            buf_byte(out, ' ');
            column++;
        }
        buf_str(out, word);
        column += word.len;
    }
    buf_byte(out, '\n');
}

static void write_flag(const struct flag *flag, struct buf *out) {
    size_t start = out->len;
    buf_text(out, "  ");
    flag_write_synopsis(flag, out);
    size_t column = out->len - start;
    if (column + 2 > HELP_COLUMN) {
        buf_byte(out, '\n');
        column = 0;
    }
    buf_printf(out, "%*s", (int)(HELP_COLUMN - column), "");
    struct buf help = {0};
    flag_write_help(flag, &help);
    write_wrapped(buf_view(&help), HELP_COLUMN, out);
    out->failed |= help.failed;
    buf_release(&help);
}

void manual_write_help(const struct command *command, const char *path, struct buf *out) {
    buf_printf(out, "%s.\n\nUsage: ", command->summary);
    manual_write_usage(command, path, out);
    buf_byte(out, '\n');
    for (struct str rest = str_from(command->description), paragraph; rest.len;) {
        (void)str_cut(rest, '\n', &paragraph, &rest);
        buf_byte(out, '\n');
        write_wrapped(paragraph, 0, out);
    }
    if (command->subcommands)
        buf_text(out, "\nCommands:\n");
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        buf_printf(out, "  %-12s%s\n", (*sub)->name, (*sub)->summary);
    for (const struct flag_group *group = command->groups; group && group->flags; group++) {
        if (group->title)
            buf_printf(out, "\n%s:\n", group->title);
        for (const struct flag *flag = group->flags; flag->name; flag++)
            write_flag(flag, out);
    }
    if (command->examples)
        buf_text(out, "\nExamples:\n");
    for (const struct example *example = command->examples; example && example->line; example++)
        buf_printf(out, "  # %s\n  %s\n", example->purpose, example->line);
    if (command->subcommands)
        buf_printf(out, "\nRun '%s COMMAND --help' for a command's flags.\n", path);
}
