/* A table of a block or a log as it is stored: one zstd frame that states its content's size. */
#ifndef STORE_ENCODING_FRAME_H
#define STORE_ENCODING_FRAME_H
#include "pkg/base/buf.h"

/* Appends `plain` as a frame. It fails if `plain` ran out of memory while it was filled. */
bool frame_compress(const struct buf *plain, struct buf *out, struct status *st);

/* Replaces `out` by the content. Bad bytes are STATUS_DATA_LOSS. */
bool frame_expand(struct str frame, struct buf *out, struct status *st);
#endif
