/* The counted heap. Everything that our own code allocates goes through here, so that it counts
 * against one limit, and running out is an error that a request survives. What a library allocates
 * is counted only if it is charged. Any thread. */
#ifndef BASE_MEM_H
#define BASE_MEM_H
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "pkg/base/status.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* All give NULL and STATUS_RESOURCE_EXHAUSTED on overflow, past the limit, or when the system has
 * no more. None gives NULL for a count of 0. Release with mem_free. */
void *mem_array(size_t count, size_t size, struct status *st);     /* zeroed */
void *mem_array_raw(size_t count, size_t size, struct status *st); /* not initialised */
/* As realloc; on failure `old` is untouched. */
void *mem_resize(void *old, size_t count, size_t size, struct status *st);
char *mem_strdup(const char *text, struct status *st);
void mem_free(void *p); /* accepts NULL */

#define mem_new(type, st) ((type *)mem_array(1, sizeof(type), (st)))

/* Counts memory that a library allocates for itself, or may, until it is discharged. */
bool mem_charge(size_t bytes, struct status *st);
void mem_discharge(size_t bytes);

void mem_set_limit(size_t bytes); /* 0, the default, is no limit */
size_t mem_limit(void);
size_t mem_used(void);

/* The last 1/32 of the limit is kept for telling clients that the rest is full. Sets whether the
 * calling thread may use it, which at first it may not, and returns what held before. */
bool mem_use_reserve(bool allowed);

/* Something that can give memory back, such as a cache. Before an allocation is refused, the
 * reclaimers are asked one after another until enough is freed. The next shortage starts with the
 * one that was asked longest ago. */
struct mem_reclaimer {
    /* Frees about `bytes`, and returns how many it freed. It runs on the allocating thread and must
     * not allocate, nor may anyone who holds a lock that it takes. */
    size_t (*reclaim)(void *arg, size_t bytes);
    void *arg;
    TAILQ_ENTRY(mem_reclaimer) link; /* private */
};

/* The caller owns the reclaimer, and keeps it in place until it is removed. Removal waits for a
 * call that is under way, so it must not be done under a lock that any `reclaim` takes. */
void mem_add_reclaimer(struct mem_reclaimer *reclaimer);
void mem_remove_reclaimer(struct mem_reclaimer *reclaimer);

/* For tests: the n-th allocation from now fails, once; 0 disarms. Returns how many were still to
 * go, so 0 says that the earlier one did fail. */
uint64_t mem_fail_nth(uint64_t n);
#endif
