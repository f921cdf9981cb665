#include "cmd/command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void command_note(const char *fmt, ...) {
    char text[2048], line[4 * sizeof text], *end = line;
    va_list arguments;
    va_start(arguments, fmt);
    (void)vsnprintf(text, sizeof text, fmt, arguments);
    va_end(arguments);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        /* A terminal also obeys U+0080 to U+009F. */
        bool upper_control = c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f;
        c += upper_control;
        if (upper_control || *c < ' ' || *c == 0x7f)
            end += snprintf(end, sizeof "\\x00", "\\x%02x", *c);
        else
            *end++ = (char)*c;
    }
    (void)fprintf(stderr, "fornax: %.*s\n", (int)(end - line), line);
}

bool command_print(const struct buf *text, struct status *st) {
    if (!buf_ok(text, st))
        return false;
    if ((text->len && fwrite(text->ptr, 1, text->len, stdout) != text->len) || fflush(stdout) != 0)
        return status_fail(st, STATUS_UNAVAILABLE, "cannot write to standard output: %s",
                           strerror(errno));
    return true;
}
