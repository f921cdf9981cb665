/* Finds the subcommand, reads its flags, and turns its outcome into an exit status. */
#include <stdio.h>

#include "cmd/manual.h"
#include "symdb/native/indexer.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_USAGE = 2, EXIT_GATE_FAILED = 3 };

static const struct command command_fornax = {
    .name = "fornax",
    .summary = "Exact flame graphs and call graphs, from profile files or behind Pyroscope's API",
    .description = "fornax reads pprof, JFR, OTLP, perf script, folded stacks, GHC .prof, "
                   "nflxprofile, V8 .cpuprofile, speedscope, flamebearer, gperftools, jemalloc, "
                   "and Go's text profiles and goroutine dumps, and tells them apart "
                   "by their content.\n"
                   "--help describes a command, and --version prints the version. The exit status "
                   "is 0 when done, 1 on failure, 2 for bad usage, and 3 when a gate fails.",
    .subcommands = (const struct command *const[]){&command_convert, &command_diff, &command_serve,
                                                   &command_push, &command_query, &command_findings,
                                                   &command_symbols, &command_admin, &command_token,
                                                   &command_limits, &command_generate, NULL},
    .examples =
        (const struct example[]){
            {"The hottest functions of a profile", "fornax convert cpu.pb.gz"},
            {"Its flame graph", "fornax convert cpu.pb.gz -o cpu.svg"},
            {"Serve it to Grafana, grpcurl or a browser", "fornax serve cpu.pb.gz"},
            {0},
        },
};

/* The command that the leading words name, and the words that are left for it. */
struct invocation {
    const struct command *command;
    char path[64];
    char *const *words;
    size_t count;
};

static bool has_flag(const struct invocation *call, const char *name, const char *letter) {
    for (size_t i = 0; i < call->count && strcmp(call->words[i], "--") != 0; i++)
        if (strcmp(call->words[i], name) == 0 || strcmp(call->words[i], letter) == 0)
            return true;
    return false;
}

static bool descend(struct invocation *call, struct status *st) {
    while (call->command->subcommands && call->count && call->words[0][0] != '-') {
        const struct command *const *sub = call->command->subcommands;
        struct flag_guess guess = {.word = str_from(call->words[0])};
        for (; *sub && !str_is(guess.word, (*sub)->name); sub++)
            flag_guess_offer(&guess, (*sub)->name);
        if (!*sub && guess.best)
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "unknown command \"%.64s\"; did you mean %s?", call->words[0],
                               guess.best);
        if (!*sub)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "unknown command \"%.64s\"",
                               call->words[0]);
        size_t len = strlen(call->path);
        (void)snprintf(call->path + len, sizeof call->path - len, " %s", (*sub)->name);
        call->command = *sub;
        call->words++;
        call->count--;
    }
    return true;
}

static bool check_arguments(const struct command *command, const struct flag_list *arguments,
                            struct status *st) {
    if (arguments->len < command->least_arguments)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "an argument is missing: %s",
                           command->arguments);
    if (arguments->len > command->most_arguments)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "unexpected argument \"%.120s\"",
                           arguments->at[command->most_arguments]);
    return true;
}

static bool read_arguments(const struct invocation *call, void *settings,
                           struct flag_list *arguments, struct status *st) {
    const struct command *command = call->command;
    flags_parser *parse = command->has_sides ? flags_parse_sides : flags_parse;
    if (!parse(command->groups, settings, call->words, call->count, arguments, st) ||
        !check_arguments(command, arguments, st))
        return false;
    return !command->check || command->check(settings, arguments, st);
}

static bool carry_out(const struct command *command, const void *settings,
                      const struct flag_list *arguments, struct status *st) {
    if (command->run)
        return command->run(settings, arguments, st);
    struct buf text = {0};
    command->describe(&command_fornax, &text);
    bool ok = command_print(&text, st);
    buf_release(&text);
    return ok;
}

static enum exit_status run(const struct invocation *call, struct status *st) {
    const struct command *command = call->command;
    if (!command->run && !command->describe) {
        status_set(st, STATUS_INVALID_ARGUMENT, "a command must come before %.64s", call->words[0]);
        return EXIT_BAD_USAGE;
    }
    void *settings = mem_array(1, command->settings_size, st);
    if (!settings)
        return EXIT_FAILED;
    struct flag_list arguments = {0};
    enum exit_status outcome = EXIT_BAD_USAGE;
    if (read_arguments(call, settings, &arguments, st))
        outcome = carry_out(command, settings, &arguments, st) ? EXIT_DONE : EXIT_FAILED;
    if (outcome == EXIT_FAILED && st->code == COMMAND_GATE_FAILED)
        outcome = EXIT_GATE_FAILED;
    flags_release(command->groups, settings);
    vec_release(&arguments);
    mem_free(settings);
    return outcome;
}

static enum exit_status dispatch(struct invocation *call, struct status *st) {
    bool help = call->count && strcmp(call->words[0], "help") == 0;
    call->words += help;
    call->count -= help;
    if (!descend(call, st))
        return EXIT_BAD_USAGE;
    struct buf text = {0};
    if (help || has_flag(call, "--help", "-h") || (call->command->subcommands && !call->count))
        manual_write_help(call->command, call->path, &text);
    else if (has_flag(call, "--version", "-V"))
        buf_text(&text, "fornax " FORNAX_VERSION "\n");
    else
        return run(call, st);
    enum exit_status outcome = EXIT_BAD_USAGE;
    if (help || call->count) {
        outcome = command_print(&text, st) ? EXIT_DONE : EXIT_FAILED;
    } else {
        (void)fputs(buf_terminated(&text), stderr);
    }
    buf_release(&text);
    return outcome;
}

int main(int argc, char **argv) {
    indexer_serve(argc, argv);
    struct status st = {0};
    struct invocation call = {&command_fornax, "fornax", argv + 1, argc ? (size_t)argc - 1 : 0};
    enum exit_status outcome = dispatch(&call, &st);
    if (outcome == EXIT_DONE || st.code == STATUS_OK)
        return (int)outcome;
    command_note("%s", st.message);
    if (outcome == EXIT_BAD_USAGE)
        (void)fprintf(stderr, "Run '%s --help' for usage.\n", call.path);
    return (int)outcome;
}
