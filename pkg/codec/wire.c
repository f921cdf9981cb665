#include "pkg/codec/wire.h"

struct str wire_find(struct str message, uint32_t number) {
    struct cursor c = cursor_over(message);
    for (struct wire_field field; wire_next(&c, &field);)
        if (field.number == number)
            return field.bytes;
    return STR("");
}

size_t wire_begin(struct buf *b, uint32_t number) {
    wire_put_key(b, number, WIRE_BYTES);
    buf_byte(b, 0); /* most lengths fit one byte; wire_end makes room for a longer one */
    return b->len;
}

void wire_end(struct buf *b, size_t begun) {
    size_t len = b->len - begun, extra = 0;
    for (size_t rest = len >> 7; rest; rest >>= 7)
        extra++;
    if (!buf_reserve(b, extra))
        return;
    if (extra)
        memmove(b->ptr + begun + extra, b->ptr + begun, len);
    b->len += extra;
    char *p = b->ptr + begun - 1;
    for (; len >= 0x80; len >>= 7)
        *p++ = (char)(len | 0x80);
    *p = (char)len;
}
