/* UTF-8, strictly: no overlong forms, no surrogates, nothing above U+10FFFF. */
#ifndef CODEC_UTF8_H
#define CODEC_UTF8_H
#include "pkg/base/buf.h"

/* The length of the character that `s` starts with, or 0 if it starts with none. */
size_t utf8_decode(struct str s, uint32_t *code_point);

/* A value that is no character is written as U+FFFD. */
void utf8_encode(struct buf *out, uint32_t code_point);

bool utf8_valid(struct str s);

static inline struct str utf8_without_bom(struct str s) {
    bool marked = s.len >= 3 && memcmp(s.ptr, "\xef\xbb\xbf", 3) == 0;
    return marked ? (struct str){s.ptr + 3, s.len - 3} : s;
}

/* How many bytes at the front are ASCII, and not NUL. */
size_t utf8_plain_prefix(struct str s);

/* Whether `s` is valid and has no NUL; and a copy in which each byte to blame is U+FFFD. */
bool utf8_is_clean(struct str s);
void utf8_clean(struct buf *out, struct str s);
#endif
