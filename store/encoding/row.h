/* What one series got from one profile, in a head or in a block. */
#ifndef STORE_ENCODING_ROW_H
#define STORE_ENCODING_ROW_H
#include "pkg/model/time_range.h"
#include "store/encoding/column.h"
#include "store/encoding/spans.h"

struct row {
    int64_t time, duration; /* nanoseconds; neither is negative */
    struct column column;
    uint32_t series;
    uint32_t span_size; /* in bytes, of the spans that follow the column: see spans.h */
};

/* Appends the column and the spans, and sets what the row says of them, except where they are. */
bool row_write(const struct entries *entries, struct span_samples *spans, struct buf *out,
               struct row *row, struct status *st);

/* All but the bytes and their place, as varints: series, time less the previous row's (zigzag),
 * duration, entries, total, size of the column, size of the spans. */
void row_encode(const struct row *row, int64_t previous_time, struct buf *out);
bool row_decode(struct cursor *in, size_t series_count, int64_t previous_time, struct row *row);
#endif
