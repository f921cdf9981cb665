/* What the kernel grants this process, and what it holds of that. Nothing here allocates or fails:
 * a bound that cannot be read does not bind. Any thread. */
#ifndef BASE_MACHINE_H
#define BASE_MACHINE_H
#include <stddef.h>

/* By the affinity and the cgroup's quota. */
unsigned machine_cores(void);

/* The least of the physical memory, the cgroup's limits and `ulimit -d`. */
size_t machine_memory(void);

struct resident {    /* in bytes; 0 without /proc */
    size_t all, own; /* `own` leaves out mapped files, such as code */
};

struct resident machine_resident(void);
#endif
