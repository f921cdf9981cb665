#include "store/encoding/frame.h"

#include <stdatomic.h>
#include <zstd.h>

#include "pkg/base/mem.h"

enum { ZSTD_LEVEL = 3 };

/* Making a context asks the processor what it can do, which in a virtual machine takes longer than
 * a small frame does. So a few are kept. */
static _Atomic(void *) compressors[1], expanders[8];

static void *take_spare(_Atomic(void *) *spares, size_t count) {
    void *spare = NULL;
    for (size_t i = 0; !spare && i < count; i++)
        spare = atomic_exchange(&spares[i], NULL);
    return spare;
}

/* Gives back the context for which there was no room, or NULL. */
static void *keep_spare(_Atomic(void *) *spares, size_t count, void *context) {
    for (size_t i = 0; context && i < count; i++)
        context = atomic_exchange(&spares[i], context);
    return context;
}

static bool out_of_memory(struct status *st) {
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for zstd");
}

bool frame_compress(const struct buf *plain, struct buf *out, struct status *st) {
    if (!buf_ok(plain, st))
        return false;
    size_t room = ZSTD_compressBound(plain->len);
    if (room > UINT32_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "a table is over 4 GiB");
    if (!buf_reserve(out, room))
        return buf_ok(out, st);
    ZSTD_CCtx *context = take_spare(compressors, COUNT_OF(compressors));
    if (!context && !(context = ZSTD_createCCtx()))
        return out_of_memory(st);
    size_t size =
        ZSTD_compressCCtx(context, out->ptr + out->len, room, plain->ptr, plain->len, ZSTD_LEVEL);
    ZSTD_freeCCtx(keep_spare(compressors, COUNT_OF(compressors), context));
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
    ZSTD_DCtx *context = take_spare(expanders, COUNT_OF(expanders));
    if (!context && !(context = ZSTD_createDCtx()))
        return out_of_memory(st);
    size_t made = ZSTD_decompressDCtx(context, out->ptr, size, frame.ptr, frame.len);
    ZSTD_freeDCtx(keep_spare(expanders, COUNT_OF(expanders), context));
    out->len = size;
    return made == size || status_fail(st, STATUS_DATA_LOSS, "a section does not expand");
}
