/* The memory of work that can be refused: a query. It is stopped at four fifths of the limit, which
 * keeps room for writes. */
#ifndef BASE_MEM_CLAIM_H
#define BASE_MEM_CLAIM_H
#include <stdatomic.h>

struct mem_claim { /* {0} is ready */
    atomic_ptrdiff_t
        held;             /* what its threads allocated, less what they freed, whoever's that was */
    atomic_ptrdiff_t cap; /* on `held`; 0 is none */
    atomic_bool refused;  /* it has met a limit */
};

/* The claim is the calling thread's, or NULL, and pool_for hands it on. Returns the previous one.
 */
struct mem_claim *mem_set_claim(struct mem_claim *claim);
struct mem_claim *mem_claim(void);
#endif
