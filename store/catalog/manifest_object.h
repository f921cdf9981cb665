/* The manifest in a bucket, and the checkpoint: a copy of it from the last time that it said
 * something which the blocks and logs cannot tell, such as a deletion. Release a manifest whether
 * or not getting it succeeds. */
#ifndef STORE_CATALOG_MANIFEST_OBJECT_H
#define STORE_CATALOG_MANIFEST_OBJECT_H
#include "store/catalog/manifest.h"

#define REBUILD_ADVICE "'fornax admin rebuild' makes it again from the blocks and logs"

/* `key` is KEY_MANIFEST or KEY_CHECKPOINT. STATUS_NOT_FOUND if there is none. */
bool manifest_get(struct bucket *bucket, const char *key, struct manifest *manifest,
                  struct status *st);

/* The manifest, unless it is still at manifest->version: then it is left empty. */
bool manifest_get_if_changed(struct bucket *bucket, struct manifest *manifest, bool *changed,
                             struct status *st);

/* For a process that is starting. An empty bucket gets its first manifest with the policy `first`,
 * unless that is NULL. Blocks or logs without a manifest are STATUS_DATA_LOSS. */
bool manifest_open(struct bucket *bucket, const struct policy *first, struct manifest *manifest,
                   struct status *st);

/* Makes it the checkpoint, unless that is as new. */
bool manifest_put_checkpoint(struct bucket *bucket, const struct manifest *manifest,
                             struct status *st);
#endif
