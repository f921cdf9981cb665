/* Cumulative profiles. Go counts allocations and contention from the start of the process, so only
 * the increase from one profile to the next may be added up. Any thread. */
#ifndef TOTALS_TOTALS_H
#define TOTALS_TOTALS_H
#include "pkg/model/profile.h"

enum { TOTALS_TYPES = 2 }; /* alloc_objects and alloc_space, or contentions and delay */

struct total {
    uint64_t stack; /* a digest of the stack and its labels, the same in every release */
    int64_t values[TOTALS_TYPES];
};

/* What one profile has counted. {0} is nothing. */
struct totals {
    VEC_OF(struct total); /* ascending by stack, and none of them zero */
    uint64_t program;     /* a digest of its executable, where that is loaded, and the period */
};

/* Whether it can be cumulative: it has both types of a pair and no negative value of them, and it
 * states neither a duration nor times of samples. */
bool totals_are_in(const struct profile *profile);

/* Whether it is a heap in which no sample has more in use than it has allocated. In a difference of
 * two heap profiles, some usually have. For contention there is no such sign. */
bool totals_are_evident(const struct profile *profile);

/* The other functions take only such a profile. Release `out` after a failure too. */
bool totals_of(const struct profile *profile, struct totals *out, struct status *st);

/* Whether one process could have had `earlier` and then `later`: no stack has fallen. */
bool totals_cover(const struct totals *later, const struct totals *earlier);

/* Raises each of `later` to at least its value in `earlier`, so that what was lost to rounding does
 * not count again. `later` must cover `earlier`. */
void totals_keep_highest(struct totals *later, const struct totals *earlier);

/* Leaves the increase since `earlier`, which the profile's totals must cover. Other sample types
 * stay as they are. */
bool totals_subtract(struct profile *profile, const struct totals *earlier, struct status *st);

/* Removes the cumulative sample types, which may leave none. */
void totals_remove(struct profile *profile);
#endif
