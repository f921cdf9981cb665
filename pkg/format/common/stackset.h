/* The distinct stacks of a profile, numbered as they first appear, for formats that spell out a
 * stack each time. {0} is empty. */
#ifndef FORMAT_COMMON_STACKSET_H
#define FORMAT_COMMON_STACKSET_H
#include "pkg/model/profile.h"

struct stackset {
    VEC_OF(struct sample); /* with no labels */
    struct hashindex index;
};

/* `locations` are leaf first. A new stack is added to the frames of `profile`. */
bool stackset_intern(struct stackset *set, struct profile *profile, const uint32_t *locations,
                     size_t depth, uint32_t *id, struct status *st);
void stackset_release(struct stackset *set);
#endif
