#include "pkg/codec/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static uint8_t values[256]; /* of each digit, plus one; 0 for any other byte */

__attribute__((constructor)) static void fill_values(void) {
    for (uint8_t i = 0; i < 64; i++)
        values[(uint8_t)alphabet[i]] = i + 1;
    values['-'] = values['+'];
    values['_'] = values['/'];
}

void base64_encode(struct buf *out, struct str bytes) {
    if (!buf_reserve(out, bytes.len / 3 * 4 + 4))
        return;
    const uint8_t *in = (const uint8_t *)bytes.ptr;
    char *p = out->ptr + out->len;
    for (size_t at = 0; at < bytes.len; at += 3, p += 4) {
        size_t left = bytes.len - at;
        uint32_t group = (uint32_t)in[at] << 16 | (left > 1 ? (uint32_t)in[at + 1] << 8 : 0) |
                         (left > 2 ? in[at + 2] : 0U);
        for (unsigned i = 0; i < 4; i++)
            p[i] = (char)(i <= left ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
    out->len = (size_t)(p - out->ptr);
}

bool base64_decode(struct str text, struct buf *out, struct status *st) {
    if (text.len % 4 == 0 && str_has_suffix(text, STR("=")))
        text.len -= str_has_suffix(text, STR("==")) ? 2 : 1;
    if (text.len % 4 == 1)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the base64 text is cut off");
    if (!buf_reserve(out, text.len / 4 * 3 + 2))
        return buf_ok(out, st);
    char *p = out->ptr + out->len;
    uint32_t group = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint32_t value = values[(uint8_t)text.ptr[i]];
        if (!value)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "byte %zu is not base64", i + 1);
        group = group << 6 | (value - 1);
        if (i % 4)
            *p++ = (char)(group >> (6 - 2 * (i % 4)));
    }
    out->len = (size_t)(p - out->ptr);
    return true;
}
