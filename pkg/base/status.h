/* The one error convention. A function that can fail takes `struct status *` last and returns
 * false or NULL. The code is chosen where the cause is known; callers only add context. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H
#include <stdbool.h>

enum status_code { /* gRPC's numbers, sent as they are */
                   STATUS_OK = 0,
                   STATUS_CANCELLED = 1,
                   STATUS_UNKNOWN = 2,
                   STATUS_INVALID_ARGUMENT = 3,
                   STATUS_DEADLINE_EXCEEDED = 4,
                   STATUS_NOT_FOUND = 5,
                   STATUS_ALREADY_EXISTS = 6,
                   STATUS_PERMISSION_DENIED = 7,
                   STATUS_RESOURCE_EXHAUSTED = 8,
                   STATUS_FAILED_PRECONDITION = 9,
                   STATUS_ABORTED = 10,
                   STATUS_OUT_OF_RANGE = 11,
                   STATUS_UNIMPLEMENTED = 12,
                   STATUS_INTERNAL = 13,
                   STATUS_UNAVAILABLE = 14,
                   STATUS_DATA_LOSS = 15,
                   STATUS_UNAUTHENTICATED = 16,

                   /* Ours: what a snapshot names is gone, so the work must start over with a newer
                    * one. Whoever took the snapshot handles it, and it is never sent. */
                   STATUS_STALE = 17,
};

struct status { /* failing never allocates */
    enum status_code code;
    char message[512];
};

void status_set(struct status *st, enum status_code code, const char *fmt, ...)
    __attribute__((format(printf, 3, 4)));
void status_prefix(struct status *st, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

static inline bool status_false(void) {
    return false;
}

/* Both give false, so a failure is one statement. Wrapping prepends "context: " and keeps the
 * code. They are macros so that compilers and analysers see the false. */
#define status_fail(st, code, ...) (status_set((st), (code), __VA_ARGS__), status_false())
#define status_wrap(st, ...) (status_prefix((st), __VA_ARGS__), status_false())

/* Connect's spelling, such as "invalid_argument". */
const char *status_code_name(enum status_code code);
#endif
