/* What a store keeps. It is in the manifest, so it outlasts a restart and all processes follow it.
 */
#ifndef STORE_CATALOG_POLICY_H
#define STORE_CATALOG_POLICY_H
#include "pkg/base/clock.h"

struct policy {   /* {0} keeps everything */
    int64_t age;  /* nanoseconds */
    int64_t size; /* bytes of blocks */
};

/* What an operator asked for. {0} changes nothing. */
struct policy_wish {
    bool has_age, has_size;
    struct policy policy;
};

static inline struct policy policy_grant(struct policy policy, const struct policy_wish *wish) {
    return (struct policy){wish->has_age ? wish->policy.age : policy.age,
                           wish->has_size ? wish->policy.size : policy.size};
}

static inline bool policy_equal(struct policy a, struct policy b) {
    return a.age == b.age && a.size == b.size;
}

/* Of two ages or of two sizes, where 0 is no limit. */
static inline bool limit_keeps_more(int64_t limit, int64_t other) {
    return other && (!limit || limit > other);
}

/* The Unix time before which it keeps nothing; INT64_MIN if it keeps all. */
static inline int64_t policy_horizon(struct policy policy) {
    return policy.age ? clock_unix() - policy.age : INT64_MIN;
}
#endif
