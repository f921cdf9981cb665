#include "pkg/codec/base64.h"

#include <openssl/evp.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static uint8_t values[256]; /* of each digit, plus one; 0 for any other byte */

__attribute__((constructor)) static void fill_values(void) {
    for (uint8_t i = 0; i < 64; i++)
        values[(uint8_t)alphabet[i]] = i + 1;
    values['-'] = values['+'];
    values['_'] = values['/'];
}

void base64_encode(struct buf *out, struct str bytes) {
    enum { PIECE = 3 << 16 }; /* OpenSSL counts in an int. A multiple of 3 gets no padding. */
    if (!buf_reserve(out, bytes.len / 3 * 4 + 4)) /* a buf has a byte more, for OpenSSL's NUL */
        return;
    for (size_t at = 0; at < bytes.len; at += PIECE) {
        struct str piece = str_slice(bytes, at, at + PIECE);
        out->len += (size_t)EVP_EncodeBlock((uint8_t *)out->ptr + out->len,
                                            (const uint8_t *)piece.ptr, (int)piece.len);
    }
}

/* OpenSSL's decoder lacks the URL alphabet, needs padding, and lets spaces pass. */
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
