/* What every reader does to the profile that it builds. */
#ifndef FORMAT_COMMON_READER_H
#define FORMAT_COMMON_READER_H
#include "pkg/format/format.h"

/* A new profile in `out`, whose first and default sample type is this one. */
struct profile *reader_begin(struct format_result *out, struct str type, struct str unit,
                             struct status *st);

bool reader_period(struct profile *profile, struct str type, struct str unit, int64_t period,
                   struct status *st);

/* A label of the whole profile. An empty value adds none. */
bool reader_label(struct profile *profile, const char *name, struct str value, struct status *st);

/* A location that has only a name. */
static inline bool reader_frame(struct profile *profile, struct str name, uint32_t *location,
                                struct status *st) {
    return profile_add_frame(profile, &(struct profile_frame){.name = name}, location, st);
}

/* As profile_add_frame, but an anonymous function is named by its place. `column` counts from 1, or
 * is 0. */
bool reader_placed_frame(struct profile *profile, struct profile_frame frame, int64_t column,
                         uint32_t *location, struct status *st);

/* Adds `values`, which has one for each type, to those of a sample. False if a sum overflows. */
bool reader_add_values(struct profile *profile, size_t sample, const int64_t *values);

/* Sets the times from nanoseconds, neither negative, on a clock that the format does not name. */
void reader_set_clock(struct profile *profile, int64_t start, int64_t end);

/* Rounds to the nearest integer. False if that is 2^62 or more from zero, so that the difference
 * of two results always fits. */
bool reader_round(long double value, int64_t *out);

/* The name that the options give to this process, or else `name`. */
struct str reader_process_name(const struct format_options *options, uint64_t pid, struct str name);
#endif
