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
