#include "test/fuzz/pieces.h"

#include <assert.h>

#include "store/encoding/frame.h"

struct str pieces_take(struct str *rest, struct str separator) {
    size_t end = str_find(*rest, separator);
    struct str piece = str_slice(*rest, 0, end == STR_NONE ? rest->len : end);
    *rest = str_slice(*rest, end == STR_NONE ? rest->len : end + separator.len, rest->len);
    return piece;
}

uint8_t pieces_byte(struct str *rest) {
    uint8_t byte = rest->len ? (uint8_t)rest->ptr[0] : 0;
    *rest = str_slice(*rest, rest->len > 0, rest->len);
    return byte;
}

void pieces_compress(struct str plain, struct buf *out) {
    struct buf copy = {0};
    buf_str(&copy, plain);
    bool ok = frame_compress(&copy, out, &(struct status){0});
    assert(ok);
    buf_release(&copy);
}
