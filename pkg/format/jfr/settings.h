/* What a recording says about how it was sampled, in its jdk.ActiveSetting events. */
#ifndef FORMAT_JFR_SETTINGS_H
#define FORMAT_JFR_SETTINGS_H
#include "pkg/format/jfr/chunk.h"

struct jfr_period {
    int64_t since; /* ticks */
    int64_t nanoseconds;
};

struct jfr_settings { /* {0} states nothing */
    bool any;         /* the recording has had a setting of any kind */
    struct buf event; /* async-profiler's, as last seen */
    bool wall_mode;   /* that event is wall-clock time */
    bool has_wall;    /* wall-clock time is sampled at an interval of its own */
    uint64_t depth;   /* at which async-profiler cuts a stack, without a mark; 0 if unknown */
    bool is_async;    /* it is async-profiler's */
    bool counts_time; /* its event is one of time */

    /* Private. */
    bool enabled; /* a sampler of CPU time, at some time in this chunk */
    bool stated_in_chunk;
    int64_t interval, wall;         /* async-profiler's; 0 is its default */
    VEC(struct jfr_period) periods; /* the JDK's */
    struct buf text;
};

/* A chunk's settings may lie after its samples, so give them all between these two calls, before
 * any sample is valued. A chunk that has none goes on with those of the chunk before. */
void jfr_settings_begin_chunk(struct jfr_settings *settings);
bool jfr_settings_add(struct jfr_settings *settings, struct jfr_chunk *chunk,
                      const struct jfr_record *event, struct status *st);
void jfr_settings_end_chunk(struct jfr_settings *settings);

/* The nanoseconds between execution samples at a time, in ticks. 0 if they are not stated. */
int64_t jfr_settings_period(const struct jfr_settings *settings, int64_t ticks);

/* The same for wall-clock samples, if `has_wall`. */
int64_t jfr_settings_wall_period(const struct jfr_settings *settings);

/* Whether that time was being sampled in this chunk, so that no sample means none was spent. */
bool jfr_settings_sample_cpu(const struct jfr_settings *settings);
bool jfr_settings_sample_wall(const struct jfr_settings *settings);

void jfr_settings_release(struct jfr_settings *settings);
#endif
