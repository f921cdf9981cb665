/* A borrowed run of bytes, text or binary. It need not end in NUL. */
#ifndef BASE_STR_H
#define BASE_STR_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct str {
    const char *ptr; /* may be NULL when len is 0 */
    size_t len;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})

/* For "%.*s" in a message: at most the first 120 bytes. */
#define STR_ARG(s) (int)((s).len < 120 ? (s).len : 120), ((s).ptr ? (s).ptr : "")

static inline struct str str_from(const char *text) { /* NULL is empty */
    return (struct str){text, text ? strlen(text) : 0};
}

static inline struct str str_bytes(const void *bytes, size_t len) {
    return (struct str){bytes, len};
}

static inline bool str_equal(struct str a, struct str b) {
    return a.len == b.len && (!a.len || memcmp(a.ptr, b.ptr, a.len) == 0);
}

bool str_equal_ignoring_case(struct str a, struct str b); /* for ASCII text */

static inline bool str_is(struct str s, const char *text) {
    return str_equal(s, str_from(text));
}

/* Bytewise; a prefix sorts first. */
static inline int str_compare(struct str a, struct str b) {
    size_t shared = a.len < b.len ? a.len : b.len;
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Bytes `from` up to `to`, both held within the string. */
static inline struct str str_slice(struct str s, size_t from, size_t to) {
    to = to < s.len ? to : s.len;
    return from < to ? (struct str){s.ptr + from, to - from} : STR("");
}

static inline bool str_has_prefix(struct str s, struct str prefix) {
    return str_equal(str_slice(s, 0, prefix.len), prefix);
}

static inline bool str_has_suffix(struct str s, struct str suffix) {
    return s.len >= suffix.len && str_equal(str_slice(s, s.len - suffix.len, s.len), suffix);
}

/* Takes `prefix` from the front of `s`, if it is there. */
static inline bool str_take_prefix(struct str *s, struct str prefix) {
    if (!str_has_prefix(*s, prefix))
        return false;
    *s = str_slice(*s, prefix.len, s->len);
    return true;
}

bool str_is_among(struct str s, const struct str *list, size_t count);
size_t str_count(struct str s, char byte);

#define STR_NONE SIZE_MAX
size_t str_find(struct str s, struct str part);      /* the first offset, or STR_NONE */
size_t str_find_last(struct str s, struct str part); /* the last offset, or STR_NONE */

static inline bool str_contains(struct str s, struct str part) {
    return str_find(s, part) != STR_NONE;
}

/* Splits at the first `separator`. Without one: false, *before is all and *after is empty. */
bool str_cut(struct str s, char separator, struct str *before, struct str *after);

/* Takes from the front of `s` the run of bytes that are among those of `set`, or that are not. */
struct str str_take_run(struct str *s, const char *set, bool among);

struct str str_trim(struct str s); /* of ASCII white space, at both ends */
struct str str_trim_end(struct str s, char byte);

/* Whether it is not empty, and has only ASCII letters, digits and the bytes of `punctuation`. */
bool str_is_word(struct str s, const char *punctuation);

/* Whole decimal numbers and nothing else; false on overflow. Only the signed form takes a sign. */
bool str_to_u64(struct str s, uint64_t *out);
bool str_to_i64(struct str s, int64_t *out);

int str_hex_digit(char c); /* 0 to 15, or -1 */
/* Exactly 2 * size hex digits, of either case. */
bool str_unhex(struct str s, uint8_t *out, size_t size);
/* Writes 2 * size lower-case digits and a NUL. */
void str_hex(const uint8_t *bytes, size_t size, char *out);
#endif
