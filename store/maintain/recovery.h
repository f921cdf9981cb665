/* What bringing data back achieved, and what it could not. */
#ifndef STORE_MAINTAIN_RECOVERY_H
#define STORE_MAINTAIN_RECOVERY_H
#include "pkg/base/status.h"
#include "store/catalog/policy.h"

struct recovery {
    void (*found)(void *arg, const char *damage);
    void *arg;

    /* The result. */
    size_t blocks, logs; /* that are live again */
    size_t damaged;      /* that are not */
    struct policy policy;
    bool has_restored_terms; /* tenants have again the retention that a limits file cut */
};

/* What a deletion takes that could otherwise have been brought back. */
struct aside_toll {
    uint64_t expired_rows;
    size_t damaged; /* objects in quarantine whose content is not known, which go whole */
};

static inline void recovery_report(struct recovery *recovery, const struct status *damage) {
    recovery->damaged++;
    recovery->found(recovery->arg, damage->message);
}

/* Whether the failure is that of one damaged or missing object, so that work on others can go on.
 */
static inline bool is_damage(const struct status *failure) {
    return failure->code == STATUS_DATA_LOSS || failure->code == STATUS_STALE ||
           failure->code == STATUS_NOT_FOUND;
}
#endif
