#include "symdb/native/build_id.h"

struct build_id build_id_parse(struct str hex) {
    struct build_id id = {.len = (uint8_t)(hex.len / 2)};
    bool ok = hex.len <= 2 * sizeof id.bytes && str_unhex(hex, id.bytes, id.len);
    return ok ? id : (struct build_id){0};
}

struct build_id build_id_of_bytes(struct str bytes) {
    struct build_id id = {0};
    if (bytes.len && bytes.len <= sizeof id.bytes) {
        memcpy(id.bytes, bytes.ptr, bytes.len);
        id.len = (uint8_t)bytes.len;
    }
    return id;
}

struct build_id build_id_of_mapping(struct str text) {
    const struct str member = STR("\"build_id\":\"");
    size_t at = str_has_prefix(text, STR("{")) ? str_find(text, member) : STR_NONE;
    if (at != STR_NONE) {
        struct str rest = str_slice(text, at + member.len, text.len);
        text = str_take_run(&rest, "\"", false);
    }
    return build_id_parse(text);
}

struct build_id_text build_id_format(const struct build_id *id) {
    struct build_id_text out;
    str_hex(id->bytes, id->len, out.text);
    return out;
}

int build_id_compare(const void *a, const void *b) {
    return memcmp(a, b, BUILD_ID_MAX);
}
