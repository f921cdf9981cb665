/* The memory of work that can be refused: a query. It is stopped at four fifths of the limit, which
 * keeps room for writes. */
#ifndef BASE_MEM_CLAIM_H
#define BASE_MEM_CLAIM_H
#include <stdatomic.h>

struct mem_claim { /* {0} is ready */
    /* What its threads allocated, less what they freed, even if someone else had allocated that. */
    atomic_ptrdiff_t held;
    atomic_ptrdiff_t cap; /* on `held`; 0 is none */
    atomic_bool refused;  /* it has met a limit */
};

/* Sets the calling thread's claim, which may be NULL, and returns the previous one. pool_for hands
 * the claim on to its helpers. */
struct mem_claim *mem_set_claim(struct mem_claim *claim);
struct mem_claim *mem_claim(void);
#endif
