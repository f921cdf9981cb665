/* Retention drops whole blocks, and their symbols with them. Queries are clamped to the catalog's
 * horizon, so a block that is only partly too old does no harm while it waits. */
#ifndef STORE_MAINTAIN_RETENTION_H
#define STORE_MAINTAIN_RETENTION_H
#include "store/catalog/catalog.h"

struct retention {
    uint64_t size;      /* the most bytes of blocks; 0 is no limit */
    bool keeps_reserve; /* of disk space, for the commit that frees a full disk */
    bool has_reserve;
};

/* Drops the blocks that are past the horizon or the size. Without `has_room`, it does not try to
 * write the reserve. */
bool retention_apply(struct retention *retention, struct catalog *catalog, bool has_room,
                     struct status *st);
#endif
