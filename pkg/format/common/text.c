#include "pkg/format/common/text.h"

#include "pkg/codec/utf8.h"

enum {
    SNIFFED_BYTES = 1024,
    STRAY_CONTROLS = 2, /* a name in a text file may hold one */
    UNMARKED_UTF16_BYTES = 16,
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

/* `high` is the offset of the high byte within a unit. */
static uint32_t utf16_unit(struct str bytes, size_t at, size_t high) {
    return (uint32_t)(uint8_t)bytes.ptr[at + high] << 8 | (uint8_t)bytes.ptr[at + 1 - high];
}

static bool is_utf16(struct str bytes, size_t high) {
    if (bytes.len >= 2 && utf16_unit(bytes, 0, high) == 0xfeff)
        return true;
    if (bytes.len < UNMARKED_UTF16_BYTES)
        return false;
    for (size_t at = 0; at < UNMARKED_UTF16_BYTES; at += 2) {
        uint32_t unit = utf16_unit(bytes, at, high);
        if (unit < '\t' || (unit > '\r' && unit < ' ') || unit > 0xff)
            return false;
    }
    return true;
}

static bool from_utf16(struct str bytes, size_t high, struct buf *out, struct status *st) {
    if (bytes.len % 2)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the UTF-16 text is cut off");
    for (size_t at = 0; at < bytes.len; at += 2) {
        uint32_t c = utf16_unit(bytes, at, high);
        uint32_t next = at + 2 < bytes.len ? utf16_unit(bytes, at + 2, high) : 0;
        if ((c & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            c = 0x10000 + ((c & 0x3ff) << 10 | (next & 0x3ff));
            at += 2;
        }
        utf8_encode(out, c);
    }
    return buf_ok(out, st);
}

bool text_to_utf8(struct str *bytes, struct buf *store, struct status *st) {
    bool little_endian = is_utf16(*bytes, 1);
    if (little_endian || is_utf16(*bytes, 0)) {
        if (!from_utf16(*bytes, little_endian, store, st))
            return false;
        *bytes = buf_view(store);
    }
    *bytes = text_without_bom(*bytes);
    return true;
}

/* `digits` has at most one point; `whole` of them count billionths or more. */
static bool scale_digits(struct str digits, int64_t whole, billionths *out) {
    const billionths limit = (billionths)INT64_MAX * BILLION;
    billionths value = 0;
    for (size_t i = 0; i < digits.len && whole >= 0 && value <= limit; i++) {
        if (digits.ptr[i] == '.')
            continue;
        unsigned digit = (unsigned)(digits.ptr[i] - '0');
        value = whole-- ? value * 10 + digit : value + (digit >= 5);
    }
    for (; whole > 0 && value <= limit; whole--)
        value *= 10;
    *out = value;
    return value <= limit;
}

static size_t skip_digits(struct str s, size_t at) {
    while (at < s.len && text_is_digit(s.ptr[at]))
        at++;
    return at;
}

bool text_to_billionths(struct str s, billionths *out) {
    uint64_t whole;
    if (str_to_u64(s, &whole)) {
        *out = (billionths)whole * BILLION;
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
    return scale_digits(str_slice(s, 0, end), (int64_t)point + exponent + 9, out);
}
