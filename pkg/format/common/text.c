#include "pkg/format/common/text.h"

#include <errno.h>
#include <iconv.h>

#include "pkg/codec/utf8.h"

enum {
    SNIFFED_BYTES = 1024,
    STRAY_CONTROLS = 2, /* a name in a text file may hold one */
    MAX_EXPONENT = 400, /* beyond any double */
};

static bool is_control(char c) {
    return (uint8_t)c < '\t' || (c > '\r' && c < ' ' && c != '\033');
}

bool text_is_binary(struct str bytes) {
    size_t controls = 0;
    bytes = str_slice(bytes, 0, SNIFFED_BYTES);
    for (size_t i = 0; i < bytes.len; i++)
        controls += is_control(bytes.ptr[i]);
    return controls > STRAY_CONTROLS || (controls && is_control(bytes.ptr[0]));
}

/* `high` is the offset of the high byte within each pair. Even where all names are in another
 * script, the separators, counts and line breaks of a profile are ASCII. */
static bool has_utf16_pattern(struct str head, size_t high) {
    size_t pairs = head.len / 2, ascii = 0;
    for (size_t at = 0; at + 1 < head.len; at += 2) {
        if (head.ptr[at + high])
            continue;
        if (is_control(head.ptr[at + 1 - high]))
            return false;
        ascii++;
    }
    return ascii >= 2 && ascii >= pairs / 8;
}

bool text_looks_like_utf16(struct str bytes) {
    struct str head = str_slice(bytes, 0, SNIFFED_BYTES);
    return has_utf16_pattern(head, 0) || has_utf16_pattern(head, 1);
}

/* iconv takes the byte order from the mark. */
static bool from_utf16(struct str bytes, struct buf *out, struct status *st) {
    size_t most = bytes.len / 2 * 3;
    if (!buf_reserve(out, most))
        return buf_ok(out, st);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return status_fail(st, STATUS_UNAVAILABLE, "cannot convert UTF-16: %s", strerror(errno));
    char *from = (char *)bytes.ptr, *to = out->ptr + out->len;
    size_t unread = bytes.len;
    int error = iconv(converter, &from, &unread, &to, &most) == SIZE_MAX ? errno : 0;
    iconv_close(converter);
    out->len = (size_t)(to - out->ptr);
    if (error == EINVAL)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the UTF-16 text is cut off");
    if (error)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the UTF-16 text is damaged at byte %zu: half of a surrogate pair",
                           bytes.len - unread);
    return true;
}

bool text_to_utf8(struct str *bytes, struct buf *store, struct status *st) {
    if (str_has_prefix(*bytes, STR("\xff\xfe")) || str_has_prefix(*bytes, STR("\xfe\xff"))) {
        if (!from_utf16(*bytes, store, st))
            return false;
        *bytes = buf_view(store);
    }
    *bytes = utf8_without_bom(*bytes);
    return true;
}

bool text_take(struct str *s, struct str literal) {
    struct str from = text_trim_start(*s);
    if (!str_take_prefix(&from, literal))
        return false;
    *s = from;
    return true;
}

bool text_take_count(struct str *s, uint64_t *out) {
    struct str rest = text_trim_start(*s);
    if (!str_to_u64(str_take_run(&rest, "0123456789", true), out) || *out > INT64_MAX)
        return false;
    *s = rest;
    return true;
}

bool text_take_address(struct str *s, uint64_t *out) {
    struct str rest = *s;
    struct str word = text_take_first(&rest);
    if (!text_take(&word, STR("0x")) || !text_to_hex(word, out))
        return false;
    *s = rest;
    return true;
}

bool text_to_hex(struct str s, uint64_t *out) {
    if (!s.len || s.len > 2 * sizeof *out)
        return false;
    *out = 0;
    for (size_t i = 0; i < s.len; i++) {
        int digit = str_hex_digit(s.ptr[i]);
        if (digit < 0)
            return false;
        *out = *out << 4 | (uint64_t)digit;
    }
    return true;
}

size_t text_last_group(struct str s, char open, char close) {
    if (!s.len || s.ptr[s.len - 1] != close)
        return STR_NONE;
    for (size_t at = s.len, depth = 0; at--;) {
        depth += s.ptr[at] == close;
        depth -= s.ptr[at] == open;
        if (!depth)
            return at;
    }
    return STR_NONE;
}

/* `digits` has at most one point; `whole` of them are at the last place or before it. */
static bool scale_digits(struct str digits, int64_t whole, decimal *out) {
    const decimal limit = (decimal)INT64_MAX * DECIMAL_ONE;
    decimal value = 0;
    for (size_t i = 0; i < digits.len && whole >= 0 && value <= limit; i++) {
        if (digits.ptr[i] == '.')
            continue;
        unsigned digit = (unsigned)(digits.ptr[i] - '0');
        value = whole-- ? value * 10 + digit : value + (digit >= 5);
    }
    for (; whole > 0 && value <= limit; whole--)
        value *= 10;
    (void)str_take_run(&digits, "0.", true);
    *out = value ? value : digits.len > 0;
    return value <= limit;
}

static size_t skip_digits(struct str s, size_t at) {
    while (at < s.len && text_is_digit(s.ptr[at]))
        at++;
    return at;
}

bool text_to_decimal(struct str s, decimal *out) {
    uint64_t whole;
    if (str_to_u64(s, &whole)) {
        *out = (decimal)whole * DECIMAL_ONE;
        return whole <= INT64_MAX;
    }
    size_t point = skip_digits(s, 0);
    bool has_point = point < s.len && s.ptr[point] == '.';
    size_t end = has_point ? skip_digits(s, point + 1) : point;
    int64_t exponent = 0;
    if (end == (size_t)has_point)
        return false;
    if (end < s.len && ((s.ptr[end] != 'e' && s.ptr[end] != 'E') ||
                        !str_to_i64(str_slice(s, end + 1, s.len), &exponent) ||
                        exponent < -MAX_EXPONENT || exponent > MAX_EXPONENT))
        return false;
    return scale_digits(str_slice(s, 0, end), (int64_t)point + exponent + DECIMAL_PLACES, out);
}
