/* The framing of gRPC, gRPC-Web and Connect: however the bytes are cut into pieces, the frames that
 * are read spell them again. */
#include "pkg/rpc/http/frame.h"
#include "test/fuzz/fuzz.h"

static size_t check_pieces(struct str bytes, size_t piece_size) {
    struct frame_reader reader = {0};
    struct buf content = {0}, spelled = {0};
    for (size_t at = 0; at < bytes.len; at += piece_size) {
        struct str piece = str_slice(bytes, at, at + piece_size);
        for (enum frame_event event;
             (event = frame_read(&reader, &piece, &content)) != FRAME_NEEDS_MORE;) {
            if (event == FRAME_ENDED) {
                assert(content.len == reader.size);
                frame_write_head(&spelled, reader.flags, reader.size);
                buf_str(&spelled, buf_view(&content));
                content.len = 0;
            }
        }
        assert(!piece.len);
    }
    assert(str_has_prefix(bytes, buf_view(&spelled)));
    size_t framed = spelled.len;
    buf_release(&content);
    buf_release(&spelled);
    return framed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str bytes = str_bytes(data, size);
    size_t whole = check_pieces(bytes, size), cut = check_pieces(bytes, 1 + size % 7);
    assert(whole == cut);
    return 0;
}
