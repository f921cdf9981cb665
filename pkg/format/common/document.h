/* Walking a JSON document, for readers that pick out the members that they know:
 *
 *     if (document_enter(d, JSON_OBJECT))
 *         while (document_member(d))
 *             if (document_key_is(d, "line"))
 *                 line = document_integer(d);
 *
 * A value that is not entered is passed over, and null stands for any empty value. The first
 * failure sticks: every loop then ends, and document_close reports it. A reader puts its own
 * failures in `status` too. */
#ifndef FORMAT_COMMON_DOCUMENT_H
#define FORMAT_COMMON_DOCUMENT_H
#include "pkg/base/mem.h"
#include "pkg/codec/json.h"

/* Call trees nest twice for each frame. */
#define DOCUMENT_MAX_DEPTH 65536

struct document {
    struct json_token token; /* the first of the current value */
    struct status status;

    struct json_reader *reader;
    char key[256]; /* the last one met; empty if `key_is_too_long` */
    bool key_is_too_long, unentered;
};

/* Whether the text starts as a JSON object with a key, or an array of objects, does. */
bool document_detect(struct str text);

/* Whether the outermost object has this key. Quick, and does not mind bad syntax. */
bool document_has_key(struct str text, const char *key);

/* Checks the syntax, and no more. */
bool document_check(struct str text, struct status *st);

/* Borrows `text`. The current value is the whole document. */
void document_open(struct document *d, struct str text);
bool document_close(struct document *d, struct status *st);

static inline bool document_ok(const struct document *d) {
    return !d->status.code;
}

/* Fails at the current line, unless it has failed already. */
void document_fail(struct document *d, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Goes into the current value, which must be of this kind. False for null, and after a failure. */
bool document_enter(struct document *d, enum json_kind kind);

/* Move to the next value of the object or array; false at its end, which leaves it. */
bool document_member(struct document *d);
bool document_item(struct document *d);

static inline bool document_key_is(const struct document *d, const char *key) {
    return strcmp(d->key, key) == 0;
}

/* The current value. A number may be in quotes. A string is valid until the next move. */
int64_t document_integer(struct document *d);
int64_t document_count(struct document *d);      /* an integer that is not negative */
long double document_number(struct document *d); /* exact for integers, where the type allows */
struct str document_string(struct document *d);
#endif
