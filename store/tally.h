/* Adds up values by stack, and gives them back in order of stack, in time that follows the stacks
 * that were touched rather than all that exist. It takes the place of sorting. {0} is empty. */
#ifndef STORE_TALLY_H
#define STORE_TALLY_H
#include "store/column.h"

struct tally {
    VEC(int64_t) sums;
    VEC(uint64_t) touched; /* a bit for each stack */
    VEC(uint64_t) words;   /* a bit for each word of `touched` */
    size_t additions;
};

/* Makes room for stacks below `stack_count`. */
bool tally_fit(struct tally *tally, size_t stack_count, struct status *st);

/* The value is above 0, and the caller has checked the sum. */
static inline void tally_add(struct tally *tally, uint32_t stack, int64_t value) {
    tally->sums.at[stack] += value;
    tally->touched.at[stack / 64] |= UINT64_C(1) << stack % 64;
    tally->words.at[stack / 4096] |= UINT64_C(1) << stack / 64 % 64;
    tally->additions++;
}

/* Leaves the tally empty, also on failure. */
bool tally_drain(struct tally *tally, struct entries *out, struct status *st);

size_t tally_size(const struct tally *tally);
void tally_release(struct tally *tally);
#endif
