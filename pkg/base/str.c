#include "pkg/base/str.h"

#include <ctype.h>
#include <strings.h>

bool str_equal_ignoring_case(struct str a, struct str b) {
    return a.len == b.len && (!a.len || strncasecmp(a.ptr, b.ptr, a.len) == 0);
}

bool str_is_among(struct str s, const struct str *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_equal(list[i], s))
            return true;
    return false;
}

size_t str_count(struct str s, char byte) {
    size_t count = 0;
    for (size_t i = 0; i < s.len; i++)
        count += s.ptr[i] == byte;
    return count;
}

size_t str_find(struct str s, struct str part) {
    if (!part.len)
        return 0;
    const char *at = s.len >= part.len ? memmem(s.ptr, s.len, part.ptr, part.len) : NULL;
    return at ? (size_t)(at - s.ptr) : STR_NONE;
}

size_t str_find_last(struct str s, struct str part) {
    for (size_t end = s.len + 1; end-- > part.len;)
        if (str_has_suffix(str_slice(s, 0, end), part))
            return end - part.len;
    return STR_NONE;
}

bool str_cut(struct str s, char separator, struct str *before, struct str *after) {
    const char *at = s.len ? memchr(s.ptr, separator, s.len) : NULL;
    size_t offset = at ? (size_t)(at - s.ptr) : s.len;
    *before = str_slice(s, 0, offset);
    *after = str_slice(s, offset + 1, s.len);
    return at != NULL;
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct str str_take_run(struct str *s, const char *set, bool among) {
    size_t len = 0;
    while (len < s->len && (s->ptr[len] && strchr(set, s->ptr[len])) == among)
        len++;
    struct str run = str_slice(*s, 0, len);
    *s = str_slice(*s, len, s->len);
    return run;
}

struct str str_trim(struct str s) {
    while (s.len && is_space(s.ptr[s.len - 1]))
        s.len--;
    while (s.len && is_space(s.ptr[0]))
        s = (struct str){s.ptr + 1, s.len - 1};
    return s;
}

struct str str_trim_end(struct str s, char byte) {
    while (s.len && s.ptr[s.len - 1] == byte)
        s.len--;
    return s;
}

bool str_is_word(struct str s, const char *punctuation) {
    for (size_t i = 0; i < s.len; i++)
        if (!isalnum((unsigned char)s.ptr[i]) && !(s.ptr[i] && strchr(punctuation, s.ptr[i])))
            return false;
    return s.len > 0;
}

bool str_to_u64(struct str s, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < s.len; i++)
        if (s.ptr[i] < '0' || s.ptr[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, s.ptr[i] - '0', &value))
            return false;
    *out = value;
    return s.len > 0;
}

bool str_to_i64(struct str s, int64_t *out) {
    bool negative = s.len && s.ptr[0] == '-';
    uint64_t size;
    if (negative || (s.len && s.ptr[0] == '+'))
        s = str_slice(s, 1, s.len);
    if (!str_to_u64(s, &size) || size > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - size : size);
    return true;
}

int str_hex_digit(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

bool str_unhex(struct str s, uint8_t *out, size_t size) {
    if (s.len != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++) {
        int high = str_hex_digit(s.ptr[2 * i]), low = str_hex_digit(s.ptr[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        out[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

void str_hex(const uint8_t *bytes, size_t size, char *out) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = digits[bytes[i] >> 4];
        out[2 * i + 1] = digits[bytes[i] & 15];
    }
    out[2 * size] = '\0';
}
