/* Reading untrusted bytes. Each function gives false, with nothing consumed, if the input ends
 * first or the value does not fit; the parser knows whether that is damage or a bad upload. */
#ifndef BASE_CURSOR_H
#define BASE_CURSOR_H
#include "pkg/base/str.h"

struct cursor { /* borrows the bytes */
    const uint8_t *next;
    size_t left;
};

static inline struct cursor cursor_over(struct str bytes) {
    return (struct cursor){(const uint8_t *)(bytes.ptr ? bytes.ptr : ""), bytes.len};
}

static inline bool cursor_bytes(struct cursor *c, uint64_t len, struct str *out) {
    if (len > c->left)
        return false;
    *out = str_bytes(c->next, len);
    *c = (struct cursor){c->next + len, c->left - len};
    return true;
}

static inline bool cursor_copy(struct cursor *c, void *out, size_t len) {
    struct str bytes;
    return cursor_bytes(c, len, &bytes) && memcpy(out, bytes.ptr, len);
}

static inline bool cursor_u8(struct cursor *c, uint8_t *out) {
    if (!c->left)
        return false;
    *out = *c->next++;
    c->left--;
    return true;
}

static inline uint32_t load_u32le(const uint8_t *p) {
    return (uint32_t)p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
}

static inline uint64_t load_u64le(const uint8_t *p) {
    return load_u32le(p) | (uint64_t)load_u32le(p + 4) << 32;
}

static inline void store_u64le(uint8_t *p, uint64_t value) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    memcpy(p, &value, sizeof value);
}

static inline bool cursor_u32le(struct cursor *c, uint32_t *out) {
    if (c->left < 4)
        return false;
    *out = load_u32le(c->next);
    *c = (struct cursor){c->next + 4, c->left - 4};
    return true;
}

static inline bool cursor_u64le(struct cursor *c, uint64_t *out) {
    if (c->left < 8)
        return false;
    *out = load_u64le(c->next);
    *c = (struct cursor){c->next + 8, c->left - 8};
    return true;
}

/* Unsigned LEB128, as in protobuf. */
static inline bool cursor_varint(struct cursor *c, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < 10 && i < c->left; i++) {
        uint8_t byte = c->next[i];
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            if (i == 9 && byte > 1)
                return false;
            *out = value;
            *c = (struct cursor){c->next + i + 1, c->left - i - 1};
            return true;
        }
    }
    return false;
}

/* A varint less than `bound`: an index into a table of that size, or a count. */
static inline bool cursor_below(struct cursor *c, uint64_t bound, uint32_t *out) {
    struct cursor after = *c;
    uint64_t value;
    if (!cursor_varint(&after, &value) || value >= bound || value > UINT32_MAX)
        return false;
    *out = (uint32_t)value;
    *c = after;
    return true;
}

/* A count of things that follow, each of a byte or more, so it is safe to size an array by. */
static inline bool cursor_count(struct cursor *c, uint32_t *out) {
    return cursor_below(c, c->left, out);
}

/* A varint that fits an int64_t without being negative. */
static inline bool cursor_size(struct cursor *c, int64_t *out) {
    struct cursor after = *c;
    uint64_t value;
    if (!cursor_varint(&after, &value) || value > INT64_MAX)
        return false;
    *out = (int64_t)value;
    *c = after;
    return true;
}

static inline bool cursor_zigzag(struct cursor *c, int64_t *out) {
    uint64_t value;
    if (!cursor_varint(c, &value))
        return false;
    *out = (int64_t)(value >> 1 ^ (0 - (value & 1)));
    return true;
}

/* A varint length, then that many bytes. */
static inline bool cursor_sized(struct cursor *c, struct str *out) {
    struct cursor after = *c;
    uint64_t len;
    if (!cursor_varint(&after, &len) || !cursor_bytes(&after, len, out))
        return false;
    *c = after;
    return true;
}
#endif
