#include "cmd/command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "pkg/sys/terminal.h"

void command_note(const char *fmt, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, fmt);
    (void)vsnprintf(text, sizeof text, fmt, arguments);
    va_end(arguments);
    struct buf line = {0};
    terminal_write(&line, str_from(text));
    const char *safe = buf_terminated(&line);
    (void)fprintf(stderr, "fornax: %s\n", line.failed ? "out of memory" : safe);
    buf_release(&line);
}

bool command_print(const struct buf *text, struct status *st) {
    if (!buf_ok(text, st))
        return false;
    if ((text->len && fwrite(text->ptr, 1, text->len, stdout) != text->len) || fflush(stdout) != 0)
        return status_fail(st, STATUS_UNAVAILABLE, "cannot write to standard output: %s",
                           strerror(errno));
    return true;
}
