/* The framing that gRPC, gRPC-Web and Connect's streams share: a byte of flags, a length in four
 * bytes, most significant first, and that many bytes. */
#ifndef RPC_HTTP_FRAME_H
#define RPC_HTTP_FRAME_H
#include "pkg/base/buf.h"

enum { FRAME_HEAD_SIZE = 5 };
enum { FRAME_COMPRESSED = 0x01, FRAME_CONNECT_END = 0x02, FRAME_WEB_TRAILERS = 0x80 };

void frame_write_head(struct buf *out, uint8_t flags, uint32_t size);

struct frame_reader { /* {0} is ready */
    uint8_t flags;    /* these two are set from FRAME_BEGUN on */
    uint32_t size;
    uint32_t left;
    unsigned head_len; /* 0 between frames */
};

enum frame_event { FRAME_NEEDS_MORE, FRAME_BEGUN, FRAME_ENDED };

/* Takes from the front of `bytes` up to the next event, appending a frame's content to `content`.
 * Call it until FRAME_NEEDS_MORE. FRAME_BEGUN comes before any content, to let the size be checked.
 */
enum frame_event frame_read(struct frame_reader *reader, struct str *bytes, struct buf *content);
#endif
