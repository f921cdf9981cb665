/* When the profiles of one file were recorded, and moving them to another time. */
#ifndef MODEL_TIMELINE_H
#define MODEL_TIMELINE_H
#include "pkg/model/profile.h"

struct timeline {
    int64_t start, end; /* nanoseconds; `end` is that of a duration, or the last sample's time */
};

struct timeline timeline_of(const struct profile_list *profiles);

/* Both move all the profiles alike, whatever their clock, which is Unix time afterwards. */
void timeline_start_at(struct profile_list *profiles, int64_t start);

/* A profile whose samples are not timed is stored at its start, and may claim to have lasted for
 * hours. It is put at most 30 s before `end`, so that a query of the last minutes finds it. */
void timeline_end_at(struct profile_list *profiles, int64_t end);
#endif
