/* Turning rows of heads and blocks into a partition of a new block: what sealing, compacting and
 * deleting have in common. Memory follows the symbols and the number of rows, not the samples. */
#ifndef STORE_MAINTAIN_REWRITE_H
#define STORE_MAINTAIN_REWRITE_H
#include "store/block/block_writer.h"
#include "store/read/partition.h"

struct rewrite_source {
    const struct partition *partition;
    struct picked picked; /* with ids */
};

/* Writes their rows of that UTC day, if there are any, with only the symbols that those use. The
 * sources are of one service, and heads among them grow no more. */
bool rewrite_part(struct block_writer *writer, const struct rewrite_source *sources, size_t count,
                  int64_t day, const struct cancel *cancel, struct status *st);
#endif
