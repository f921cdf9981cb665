/* Which pod evaluates the rules. Its holder keeps rewriting one document, and another pod takes
 * over once it has seen that stand still for a term, so no two clocks are compared. The lease only
 * saves work: what two pods send for one minute, a receiver keeps once. */
#ifndef RULES_LEASE_H
#define RULES_LEASE_H
#include <stdatomic.h>

#include "tenant/document.h"

struct lease {
    struct bucket *bucket;
    struct str tenant; /* among whose documents it lies */
    int64_t term;      /* nanoseconds */

    /* For any thread. */
    atomic_int_fast64_t held_until; /* on clock_steady() */
    atomic_int_fast64_t taken;      /* when it was last got after a break, in Unix nanoseconds */

    uint64_t self;
    uint64_t seen;   /* another holder's latest change, */
    int64_t seen_at; /* and when that was first seen */
};

/* Where the bucket is not shared, it is held from now on, and nothing is stored. */
void lease_init(struct lease *lease, struct bucket *bucket, struct str tenant, int64_t term);

/* Takes it or renews it, if it can be had. Call it a few times a term, from one thread. */
bool lease_renew(struct lease *lease, struct status *st);

bool lease_is_held(const struct lease *lease);

/* Lets another pod take it at once. */
bool lease_give_up(struct lease *lease, struct status *st);
#endif
