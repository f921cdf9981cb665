#include "pkg/codec/percent.h"

#include <ctype.h>

void percent_encode(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        uint8_t c = (uint8_t)text.ptr[i];
        if (isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~')
            buf_byte(out, (char)c);
        else
            buf_printf(out, "%%%02X", c);
    }
}

char percent_take_byte(struct str *text) {
    uint8_t byte = (uint8_t)text->ptr[0];
    bool is_escape = byte == '%' && str_unhex(str_slice(*text, 1, 3), &byte, 1);
    *text = str_slice(*text, is_escape ? 3 : 1, text->len);
    return (char)byte;
}
