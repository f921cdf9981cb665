/* How much each instance's profiles count in a sum. Weights are whole numbers, so a weighted sum is
 * exact however it is split up, and is divided by `unit` only once it is whole. */
#ifndef MODEL_WEIGHTS_H
#define MODEL_WEIGHTS_H
#include "pkg/base/vec.h"
#include "pkg/model/instance.h"
#include "pkg/model/time_range.h"

struct weight {
    struct hash128 instance;
    int64_t each;        /* of its profiles within the weights' `range` */
    int64_t time, extra; /* its profiles of this time, in the range or not, get `extra` too */
};

struct weights {           /* {0} may be released */
    VEC_OF(struct weight); /* in the order of weights_sort; none is negative */
    struct time_range range;
    int64_t unit; /* the weight that stands for 1 */
};

void weights_sort(struct weights *weights);

/* NULL if it has none of that instance. */
const struct weight *weights_find(const struct weights *weights, const struct hash128 *instance);

/* The weight of a series' instance; all zeros if it has none. */
struct weight weights_of(const struct weights *weights, struct str tenant, struct labels labels);

/* The weight of that instance's profile of that time. */
static inline int64_t weight_at(const struct weights *weights, const struct weight *weight,
                                int64_t time) {
    return (time_range_has(weights->range, time) ? weight->each : 0) +
           (time == weight->time ? weight->extra : 0);
}

/* Rounds weighted values to whole units, one after the other. What one loses the next gains, so the
 * sum of any run of them is off by less than 1, however many are small. */
struct rounder {
    uint64_t unit, carry;
};

static inline struct rounder weights_rounder(const struct weights *weights) {
    return (struct rounder){(uint64_t)weights->unit, (uint64_t)weights->unit / 2};
}

static inline int64_t rounder_next(struct rounder *rounder, int64_t value) {
    if (!value)
        return 0;
    uint64_t sum = rounder->carry + (uint64_t)value;
    rounder->carry = sum % rounder->unit;
    return (int64_t)(sum / rounder->unit);
}

/* For sending them to another process, without the unit. Bad bytes are STATUS_INVALID_ARGUMENT.
 * Release them either way. */
void weights_encode(const struct weights *weights, struct buf *out);
bool weights_decode(struct weights *weights, struct str bytes, struct status *st);
#endif
