/* `fornax generate`: the man page and bash completion, from the tables of the commands. */
#include <stdio.h>

#include "cmd/manual.h"

typedef void command_visitor(const struct command *command, const char *path, struct buf *out);

/* Every command below `parent`. The depth is that of our own tables. */
static void visit_commands(const struct command *parent, const char *parent_path,
                           command_visitor *visit, struct buf *out) {
    for (const struct command *const *sub = parent->subcommands; sub && *sub; sub++) {
        char path[64];
        (void)snprintf(path, sizeof path, "%s %s", parent_path, (*sub)->name);
        visit(*sub, path, out);
        visit_commands(*sub, path, visit, out);
    }
}

/* One line of roff, in which `text` is only text. */
static void man_line(const char *before, struct str text, const char *after, struct buf *out) {
    static const char special[] = "\\-'`^~";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
    buf_printf(out, "%s\\&", before);
    for (size_t i = 0; i < text.len; i++) {
        const char *found = strchr(special, text.ptr[i]);
        buf_str(out, found ? str_from(escapes[found - special]) : str_slice(text, i, i + 1));
    }
    buf_printf(out, "%s\n", after);
}

/* The same for what was written to `scratch`, which is released. */
static void man_line_from(const char *before, struct buf *scratch, const char *after,
                          struct buf *out) {
    man_line(before, buf_view(scratch), after, out);
    out->failed |= scratch->failed;
    buf_release(scratch);
}

static void man_description(const struct command *command, struct buf *out) {
    for (struct str rest = str_from(command->description), paragraph; rest.len;) {
        (void)str_cut(rest, '\n', &paragraph, &rest);
        man_line(".PP\n", paragraph, "", out);
    }
}

static void man_examples(const struct command *command, struct buf *out) {
    for (const struct example *example = command->examples; example && example->line; example++) {
        man_line(".PP\n", str_from(example->purpose), ":", out);
        man_line(".RS\n.EX\n", str_from(example->line), "\n.EE\n.RE", out);
    }
}

static void man_command(const struct command *command, const char *path, struct buf *out) {
    struct buf scratch = {0};
    manual_write_usage(command, path, &scratch);
    man_line_from(".SS ", &scratch, "", out);
    man_line("", str_from(command->summary), ".", out);
    man_description(command, out);
    for (const struct flag_group *group = command->groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            flag_write_synopsis(flag, &scratch);
            man_line_from(".TP\n\\fB", &scratch, "\\fR", out);
            flag_write_help(flag, &scratch);
            man_line_from("", &scratch, ".", out);
        }
    }
    man_examples(command, out);
}

static void write_man_page(const struct command *root, struct buf *out) {
    buf_text(out,
             ".TH FORNAX 1 \"\" \"fornax " FORNAX_VERSION "\" \"User Commands\"\n.nh\n.ad l\n");
    man_line(".SH NAME\nfornax \\- ", str_from(root->summary), "", out);
    buf_text(out, ".SH SYNOPSIS\n.B fornax\n.I COMMAND\n[\\fIARGUMENTS\\fR] [\\fIFLAGS\\fR]\n");
    buf_text(out, ".SH DESCRIPTION\n");
    man_description(root, out);
    buf_text(out, ".SH COMMANDS\n");
    visit_commands(root, "fornax", man_command, out);
    buf_text(out, ".SH EXAMPLES\n");
    man_examples(root, out);
}

/* Sets the variables that the end of the script reads. */
static void bash_command(const struct command *command, const char *path, struct buf *out) {
    buf_printf(out, "    '%s')\n        words='", path);
    for (const struct command *const *sub = command->subcommands; sub && *sub; sub++)
        buf_printf(out, " %s", (*sub)->name);
    buf_text(out, "'\n        flags='--help");
    for (const struct flag_group *group = command->groups; group && group->flags; group++)
        for (const struct flag *flag = group->flags; flag->name; flag++)
            buf_printf(out, " --%s", flag->name);
    buf_text(out, "'\n        case $previous in\n");
    for (const struct flag_group *group = command->groups; group && group->flags; group++) {
        for (const struct flag *flag = group->flags; flag->name; flag++) {
            if (flag->kind == FLAG_SWITCH)
                continue;
            buf_printf(out, "        --%s", flag->name);
            if (flag->letter)
                buf_printf(out, " | -%c", flag->letter);
            buf_printf(out, ") value='%s' words='", flag->value);
            for (const char *const *choice = flag->choices; choice && *choice; choice++)
                buf_printf(out, " %s", *choice);
            buf_text(out, "' ;;\n");
        }
    }
    buf_text(out, "        esac\n        ;;\n");
}

static void bash_path(const struct command *command, const char *path, struct buf *out) {
    (void)command;
    buf_printf(out, " | '%s'", path);
}

static void write_completion(const struct command *root, struct buf *out) {
    buf_text(out, "# bash completion for fornax\n"
                  "_fornax() {\n"
                  "    local current=$2 previous=$3 path=fornax words flags value='' word\n"
                  "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
                  "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
                  "        case \"$path $word\" in\n"
                  "        fornax");
    visit_commands(root, "fornax", bash_path, out);
    buf_text(out, ") path=\"$path $word\" ;;\n"
                  "        esac\n"
                  "    done\n"
                  "    case $path in\n");
    bash_command(root, "fornax", out);
    visit_commands(root, "fornax", bash_command, out);
    buf_text(out, "    esac\n"
                  "    [[ -z $value && $current == -* ]] && words=$flags\n"
                  "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                  "    if [[ $value == DIR ]]; then\n"
                  "        compopt -o dirnames\n"
                  "    elif [[ -z $words && ${value:-FILE} == FILE ]]; then\n"
                  "        compopt -o default\n"
                  "    fi\n"
                  "}\n"
                  "complete -F _fornax fornax\n");
}

static const struct command man = {
    .name = "man",
    .summary = "Print the man page",
    .examples = (const struct example[]){{"Read it", "fornax generate man | man -l -"}, {0}},
    .describe = write_man_page,
};

static const struct command bash = {
    .name = "bash",
    .summary = "Print the completion script for bash",
    .examples =
        (const struct example[]){{"Complete in this shell", "source <(fornax generate bash)"}, {0}},
    .describe = write_completion,
};

const struct command command_generate = {
    .name = "generate",
    .summary = "Print the man page or shell completion",
    .subcommands = (const struct command *const[]){&man, &bash, NULL},
};
