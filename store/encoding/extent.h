/* A run of an object's bytes, and the checksum that vouches for them. */
#ifndef STORE_ENCODING_EXTENT_H
#define STORE_ENCODING_EXTENT_H
#include "pkg/base/buf.h"
#include "pkg/base/cursor.h"
#include "pkg/base/hash.h"

struct extent {
    int64_t offset, size; /* the size is below 4 GiB */
    uint64_t checksum;
};

static inline struct extent extent_of(int64_t offset, struct str bytes) {
    return (struct extent){offset, (int64_t)bytes.len, hash_checksum(bytes)};
}

static inline void extent_encode(const struct extent *extent, struct buf *out) {
    buf_varints(out, (uint64_t)extent->offset, (uint64_t)extent->size);
    buf_u64le(out, extent->checksum);
}

static inline bool extent_decode(struct cursor *in, struct extent *extent) {
    return cursor_size(in, &extent->offset) && cursor_size(in, &extent->size) &&
           cursor_u64le(in, &extent->checksum) && extent->size <= UINT32_MAX &&
           extent->offset <= INT64_MAX / 2;
}

/* Whether it lies within the `size` bytes from `offset` on. */
static inline bool extent_is_within(const struct extent *extent, int64_t offset, int64_t size) {
    return extent->offset >= offset && extent->offset - offset <= size - extent->size;
}
#endif
