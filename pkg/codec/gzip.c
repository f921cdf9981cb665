#include "pkg/codec/gzip.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include "pkg/base/cancel.h"
#include "pkg/base/cursor.h"
#include "pkg/base/mem.h"

enum { BEST_RATIO = 1032 }; /* of deflate */

static _Thread_local size_t expanded_here;

static bool lacks_memory(struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for gzip");
}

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
        return lacks_memory(st);
    size_t whole = limit;
    bool ok = expand_member(decompressor, &bytes, guess_size(bytes), &limit, out, st);
    while (ok && bytes.len)
        ok = expand_member(decompressor, &bytes, 65536, &limit, out, st);
    libdeflate_free_decompressor(decompressor);
    expanded_here += !ok && st->code == STATUS_OUT_OF_RANGE ? whole : whole - limit;
    return ok;
}

size_t gzip_expanded_here(void) {
    return expanded_here;
}

/* libdeflate cannot be interrupted, and writes only whole streams, while browsers read only the
 * first member of a gzip file. So a large input is compressed in pieces, and the stream of each but
 * the last is changed to let another follow. zlib tells where its blocks lie. */

enum { PIECE = 4 << 20, SCRATCH = 256 << 10 };
enum { AFTER_BLOCK = 128, IN_LAST_BLOCK = 64, UNUSED_BITS = 7 }; /* of zlib's data_type */

/* Sets the bits of the stream at which its last block begins and ends. */
static bool find_last_block(struct str stream, size_t *begin, size_t *end, struct status *st) {
    z_stream z = {.next_in = (const Bytef *)stream.ptr, .avail_in = (uInt)stream.len};
    Bytef *scratch = mem_array_raw(SCRATCH, 1, st);
    if (!scratch)
        return false;
    int code = inflateInit2(&z, -MAX_WBITS);
    for (*begin = *end = 0; code == Z_OK && !*end;) {
        z.next_out = scratch;
        z.avail_out = SCRATCH;
        code = inflate(&z, Z_BLOCK);
        if (z.data_type & AFTER_BLOCK)
            *(z.data_type & IN_LAST_BLOCK ? end : begin) =
                z.total_in * 8 - (size_t)(z.data_type & UNUSED_BITS);
    }
    (void)inflateEnd(&z);
    mem_free(scratch);
    if (code == Z_MEM_ERROR)
        return lacks_memory(st);
    return code == Z_OK || status_fail(st, STATUS_INTERNAL, "zlib cannot read libdeflate's stream");
}

/* Of the stream that lies in `out` from `start` on. A block's first bit says that it is the last.
 * An empty stored block, which is three zero bits and an aligned length, pads to a whole byte. */
static bool leave_open(struct buf *out, size_t start, struct status *st) {
    size_t begin, end;
    if (!find_last_block(str_slice(buf_view(out), start, out->len), &begin, &end, st))
        return false;
    uint8_t *stream = (uint8_t *)out->ptr + start;
    stream[begin / 8] &= (uint8_t) ~(1U << begin % 8);
    if (end % 8)
        stream[end / 8] &= (uint8_t)((1U << end % 8) - 1);
    if (end % 8 == 0 || end % 8 > 5)
        buf_byte(out, 0);
    buf_add(out, "\0\0\xff\xff", 4);
    return buf_ok(out, st);
}

static bool compress_piece(struct libdeflate_compressor *compressor, struct str piece,
                           struct buf *out, struct status *st) {
    size_t room = libdeflate_deflate_compress_bound(compressor, piece.len);
    if (buf_reserve(out, room))
        out->len += libdeflate_deflate_compress(compressor, piece.ptr, piece.len,
                                                out->ptr + out->len, room);
    return buf_ok(out, st);
}

static bool compress_in_pieces(struct libdeflate_compressor *compressor, struct str bytes,
                               struct buf *out, struct status *st) {
    buf_add(out, "\x1f\x8b\x08\0\0\0\0\0\0\xff", 10); /* deflate, with no name, time or system */
    uint32_t checksum = 0;
    for (size_t at = 0; at < bytes.len; at += PIECE) {
        struct str piece = str_slice(bytes, at, at + PIECE);
        size_t start = out->len;
        if (!cancel_check_current(st) || !compress_piece(compressor, piece, out, st))
            return false;
        if (at + PIECE < bytes.len && !(cancel_check_current(st) && leave_open(out, start, st)))
            return false;
        checksum = libdeflate_crc32(checksum, piece.ptr, piece.len);
    }
    buf_u32le(out, checksum);
    buf_u32le(out, (uint32_t)bytes.len);
    return buf_ok(out, st);
}

static bool compress_whole(struct libdeflate_compressor *compressor, struct str bytes,
                           struct buf *out, struct status *st) {
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes.len);
    if (buf_reserve(out, room))
        out->len += libdeflate_gzip_compress(compressor, bytes.ptr ? bytes.ptr : "", bytes.len,
                                             out->ptr + out->len, room);
    return buf_ok(out, st);
}

bool gzip_compress(struct str bytes, int level, struct buf *out, struct status *st) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor)
        return lacks_memory(st);
    bool ok = (bytes.len > PIECE ? compress_in_pieces : compress_whole)(compressor, bytes, out, st);
    libdeflate_free_compressor(compressor);
    return ok;
}
