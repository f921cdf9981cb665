/* Deleting rewrites the blocks concerned, so there are no tombstones for queries to heed. */
#ifndef STORE_MAINTAIN_DELETE_H
#define STORE_MAINTAIN_DELETE_H
#include "store/catalog/catalog.h"
#include "store/maintain/progress.h"
#include "store/maintain/recovery.h"

/* In one commit, from what is set aside too. It starts over if another process replaces one of the
 * blocks meanwhile. */
bool delete_rows(struct catalog *catalog, const struct selection *selection,
                 const struct progress *progress, uint64_t *rows, struct status *st);

bool delete_count_aside(struct catalog *catalog, const struct selection *selection,
                        struct aside_toll *out, struct status *st);
#endif
