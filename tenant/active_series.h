/* The series that a tenant has lately pushed to, each as a hash. One thread at a time. */
#ifndef TENANT_ACTIVE_SERIES_H
#define TENANT_ACTIVE_SERIES_H
#include "pkg/base/clock.h"
#include "pkg/base/intern.h"

/* A series is active for between one and two of these after its last profile. */
#define ACTIVE_SERIES_PERIOD (10 * CLOCK_MINUTE)

struct active_series { /* {0} is empty */
    struct numtab current, previous;
    size_t in_both;
    int64_t began; /* the current period */
};

static inline size_t active_series_count(const struct active_series *active) {
    return active->current.len + active->previous.len - active->in_both;
}

void active_series_expire(struct active_series *active, int64_t now);
size_t active_series_count_new(const struct active_series *active, const struct numtab *series);

/* New ones are left out once there are `most`. */
bool active_series_add(struct active_series *active, const struct numtab *series, size_t most,
                       struct status *st);

void active_series_release(struct active_series *active);
#endif
