/* Turns the events of a recording into profiles, one for each measure.
 *
 * - A recording is a run of chunks. Each has its own classes and constants, so nothing that refers
 *   to those outlives its chunk; the builders and the settings do.
 * - The events of a chunk are gone over twice: first for what gives samples their worth, and then
 *   for the samples.
 * - A builder owns its profile until `finish` hands it to the result. */
#include "pkg/format/jfr/jfr.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/jfr/builder.h"

#define DEFAULT_PERIOD (10 * CLOCK_MILLISECOND)

enum { MAX_TYPES = 2 };

/* One profile each, in the order in which they make a good default. */
enum measure {
    CPU,
    COUNTED, /* async-profiler's events that are no time, such as cache misses */
    WALL,
    ALLOC_SAMPLE,
    IN_TLAB,
    OUTSIDE_TLAB,
    MALLOC,
    LIVE,
    MUTEX,
    BLOCK,
    MEASURES
};

static const struct measure_names {
    const char *name;
    struct {
        const char *type, *unit;
    } period, types[MAX_TYPES];
} measures[MEASURES] = {
    [CPU] = {"process_cpu", {"cpu", "nanoseconds"}, {{"cpu", "nanoseconds"}}},
    [COUNTED] = {"jfr", {"", ""}, {{"samples", "count"}}},
    [WALL] = {"wall", {"wall", "nanoseconds"}, {{"wall", "nanoseconds"}}},
    [ALLOC_SAMPLE] = {"memory",
                      {"space", "bytes"},
                      {{"alloc_sample_objects", "count"}, {"alloc_sample_bytes", "bytes"}}},
    [IN_TLAB] = {"memory",
                 {"space", "bytes"},
                 {{"alloc_in_new_tlab_objects", "count"}, {"alloc_in_new_tlab_bytes", "bytes"}}},
    [OUTSIDE_TLAB] = {"memory",
                      {"space", "bytes"},
                      {{"alloc_outside_tlab_objects", "count"},
                       {"alloc_outside_tlab_bytes", "bytes"}}},
    [MALLOC] = {"memory", {"", ""}, {{"malloc_objects", "count"}, {"malloc_bytes", "bytes"}}},
    [LIVE] = {"memory", {"objects", "count"}, {{"live", "count"}}},
    [MUTEX] = {"mutex", {"mutex", "count"}, {{"contentions", "count"}, {"delay", "nanoseconds"}}},
    [BLOCK] = {"block", {"block", "count"}, {{"contentions", "count"}, {"delay", "nanoseconds"}}},
};

struct reader {
    int64_t given_period; /* or 0 */
    struct jfr_snapshot snapshot;
    struct jfr_settings settings;
    struct jfr_builder builders[MEASURES]; /* they own their profiles until the end */
    struct jfr_chunk chunk;
    int64_t cpu_time_period; /* the least of the chunk's jdk.CPUTimeSample events; 0 with none */
    int64_t overruled;       /* a stated period that is not the given one */
    bool guessed;            /* a sample had no period, given or stated */
    struct buf text;         /* scratch */
    int64_t start, end;
};

enum pass { SURVEY, SAMPLES, PASSES };

struct event_kind {
    const char *class;
    bool (*read[PASSES])(struct reader *r, const struct event_kind *kind,
                         const struct jfr_record *event, struct status *st);
    enum measure measure;
    enum jfr_role weight;
};

/* Unless it is there already. */
static bool start_profile(struct reader *r, enum measure measure, struct status *st) {
    if (r->builders[measure].profile)
        return true;
    const struct measure_names *names = &measures[measure];
    struct profile *p = profile_new(st);
    r->builders[measure] =
        (struct jfr_builder){.profile = p, .snapshot = &r->snapshot, .settings = &r->settings};
    if (!p || !vec_push(&p->mappings, ((struct mapping){.flags = MAPPING_HAS_FUNCTIONS}), st) ||
        !profile_add_string(p, str_from(names->name), &p->name, st) ||
        !reader_period(p, str_from(names->period.type), str_from(names->period.unit), 0, st))
        return false;
    for (size_t i = 0; i < MAX_TYPES && names->types[i].type; i++) {
        if (!profile_add_type(p, str_from(names->types[i].type), str_from(names->types[i].unit),
                              st))
            return false;
        p->default_type = p->types.at[i].type;
    }
    return true;
}

static bool add(struct reader *r, enum measure measure, const struct jfr_record *event,
                const int64_t *values, struct status *st) {
    return start_profile(r, measure, st) &&
           jfr_builder_add(&r->builders[measure], &r->chunk, event, values, st);
}

