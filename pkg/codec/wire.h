/* The protobuf wire format, for readers and writers that need no generated code. */
#ifndef CODEC_WIRE_H
#define CODEC_WIRE_H
#include "pkg/base/buf.h"
#include "pkg/base/cursor.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct wire_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;   /* 0 for WIRE_BYTES */
    struct str bytes; /* empty for the other types */
};

/* The next field. False at the end, and for a malformed field, which leaves c->left above 0. */
static inline bool wire_next(struct cursor *c, struct wire_field *out) {
    struct cursor after = *c;
    uint32_t key, fixed = 0;
    if (!cursor_below(&after, UINT32_MAX + UINT64_C(1), &key) || key < 8)
        return false;
    *out = (struct wire_field){.number = key >> 3, .type = (enum wire_type)(key & 7)};
    bool ok = false;
    if (out->type == WIRE_VARINT) {
        ok = cursor_varint(&after, &out->value);
    } else if (out->type == WIRE_BYTES) {
        ok = cursor_sized(&after, &out->bytes);
    } else if (out->type == WIRE_FIXED64) {
        ok = cursor_u64le(&after, &out->value);
    } else if (out->type == WIRE_FIXED32) {
        ok = cursor_u32le(&after, &fixed);
        out->value = fixed;
    }
    if (ok)
        *c = after;
    return ok;
}

/* The bytes of the first field with that number; empty if there is none. */
struct str wire_find(struct str message, uint32_t number);

static inline void wire_put_key(struct buf *b, uint32_t number, enum wire_type type) {
    buf_varint(b, (uint64_t)number << 3 | type);
}

/* Leaves out a 0, as proto3 does. */
static inline void wire_put_varint(struct buf *b, uint32_t number, uint64_t value) {
    if (value) {
        wire_put_key(b, number, WIRE_VARINT);
        buf_varint(b, value);
    }
}

static inline void wire_put_bytes(struct buf *b, uint32_t number, struct str bytes) {
    wire_put_key(b, number, WIRE_BYTES);
    buf_sized(b, bytes);
}

/* A nested message or a packed field: begin, write its content, and end with what begin gave. */
size_t wire_begin(struct buf *b, uint32_t number);
void wire_end(struct buf *b, size_t begun);
#endif
