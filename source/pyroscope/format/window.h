/* The bytes that were last read from a region. A read may be a request to an object store, so a
 * parser asks for more than it needs, and finds its next parts here. */
#ifndef PYROSCOPE_FORMAT_WINDOW_H
#define PYROSCOPE_FORMAT_WINDOW_H
#include "source/pyroscope/region.h"

struct window { /* ready with only its region set */
    const struct region *region;
    uint64_t offset; /* of `bytes` in the region */
    struct buf bytes;
};

/* Reads only if it lacks some of the range, which ends what it gave before. REGION_PADDING follows
 * what it gives. */
bool window_get(struct window *window, struct byte_range range, struct str *out, struct status *st);

/* The region's last `size` bytes, or all of them if it has fewer. */
bool window_get_tail(struct window *window, uint64_t size, struct str *out, struct status *st);

void window_release(struct window *window);
#endif
