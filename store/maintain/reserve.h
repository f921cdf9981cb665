/* Freeing a full disk takes a new manifest, for which it has no room. So some is set aside, in a
 * file. Without it all else still works. */
#ifndef STORE_MAINTAIN_RESERVE_H
#define STORE_MAINTAIN_RESERVE_H
#include "store/catalog/catalog.h"

struct reserve { /* {0} is ready */
    bool is_measured;
    size_t size;
};

/* Makes it large enough for the manifest as that is now, if there is room. */
void reserve_keep(struct reserve *reserve, struct catalog *catalog);

/* As catalog_commit, for a change that must be made on a full disk. */
bool reserve_commit(struct reserve *reserve, struct catalog *catalog, struct change *change,
                    struct status *st);
#endif
