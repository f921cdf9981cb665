#include <stdio.h>
#include <stdlib.h>

#include "pkg/codec/json.h"
#include "pkg/codec/utf8.h"

static bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>' && c != '&';
}

void json_write_string(struct buf *out, struct str s) {
    buf_byte(out, '"');
    while (s.len) {
        size_t len = 0;
        while (len < s.len && is_plain(s.ptr[len]))
            len++;
        uint32_t c;
        if (len) {
            buf_add(out, s.ptr, len);
        } else if ((len = utf8_decode(s, &c)) == 0) {
            buf_text(out, "\\ufffd");
            len = 1;
        } else if (c == '"' || c == '\\') {
            buf_printf(out, "\\%c", (int)c);
        } else if (c < 0xa0 || c == 0x2028 || c == 0x2029) {
            buf_printf(out, "\\u%04x", c);
        } else {
            utf8_encode(out, c);
        }
        s = str_slice(s, len, s.len);
    }
    buf_byte(out, '"');
}

struct json_double_text json_spell_double(double value) {
    struct json_double_text out;
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (strtod(out.text, NULL) == value)
            break;
    }
    return out;
}

void json_write_double(struct buf *out, double value) {
    if (value > -0x1p53 && value < 0x1p53 && value == (double)(int64_t)value)
        buf_i64(out, (int64_t)value);
    else
        buf_text(out, json_spell_double(value).text);
}
