/* Writing rows of a head as a block for each of their tenants and days. Nothing is committed here.
 */
#ifndef STORE_MAINTAIN_SEAL_BLOCKS_H
#define STORE_MAINTAIN_SEAL_BLOCKS_H
#include "store/maintain/new_rows.h"
#include "store/read/prefetch.h"

struct sealing {
    struct bucket *bucket;
    const struct hash128 *log;
    int64_t generation;
    int64_t first_day; /* rows before it are left out */
    struct read_through through;
};

/* The sources are those of the slices that `through` reads. It appends to `out`, also if it fails
 * later on. */
bool seal_blocks(struct sealing *s, const struct rewrite_sources *sources, struct block_metas *out,
                 struct status *st);
#endif