/* Adds `count` samples of CPU or wall time. The profile's own period is the first that it meets. */
static bool add_time(struct reader *r, enum measure measure, const struct jfr_record *event,
                     uint64_t count, int64_t period, struct status *st) {
    int64_t time;
    if (__builtin_mul_overflow(count, period, &time))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the time of a sample overflows");
    if (!add(r, measure, event, &time, st))
        return false;
    struct profile *profile = r->builders[measure].profile;
    profile->period = profile->period ? profile->period : period;
    return true;
}

static bool read_weighted(struct reader *r, const struct event_kind *kind,
                          const struct jfr_record *event, struct status *st) {
    int64_t values[MAX_TYPES] = {1};
    if (kind->weight != JFR_OTHER)
        values[1] = (int64_t)jfr_number(&r->chunk, event->at[kind->weight], 0);
    return add(r, kind->measure, event, values, st);
}

static bool read_wait(struct reader *r, const struct event_kind *kind,
                      const struct jfr_record *event, struct status *st) {
    int64_t values[MAX_TYPES] = {1};
    return jfr_nanoseconds(&r->chunk, event->at[kind->weight], &values[1], st) &&
           add(r, kind->measure, event, values, st);
}

/* Empty if the event has none. It lasts until the next call. */
static bool state_of(struct reader *r, const struct jfr_record *event, struct str *out,
                     struct status *st) {
    struct jfr_record state;
    uint64_t constant;
    *out = STR("");
    if (!jfr_constant(&r->chunk, event->at[JFR_STATE], &constant) ||
        !jfr_constant_read(&r->chunk, constant, &state))
        return true;
    return jfr_text_or_empty(&r->chunk, state.at[JFR_NAME], &r->text, out, st);
}

static int64_t period_of(struct reader *r, const struct jfr_record *event) {
    int64_t ticks = (int64_t)jfr_number(&r->chunk, event->at[JFR_START_TIME], 0);
    int64_t stated = jfr_settings_period(&r->settings, ticks);
    if (r->given_period) {
        r->overruled = stated && stated != r->given_period ? stated : r->overruled;
        return r->given_period;
    }
    r->guessed |= !stated;
    return stated ? stated : DEFAULT_PERIOD;
}

/* Such samples come from a second sampler, to which a given rate does not refer. */
static bool has_wall_beside_cpu(const struct reader *r) {
    return r->settings.has_wall && !r->settings.wall_mode;
}

/* In wall mode nothing else measures CPU time, so a thread that is awake stands for that too. */
static bool add_wall(struct reader *r, const struct jfr_record *event, uint64_t count, bool awake,
                     struct status *st) {
    int64_t period =
        has_wall_beside_cpu(r) ? jfr_settings_wall_period(&r->settings) : period_of(r, event);
    return add_time(r, WALL, event, count, period, st) &&
           (!r->settings.wall_mode || !awake || add_time(r, CPU, event, count, period, st));
}

/* async-profiler may write wall samples as these too. Its CPU samples then have STATE_DEFAULT. */
static bool read_execution(struct reader *r, const struct event_kind *kind,
                           const struct jfr_record *event, struct status *st) {
    struct str state;
    if (!state_of(r, event, &state, st))
        return false;
    bool awake = state.len && !str_is(state, "STATE_SLEEPING");
    if (r->settings.wall_mode || (has_wall_beside_cpu(r) && !str_is(state, "STATE_DEFAULT")))
        return add_wall(r, event, 1, awake, st);
    if (!awake || r->cpu_time_period) /* jdk.CPUTimeSample measures the same time, and better */
        return true;
    if (r->settings.is_async && !r->settings.counts_time)
        return add(r, COUNTED, event, &(int64_t){1}, st);
    return add_time(r, kind->measure, event, 1, period_of(r, event), st);
}

static bool read_wall_clock(struct reader *r, const struct event_kind *kind,
                            const struct jfr_record *event, struct status *st) {
    struct str state;
    return state_of(r, event, &state, st) &&
           add_wall(r, event, jfr_number(&r->chunk, event->at[kind->weight], 1),
                    str_is(state, "STATE_RUNNABLE"), st);
}

static bool survey_cpu_time(struct reader *r, const struct event_kind *kind,
                            const struct jfr_record *event, struct status *st) {
    int64_t period;
    if (!jfr_nanoseconds(&r->chunk, event->at[kind->weight], &period, st))
        return false;
    if (period > 0 && (!r->cpu_time_period || period < r->cpu_time_period))
        r->cpu_time_period = period;
    return true;
}

