/* What one commit does to the manifest. */
#ifndef STORE_CATALOG_CHANGE_H
#define STORE_CATALOG_CHANGE_H
#include "store/catalog/manifest.h"

struct change { /* whatever is NULL or empty is left alone; pointers are borrowed */
    /* Of the manifest that it was made from. Unless that is 0, a later epoch makes it impossible.
     */
    int64_t generation;
    /* If it adds rows: the manifest whose blocks were searched for them. */
    const struct manifest *searched;

    const struct log_meta *add_log;
    const struct hash128 *remove_log;
    struct block_metas add, remove;
    struct asides add_aside, remove_aside;

    bool advance_epoch; /* a change with any of the next three does so too */
    bool deletes;       /* it is that of `admin delete` */
    const struct policy *policy;
    struct str terms; /* encoded; they need a `generation` */
    /* The clock gains `waited`, if it still shows `clock`. So no time counts twice. */
    int64_t clock, waited;
};

void change_release(struct change *change); /* leaves its lists empty */

static inline bool change_sets_retention(const struct change *change) {
    return change->policy || change->terms.len;
}

bool change_has_objects(const struct change *change); /* whether any list is not empty */

/* Whether its inputs are still there, and what it assumed still holds. */
bool change_is_possible(const struct change *change, const struct manifest *manifest);

/* The next generation, of a change that is possible. Release it either way. */
bool change_apply(const struct change *change, const struct manifest *from, struct manifest *to,
                  struct status *st);
#endif
