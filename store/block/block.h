/* Reading a block's tables, decoded, through the cache. Failures are those of fetch.h. What a
 * function returns lasts until its pin is given to cache_unpin. Any thread. */
#ifndef STORE_BLOCK_BLOCK_H
#define STORE_BLOCK_BLOCK_H
#include "store/block/block_format.h"
#include "store/block/block_meta.h"
#include "store/object/fetch.h"
#include "symdb/symdb.h"

struct block { /* everything is borrowed */
    struct fetcher fetcher;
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
const struct symdb *block_symbols(const struct block *block, bool is_used_once,
                                  struct cache_pin **pin, struct status *st);

/* For a block whose footer is damaged: puts the spare one in the cache in its place. */
bool block_use_spare_footer(struct block *block, struct cache_pin **pin, struct status *st);

/* Drops the partition's tables from the cache, so that reading them once does not push out what
 * queries keep there. */
void block_forget_sections(const struct block *block);

/* The end of the block that is fetched with its footer. On an object store that is all of a small
 * block, or else the series too, if those are few. */
struct extent block_tail(const struct block *block);

static inline struct piece block_piece(const struct block *block, const struct extent *extent) {
    return piece_within(&block->meta->id, *extent, block_tail(block));
}

/* For reading ahead: each appends the piece that reading that table would fetch, unless the cache
 * has the table. */
bool block_want_footer(const struct block *block, struct pieces *out, struct status *st);
bool block_want_section(const struct block *block, enum section section, struct pieces *out,
                        struct status *st);
bool block_want_extent(const struct block *block, const struct extent *extent, struct pieces *out,
                       struct status *st);

/* Names the block in a STATUS_DATA_LOSS that arose from its content. Returns false. */
bool block_blame(const struct block *block, struct status *st);
#endif
