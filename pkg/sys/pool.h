/* Worker threads. Any thread may call anything here, except that pool_free runs alone. */
#ifndef SYS_POOL_H
#define SYS_POOL_H
#include <stdatomic.h>
#include <stddef.h>

#include "pkg/base/status.h"

struct pool;

/* Embedded in the caller's own struct, which must last until `run` is called. */
struct pool_task {
    void (*run)(struct pool_task *task);
    struct pool_task *next; /* the pool's */
};

/* One pool_for uses at most `cores` threads. Up to four times as many tasks run at once, so that a
 * small request does not wait for large ones to end. Threads start when they are first needed. */
struct pool *pool_new(unsigned cores, struct status *st);
unsigned pool_cores(const struct pool *pool); /* 1 for NULL */

/* The pool whose worker this thread is, or NULL. It is for code that is not passed a pool. */
struct pool *pool_current(void);

/* Tasks start in order of submission. Bounding the queue is the caller's job. */
void pool_submit(struct pool *pool, struct pool_task *task);

/* The same for a task of this pool that is about to return. It wakes no thread, as its own is next
 * to be free. */
void pool_submit_successor(struct pool *pool, struct pool_task *task);

/* Calls run(arg, i, lane, st) for each i below `count`, on this thread and on idle workers, and
 * waits. `lane` is below pool_cores(), and no two running calls share one, so it can index scratch
 * memory. A failure stops new calls, and the one with the lowest i is reported. May be nested.
 * With a NULL pool everything runs here. The caller's memory claim and current cancel apply to
 * every call, and that cancel ends the loop. */
bool pool_for(struct pool *pool, size_t count,
              bool (*run)(void *arg, size_t i, unsigned lane, struct status *st), void *arg,
              struct status *st);

/* The same on at most `lanes` threads, for work in which each one has a cost of its own. */
bool pool_for_lanes(struct pool *pool, unsigned lanes, size_t count,
                    bool (*run)(void *arg, size_t i, unsigned lane, struct status *st), void *arg,
                    struct status *st);

/* A limit on the threads that several tasks, such as one tenant's queries, have together. Their
 * owner counts the tasks in `used`, and the pool counts their helpers. While `used` is above
 * `most`, helpers leave their loop after the call in hand. */
struct pool_ration {
    atomic_uint most, used;
};

/* For the loops of the calling thread, until it is set to NULL. */
void pool_set_ration(struct pool_ration *ration);

/* Brackets a wait for a disk or the network, so that another task can run meanwhile. They nest,
 * and do nothing on a thread that is no worker. */
void pool_wait_begin(void);
void pool_wait_end(void);

/* Runs what is queued, then ends the threads. Accepts NULL. */
void pool_free(struct pool *pool);
#endif
