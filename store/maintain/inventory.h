/* A list of what a store holds, for people. */
#ifndef STORE_MAINTAIN_INVENTORY_H
#define STORE_MAINTAIN_INVENTORY_H
#include "pkg/model/time_range.h"
#include "store/catalog/policy.h"

struct catalog;

enum inventory_kind { INVENTORY_BLOCK, INVENTORY_PARTITION, INVENTORY_LOG, INVENTORY_ASIDE };

/* It lasts only for the call. Of a log, only the name and `times.min`, its creation, are known. Of
 * what is set aside, the owner is empty if only the name and the size are. */
struct inventory_entry {
    enum inventory_kind kind;
    const char *name; /* in the bucket; empty for a partition */
    struct str owner; /* a block's tenant, or a partition's service */
    struct time_range times;
    int64_t rows, samples;
    int64_t size;       /* of a block */
    const char *reason; /* for which it is set aside */
};

struct inventory {
    /* Is given the blocks by tenant and time, the logs, and then what is set aside. It may be NULL.
     */
    void (*visit)(void *arg, const struct inventory_entry *entry);
    void *arg;
    /* Is given the retention that a limits file has set, by tenant, where an empty one stands for
     * the defaults. It may be NULL. */
    void (*visit_terms)(void *arg, struct str tenant, struct policy own);
    bool with_partitions; /* each block is followed by its own, which takes reading its footer */

    /* The result. */
    size_t blocks, logs;
    int64_t size, samples, generation;
    size_t in_trash, in_quarantine, waiting;
    size_t expired; /* of those in the trash */
    int64_t aside_size;
    struct policy policy;
};

/* Of the manifest as it is now. */
bool inventory_take(const struct catalog *catalog, struct inventory *inventory, struct status *st);
#endif
