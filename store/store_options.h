/* What a store is opened with. */
#ifndef STORE_STORE_OPTIONS_H
#define STORE_STORE_OPTIONS_H
#include "pkg/bucket/bucket.h"
#include "store/catalog/policy.h"

struct store_options {     /* 0 gives a field its default */
    struct bucket *bucket; /* borrowed; NULL keeps everything in memory, and nothing after exit */
    bool writes;           /* takes pushes, and seals its own head */
    bool compacts;         /* compacts, applies retention, and seals the logs of dead writers */
    bool manual;           /* does nothing in the background; for `admin` and for tests */
    bool must_exist;       /* an empty bucket is an error, and is left empty */
    struct policy_wish retention; /* what it changes of the store's policy */
    struct policy first_policy;   /* of a new store, before that; by default it keeps all */
    int64_t trash_time;           /* for which expired blocks can be brought back: a day */
    size_t cache_size;            /* a quarter of the memory limit, or 1 GiB without one */
    size_t head_size;             /* seal at this size; by default it follows memory and services */
    int64_t head_age;             /* or at this age: 5 minutes */
    int64_t dead_log_age;         /* a compactor takes over a log this old: three times head_age */
    int64_t settle_time; /* a day that got no block for this long is merged whole: 15 minutes */
    int64_t grace;       /* replaced objects stay this long in a shared bucket: 10 minutes */
    uint64_t block_size; /* compaction makes no larger block: 512 MiB */
};
#endif
