/* Sizes and durations as people write them. Each is false for other text, and on overflow. */
#ifndef CODEC_QUANTITY_H
#define CODEC_QUANTITY_H
#include "pkg/base/str.h"

/* A decimal number, which may have a fraction, times `unit`, rounded down. No sign. */
bool quantity_scaled(struct str text, int64_t unit, int64_t *out);

/* Bytes: 4096, 512MiB or 512Mi (powers of 1024), 1.5GB or 1.5G (powers of 1000). */
bool quantity_size(struct str text, int64_t *out);

/* Nanoseconds: 0, or a run of terms in ns, us, ms, s, m, h, d, w and y, such as 1h30m. */
bool quantity_duration(struct str text, int64_t *out);

struct quantity_text {
    char text[32];
};

/* Both are exact, in the largest unit that allows it, and are read back by the above. */
struct quantity_text quantity_of_size(int64_t bytes);
struct quantity_text quantity_of_duration(int64_t duration); /* in no unit above days */
#endif
