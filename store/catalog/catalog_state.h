/* What the two files of the catalog share: catalog.c follows the manifest, and catalog_change.c
 * changes it. */
#ifndef STORE_CATALOG_CATALOG_STATE_H
#define STORE_CATALOG_CATALOG_STATE_H
#include "store/catalog/catalog_options.h"
#include "store/catalog/garbage.h"
#include "store/catalog/health.h"

struct catalog {
    struct catalog_options options;
    struct garbage *garbage;
    struct health health;
    atomic_bool is_wish_open;

    pthread_mutex_t commit_lock; /* held for a whole commit, and taken before the next */
    bool is_checkpoint_due;

    pthread_mutex_t lock; /* over the rest; never held across I/O */
    struct generation *newest;
    struct head *entering; /* an own head on its way into the manifest */
    int64_t fresh_as_of;
    struct terms_wish terms_wish;
};

/* Makes the manifest the newest generation, unless there is a newer one. It may take the manifest
 * over, and leave it empty. */
bool catalog_adopt(struct catalog *catalog, struct manifest *manifest, struct status *st);

/* The `read` of a commit. */
bool catalog_read_manifest(void *catalog, struct manifest *manifest, struct status *st);
#endif
