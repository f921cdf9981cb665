/* Deleting rewrites the blocks concerned, so there are no tombstones for queries to heed. */
#ifndef STORE_MAINTAIN_DELETE_H
#define STORE_MAINTAIN_DELETE_H
#include "store/catalog/catalog.h"
#include "store/maintain/progress.h"

/* In one commit, from what is set aside too. It starts over if another process replaces one of the
 * blocks meanwhile. */
bool delete_rows(struct catalog *catalog, const struct selection *selection,
                 const struct progress *progress, uint64_t *rows, struct status *st);

/* The selected rows of the expired blocks in the trash, which deleting takes too. */
bool delete_count_expired(struct catalog *catalog, const struct selection *selection,
                          uint64_t *rows, struct status *st);
#endif
