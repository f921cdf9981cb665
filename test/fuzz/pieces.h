/* Inputs that give a stored object in plain pieces, so that mutations reach what lies behind its
 * compression and its checksums. */
#ifndef TEST_FUZZ_PIECES_H
#define TEST_FUZZ_PIECES_H
#include "pkg/base/buf.h"

#define NEXT STR("<next>")

/* Both take from the front of `rest`, and give an empty piece, or 0, once that is empty. */
struct str pieces_take(struct str *rest, struct str separator);
uint8_t pieces_byte(struct str *rest);

/* Appends a frame. */
void pieces_compress(struct str plain, struct buf *out);
#endif
