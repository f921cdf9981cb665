#include "pkg/format/common/heap.h"

#include <math.h>

#include "pkg/format/common/reader.h"
#include "pkg/format/common/scale.h"
#include "pkg/format/common/text.h"

static bool take_pair(struct str *s, uint64_t *objects, uint64_t *bytes) {
    return text_take_count(s, objects) && text_take(s, STR(":")) && text_take_count(s, bytes);
}

bool heap_take_counts(struct str *s, struct heap_counts *out) {
    return take_pair(s, &out->at[HEAP_INUSE_OBJECTS], &out->at[HEAP_INUSE_SPACE]) &&
           text_take(s, STR("[")) &&
           take_pair(s, &out->at[HEAP_ALLOC_OBJECTS], &out->at[HEAP_ALLOC_SPACE]) &&
           text_take(s, STR("]"));
}

bool heap_parse_header(struct str line, struct heap_header *out) {
    struct str rate;
    *out = (struct heap_header){0};
    if (!text_take(&line, STR("heap profile:")) || !heap_take_counts(&line, &out->total) ||
        !text_take(&line, STR("@")))
        return false;
    if (str_cut(text_trim_start(line), '/', &out->kind, &rate) &&
        (!text_take_count(&rate, &out->rate) || rate.len))
        return false;
    if (str_is(out->kind, "heap")) /* this kind states twice the mean */
        out->rate /= 2;
    return true;
}

struct profile *heap_begin(struct format_result *out, size_t first, uint64_t rate,
                           struct status *st) {
    static const char *const types[HEAP_COLUMNS][2] = {
        {"alloc_objects", "count"},
        {"alloc_space", "bytes"},
        {"inuse_objects", "count"},
        {"inuse_space", "bytes"},
    };
    struct profile *profile = profile_list_add(&out->profiles, st);
    if (!profile || !reader_period(profile, STR("space"), STR("bytes"), (int64_t)rate, st))
        return NULL;
    for (size_t i = first; i < HEAP_COLUMNS; i++)
        if (!profile_add_type(profile, str_from(types[i][0]), str_from(types[i][1]), st))
            return NULL;
    return profile;
}

/* Sampling is a Poisson process, so an object of S bytes is seen with a chance of 1 - e^(-S/rate).
 * expm1 would be closer, but would not give the other tools' last digit. */
static double factor_of(uint64_t objects, uint64_t bytes, uint64_t rate) {
    if (rate <= 1)
        return 1;
    if (!objects || !bytes)
        return 0;
    double size = (double)bytes / (double)objects;
    return 1 / (1 - exp(-size / (double)rate));
}

void heap_estimate(const struct heap_counts *sampled, uint64_t rate, double out[HEAP_COLUMNS]) {
    for (size_t i = 0; i < HEAP_COLUMNS; i += 2) {
        double factor = factor_of(sampled->at[i], sampled->at[i + 1], rate);
        out[i] = (double)sampled->at[i] * factor;
        out[i + 1] = (double)sampled->at[i + 1] * factor;
    }
}

bool heap_estimate_whole(const struct heap_counts *sampled, uint64_t rate,
                         int64_t out[HEAP_COLUMNS], struct status *st) {
    double estimates[HEAP_COLUMNS];
    heap_estimate(sampled, rate, estimates);
    for (size_t i = 0; i < HEAP_COLUMNS; i++) {
        if (estimates[i] >= 0x1p63)
            return scale_too_large(st);
        out[i] = rate <= 1 ? (int64_t)sampled->at[i] : (int64_t)estimates[i];
    }
    return true;
}
