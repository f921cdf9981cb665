/* What findings and the gate know of how samples come about. */
#ifndef ANALYSIS_SAMPLES_H
#define ANALYSIS_SAMPLES_H
#include "pkg/base/str.h"

/* On a busy machine, Go's signals to preempt and to sample arrive together. Up to a quarter of the
 * samples then end in this frame, and their time is that of the function that it interrupted. */
static inline bool is_interruption(struct str name) {
    return str_is(name, "runtime.asyncPreempt");
}
#endif
