/* Making the manifest again from the objects.
 *
 * Every row has an identity, so a block that others have replaced shows itself by having no row of
 * its own. A log that was sealed is listed again, and its rows count as retries. What the objects
 * cannot tell comes from the checkpoint: the policy, what is set aside, and what was deleted. */
#ifndef STORE_MAINTAIN_REBUILD_H
#define STORE_MAINTAIN_REBUILD_H
#include "pkg/bucket/bucket.h"
#include "store/maintain/progress.h"
#include "store/maintain/recovery.h"

struct rebuilding {
    bool drop_damaged; /* otherwise damage that it meets fails it, and nothing is changed */
    struct recovery recovery;

    /* More of the result. */
    bool has_checkpoint; /* or an old manifest */
    size_t replaced;     /* blocks whose rows others have too */
    size_t deleted;      /* objects that were left out, as they are from before a deletion */
    size_t gone;         /* objects that the old manifest lists, and that are not there */
};

/* It needs no open store, and deletes nothing. */
bool rebuild_manifest(struct bucket *bucket, struct rebuilding *rebuilding,
                      const struct progress *progress, struct status *st);
#endif
