/* Blocks and logs that are no longer listed, and wait to be deleted. The list is only in memory:
 * what a crash or a lack of memory drops from it is found again by a sweep. Any thread. */
#ifndef STORE_CATALOG_TRASH_H
#define STORE_CATALOG_TRASH_H
#include "store/block/block_meta.h"

struct trash_item {
    struct hash128 id;
    bool is_log;
    int64_t generation; /* the first of the manifest without it; 0 if none ever listed it */
};

struct trash;

/* An item is due `grace` nanoseconds after it is added. */
struct trash *trash_new(int64_t grace, struct status *st);
void trash_free(struct trash *trash); /* accepts NULL */

void trash_add(struct trash *trash, struct trash_item item);
void trash_add_blocks(struct trash *trash, const struct block_metas *blocks, int64_t generation);
bool trash_has(struct trash *trash, const struct hash128 *id);

/* Takes out an item that is due, and that no generation from `oldest_in_use` on had. False if there
 * is none. */
bool trash_take(struct trash *trash, int64_t oldest_in_use, struct trash_item *out);
#endif
