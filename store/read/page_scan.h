/* Getting at the bytes of columns that lie in pages of a block or of a log's objects, in batches of
 * pages that threads share out. */
#ifndef STORE_READ_PAGE_SCAN_H
#define STORE_READ_PAGE_SCAN_H
#include "store/read/partition.h"

struct page_table { /* everything is borrowed */
    struct fetcher fetcher;
    struct hash128 id;
    const struct extent *extents;
    const uint32_t *groups; /* the object of each page of a log; NULL for a block */
    size_t count;
    struct extent holder; /* of those pages of a block that lie within it */
};

/* As partition_visit. */
bool page_scan(const struct page_table *pages, const struct column *columns, size_t count,
               const struct column_visitor *visitor, struct status *st);
#endif
