/* Turning rows of heads and blocks into a partition of a new block: what sealing, compacting and
 * deleting have in common. Memory follows the symbols and the number of rows, not the samples. */
#ifndef STORE_MAINTAIN_REWRITE_H
#define STORE_MAINTAIN_REWRITE_H
#include "store/block/block_writer.h"
#include "store/read/partition.h"

enum { REWRITE_BYTES_PER_ROW = 240 }; /* of memory, roughly */

struct rewrite_source {
    const struct partition *partition;
    struct picked picked; /* with ids */
    int64_t weight;       /* the most memory that it adds */
};

struct rewrite {
    const struct rewrite_source *sources; /* of one service; heads among them grow no more */
    size_t count;                         /* is lowered to how many of them were taken */
    int64_t day;
    const struct cancel *cancel; /* may be NULL */
    int64_t budget; /* after the first, it takes sources only while their weight fits in this */
};

/* Writes their rows of that UTC day, if there are any, with only the symbols that those use. A lone
 * source with very many series or rows may become several partitions. */
bool rewrite_part(struct block_writer *writer, struct rewrite *job, struct status *st);
#endif
