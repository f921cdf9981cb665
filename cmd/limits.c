/* `fornax limits`: checks a --limits-file. */
#include "cmd/command.h"
#include "tenant/limits_file.h"

static bool run(const void *settings, const struct flag_list *arguments, struct status *st) {
    (void)settings;
    const char *path = arguments->at[0];
    struct limits_file *file = limits_file_open(strcmp(path, "-") != 0 ? path : "/dev/stdin", st);
    if (!file)
        return false;
    struct limits *limits = limits_file_acquire(file);
    struct buf text = {0};
    limits_describe(limits, &text);
    bool ok = command_print(&text, st);
    buf_release(&text);
    limits_release(limits);
    limits_file_close(file);
    return ok;
}

const struct command command_limits = {
    .name = "limits",
    .summary = "Check a server's --limits-file",
    .description = "It reads FILE (- is standard input) as a server would, and prints the limits "
                   "of each tenant. For a bad file it names the line, and the exit status is 1.",
    .examples =
        (const struct example[]){
            {"Before deploying it", "fornax limits limits.yaml"},
            {0},
        },
    .arguments = "FILE",
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run,
};
