/* What is written about the commands, from their tables. */
#ifndef CMD_MANUAL_H
#define CMD_MANUAL_H
#include "cmd/command.h"

/* `path` is how the command is called, such as "fornax admin verify". */
void manual_write_help(const struct command *command, const char *path, struct buf *out);
void manual_write_usage(const struct command *command, const char *path, struct buf *out);
#endif
