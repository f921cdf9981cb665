/* What the readers of text share: encodings, words and numbers. */
#ifndef FORMAT_COMMON_TEXT_H
#define FORMAT_COMMON_TEXT_H
#include "pkg/base/buf.h"

/* Whether the first bytes have control characters that no text has. */
bool text_is_binary(struct str bytes);

/* Whether the first bytes have the NULs of ASCII characters in UTF-16. This only chooses the
 * message of a refusal: binary formats can look the same, and nothing is decoded on its word. */
bool text_looks_like_utf16(struct str bytes);

/* Drops a byte order mark. Text whose mark says UTF-16 is turned into UTF-8, which is then kept in
 * `store`. Anything else is left as it is. */
bool text_to_utf8(struct str *bytes, struct buf *store, struct status *st);

static inline bool text_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool text_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline struct str text_trim_start(struct str s) {
    while (s.len && text_is_blank(s.ptr[0])) {
        size_t run = s.len >= 4 && memcmp(s.ptr, "    ", 4) == 0 ? 4 : 1; /* padding is common */
        s = (struct str){s.ptr + run, s.len - run};
    }
    return s;
}

static inline struct str text_trim_end(struct str s) {
    while (s.len && text_is_blank(s.ptr[s.len - 1]))
        s.len--;
    return s;
}

/* Both take a word off `s`, with the blanks outside it. The word is empty if there is none. */
static inline struct str text_take_first(struct str *s) {
    struct str from = text_trim_start(*s);
    size_t end = 0;
    while (end < from.len && !text_is_blank(from.ptr[end]))
        end++;
    *s = str_slice(from, end, from.len);
    return (struct str){from.ptr, end};
}

static inline struct str text_take_last(struct str *s) {
    struct str from = text_trim_end(*s);
    size_t start = from.len;
    while (start && !text_is_blank(from.ptr[start - 1]))
        start--;
    *s = (struct str){from.ptr, start};
    return str_slice(from, start, from.len);
}

/* These three take something off `s`, with the blanks before it, or leave `s` as it is. A count is
 * decimal and less than 2^63, and an address is a word such as 0x4011d6. */
bool text_take(struct str *s, struct str literal);
bool text_take_count(struct str *s, uint64_t *out);
bool text_take_address(struct str *s, uint64_t *out);

bool text_to_hex(struct str s, uint64_t *out); /* 1 to 16 digits, and nothing else */

/* A path from a memory map, without the kernel's mark for a file that was replaced while it ran. */
static inline struct str text_without_deleted(struct str path) {
    const struct str mark = STR(" (deleted)");
    return str_has_suffix(path, mark) ? str_slice(path, 0, path.len - mark.len) : path;
}

/* Where the balanced group that ends `s` opens, or STR_NONE. */
size_t text_last_group(struct str s, char open, char close);

#define BILLION 1000000000U

/* A decimal number, held exactly as a count of its 18th decimal place. */
__extension__ typedef unsigned __int128 decimal;
#define DECIMAL_PLACES 18
#define DECIMAL_ONE ((uint64_t)BILLION * BILLION)

/* From "12", "0.25" or "1e+06": no sign, and less than 2^63. Digits past the last place are
 * rounded, but only zero gives zero. */
bool text_to_decimal(struct str s, decimal *out);
#endif
