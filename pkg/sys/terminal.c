#include "pkg/sys/terminal.h"

#include "pkg/codec/utf8.h"

/* Controls, and the marks that turn the direction of text around. */
static bool steers_terminal(uint32_t c) {
    return c < ' ' || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

void terminal_write(struct buf *out, struct str s) {
    while (s.len) {
        uint32_t c = 0;
        size_t len = utf8_decode(s, &c);
        if (!len)
            utf8_encode(out, 0xfffd);
        else if (steers_terminal(c))
            buf_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        else
            buf_add(out, s.ptr, len);
        s = str_slice(s, len ? len : 1, s.len);
    }
}
