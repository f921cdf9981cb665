/* Profiles of any size and shape, for what the model's small ones cannot reach. What a store holds
 * of them is checked by a digest: the sum of each value times a hash of its leaf's name. */
#ifndef TEST_SUPPORT_STORE_BULK_H
#define TEST_SUPPORT_STORE_BULK_H
#include "test/support/store_model.h"

#define BULK_TENANT "bulk"
#define BULK_START (INT64_C(20000) * CLOCK_DAY)

struct bulk { /* a count of 0 is taken as 1 */
    unsigned service;
    int64_t time;                 /* from BULK_START */
    uint32_t first_stack, stacks; /* each is one frame, and has a value of 40 random bits */
    uint32_t name_words;          /* of 16 random hex digits, in the name of each frame */
    uint32_t pods;                /* each is a series with a random name, and has all the stacks */
};

uint64_t bulk_digest(struct bulk bulk);

/* Returns its digest. To push the same again is a retry. */
uint64_t bulk_push(struct store *store, struct bulk bulk);

/* The digest of the selection's flame graph. */
bool bulk_read(const struct querier *querier, const struct selection *selection, uint64_t *digest,
               struct status *st);

/* Fails the test unless that is the digest of all that the store has. */
void bulk_check(const struct querier *querier, uint64_t digest);
#endif
