/* Adds up values by stack, and gives them back in order of stack, in time that follows the stacks
 * that were touched rather than all that exist. It takes the place of sorting. {0} is empty. */
#ifndef STORE_ENCODING_ACCUMULATOR_H
#define STORE_ENCODING_ACCUMULATOR_H
#include "store/encoding/column.h"

struct accumulator {
    VEC(int64_t) sums;
    VEC(uint64_t) touched; /* a bit for each stack */
    VEC(uint64_t) words;   /* a bit for each word of `touched` */
    size_t additions;
};

/* Makes room for stacks below `stack_count`. */
bool accumulator_fit(struct accumulator *accumulator, size_t stack_count, struct status *st);

/* The value is above 0, and the caller has checked the sum. */
static inline void accumulator_add(struct accumulator *accumulator, uint32_t stack, int64_t value) {
    accumulator->sums.at[stack] += value;
    accumulator->touched.at[stack / 64] |= UINT64_C(1) << stack % 64;
    accumulator->words.at[stack / 4096] |= UINT64_C(1) << stack / 64 % 64;
    accumulator->additions++;
}

/* Leaves the accumulator empty, also on failure. */
bool accumulator_drain(struct accumulator *accumulator, struct entries *out, struct status *st);

void accumulator_release(struct accumulator *accumulator);
#endif
