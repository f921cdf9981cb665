/* Ranges of Unix nanoseconds, and UTC days. */
#ifndef MODEL_TIME_RANGE_H
#define MODEL_TIME_RANGE_H
#include "pkg/base/buf.h"
#include "pkg/base/clock.h"
#include "pkg/base/cursor.h"

/* Both ends are included. */
struct time_range {
    int64_t min, max;
};

#define TIME_RANGE_EMPTY ((struct time_range){INT64_MAX, INT64_MIN})
#define TIME_RANGE_ALL ((struct time_range){INT64_MIN, INT64_MAX})

static inline void time_range_add(struct time_range *range, struct time_range more) {
    range->min = more.min < range->min ? more.min : range->min;
    range->max = more.max > range->max ? more.max : range->max;
}

static inline bool time_range_has(struct time_range range, int64_t time) {
    return range.min <= time && time <= range.max;
}

static inline bool time_range_equal(struct time_range a, struct time_range b) {
    return a.min == b.min && a.max == b.max;
}

static inline bool time_range_meets(struct time_range a, struct time_range b) {
    return a.min <= b.max && b.min <= a.max && a.min <= a.max && b.min <= b.max;
}

/* Empty if they do not meet. */
static inline struct time_range time_range_overlap(struct time_range a, struct time_range b) {
    return (struct time_range){a.min > b.min ? a.min : b.min, a.max < b.max ? a.max : b.max};
}

static inline void time_range_write(struct time_range range, struct buf *out) {
    buf_varints(out, (uint64_t)range.min, (uint64_t)range.max);
}

static inline bool time_range_read(struct cursor *in, struct time_range *range) {
    return cursor_size(in, &range->min) && cursor_size(in, &range->max) && range->min <= range->max;
}

static inline int64_t day_of(int64_t time) {
    return time / CLOCK_DAY;
}

static inline bool time_range_is_one_day(struct time_range range) {
    return day_of(range.min) == day_of(range.max);
}
#endif
