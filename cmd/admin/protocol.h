/* How an admin command travels: a POST to ADMIN_PATH and its name. Both bodies are words that each
 * end in NUL, so that a selector arrives byte for byte.
 *
 *     request   the client's Unix time in nanoseconds, then the command's own flags and arguments
 *     reply     ADMIN_MEDIA_TYPE, any notes, then the status code, its message and the output
 *
 * A server refuses a flag that it does not know. Once the work has begun, the reply is a 200 even
 * if it fails, so that the notes arrive. */
#ifndef CMD_ADMIN_PROTOCOL_H
#define CMD_ADMIN_PROTOCOL_H
#include "pkg/base/buf.h"
#include "pkg/base/vec.h"

#define ADMIN_PATH "/admin/v1/"
#define ADMIN_MEDIA_TYPE "application/x-fornax-admin" /* which no form can send */

struct words {
    VEC_OF(char *);
};

static inline void words_write(struct buf *out, const char *word) {
    buf_add(out, word, strlen(word) + 1);
}

/* The words lie in `body`. Release them either way. */
static inline bool words_read(char *body, size_t len, struct words *out, struct status *st) {
    if (!len || body[len - 1])
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the body does not end in NUL");
    for (size_t at = 0; at < len; at += strlen(body + at) + 1)
        if (!vec_push(out, body + at, st))
            return false;
    return true;
}
#endif
