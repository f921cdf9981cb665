#include "pkg/format/api_json/members.h"

#include "pkg/codec/json.h"

void member_key(struct buf *out, const char *key) {
    buf_text(out, out->len && out->ptr[out->len - 1] != '{' ? ",\"" : "\"");
    buf_text(out, key);
    buf_text(out, "\":");
}

void member_index(struct buf *out, const char *key, uint32_t index) {
    if (index) {
        member_key(out, key);
        buf_u64(out, index);
    }
}

void member_value(struct buf *out, const char *key, int64_t value) {
    if (value) {
        member_key(out, key);
        buf_byte(out, '"');
        buf_i64(out, value);
        buf_byte(out, '"');
    }
}

void member_double(struct buf *out, const char *key, double value) {
    if (value != 0) {
        member_key(out, key);
        json_write_double(out, value);
    }
}

void member_text(struct buf *out, const char *key, struct str text) {
    if (text.len) {
        member_key(out, key);
        json_write_string(out, text);
    }
}

void member_flag(struct buf *out, const char *key, bool flag) {
    if (flag) {
        member_key(out, key);
        buf_text(out, "true");
    }
}

void member_open_item(struct buf *out, const char *key, size_t i) {
    if (!i)
        member_key(out, key);
    buf_text(out, i ? ",{" : "[{");
}

void member_close_item(struct buf *out, size_t i, size_t count) {
    buf_text(out, i + 1 < count ? "}" : "}]");
}
