/* Tells long work to stop: a deadline, and a flag that any thread may raise. */
#ifndef BASE_CANCEL_H
#define BASE_CANCEL_H
#include <stdatomic.h>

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
#endif
