/* Retention drops whole blocks, and their symbols with them. Queries are clamped to the policy's
 * horizon, so a block that is only partly too old does no harm while it waits.
 *
 * A block that is too old, or beyond its tenant's size, goes to the trash, and is deleted once it
 * has waited there. That wait is measured on the manifest's clock, to which each process adds only
 * time that it has seen pass. The trash is emptied early as far as the store's size or a full disk
 * demands: first that of the tenant who holds the most, and oldest first. */
#ifndef STORE_MAINTAIN_RETENTION_H
#define STORE_MAINTAIN_RETENTION_H
#include "store/maintain/reserve.h"

struct retention { /* only the first is the caller's to set */
    int64_t trash_time;

    struct reserve reserve;
    uint64_t times_full; /* bucket_times_full, when room was last made */
    int64_t clock;       /* the manifest's, when it last moved */
    int64_t waited;      /* since then */
    int64_t looked_at;   /* on the steady clock */
};

/* Also commits the catalog's wishes, and deletes the garbage that is due. Without `has_room`, it
 * does not try to write the reserve. */
bool retention_apply(struct retention *retention, struct catalog *catalog, bool has_room,
                     struct status *st);
#endif
