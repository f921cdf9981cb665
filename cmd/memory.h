/* How the process takes memory from the system. Call memory_limit_apply and memory_favour_speed
 * before any thread starts. */
#ifndef CMD_MEMORY_H
#define CMD_MEMORY_H
#include <stdbool.h>
#include <stddef.h>

enum { MEMORY_LEAST_LIMIT = 64 << 20 };

/* Sets the heap's limit so that the process should stay within `bytes`, and returns those. 0 takes
 * the lesser of the cgroup's limit and the machine's memory. The gRPC core's buffers have their own
 * quota, and child processes have none. */
size_t memory_limit_apply(size_t bytes);

struct memory_watch {
    size_t limit; /* that holds */
    size_t seen;  /* at the last look */
};

/* Called now and then, gives the cgroup's limit if that is no longer the one that holds, or 0. */
size_t memory_limit_look(struct memory_watch *watch);

/* Has `bytes` hold instead, unless more is in use than the caches can make room for: a process
 * that is past its limit could not even answer a probe. */
bool memory_limit_change(struct memory_watch *watch, size_t bytes);

/* For a command that soon exits: memory is reused, and not given back. */
void memory_favour_speed(void);

/* After that, on a thread that is about to fill tens of megabytes: its heap grows in huge pages. */
void memory_prepare_thread(void);
#endif
