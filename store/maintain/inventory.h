/* A list of what a store holds, for people. */
#ifndef STORE_MAINTAIN_INVENTORY_H
#define STORE_MAINTAIN_INVENTORY_H
#include "pkg/model/time_range.h"

struct catalog;

enum inventory_kind { INVENTORY_BLOCK, INVENTORY_PARTITION, INVENTORY_LOG };

/* It lasts only for the call. Of a log, only the name and `times.min`, its creation, are known. */
struct inventory_entry {
    enum inventory_kind kind;
    const char *name; /* in the bucket; empty for a partition */
    struct str owner; /* a block's tenant, or a partition's service */
    struct time_range times;
    int64_t rows, samples;
    int64_t size; /* of a block */
};

struct inventory {
    /* Is given the blocks by tenant and time, and then the logs. It may be NULL. */
    void (*visit)(void *arg, const struct inventory_entry *entry);
    void *arg;
    bool with_partitions; /* each block is followed by its own, which takes reading its footer */

    /* The result. */
    size_t blocks, logs;
    int64_t size, samples, generation;
};

/* Of the manifest as it is now. */
bool inventory_take(const struct catalog *catalog, struct inventory *inventory, struct status *st);
#endif
