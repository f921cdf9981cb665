/* The ways in which labels divide a service's instances into older and newer ones, as a version
 * does. Each may explain a change better than time. */
#ifndef ANALYSIS_COHORTS_H
#define ANALYSIS_COHORTS_H
#include "querier/analysis/roster.h"

enum { MOST_COHORTS = 12 };

/* One division into an older and a newer side. It borrows from the roster. If its label has no
 * name, the newer side is the instances that started later than the first ones. */
struct cohort {
    struct label label;  /* the first value of the newer side */
    struct str previous; /* the last value of the older side */
};

struct cohorts {
    struct cohort at[MOST_COHORTS];
    size_t len;
};

/* Also sets each member's `cohorts`. */
bool cohorts_find(struct roster *roster, struct cohorts *out, struct status *st);

/* An instance is NEW in a cohort if it has the cohort's value or a later one, OLD if it has the
 * previous value, and NEITHER if it has an earlier one.
 */
enum standing { OLD, NEW, NEITHER };

static inline enum standing member_standing(const struct member *member, size_t cohort) {
    return (enum standing)(member->cohorts >> 2 * cohort & 3);
}

/* Whether the label is one that users gave, and that can tell a service's instances apart. */
static inline bool label_is_of_instance(struct str name) {
    return !str_has_prefix(name, STR("__")) && !str_is(name, LABEL_SERVICE);
}
#endif
