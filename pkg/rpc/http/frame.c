#include "pkg/rpc/http/frame.h"

void frame_write_head(struct buf *out, uint8_t flags, uint32_t size) {
    const uint8_t head[FRAME_HEAD_SIZE] = {flags, (uint8_t)(size >> 24), (uint8_t)(size >> 16),
                                           (uint8_t)(size >> 8), (uint8_t)size};
    buf_add(out, head, sizeof head);
}

enum frame_event frame_read(struct frame_reader *reader, struct str *bytes, struct buf *content) {
    while (reader->head_len < FRAME_HEAD_SIZE) {
        if (!bytes->len)
            return FRAME_NEEDS_MORE;
        uint8_t byte = (uint8_t)bytes->ptr[0];
        *bytes = str_slice(*bytes, 1, bytes->len);
        if (reader->head_len++ == 0)
            reader->flags = byte;
        else
            reader->left = reader->size = reader->size << 8 | byte;
        if (reader->head_len == FRAME_HEAD_SIZE)
            return FRAME_BEGUN;
    }
    struct str piece = str_slice(*bytes, 0, reader->left);
    buf_str(content, piece);
    *bytes = str_slice(*bytes, piece.len, bytes->len);
    reader->left -= (uint32_t)piece.len;
    if (reader->left)
        return FRAME_NEEDS_MORE;
    reader->head_len = 0;
    return FRAME_ENDED;
}
