/* malloc, with one count of the bytes in use.
 *
 * - Bytes are counted before malloc is called, and the count is then corrected to the block's
 *   usable size, which is also what mem_free takes off. So a block needs no header of ours.
 * - How much of the limit a thread may fill depends on its work: four fifths under a query's claim,
 *   all of it with the reserve, and otherwise all but the reserve. Large work also stops short of
 *   what is set aside.
 * - An allocation that would pass that ceiling asks the reclaimers and tries again. It is refused
 *   only when none of them frees anything.
 * - An allocation that fits takes no lock of ours, unless it is large enough for mem_spare.h. */
#include "pkg/base/mem.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pkg/base/machine.h"
#include "pkg/base/mem_claim.h"
#include "pkg/base/mem_spare.h"

enum {
    RESERVE_FRACTION = 32,  /* of the limit, as are the next four */
    GAP_FRACTION = 16,      /* that large work leaves to small work */
    SMALL_FRACTION = 24,    /* that small work holds at most */
    STANDING_FRACTION = 32, /* that an idle process is taken to hold */
    TINY_FRACTION = 64,     /* a query that holds less is not stopped by others' writes */
    CHECKS_PER_LIMIT = 64, /* a thread checks the resident size after each 1/64 that it allocates */
};

static atomic_size_t used, limit, set_aside;
static _Atomic(const struct mem_claim *) heir_of_set_aside;
static atomic_uint_fast64_t countdown;
static _Thread_local struct mem_claim *claim_here;
static _Thread_local size_t taken_since_check;
static _Thread_local bool may_use_reserve;

static pthread_mutex_t reclaimer_lock = PTHREAD_MUTEX_INITIALIZER;
/* The one that was asked longest ago comes first. */
static TAILQ_HEAD(reclaimers, mem_reclaimer) reclaimers = TAILQ_HEAD_INITIALIZER(reclaimers);

/* Asks each reclaimer at most once. What they free is not credited to the thread's claim. */
static size_t reclaim(size_t bytes) {
    struct mem_claim *claim = mem_set_claim(NULL);
    size_t freed = 0;
    pthread_mutex_lock(&reclaimer_lock);
    const struct mem_reclaimer *last = TAILQ_LAST(&reclaimers, reclaimers);
    for (struct mem_reclaimer *asked = NULL; asked != last && freed < bytes;) {
        asked = TAILQ_FIRST(&reclaimers);
        TAILQ_REMOVE(&reclaimers, asked, link);
        TAILQ_INSERT_TAIL(&reclaimers, asked, link);
        freed += asked->reclaim(asked->arg, bytes - freed);
    }
    pthread_mutex_unlock(&reclaimer_lock);
    mem_set_claim(claim);
    return freed;
}

static bool planted_failure(void) {
    uint_fast64_t left = atomic_load_explicit(&countdown, memory_order_relaxed);
    while (left && !atomic_compare_exchange_weak(&countdown, &left, left - 1))
        continue;
    return left == 1;
}

static bool refuse(size_t bytes) {
    if (claim_here) {
        size_t held = claim_here->held > 0 ? (size_t)claim_here->held : 0;
        claim_here->refused = true;
        if (bytes > mem_room_for_one() || held > mem_room_for_one() - bytes)
            claim_here->outgrown = true;
    }
    return false;
}

/* What is freed in the middle of malloc's heap stays resident, and is of no use to a block that
 * gets a mapping of its own. A cgroup counts both, and kills. Giving it back costs the next query
 * page faults, so that waits until it matters. `bytes` are counted, and not yet resident. */
static void keep_resident_within(size_t whole, size_t bytes) {
    taken_since_check += bytes;
    if (taken_since_check < whole / CHECKS_PER_LIMIT)
        return;
    taken_since_check = 0;
    size_t resident = machine_resident().own;
    if (resident + bytes > whole / 2 && resident + bytes > mem_used() + whole / 8) {
        mem_spare_release(SIZE_MAX);
        (void)malloc_trim(0);
    }
}

static bool within_cap(size_t bytes, struct status *st) {
    ptrdiff_t cap = claim_here ? claim_here->cap : 0;
    if (cap && claim_here->held > cap - (ptrdiff_t)bytes)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "out of memory: other queries are waiting for it");
    return true;
}

/* This and the next are not inlined, so that they cost nothing where no budget applies. */
__attribute__((noinline)) static bool within_tab(struct mem_tab *tab, size_t bytes,
                                                 struct status *st) {
    ptrdiff_t room = tab->cap - (ptrdiff_t)bytes;
    if (!tab->cap || tab->budget->held <= room)
        return true;
    tab->is_over = true;
    if (tab->held <= room)
        tab->was_crowded = true;
    return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory: its budget is used up");
}

