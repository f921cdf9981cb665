/* JFR's numbers and strings. Like those of cursor.h, these give false if the input ends first. */
#ifndef FORMAT_JFR_INPUT_H
#define FORMAT_JFR_INPUT_H
#include "pkg/base/buf.h"
#include "pkg/base/cursor.h"

/* Seven bits a byte, low bits first; unlike in protobuf, a ninth byte is the last and gives 8. */
static inline bool jfr_varint(struct cursor *c, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < c->left; i++) {
        uint64_t byte = c->next[i];
        if (byte < 0x80 || i == 8) {
            *out = value | byte << (7 * i);
            *c = (struct cursor){c->next + i + 1, c->left - i - 1};
            return true;
        }
        value |= (byte & 0x7f) << (7 * i);
    }
    return false;
}

/* The number of items that follow, each of a byte or more. */
static inline bool jfr_count(struct cursor *c, uint64_t *out) {
    return jfr_varint(c, out) && *out <= c->left;
}

bool jfr_skip_varints(struct cursor *c, uint64_t count);

/* An event is its size, which counts itself, its type, and its fields, which `body` gets. */
bool jfr_event(struct cursor *c, uint64_t *type, struct cursor *body);

enum jfr_encoding {
    JFR_STRING_NULL,
    JFR_STRING_EMPTY,
    JFR_STRING_POOLED,
    JFR_STRING_UTF8,
    JFR_STRING_UTF16,
    JFR_STRING_LATIN1,
};

struct jfr_string {
    enum jfr_encoding encoding;
    struct str bytes;
    uint64_t key; /* in the pool of java.lang.String */
};

bool jfr_string(struct cursor *c, struct jfr_string *out);

/* Appends it as UTF-8; nothing for a pooled one. */
void jfr_string_write(const struct jfr_string *string, struct buf *out);
#endif
