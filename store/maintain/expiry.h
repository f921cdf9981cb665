/* Which live blocks retention takes: for their age, for their tenant's size, or for the store's.
 *
 * The store's size is kept at the cost of one tenant at a time, from its oldest block on. That is a
 * tenant who floods, and otherwise the one who holds the most. A tenant floods if it holds over a
 * tenth of the size, most of that is of the last day, and it has over twice as much of that day as
 * the one who holds the most. Without that third test, a new tenant could never keep more than a
 * tenth. */
#ifndef STORE_MAINTAIN_EXPIRY_H
#define STORE_MAINTAIN_EXPIRY_H
#include "store/catalog/manifest.h"

struct expiry { /* the lists are the caller's, and begin empty */
    struct block_metas *removed;
    struct asides *trash; /* those of them that are not to be deleted at once */
    int64_t live_size;    /* of the blocks that stay */
    struct str flooder;   /* a tenant who pays in place of a larger one, if any does */
};

/* A size never takes a tenant's or the store's last block, however large that is. */
bool expiry_find(const struct manifest *manifest, struct policy store, const struct terms *terms,
                 struct expiry *out, struct status *st);

/* Whether one of the manifest's asides went for its tenant's size and fits again, with all that are
 * newer. */
bool expiry_has_room_for(const struct manifest *manifest, struct policy store,
                         const struct aside *aside);
#endif
