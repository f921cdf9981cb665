/* The store as a source: a snapshot is one of the catalog, and its slices are partitions. */
#ifndef STORE_READ_SNAPSHOT_H
#define STORE_READ_SNAPSHOT_H
#include "source/source.h"
#include "store/catalog/follower.h"

struct catalog_source {
    struct source source;
    struct catalog *catalog;
    struct follower *follower;
    bool sees_expired; /* rows before the horizon, while their blocks are live */
};

/* It borrows both, and needs no release. */
void catalog_source_init(struct catalog_source *source, struct catalog *catalog,
                         struct follower *follower, bool sees_expired);
#endif
