#include "store/encoding/frame.h"

#include <zstd.h>
#include <zstd_errors.h>

enum { ZSTD_LEVEL = 3 };

bool frame_compress(const struct buf *plain, struct buf *out, struct status *st) {
    if (!buf_ok(plain, st))
        return false;
    size_t room = ZSTD_compressBound(plain->len);
    if (room > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a table is over 4 GiB");
    if (!buf_reserve(out, room))
        return buf_ok(out, st);
    size_t size = ZSTD_compress(out->ptr + out->len, room, plain->ptr, plain->len, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "zstd: %s", ZSTD_getErrorName(size));
    out->len += size;
    return true;
}

bool frame_expand(struct str frame, struct buf *out, struct status *st) {
    unsigned long long size = ZSTD_getFrameContentSize(frame.ptr, frame.len);
    if (size > UINT32_MAX)
        return status_fail(st, STATUS_DATA_LOSS, "a section is no zstd frame");
    out->len = 0;
    if (!buf_reserve(out, size))
        return buf_ok(out, st);
    size_t made = ZSTD_decompress(out->ptr, size, frame.ptr, frame.len);
    if (ZSTD_isError(made) && ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for zstd");
    out->len = size;
    return made == size || status_fail(st, STATUS_DATA_LOSS, "a section does not expand");
}
