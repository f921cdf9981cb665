/* gzip, a whole buffer at a time. Any thread. */
#ifndef CODEC_GZIP_H
#define CODEC_GZIP_H
#include "pkg/base/buf.h"

static inline bool gzip_detect(struct str bytes) {
    return str_has_prefix(bytes, STR("\x1f\x8b"));
}

/* Appends every member's content to `out`. Damaged input is STATUS_INVALID_ARGUMENT. More than
 * `limit` bytes is STATUS_OUT_OF_RANGE, for the caller to name the limit and choose a code. */
bool gzip_expand(struct str bytes, size_t limit, struct buf *out, struct status *st);

/* How many bytes gzip_expand has made on this thread so far; a call that ran into its limit counts
 * as that limit. Readers expand their input deep inside, so a tenant is charged the difference in
 * this count across a read, also one that fails. */
size_t gzip_expanded_here(void);

/* Appends one member to `out`. `level` runs from 1 (fast) to 12 (small). It heeds the thread's
 * current cancel. */
bool gzip_compress(struct str bytes, int level, struct buf *out, struct status *st);
#endif
