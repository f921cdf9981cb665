/* Writing blocks of one tenant and day again as one. Nothing is committed here.
 *
 * A service's partitions become one, as far as that fits in a quarter of the memory. One that has
 * no other to join, or is too heavy for that, is copied as it is, so it holds up nothing else. */
#ifndef STORE_MAINTAIN_MERGE_H
#define STORE_MAINTAIN_MERGE_H
#include "source/source.h"
#include "store/catalog/catalog.h"

struct block_merge {
    const struct catalog *catalog;
    int64_t generation;               /* of the manifest that its inputs are from */
    const struct cancel *cancel;      /* may be NULL */
    const struct selection *without;  /* its rows are left out; may be NULL */
    const struct block_metas *rivals; /* so are the rows that these have; may be NULL */
    uint64_t left_out;                /* counts both */
};

/* Appends the new block to `out`, unless it would be empty. */
bool merge_blocks(struct block_merge *merge, const struct block_meta *blocks, size_t count,
                  struct block_metas *out, struct status *st);

/* The same for some of the partitions of one block. */
bool merge_partitions(struct block_merge *merge, const struct block_meta *block,
                      struct slices *partitions, struct block_metas *out, struct status *st);
#endif
