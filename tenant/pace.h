/* A rate with a burst. Whatever is asked for is given while anything is left, and may leave a debt.
 * So no request is too large ever to pass, and the rate holds over time. One thread at a time. */
#ifndef TENANT_PACE_H
#define TENANT_PACE_H
#include "pkg/base/clock.h"

struct pace {
    int64_t rate; /* a second, above 0 */
    int64_t burst;
};

struct spending { /* {0} is none */
    double spent; /* and not yet earned again */
    int64_t as_of;
};

/* Brings it up to `now`, and gives the seconds until anything is left: 0 or less if that is now. */
static inline double pace_wait(struct spending *spending, struct pace pace, int64_t now) {
    if (now > spending->as_of) {
        double earned = (double)pace.rate * (double)(now - spending->as_of) / CLOCK_SECOND;
        spending->spent = spending->spent > earned ? spending->spent - earned : 0;
        spending->as_of = now;
    }
    return (spending->spent - (double)pace.burst) / (double)pace.rate;
}
#endif