/* Each has its own period, which grows when its timer fired late. */
static bool read_cpu_time(struct reader *r, const struct event_kind *kind,
                          const struct jfr_record *event, struct status *st) {
    int64_t period;
    return jfr_nanoseconds(&r->chunk, event->at[kind->weight], &period, st) &&
           (period <= 0 || add_time(r, kind->measure, event, 1, period, st));
}

/* The time was spent, though nothing tells where. */
static bool read_lost_cpu_time(struct reader *r, const struct event_kind *kind,
                               const struct jfr_record *event, struct status *st) {
    uint64_t count = jfr_number(&r->chunk, event->at[kind->weight], 0);
    return !r->cpu_time_period || add_time(r, kind->measure, event, count, r->cpu_time_period, st);
}

static bool survey_setting(struct reader *r, const struct event_kind *kind,
                           const struct jfr_record *event, struct status *st) {
    (void)kind;
    return jfr_settings_add(&r->settings, &r->chunk, event, st);
}

static const struct event_kind event_kinds[] = {
    {"jdk.ExecutionSample", {NULL, read_execution}, CPU, JFR_OTHER},
    {"jdk.CPUTimeSample", {survey_cpu_time, read_cpu_time}, CPU, JFR_SAMPLING_PERIOD},
    {"jdk.CPUTimeSamplesLost", {NULL, read_lost_cpu_time}, CPU, JFR_LOST_SAMPLES},
    {"profiler.WallClockSample", {NULL, read_wall_clock}, WALL, JFR_SAMPLES},
    {"jdk.ObjectAllocationSample", {NULL, read_weighted}, ALLOC_SAMPLE, JFR_WEIGHT},
    {"jdk.ObjectAllocationInNewTLAB", {NULL, read_weighted}, IN_TLAB, JFR_TLAB_SIZE},
    {"jdk.ObjectAllocationOutsideTLAB", {NULL, read_weighted}, OUTSIDE_TLAB, JFR_ALLOCATION_SIZE},
    {"profiler.Malloc", {NULL, read_weighted}, MALLOC, JFR_SIZE},
    {"profiler.LiveObject", {NULL, read_weighted}, LIVE, JFR_OTHER},
    {"jdk.JavaMonitorEnter", {NULL, read_wait}, MUTEX, JFR_DURATION},
    {"jdk.ThreadPark", {NULL, read_wait}, BLOCK, JFR_DURATION},
    {.class = "jdk.ActiveSetting", .read = {survey_setting, NULL}},
};

/* `kinds` has the row of each class, or NULL. */
static bool read_pass(struct reader *r, const struct event_kind *const *kinds, enum pass pass,
                      struct status *st) {
    struct jfr_chunk *chunk = &r->chunk;
    for (struct cursor c = chunk->events, body; c.left;) {
        size_t offset = chunk->bytes.len - c.left;
        struct jfr_record event;
        uint64_t type;
        uint32_t class;
        if (!jfr_event(&c, &type, &body))
            return status_fail(st, STATUS_INVALID_ARGUMENT,
                               "the event at offset %zu has an impossible size", offset);
        const struct event_kind *kind =
            numtab_find(&chunk->metadata.ids, type, &class) ? kinds[class] : NULL;
        if (!kind || !kind->read[pass])
            continue;
        if (!jfr_record_read(chunk, class, &body, &event))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "the %s at offset %zu is malformed",
                               kind->class, offset);
        if (!kind->read[pass](r, kind, &event, st) || !jfr_chunk_check_work(chunk, st))
            return false;
    }
    return true;
}

static bool read_events(struct reader *r, const struct event_kind *const *kinds,
                        struct status *st) {
    r->cpu_time_period = 0;
    jfr_settings_begin_chunk(&r->settings);
    if (!read_pass(r, kinds, SURVEY, st))
        return false;
    jfr_settings_end_chunk(&r->settings);
    /* A sampler that ran and took no sample has measured zero. With the JDK's recorder, the Java
     * SDK records no settings, so only the rate that it sends shows that the sampler ran. */
    bool samples_cpu =
        r->settings.any ? jfr_settings_sample_cpu(&r->settings) : r->given_period != 0;
    if ((samples_cpu && !start_profile(r, CPU, st)) ||
        (jfr_settings_sample_wall(&r->settings) && !start_profile(r, WALL, st)))
        return false;
    return read_pass(r, kinds, SAMPLES, st);
}

