/* How one feature of a level grows within the lives of one instance. */
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H
#include "querier/analysis/sheet.h"

#define GROWTH_SHORTEST_LIFE (9 * CLOCK_MINUTE)

enum { GROWTH_END_PARTS = 8 }; /* an end's level is the mean over this fraction of the life */

struct growth {
    uint32_t member;
    struct time_range times;   /* of the life */
    double first_level, level; /* at its two ends */
    bool has_filled;           /* it grew steadily, but no longer does */

    /* All are 0 unless it still grows at the end, and by more than the load explains. */
    double strength;     /* the square of the slope over its standard error */
    double slope, error; /* in an hour */
    int64_t since;
    bool never_falls; /* it hardly ever falls, as a level that follows the load would */
};

struct growths {
    VEC_OF(struct growth);
};

/* Appends one for each life that is long enough to tell.  */
bool growth_measure(const struct sheet *sheet, const struct curve *curve, uint32_t member,
                    struct growths *out, struct status *st);

/* The standard error of a slope in that member, over the whole's level; 0 if its life is too short.
 */
double growth_error(const struct sheet *sheet, const float *values, uint32_t member);
#endif
