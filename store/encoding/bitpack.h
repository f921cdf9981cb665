/* Runs of up to 256 numbers, packed to the width that most of them need. The few that need more
 * are exceptions, whose high bits are patched in afterwards.
 *
 *   u8  width: at most 56, or 64
 *   u8  exception count
 *   u8  exception width, at most 56   (only with exceptions)
 *       the low bits of each number, least significant first, padded to a byte
 *   u8  the index of each exception
 *       the high bits of each exception, packed the same way */
#ifndef STORE_ENCODING_BITPACK_H
#define STORE_ENCODING_BITPACK_H
#include "pkg/base/buf.h"
#include "pkg/base/cursor.h"

enum {
    BITPACK_RUN = 256,
    BITPACK_PADDING = 64, /* bytes past the input that reading may load, and ignore */
};

/* The numbers are below 2^63. */
void bitpack_write(const uint64_t *numbers, size_t count, struct buf *out);

/* `numbers` has room for BITPACK_RUN. False if the input is malformed. */
bool bitpack_read(struct cursor *in, size_t count, uint64_t *numbers);
#endif
