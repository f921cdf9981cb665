/* JSON: a pull reader over yajl that keeps numbers exact, and the strings and numbers that a
 * writer cannot make with buf.h alone. */
#ifndef CODEC_JSON_H
#define CODEC_JSON_H
#include "pkg/base/buf.h"

/* In quotes. A byte that is not UTF-8 becomes U+FFFD, and < > & are escaped, so that the result
 * stays text inside a page. */
void json_write_string(struct buf *out, struct str s);
/* With the first of 15, 16 and 17 digits that reads back as the same number. */
struct json_double_text {
    char text[32];
};
struct json_double_text json_spell_double(double value);

/* So spelled, but a whole number has no exponent; `value` must be finite. */
void json_write_double(struct buf *out, double value);

enum json_kind {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_KEY,
    JSON_OBJECT,
    JSON_ARRAY,
    JSON_CLOSE, /* of the innermost object or array */
    JSON_END,   /* of the document; repeats */
};

struct json_token {
    enum json_kind kind;
    /* A number as written, or a string or key unescaped, with a NUL after it. It outlives one more
     * json_next, so a key can be compared after its value's first token is read. */
    struct str text;
};

struct json_reader;

/* Borrows `document`. Nesting beyond `max_depth` is refused. */
struct json_reader *json_reader_new(struct str document, size_t max_depth, struct status *st);
void json_reader_free(struct json_reader *reader); /* accepts NULL */

/* Bad syntax is STATUS_INVALID_ARGUMENT and names the line. Read up to JSON_END to learn of text
 * after the document. */
bool json_next(struct json_reader *reader, struct json_token *token, struct status *st);

/* Passes over the rest of the value that began with `first`. */
bool json_skip(struct json_reader *reader, const struct json_token *first, struct status *st);

/* After json_next has failed: whether all of the text was sound, and only its rest is missing. */
bool json_ends_early(const struct json_reader *reader);

/* The line of the token that json_next gave last. It counts from the start: use it for errors. */
size_t json_line(const struct json_reader *reader);

/* From a number, or from a string that holds one. Integers may be written 1e3 or 1.0. */
bool json_to_i64(const struct json_token *token, int64_t *out);
bool json_to_u64(const struct json_token *token, uint64_t *out);
bool json_to_double(const struct json_token *token, double *out);
#endif
