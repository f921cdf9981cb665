/* Reading a stored table of names through a cache: its footer, and then the chunks that are wanted,
 * all in one go. For one thread. */
#ifndef NATIVE_SHELF_H
#define NATIVE_SHELF_H
#include "pkg/sys/cache.h"
#include "symdb/native/table.h"
#include "symdb/native/upload/list.h"

/* Where a table is. Its ID is never another's. */
struct table_place { /* with a size of 0 there is none, and all is 0 */
    struct hash128 id;
    uint64_t size;

    struct bucket *bucket; /* for an upload of the tenant's */
    struct str tenant;
    int fd; /* and otherwise */
    uint64_t offset;
};

struct open_table { /* {0} may be closed */
    struct table_place place;
    struct cache *cache;
    const struct table_footer *footer;
    struct str *chunks; /* expanded, once they are loaded */
    bool *is_wanted;    /* for each chunk; the caller sets these */
    struct cache_pins pins;
};

/* Close it either way. Here and below, a table that has been deleted is STATUS_NOT_FOUND. */
bool table_open(struct open_table *table, const struct table_place *place, struct cache *cache,
                struct status *st);
bool table_load_wanted(struct open_table *table, struct status *st);
void table_close(struct open_table *table);

/* Names the table in the message of a failure. Gives false. */
bool table_blame(const struct open_table *table, struct status *st);
#endif
