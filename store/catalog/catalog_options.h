/* What a catalog is opened with. */
#ifndef STORE_CATALOG_CATALOG_OPTIONS_H
#define STORE_CATALOG_CATALOG_OPTIONS_H
#include "store/catalog/policy.h"
#include "store/head/headlog.h"

struct catalog_options {            /* everything is borrowed */
    struct bucket *bucket;          /* NULL keeps the manifest in memory */
    const struct headlog_ops *logs; /* NULL without a bucket */
    struct cache *cache;
    struct policy first_policy; /* of a store that it creates */
    struct policy_wish wish;    /* holds in this process until it is committed */
    int64_t grace;   /* for which replaced objects stay, so that other processes can read them */
    bool must_exist; /* an empty bucket is an error, and is left empty */
    bool is_blank;   /* it reads no manifest, and serves only for reading blocks */
};
#endif
