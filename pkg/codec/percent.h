/* Percent-encoding, for URLs. */
#ifndef CODEC_PERCENT_H
#define CODEC_PERCENT_H
#include "pkg/base/buf.h"

/* Appends `text`, with all but letters, digits and - . _ ~ escaped, as AWS signatures need it. */
void percent_encode(struct buf *out, struct str text);

/* Takes an escape or a plain byte from the front of `text`, which must not be empty. A % that
 * begins no escape stands for itself. */
char percent_take_byte(struct str *text);
#endif
