/* Profiles that Pyroscope's sampling has reduced to their total. */
#ifndef MODEL_SAMPLED_H
#define MODEL_SAMPLED_H
#include "pkg/model/selector.h"

/* They have no stacks, so they count only where the selector speaks of them. */
static inline bool sampled_leave_out(struct selector *selector, struct status *st) {
    for (size_t i = 0; i < selector->len; i++)
        if (str_is(selector->at[i].name, LABEL_SAMPLED))
            return true;
    struct matcher matcher = {STR(LABEL_SAMPLED), STR("true"), MATCH_NOT_EQUAL, NULL};
    return vec_push(selector, matcher, st);
}
#endif
