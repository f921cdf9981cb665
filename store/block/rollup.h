/* Making a block's rollups from its rows as they are written: exact sums over aligned spans of 1,
 * 4, 16, 64 and 256 minutes and the day for each profile type, and of 16 minutes and up for each
 * series. Each is the sum of those one size down, and is stored only if it saves reading. */
#ifndef STORE_BLOCK_ROLLUP_H
#define STORE_BLOCK_ROLLUP_H
#include "store/block/block_writer.h"
#include "store/encoding/accumulator.h"

/* Rows come a window at a time, and their bytes need last only until it ends. */
#define ROLLUP_WINDOW (16 * CLOCK_MINUTE)

/* For adding up columns. It is as large as the tree of stacks, so whoever writes the rows lends
 * theirs, and uses it only between calls. {0} is empty. */
struct column_scratch {
    struct accumulator accumulator;
    struct entries entries;
};

void column_scratch_release(struct column_scratch *scratch);

struct rollups {
    struct block_writer *writer; /* its series stand already */
    uint32_t stack_count;
    uint32_t *type_rows;           /* how many each type has */
    struct ladder **ladders;       /* by scope, while they hold anything */
    struct ids in_window, in_type; /* those scopes */
    struct column_scratch *scratch;
    size_t held, most_held; /* bytes of sums that wait to be part of larger ones */
};

/* Release it either way. */
bool rollups_init(struct rollups *r, struct block_writer *writer, uint32_t stack_count,
                  struct column_scratch *scratch, struct status *st);
void rollups_release(struct rollups *r);

/* Rows come by type, then time, with their columns in memory. */
bool rollups_add(struct rollups *r, const struct row *row, struct status *st);
bool rollups_end_window(struct rollups *r, bool ends_type, struct status *st);
#endif