static void extend_time(struct reader *r) {
    int64_t start = r->chunk.start, end;
    if (start <= 0 || r->chunk.duration < 0 ||
        __builtin_add_overflow(start, r->chunk.duration, &end))
        return;
    r->start = r->start && r->start < start ? r->start : start;
    r->end = r->end > end ? r->end : end;
}

static bool read_chunk(struct reader *r, struct cursor *recording, struct status *st) {
    const struct jfr_metadata *metadata = &r->chunk.metadata;
    const struct event_kind **kinds = NULL;
    if (jfr_chunk_read(recording, &r->chunk, st))
        kinds = mem_array(metadata->classes.len, sizeof *kinds, st);
    for (size_t i = 0; kinds && i < metadata->classes.len; i++)
        for (size_t k = 0; k < COUNT_OF(event_kinds); k++)
            if (str_is(metadata->classes.at[i].name, event_kinds[k].class))
                kinds[i] = &event_kinds[k];
    bool ok = kinds && read_events(r, kinds, st);
    extend_time(r);
    mem_free(kinds);
    for (size_t i = 0; i < MEASURES; i++)
        jfr_builder_end_chunk(&r->builders[i]);
    jfr_chunk_release(&r->chunk);
    r->chunk = (struct jfr_chunk){0};
    return ok;
}

static void write_notes(const struct reader *r, struct buf *notes) {
    uint64_t frames = 0;
    for (size_t i = 0; i < MEASURES; i++)
        frames += r->builders[i].skipped_frames;
    if (frames)
        buf_printf(notes, "skipped frames whose method is unknown: %" PRIu64 "\n", frames);
    if (r->overruled)
        buf_printf(notes, "a sample counts as %g ms at the given rate; the recording states %g\n",
                   (double)r->given_period / CLOCK_MILLISECOND,
                   (double)r->overruled / CLOCK_MILLISECOND);
    if (r->guessed)
        buf_text(notes, "the recording states no period, so a sample counts as 10 ms\n");
}

static bool hand_over(struct reader *r, struct jfr_builder *builder, struct profile_list *list,
                      struct status *st) {
    struct profile *profile = builder->profile;
    profile->time = r->start;
    profile->duration = r->end - r->start;
    if (!reader_label(profile, "jfr_event", buf_view(&r->settings.event), st) ||
        !vec_push(list, profile, st))
        return false;
    builder->profile = NULL;
    return true;
}

static bool finish(struct reader *r, struct format_result *out, struct status *st) {
    bool any = false;
    for (size_t i = 0; i < MEASURES; i++)
        any |= r->builders[i].profile != NULL;
    if (!any) {
        buf_text(&out->notes,
                 "the recording has no event of CPU time, wall time, allocation or locking\n");
        if (!start_profile(r, CPU, st))
            return false;
    }
    write_notes(r, &out->notes);
    /* Those with samples go first, as the first is the default. */
    for (size_t i = 0; i < MEASURES; i++) {
        struct jfr_builder *builder = &r->builders[i];
        if (builder->profile && builder->profile->samples.len &&
            !hand_over(r, builder, &out->profiles, st))
            return false;
    }
    for (size_t i = 0; i < MEASURES; i++)
        if (r->builders[i].profile && !hand_over(r, &r->builders[i], &out->profiles, st))
            return false;
    return buf_ok(&out->notes, st);
}

bool jfr_read(struct str recording, struct str labels, int64_t period, struct format_result *out,
              struct status *st) {
    struct reader r = {.given_period = period};
    struct cursor c = cursor_over(recording);
    out->format = &format_jfr;
    bool ok = jfr_snapshot_read(labels, &r.snapshot, st);
    for (size_t number = 1; ok && (number == 1 || c.left); number++)
        ok = read_chunk(&r, &c, st) || status_wrap(st, "JFR chunk %zu", number);
    if (ok)
        ok = finish(&r, out, st);
    for (size_t i = 0; i < MEASURES; i++) {
        profile_free(r.builders[i].profile);
        jfr_builder_release(&r.builders[i]);
    }
    jfr_snapshot_release(&r.snapshot);
    jfr_settings_release(&r.settings);
    buf_release(&r.text);
    return ok;
}

static bool detect(struct str bytes) {
    return str_has_prefix(bytes, JFR_MAGIC);
}

static bool read_file(struct str bytes, const struct format_options *options,
                      struct format_result *out, struct status *st) {
    return jfr_read(bytes, STR(""), options->sample_period, out, st);
}

const struct format format_jfr = {.name = "jfr", .detect = detect, .read = read_file};