__attribute__((noinline)) static void add_to_tab(struct mem_tab *tab, ptrdiff_t change) {
    struct mem_budget *budget = tab->budget;
    atomic_fetch_add_explicit(&tab->held, change, memory_order_relaxed);
    ptrdiff_t held =
        change + atomic_fetch_add_explicit(&budget->held, change, memory_order_relaxed);
    ptrdiff_t peak = atomic_load_explicit(&budget->peak, memory_order_relaxed);
    while (held > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, held))
        continue;
}

void mem_adjust_tab(ptrdiff_t change) {
    if (claim_here && claim_here->tab)
        add_to_tab(claim_here->tab, change);
}

static bool is_query_here(void) {
    return claim_here && claim_here->use == MEM_FOR_QUERY;
}

/* Whether the calling thread's work counts as large, as mem_set_aside describes, once it has
 * `bytes` more. `block` is the whole size of the block that they are for. */
static bool is_large(size_t whole, size_t bytes, size_t block) {
    size_t small = whole / SMALL_FRACTION;
    if (!claim_here)
        return !may_use_reserve && block > small / 2;
    ptrdiff_t held = claim_here->together ? *claim_here->together : claim_here->held;
    return claim_here->use != MEM_FOR_ALL && (bytes > small || held > (ptrdiff_t)(small - bytes));
}

static size_t less(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

static size_t ceiling_here(size_t whole, size_t bytes, size_t block) {
    size_t unreserved = whole - whole / RESERVE_FRACTION;
    size_t ceiling = is_query_here() ? whole / 5 * 4 : may_use_reserve ? whole : unreserved;
    const struct mem_claim *heir = heir_of_set_aside;
    if (heir && is_query_here() &&
        claim_here->held + (ptrdiff_t)bytes < (ptrdiff_t)(whole / TINY_FRACTION))
        return unreserved - whole / GAP_FRACTION / 2;
    if (!heir || !is_large(whole, bytes, block))
        return ceiling;
    ptrdiff_t taken = heir->held;
    size_t lower =
        less(unreserved - whole / GAP_FRACTION, less(set_aside, taken > 0 ? (size_t)taken : 0));
    return lower < ceiling ? lower : ceiling;
}

/* Checks and counts in one step, or threads that race would take the reserve between them. */
static bool count_within(size_t ceiling, size_t bytes, struct status *st) {
    for (size_t now = mem_used();; now = mem_used()) {
        if (bytes <= ceiling && now <= ceiling - bytes) {
            if (atomic_compare_exchange_weak(&used, &now, now + bytes))
                return true;
        } else if (bytes > ceiling || !reclaim(now - (ceiling - bytes))) {
            return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                               "out of memory: %zu more bytes are needed, with %zu MiB in use of "
                               "the %zu MiB that --memory-limit allows%s",
                               bytes, now >> 20, ceiling >> 20,
                               is_query_here() ? " for queries" : "");
        }
    }
}

static void add_to_claim(ptrdiff_t change) {
    if (!claim_here)
        return;
    atomic_fetch_add_explicit(&claim_here->held, change, memory_order_relaxed);
    if (claim_here->together)
        atomic_fetch_add_explicit(claim_here->together, change, memory_order_relaxed);
    if (claim_here->tab)
        add_to_tab(claim_here->tab, change);
}

static void account(ptrdiff_t change) {
    atomic_fetch_add_explicit(&used, (size_t)change, memory_order_relaxed);
    add_to_claim(change);
}

static bool charge(size_t bytes, size_t block, struct status *st) {
    if (planted_failure())
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory");
    if (claim_here && claim_here->tab && !within_tab(claim_here->tab, bytes, st))
        return false;
    size_t whole = mem_limit();
    if (!whole) {
        account((ptrdiff_t)bytes);
        return true;
    }
    if (!within_cap(bytes, st) || !count_within(ceiling_here(whole, bytes, block), bytes, st))
        return refuse(bytes);
    add_to_claim((ptrdiff_t)bytes);
    keep_resident_within(whole, bytes);
    return true;
}

bool mem_charge(size_t bytes, struct status *st) {
    return charge(bytes, bytes, st);
}

void mem_discharge(size_t bytes) {
    account(-(ptrdiff_t)bytes);
}

static bool multiply(size_t count, size_t size, size_t *bytes, struct status *st) {
    if (__builtin_mul_overflow(count, size, bytes) || *bytes > PTRDIFF_MAX)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "%zu items of %zu bytes are too many",
                           count, size);
    if (!*bytes)
        *bytes = 1;
    return true;
}

