#include "pkg/codec/gzip.h"

#include <libdeflate.h>

#include "pkg/base/cursor.h"

enum { BEST_RATIO = 1032 }; /* of deflate */

/* The trailer tells the last member's size, which is right for most files but not to be trusted. */
static size_t guess_size(struct str bytes) {
    size_t told = bytes.len < 4 ? 0 : load_u32le((const uint8_t *)bytes.ptr + bytes.len - 4);
    return told && told / 64 <= bytes.len ? told : bytes.len * 4 + 64;
}

static bool expand_member(struct libdeflate_decompressor *decompressor, struct str *bytes,
                          size_t room, size_t *limit, struct buf *out, struct status *st) {
    for (;; room *= 2) {
        room = room < *limit ? room : *limit;
        if (!buf_reserve(out, room))
            return buf_ok(out, st);
        size_t taken, made;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            decompressor, bytes->ptr, bytes->len, out->ptr + out->len, room, &taken, &made);
        if (result == LIBDEFLATE_SUCCESS) {
            out->len += made;
            *limit -= made;
            *bytes = str_slice(*bytes, taken, bytes->len);
            return true;
        }
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE || room / BEST_RATIO > bytes->len)
            return status_fail(st, STATUS_INVALID_ARGUMENT, "the gzip data is cut off or damaged");
        if (room == *limit)
            return status_fail(st, STATUS_OUT_OF_RANGE, "too large once decompressed");
    }
}

bool gzip_expand(struct str bytes, size_t limit, struct buf *out, struct status *st) {
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for gzip");
    bool ok = expand_member(decompressor, &bytes, guess_size(bytes), &limit, out, st);
    while (ok && bytes.len)
        ok = expand_member(decompressor, &bytes, 65536, &limit, out, st);
    libdeflate_free_decompressor(decompressor);
    return ok;
}

bool gzip_compress(struct str bytes, int level, struct buf *out, struct status *st) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for gzip");
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes.len);
    if (buf_reserve(out, room))
        out->len += libdeflate_gzip_compress(compressor, bytes.ptr ? bytes.ptr : "", bytes.len,
                                             out->ptr + out->len, room);
    libdeflate_free_compressor(compressor);
    return buf_ok(out, st);
}
