/* Tells long work to stop: a deadline, and a flag that any thread may raise. */
#ifndef BASE_CANCEL_H
#define BASE_CANCEL_H
#include <stdatomic.h>
#include <stddef.h>

#include "pkg/base/clock.h"
#include "pkg/base/status.h"

struct cancel { /* {0} never stops anything */
    atomic_bool raised;
    int64_t deadline; /* on clock_steady(); 0 is none */
};

static inline void cancel_raise(struct cancel *cancel) {
    atomic_store(&cancel->raised, true);
}

/* False once the work should stop. Accepts NULL. Reads the clock: call it about once a
 * millisecond, not once an item. */
static inline bool cancel_check(const struct cancel *cancel, struct status *st) {
    if (!cancel)
        return true;
    if (cancel->deadline && clock_steady() >= cancel->deadline)
        return status_fail(st, STATUS_DEADLINE_EXCEEDED, "the deadline passed");
    return !atomic_load_explicit(&cancel->raised, memory_order_relaxed) ||
           status_fail(st, STATUS_CANCELLED, "the request was cancelled");
}

/* For tight loops: checks on one `step` in 65,536. */
static inline bool cancel_poll(const struct cancel *cancel, uint64_t step, struct status *st) {
    return (step & 0xffff) != 0xffff || cancel_check(cancel, st);
}

/* A thread may have a current cancel, which reaches code that is not given one: reads of a bucket,
 * waits for other threads, and long loops. pool_for hands it on to its helpers.
 *
 * Only work that changes nothing may run under one, since it can fail at nearly any point. If it
 * was doing something for other threads too, such as filling a cache, it must leave that for them
 * to start again. */
struct cancel_thread {
    const struct cancel *current;
    size_t credit; /* for work, until the next check */
};
extern _Thread_local struct cancel_thread cancel_thread;

const struct cancel *cancel_set_current(const struct cancel *cancel); /* gives the one before */

static inline const struct cancel *cancel_current(void) {
    return cancel_thread.current;
}

static inline bool cancel_check_current(struct status *st) {
    return cancel_check(cancel_current(), st);
}

enum { CANCEL_STEP = 256, CANCEL_CREDIT = 1024 * CANCEL_STEP }; /* work is measured in bytes */
bool cancel_renew_credit(struct status *st);

/* Counts one item of work that handles about `bytes`, and checks the current cancel now and then.
 * `st` may be NULL in code that cannot report a failure at once; that must then call
 * cancel_check_current at its end. */
static inline bool cancel_step(size_t bytes, struct status *st) {
    if (cancel_thread.credit <= CANCEL_STEP + bytes)
        return cancel_renew_credit(st);
    cancel_thread.credit -= CANCEL_STEP + bytes;
    return true;
}

/* Has those checks call `pause` too, on this thread, until it is set to NULL. */
void cancel_set_pause(void (*pause)(void));

/* When a thread that would sleep until `latest` must wake to check the current cancel. */
int64_t cancel_next_look(int64_t latest);

/* pthread_cond_wait, which fails if the current cancel says to stop. It may return early. */
bool cancel_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, struct status *st);

/* vec_sort and vec_sort_with that heed the current cancel, for which they may need memory. A
 * failure leaves the same items in any order. */
bool cancel_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *),
                 struct status *st);
bool cancel_sort_with(void *items, size_t count, size_t size,
                      int (*compare)(const void *, const void *, void *arg), void *arg,
                      struct status *st);
#endif
