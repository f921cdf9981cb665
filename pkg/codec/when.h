/* Times as people and Pyroscope's clients write them, in `from`, `until` and their flags. */
#ifndef CODEC_WHEN_H
#define CODEC_WHEN_H
#include "pkg/base/status.h"
#include "pkg/base/str.h"

/* Gives Unix nanoseconds, held within the range of an int64_t.
 *
 *     empty, now                `now`
 *     now-1h, now+5m, -1h30m    from `now`, in ms, s, m, h, d, w, M or mon (30 d), y (365 d)
 *     20240131                  that day's midnight, UTC, if it is a date after 1900
 *     13, 16 or 19 digits       Unix milliseconds, microseconds or nanoseconds
 *     other digits, 170000.25   Unix seconds
 *     2024-01-31T12:00:00Z      RFC 3339, or its date alone; UTC if it names no zone
 *
 * A unit may be spelled out, as in "minutes". Spaces, `_` and `,` are passed over, except in RFC
 * 3339. Anything else is STATUS_INVALID_ARGUMENT. */
bool when_parse(struct str text, int64_t now, int64_t *out, struct status *st);

struct when_text {
    char text[40];
};

/* Unix nanoseconds as 2024-01-31T12:00:00Z, and as 2024-01-31T12:00:00.250Z. */
struct when_text when_format(int64_t time);
struct when_text when_format_ms(int64_t time);
struct when_text when_format_http(int64_t time); /* Wed, 31 Jan 2024 12:00:00 GMT */

/* Arithmetic that stops at the ends of the range. */
static inline int64_t when_add(int64_t time, int64_t offset) {
    int64_t sum;
    if (__builtin_add_overflow(time, offset, &sum))
        return offset < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

static inline int64_t when_scale(int64_t count, int64_t unit) {
    int64_t product;
    if (__builtin_mul_overflow(count, unit, &product))
        return (count < 0) != (unit < 0) ? INT64_MIN : INT64_MAX;
    return product;
}
#endif
