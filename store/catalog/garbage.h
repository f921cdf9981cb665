/* Blocks and logs that this process knows to be of no more use, and that wait to be deleted. The
 * list is only in memory: what a crash or a lack of memory drops from it is found again by a sweep.
 * Any thread. */
#ifndef STORE_CATALOG_GARBAGE_H
#define STORE_CATALOG_GARBAGE_H
#include "store/catalog/change.h"

struct garbage_item {
    struct hash128 id;
    bool is_log;
    int64_t generation; /* the first of the manifest without it; 0 if none ever listed it */
};

struct garbage;

/* An item is due `grace` nanoseconds after it is added. */
struct garbage *garbage_new(int64_t grace, struct status *st);
void garbage_free(struct garbage *garbage); /* accepts NULL */

void garbage_add(struct garbage *garbage, struct garbage_item item);

/* All that the change removed and that `next`, the manifest after it, does not mention. */
void garbage_add_removed(struct garbage *garbage, const struct change *change,
                         const struct manifest *next);

bool garbage_has(struct garbage *garbage, const struct hash128 *id);

bool garbage_has_due(struct garbage *garbage);

/* Takes out an item that is due, and that no generation from `oldest_in_use` on had. False if there
 * is none. */
bool garbage_take(struct garbage *garbage, int64_t oldest_in_use, struct garbage_item *out);

bool garbage_delete(struct bucket *bucket, struct garbage_item item, struct status *st);
#endif
