/* Base64 (RFC 4648). Both functions append to `out`. */
#ifndef CODEC_BASE64_H
#define CODEC_BASE64_H
#include "pkg/base/buf.h"

/* The standard alphabet, padded. */
void base64_encode(struct buf *out, struct str bytes);

/* Either alphabet, padded or not. Anything else is STATUS_INVALID_ARGUMENT. */
bool base64_decode(struct str text, struct buf *out, struct status *st);
#endif