/* Large arrays are filled at once and read at random, which huge pages make a third faster. The
 * range is widened to whole pages, since realloc cannot move a mapping that advice has split. */
static void prefer_huge_pages(char *p, size_t size) {
    size_t before = (uintptr_t)p % (size_t)getpagesize();
    (void)madvise(p - before, before + size, MADV_HUGEPAGE);
}

/* Corrects the count to the size that malloc gave. So far it holds `replaced`, the size of the
 * block that `p` replaces, and `growth`, which was charged beforehand. */
static void *record(void *p, size_t replaced, size_t growth, struct status *st) {
    if (!p) {
        mem_discharge(growth);
        status_set(st, STATUS_RESOURCE_EXHAUSTED, "out of memory: the system refused %zu bytes",
                   replaced + growth);
        (void)refuse(growth);
        return NULL;
    }
    size_t size = malloc_usable_size(p);
    if (size >= MEM_LARGE)
        prefer_huge_pages(p, size);
    account((ptrdiff_t)size - (ptrdiff_t)(replaced + growth));
    return p;
}

void *mem_array(size_t count, size_t size, struct status *st) {
    size_t bytes;
    if (!multiply(count, size, &bytes, st) || !mem_charge(bytes, st))
        return NULL;
    void *spare = bytes >= MEM_LARGE ? mem_spare_take(bytes) : NULL;
    return record(spare ? memset(spare, 0, bytes) : calloc(1, bytes), 0, bytes, st);
}

void *mem_array_raw(size_t count, size_t size, struct status *st) {
    return mem_resize(NULL, count, size, st);
}

void *mem_resize(void *old, size_t count, size_t size, struct status *st) {
    size_t bytes, had = old ? malloc_usable_size(old) : 0;
    if (!multiply(count, size, &bytes, st))
        return NULL;
    size_t growth = bytes > had ? bytes - had : 0;
    if (growth && !charge(growth, bytes, st))
        return NULL;
    void *spare = bytes >= MEM_LARGE && !old ? mem_spare_take(bytes) : NULL;
    if (bytes >= MEM_LARGE && old)
        mem_spare_release(growth); /* so that spares do not raise the peak */
    return record(spare ? spare : realloc(old, bytes), had, growth, st);
}

char *mem_strdup(const char *text, struct status *st) {
    size_t size = strlen(text) + 1;
    char *copy = mem_array_raw(size, 1, st);
    return copy ? memcpy(copy, text, size) : NULL;
}

void mem_free(void *p) {
    if (!p)
        return;
    size_t size = malloc_usable_size(p);
    account(-(ptrdiff_t)size);
    if (size >= MEM_LARGE)
        mem_spare_put(p);
    else
        free(p);
}

void mem_set_limit(size_t bytes) {
    atomic_store(&limit, bytes);
}

size_t mem_limit(void) {
    return atomic_load_explicit(&limit, memory_order_relaxed);
}

size_t mem_used(void) {
    return atomic_load_explicit(&used, memory_order_relaxed);
}

bool mem_use_reserve(bool allowed) {
    bool previous = may_use_reserve;
    may_use_reserve = allowed;
    return previous;
}

struct mem_claim *mem_set_claim(struct mem_claim *claim) {
    struct mem_claim *previous = claim_here;
    claim_here = claim;
    return previous;
}

struct mem_claim *mem_claim(void) {
    return claim_here;
}

void mem_set_aside(const struct mem_claim *heir, size_t bytes) {
    set_aside = bytes;
    heir_of_set_aside = heir;
}

size_t mem_room(void) {
    size_t whole = mem_limit();
    if (!whole)
        return SIZE_MAX;
    return whole - whole / RESERVE_FRACTION - whole / GAP_FRACTION - whole / STANDING_FRACTION;
}

size_t mem_room_for_one(void) {
    return mem_room() - mem_limit() / GAP_FRACTION;
}

void mem_add_reclaimer(struct mem_reclaimer *reclaimer) {
    pthread_mutex_lock(&reclaimer_lock);
    TAILQ_INSERT_TAIL(&reclaimers, reclaimer, link);
    pthread_mutex_unlock(&reclaimer_lock);
}

void mem_remove_reclaimer(struct mem_reclaimer *reclaimer) {
    pthread_mutex_lock(&reclaimer_lock);
    TAILQ_REMOVE(&reclaimers, reclaimer, link);
    pthread_mutex_unlock(&reclaimer_lock);
}

uint64_t mem_fail_nth(uint64_t n) {
    return atomic_exchange(&countdown, n);
}
