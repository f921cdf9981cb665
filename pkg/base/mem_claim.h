/* The memory of one piece of work, and how near the limit that work may go. */
#ifndef BASE_MEM_CLAIM_H
#define BASE_MEM_CLAIM_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum mem_use {
    MEM_FOR_QUERY, /* is stopped at four fifths of the limit, which keeps room for writes */
    MEM_FOR_WRITE,
    MEM_FOR_ALL, /* work that others wait for: it may take what is set aside */
};

struct mem_budget { /* what several pieces of work hold together; {0} is ready */
    atomic_ptrdiff_t held, peak;
};

/* What one piece of work has taken of a budget, like a customer's tab. When the work ends, its
 * owner subtracts `held` from the budget's. */
struct mem_tab {
    struct mem_budget *budget;
    ptrdiff_t cap; /* on the budget's `held`; 0 is none */
    atomic_ptrdiff_t held;
    atomic_bool is_over;     /* the cap has refused it */
    atomic_bool was_crowded; /* when it did, it would have fitted alone */
};

struct mem_claim { /* {0} is ready */
    /* What its threads allocated, less what they freed, even if someone else had allocated that. */
    atomic_ptrdiff_t held;
    atomic_ptrdiff_t cap; /* on `held`; 0 is none */
    atomic_bool refused;  /* it has met a limit */
    atomic_bool outgrown; /* when it did, it wanted so much that it can hardly fit even alone */
    enum mem_use use;
    atomic_ptrdiff_t *together; /* if not NULL, the sum of `held` over the claims of one owner */
    struct mem_tab *tab;        /* may be NULL; its cap sets neither of the flags above */
};

/* Sets the calling thread's claim, which may be NULL, and returns the previous one. pool_for hands
 * the claim on to its helpers. */
struct mem_claim *mem_set_claim(struct mem_claim *claim);
struct mem_claim *mem_claim(void);

/* Corrects the calling thread's tab, if it has one, for memory that changes its owner. */
void mem_adjust_tab(ptrdiff_t change);

/* Sets `bytes` aside for one claim, the heir, so that it can always get them. Large work must leave
 * free what the heir has not yet taken of them, and a further sixteenth of the limit for small
 * work. Work is large once its owner holds 1/24 of the limit or, without a claim, if one block has
 * half of that. A query that holds under 1/64 of the limit may use half of that sixteenth.
 *
 * There is one heir, which must last as long as the process. With NULL nothing is set aside. */
void mem_set_aside(const struct mem_claim *heir, size_t bytes);

/* How much large work can count on when it runs alone; SIZE_MAX without a limit. */
size_t mem_room(void);

/* The part of that which one piece of work may fill, so that others go on beside it. */
size_t mem_room_for_one(void);
#endif
