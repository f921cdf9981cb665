#include "pkg/base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void status_set(struct status *st, enum status_code code, const char *fmt, ...) {
    char text[sizeof st->message]; /* an argument may point into st->message */
    va_list args;
    va_start(args, fmt);
    if (vsnprintf(text, sizeof text, fmt, args) < 0)
        text[0] = '\0';
    va_end(args);
    st->code = code;
    memcpy(st->message, text, strlen(text) + 1);
}

void status_prefix(struct status *st, const char *fmt, ...) {
    char context[sizeof st->message / 2]; /* leaves room for the cause */
    va_list args;
    va_start(args, fmt);
    if (vsnprintf(context, sizeof context, fmt, args) < 0)
        context[0] = '\0';
    va_end(args);
    status_set(st, st->code, "%s: %s", context, st->message);
}

const char *status_code_name(enum status_code code) {
    static const char *const names[] = {
        "ok",
        "canceled",
        "unknown",
        "invalid_argument",
        "deadline_exceeded",
        "not_found",
        "already_exists",
        "permission_denied",
        "resource_exhausted",
        "failed_precondition",
        "aborted",
        "out_of_range",
        "unimplemented",
        "internal",
        "unavailable",
        "data_loss",
        "unauthenticated",
    };
    return (size_t)code < sizeof names / sizeof names[0] ? names[code] : "unknown";
}
