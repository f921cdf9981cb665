/* Reading a block, a piece at a time, through the cache. Whatever is read is checked first: damage
 * is STATUS_DATA_LOSS, a block that is gone is STATUS_STALE, and both name the object. What a
 * function returns lasts until its pin is given to cache_unpin. Any thread. */
#ifndef STORE_BLOCK_BLOCK_H
#define STORE_BLOCK_BLOCK_H
#include "pkg/bucket/bucket.h"
#include "pkg/sys/cache.h"
#include "store/block/block_format.h"
#include "store/block/block_meta.h"
#include "symdb/symdb.h"

/* The `kind` of a cache key: a section, or one of these. */
enum { CACHED_FOOTER = SECTION_COUNT, CACHED_PAGE };

struct block { /* everything is borrowed */
    struct bucket *bucket;
    struct cache *cache;
    const struct block_meta *meta;
    struct block_part part; /* the partition that all but block_footer read */
};

const struct block_footer *block_footer(const struct block *block, struct cache_pin **pin,
                                        struct status *st);
const struct block_series *block_series(const struct block *block, struct cache_pin **pin,
                                        struct status *st);
const struct block_rows *block_rows(const struct block *block, struct cache_pin **pin,
                                    struct status *st);
const struct hash128 *block_ids(const struct block *block, struct cache_pin **pin,
                                struct status *st);
const struct symdb *block_symbols(const struct block *block, struct cache_pin **pin,
                                  struct status *st);

/* For who reads a partition only once, so that it does not push out what queries have cached. */
void block_forget_sections(const struct block *block);

struct page {
    const struct extent *extent;
    const char *bytes; /* with BITPACK_PADDING */
    struct cache_pin *pin;
};

enum { BLOCK_MAX_PAGES = 32 };

/* Fills in up to BLOCK_MAX_PAGES, reading those that the cache lacks in one go. Without `keep`,
 * these leave the cache again when unpinned. Unpin them all, also after a failure. */
bool block_pages(const struct block *block, struct page *pages, size_t count, bool keep,
                 struct status *st);

/* Names the block in a STATUS_DATA_LOSS that arose from its content. Returns false. */
bool block_blame(const struct block *block, struct status *st);
#endif
