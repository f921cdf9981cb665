/* Who sent the profiles of one service and type, and when: its instances, and a cell for each step
 * of time in an instance's life. It depends on labels, times and totals alone, and not on how they
 * lie in slices. */
#ifndef ANALYSIS_ROSTER_H
#define ANALYSIS_ROSTER_H
#include "querier/engine/read.h"

enum { ROSTER_MOST_STEPS = 128 };

struct member {           /* an instance, or in a pooled roster several */
    struct labels labels; /* but for those that came from samples */
    struct hash128 key;
    struct time_range times;
    int64_t interval; /* the usual time between its profiles */
    uint32_t cohorts; /* two bits for each: its enum standing */
    uint32_t first_step, first_cell, cell_count;
};

struct cell {
    uint32_t member, step;
    uint32_t profiles;       /* 0 if it was silent */
    bool is_off_beat;        /* its profiles did not keep their rhythm, as after a restart */
    struct time_range times; /* of its profiles */
    double seconds;          /* that they cover */
    double total;
};

struct roster { /* {0} is empty */
    VEC(struct member) members;
    VEC(struct cell) cells; /* by member, then step */
    int64_t cuts[ROSTER_MOST_STEPS];
    uint32_t step_count;
    int64_t width;           /* of a step; the last of a day may be shorter */
    struct time_range times; /* of all profiles */
    int64_t interval;        /* the median of the instances' */
    struct arena arena;
};

/* For a selection of one tenant, service and type. Members ascend by their labels. Release it
 * either way. */
bool roster_take(const struct reader *reader, const struct selection *selection, bool is_level,
                 struct roster *out, struct status *st);
void roster_release(struct roster *roster);

/* Appends empty cells for the times of that member. */
bool roster_add_cells(struct roster *roster, uint32_t id, struct status *st);

static inline struct time_cuts roster_cuts(const struct roster *roster) {
    return (struct time_cuts){roster->cuts, roster->step_count ? roster->step_count - 1 : 0};
}

/* The place among the cells; the step is one of the member's. */
static inline uint32_t member_cell(const struct member *member, uint32_t step) {
    return member->first_cell + step - member->first_step;
}

/* The seconds in which any instance was there. */
double roster_seconds(const struct roster *roster);
#endif
