#include "pkg/format/jfr/input.h"

#include "pkg/codec/utf8.h"

bool jfr_skip_varints(struct cursor *c, uint64_t count) {
    for (uint64_t ignored; count; count--)
        if (!jfr_varint(c, &ignored))
            return false;
    return true;
}

bool jfr_event(struct cursor *c, uint64_t *type, struct cursor *body) {
    struct cursor peek = *c;
    struct str bytes;
    uint64_t size;
    if (!jfr_varint(&peek, &size) || !cursor_bytes(c, size, &bytes))
        return false;
    *body = cursor_over(bytes);
    return jfr_varint(body, &size) && jfr_varint(body, type);
}

bool jfr_string(struct cursor *c, struct jfr_string *out) {
    uint8_t tag;
    uint64_t count;
    if (!cursor_u8(c, &tag) || tag > JFR_STRING_LATIN1)
        return false;
    *out = (struct jfr_string){.encoding = (enum jfr_encoding)tag};
    if (tag <= JFR_STRING_EMPTY)
        return true;
    if (tag == JFR_STRING_POOLED)
        return jfr_varint(c, &out->key);
    if (!jfr_count(c, &count))
        return false;
    if (tag != JFR_STRING_UTF16)
        return cursor_bytes(c, count, &out->bytes);
    struct cursor start = *c;
    return jfr_skip_varints(c, count) && cursor_bytes(&start, start.left - c->left, &out->bytes);
}

static bool is_surrogate(uint64_t unit, uint32_t first) {
    return unit >= first && unit < first + 0x400;
}

static void write_utf16(struct cursor units, struct buf *out) {
    for (uint64_t unit, low; jfr_varint(&units, &unit);) {
        struct cursor after = units;
        if (is_surrogate(unit, 0xd800) && jfr_varint(&after, &low) && is_surrogate(low, 0xdc00)) {
            unit = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
            units = after;
        }
        utf8_encode(out, unit > UINT32_MAX ? UINT32_MAX : (uint32_t)unit);
    }
}

/* The JVM's own symbols are in its modified UTF-8, where a character past U+FFFF is a pair of
 * surrogates, of three bytes each. */
static void write_utf8(struct str s, struct buf *out) {
    for (size_t at; (at = str_find(s, STR("\xed"))) != STR_NONE && s.len - at >= 6;) {
        const uint8_t *p = (const uint8_t *)s.ptr + at;
        bool pair = (p[1] & 0xf0) == 0xa0 && p[3] == 0xed && (p[4] & 0xf0) == 0xb0;
        buf_add(out, s.ptr, pair ? at : at + 1);
        if (pair)
            utf8_encode(out, 0x10000 + ((p[1] & 0x0fU) << 16 | (p[2] & 0x3fU) << 10 |
                                        (p[4] & 0x0fU) << 6 | (p[5] & 0x3fU)));
        s = str_slice(s, at + (pair ? 6 : 1), s.len);
    }
    buf_str(out, s);
}

void jfr_string_write(const struct jfr_string *string, struct buf *out) {
    if (string->encoding == JFR_STRING_UTF8)
        write_utf8(string->bytes, out);
    else if (string->encoding == JFR_STRING_UTF16)
        write_utf16(cursor_over(string->bytes), out);
    else
        for (size_t i = 0; i < string->bytes.len; i++)
            utf8_encode(out, (uint8_t)string->bytes.ptr[i]);
}
