/* Bytes being written. Running out of memory sticks: later writes do nothing, and buf_ok reports
 * it, so a writer checks once, at its end. {0} is empty. */
#ifndef BASE_BUF_H
#define BASE_BUF_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

struct buf {
    char *ptr;
    size_t len, cap;
    bool failed;
};

bool buf_grow(struct buf *b, size_t extra);

/* Room for `extra` bytes at ptr + len. The caller fills some and adds that to len. */
static inline bool buf_reserve(struct buf *b, size_t extra) {
    return b->cap - b->len > extra || buf_grow(b, extra);
}

static inline void buf_add(struct buf *b, const void *bytes, size_t len) {
    if (len && buf_reserve(b, len)) {
        memcpy(b->ptr + b->len, bytes, len);
        b->len += len;
    }
}

static inline void buf_byte(struct buf *b, char byte) {
    buf_add(b, &byte, 1);
}

static inline void buf_str(struct buf *b, struct str s) {
    buf_add(b, s.ptr, s.len);
}

static inline void buf_text(struct buf *b, const char *text) {
    buf_add(b, text, strlen(text));
}

void buf_printf(struct buf *b, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

/* Numbers in decimal. */
void buf_u64(struct buf *b, uint64_t value);
void buf_i64(struct buf *b, int64_t value);

/* Binary forms, as cursor.h reads them. */
static inline void buf_varint(struct buf *b, uint64_t value) {
    if (!buf_reserve(b, 10))
        return;
    char *p = b->ptr + b->len;
    for (; value >= 0x80; value >>= 7)
        *p++ = (char)(value | 0x80);
    *p++ = (char)value;
    b->len = (size_t)(p - b->ptr);
}

/* Several varints, one after the other. */
#define buf_varints(b, ...) \
    buf_varint_list((b), (const uint64_t[]){__VA_ARGS__}, \
                    sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
void buf_varint_list(struct buf *b, const uint64_t *values, size_t count);

void buf_zigzag(struct buf *b, int64_t value);
void buf_u32le(struct buf *b, uint32_t value);
void buf_u64le(struct buf *b, uint64_t value);
void buf_sized(struct buf *b, struct str s); /* a varint length, then the bytes */

/* Valid until the next write. */
static inline struct str buf_view(const struct buf *b) {
    return (struct str){b->ptr, b->len};
}

/* The content with a NUL after it; "" once writing has failed. Valid until the next write. */
const char *buf_terminated(struct buf *b);

bool buf_ok(const struct buf *b, struct status *st);
void buf_release(struct buf *b); /* leaves it empty */
#endif
