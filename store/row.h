/* What one series got from one profile, in a head or in a block. */
#ifndef STORE_ROW_H
#define STORE_ROW_H
#include "pkg/base/clock.h"
#include "store/column.h"
#include "store/spans.h"

struct row {
    int64_t time, duration; /* nanoseconds; neither is negative */
    struct column column;
    uint32_t series;
    uint32_t span_size; /* of the bytes of spans.h that follow the column */
};

/* Appends the column and the spans, and sets what the row says of them, except where they are. */
bool row_write(const struct entries *entries, struct span_samples *spans, struct buf *out,
               struct row *row, struct status *st);

/* All but the bytes and their place, as varints: series, time less the previous row's (zigzag),
 * duration, entries, total, size of the column, size of the spans. */
void row_encode(const struct row *row, int64_t previous_time, struct buf *out);
bool row_decode(struct cursor *in, size_t series_count, int64_t previous_time, struct row *row);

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

/* A block's bytes, rows and samples are fewer, so that sums over blocks cannot overflow. */
#define BLOCK_MAX_COUNT (INT64_C(1) << 50)

/* Of everything stored. A reader refuses a higher one. */
enum { STORE_FORMAT_VERSION = 1 };

static inline bool version_is_known(uint64_t version, struct status *st) {
    return version <= STORE_FORMAT_VERSION ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "it has format version %llu, and this fornax reads up to version %d; use a "
                       "newer release",
                       (unsigned long long)version, STORE_FORMAT_VERSION);
}
#endif
