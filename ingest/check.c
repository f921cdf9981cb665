#include "ingest/check.h"

#include <inttypes.h>

#include "ingest/names.h"
#include "ingest/spend.h"
#include "pkg/base/clock.h"
#include "pkg/codec/when.h"
#include "pkg/format/pprof/pprof.h"

#define MOST_AHEAD (10 * CLOCK_MINUTE)

/* A call that was inlined is a frame too. */
static uint64_t count_frames(const struct profile *profile, const struct sample *sample) {
    uint64_t frames = 0;
    for (uint32_t i = 0; i < sample->depth; i++) {
        uint32_t lines =
            profile->locations.at[profile->frames.at[sample->first_frame + i]].line_count;
        frames += lines ? lines : 1;
    }
    return frames;
}

static bool check_frames(const struct profile *profile, size_t limit, struct status *st) {
    uint64_t most_lines = 1;
    for (size_t i = 0; i < profile->locations.len; i++)
        if (profile->locations.at[i].line_count > most_lines)
            most_lines = profile->locations.at[i].line_count;
    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        uint64_t frames = sample->depth * most_lines > limit ? count_frames(profile, sample) : 0;
        if (frames > limit)
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "a stack has %" PRIu64
                               " frames, more than the %zu that --max-frames allows",
                               frames, limit);
    }
    return true;
}

bool check_sizes(struct prepared *item, struct status *st) {
    const struct ingest_limits *limits = &item->ingester->limits;
    const struct profile *profile = item->profile;
    item->refusal = INGEST_OVER_LIMIT;
    size_t samples = profile->samples.len + profile->dropped_samples;
    if (limits->samples && samples > limits->samples)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the profile has %zu samples, more than the %zu that --max-samples "
                           "allows",
                           samples, limits->samples);
    if (!spend_on_stacks(item, st))
        return false;
    return !limits->frames || check_frames(profile, limits->frames, st);
}

static bool check_age(const struct prepared *item, int64_t time, struct status *st) {
    struct store_horizon horizon = store_horizon(item->ingester->store, item->tenant);
    if (time >= horizon.time)
        return true;
    if (horizon.is_tenants)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the profile's time, %s, is before %s, the oldest that tenant \"%.*s\" "
                           "keeps by its limit retention",
                           when_format(time).text, when_format(horizon.time).text,
                           (int)item->tenant.len, item->tenant.ptr);
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "the profile's time, %s, is before %s, the oldest that --retention keeps",
                       when_format(time).text, when_format(horizon.time).text);
}

bool check_times(struct prepared *item, struct status *st) {
    const struct profile *profile = item->profile;
    int64_t first = profile->offsets.len ? INT64_MAX : profile->time;
    int64_t last = profile->offsets.len ? INT64_MIN : profile->time;
    item->refusal = INGEST_BAD_TIME;
    for (size_t i = 0; i < profile->offsets.len; i++) {
        int64_t time;
        if (__builtin_add_overflow(profile->time, profile->offsets.at[i], &time) || time < 0)
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the time of sample %zu is not between 1970 and 2262", i + 1);
        first = time < first ? time : first;
        last = time > last ? time : last;
    }
    if (item->ingester->for_files)
        return true;
    int64_t now = clock_unix();
    if (last > now + MOST_AHEAD)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the profile's time, %s, is more than 10 minutes ahead of the server's, "
                           "%s",
                           when_format(last).text, when_format(now).text);
    return check_age(item, first, st);
}

/* Two types that are alike would be one series with two values at one time. */
static bool check_distinct(const struct profile *profile, struct status *st) {
    struct strtab seen = {0};
    struct buf key = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->types.len; i++) {
        uint32_t id;
        key.len = 0;
        buf_str(&key, profile_str(profile, profile->types.at[i].type));
        buf_byte(&key, ':');
        buf_str(&key, profile_str(profile, profile->types.at[i].unit));
        ok = buf_ok(&key, st) && strtab_intern(&seen, buf_view(&key), &id, st);
        if (ok && id != i)
            ok = status_fail(st, STATUS_INVALID_ARGUMENT, "sample type \"%.*s\" occurs twice",
                             STR_ARG(seen.at[id]));
    }
    strtab_release(&seen);
    buf_release(&key);
    return ok;
}

bool check_types(struct prepared *item, const struct format *format, struct status *st) {
    struct profile *profile = item->profile;
    item->refusal = INGEST_MALFORMED;
    /* A client that pushes pprof chooses its own profile types, so a `-` is refused and not
     * respelled, as in Pyroscope. */
    bool pushed_pprof = format == &format_pprof && !item->ingester->for_files;
    for (size_t i = 0; pushed_pprof && i < profile->types.len; i++) {
        struct str name = profile_str(profile, profile->types.at[i].type);
        if (str_contains(name, STR("-")))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "sample type \"%.*s\" has a \"-\", which a profile type cannot hold",
                               STR_ARG(name));
    }
    if (!ingest_spell_types(format, profile, st))
        return false;
    return profile->types.len < 2 || check_distinct(profile, st);
}
