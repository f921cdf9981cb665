/* Turns the events of a recording into profiles, one for each measure.
 *
 * - A recording is a run of chunks. Each has its own classes and constants, so nothing that refers
 *   to those outlives its chunk; the builders and the settings do.
 * - Events are read in the order of the file, and a setting applies to the events after it.
 * - A builder owns its profile until `finish` hands it to the result. */
#include "pkg/format/jfr/jfr.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/jfr/builder.h"

enum { DEFAULT_SAMPLE_RATE = 100, MAX_TYPES = 2 };

/* One profile each, in the order in which they make a good default. */
enum measure {
    CPU,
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
    int64_t period;
    struct jfr_snapshot snapshot;
    struct jfr_builder builders[MEASURES]; /* they own their profiles until the end */
    struct jfr_chunk chunk;
    struct buf event;          /* async-profiler's setting of that name, as last seen */
    struct buf stated_period;  /* the JDK's setting for its execution samples */
    struct buf text;           /* scratch */
    uint64_t ticks_per_second; /* of a chunk with lock events, if they are not nanoseconds */
    int64_t start, end;
};

struct event_kind {
    const char *class;
    bool (*read)(struct reader *r, const struct event_kind *kind, const struct jfr_record *event,
                 struct status *st);
    enum measure measure;
    enum jfr_role weight;
};

static bool start_profile(struct reader *r, enum measure measure, struct status *st) {
    const struct measure_names *names = &measures[measure];
    struct profile *p = profile_new(st);
    r->builders[measure] = (struct jfr_builder){.profile = p, .snapshot = &r->snapshot};
    if (!p || !vec_push(&p->mappings, ((struct mapping){.flags = MAPPING_HAS_FUNCTIONS}), st) ||
        !profile_add_string(p, str_from(names->name), &p->name, st) ||
        !profile_add_string(p, str_from(names->period.type), &p->period_type.type, st) ||
        !profile_add_string(p, str_from(names->period.unit), &p->period_type.unit, st))
        return false;
    for (size_t i = 0; i < MAX_TYPES && names->types[i].type; i++) {
        if (!profile_add_type(p, str_from(names->types[i].type), str_from(names->types[i].unit),
                              st))
            return false;
        p->default_type = p->types.at[i].type;
    }
    p->period = measure == CPU || measure == WALL ? r->period : 0;
    return true;
}

static bool add(struct reader *r, enum measure measure, const struct jfr_record *event,
                const int64_t *values, struct status *st) {
    if (!r->builders[measure].profile && !start_profile(r, measure, st))
        return false;
    return jfr_builder_add(&r->builders[measure], &r->chunk, event, values, st);
}

static bool read_weighted(struct reader *r, const struct event_kind *kind,
                          const struct jfr_record *event, struct status *st) {
    int64_t values[MAX_TYPES] = {1};
    if (kind->weight != JFR_OTHER)
        values[1] = (int64_t)jfr_number(&r->chunk, event->at[kind->weight], 0);
    if (kind->weight == JFR_DURATION && r->chunk.ticks_per_second != CLOCK_SECOND)
        r->ticks_per_second = r->chunk.ticks_per_second;
    return add(r, kind->measure, event, values, st);
}

/* Empty if the field has none. It lasts until the next call. */
static bool text_of(struct reader *r, struct jfr_value value, struct str *out, struct status *st) {
    r->text.len = 0;
    *out = jfr_text(&r->chunk, value, &r->text) ? buf_view(&r->text) : STR("");
    return buf_ok(&r->text, st);
}

static bool state_of(struct reader *r, const struct jfr_record *event, struct str *out,
                     struct status *st) {
    struct jfr_record state;
    uint64_t constant;
    *out = STR("");
    if (!jfr_constant(&r->chunk, event->at[JFR_STATE], &constant) ||
        !jfr_constant_read(&r->chunk, constant, &state))
        return true;
    return text_of(r, state.at[JFR_NAME], out, st);
}

static bool in_wall_mode(const struct reader *r) {
    return str_is(buf_view(&r->event), "wall");
}

static bool read_execution(struct reader *r, const struct event_kind *kind,
                           const struct jfr_record *event, struct status *st) {
    struct str state;
    if (!state_of(r, event, &state, st))
        return false;
    if (state.len && !str_is(state, "STATE_SLEEPING") &&
        !add(r, kind->measure, event, &r->period, st))
        return false;
    return !in_wall_mode(r) || add(r, WALL, event, &r->period, st);
}

static bool read_wall_clock(struct reader *r, const struct event_kind *kind,
                            const struct jfr_record *event, struct status *st) {
    struct str state;
    int64_t time;
    if (__builtin_mul_overflow(jfr_number(&r->chunk, event->at[kind->weight], 1), r->period, &time))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the time of a wall sample overflows");
    if (!state_of(r, event, &state, st) || !add(r, kind->measure, event, &time, st))
        return false;
    if (in_wall_mode(r) && str_is(state, "STATE_RUNNABLE"))
        return add(r, CPU, event, &time, st);
    return true;
}

static bool is_class(const struct jfr_metadata *metadata, uint64_t id, const char *name) {
    uint32_t class;
    return numtab_find(&metadata->ids, id, &class) &&
           str_is(metadata->classes.at[class].name, name);
}

static bool read_setting(struct reader *r, const struct event_kind *kind,
                         const struct jfr_record *event, struct status *st) {
    (void)kind;
    struct str name, value;
    struct buf *setting;
    if (!text_of(r, event->at[JFR_NAME], &name, st))
        return false;
    if (str_is(name, "event"))
        setting = &r->event;
    else if (str_is(name, "period") &&
             is_class(&r->chunk.metadata, jfr_number(&r->chunk, event->at[JFR_ID], 0),
                      "jdk.ExecutionSample"))
        setting = &r->stated_period;
    else
        return true;
    if (!text_of(r, event->at[JFR_VALUE], &value, st))
        return false;
    setting->len = 0;
    buf_str(setting, value);
    return buf_ok(setting, st);
}

static const struct event_kind event_kinds[] = {
    {"jdk.ExecutionSample", read_execution, CPU, JFR_OTHER},
    {"profiler.WallClockSample", read_wall_clock, WALL, JFR_SAMPLES},
    {"jdk.ObjectAllocationSample", read_weighted, ALLOC_SAMPLE, JFR_WEIGHT},
    {"jdk.ObjectAllocationInNewTLAB", read_weighted, IN_TLAB, JFR_TLAB_SIZE},
    {"jdk.ObjectAllocationOutsideTLAB", read_weighted, OUTSIDE_TLAB, JFR_ALLOCATION_SIZE},
    {"profiler.Malloc", read_weighted, MALLOC, JFR_SIZE},
    {"profiler.LiveObject", read_weighted, LIVE, JFR_OTHER},
    {"jdk.JavaMonitorEnter", read_weighted, MUTEX, JFR_DURATION},
    {"jdk.ThreadPark", read_weighted, BLOCK, JFR_DURATION},
    {.class = "jdk.ActiveSetting", .read = read_setting},
};

/* `kinds` has the row of each class, or NULL. */
static bool read_events(struct reader *r, const struct event_kind *const *kinds,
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
        if (!numtab_find(&chunk->metadata.ids, type, &class) || !kinds[class])
            continue;
        if (!jfr_record_read(chunk, class, &body, &event))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "the %s at offset %zu is malformed",
                               kinds[class]->class, offset);
        if (!kinds[class]->read(r, kinds[class], &event, st) || !jfr_chunk_check_work(chunk, st))
            return false;
    }
    return true;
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
    uint64_t events = 0, frames = 0;
    for (size_t i = 0; i < MEASURES; i++) {
        events += r->builders[i].profile ? r->builders[i].profile->dropped_samples : 0;
        frames += r->builders[i].skipped_frames;
    }
    if (events)
        buf_printf(notes, "skipped events that have no stack trace: %" PRIu64 "\n", events);
    if (frames)
        buf_printf(notes, "skipped frames whose method is unknown: %" PRIu64 "\n", frames);
    if (r->ticks_per_second)
        buf_printf(notes, "lock delays are in the recording's ticks, %" PRIu64 " to a second\n",
                   r->ticks_per_second);
    struct str number, unit;
    int64_t stated;
    if (str_cut(buf_view(&r->stated_period), ' ', &number, &unit) && str_is(unit, "ms") &&
        str_to_i64(number, &stated) && stated != r->period / CLOCK_MILLISECOND)
        buf_printf(notes,
                   "a CPU sample counts as %g ms, but they were taken every %" PRId64 " ms\n",
                   (double)r->period / CLOCK_MILLISECOND, stated);
}

static bool hand_over(struct reader *r, struct jfr_builder *builder, struct profile_list *list,
                      struct status *st) {
    struct profile *profile = builder->profile;
    profile->time = r->start;
    profile->duration = r->end - r->start;
    if (!reader_label(profile, "jfr_event", buf_view(&r->event), st) ||
        !vec_push(list, profile, st))
        return false;
    builder->profile = NULL;
    return true;
}

static bool finish(struct reader *r, struct format_result *out, struct status *st) {
    bool any = false;
    for (size_t i = 0; i < MEASURES; i++)
        any |= r->builders[i].profile != NULL;
    if (!any && !start_profile(r, CPU, st))
        return false;
    write_notes(r, &out->notes);
    for (size_t i = 0; i < MEASURES; i++)
        if (r->builders[i].profile && !hand_over(r, &r->builders[i], &out->profiles, st))
            return false;
    return buf_ok(&out->notes, st);
}

bool jfr_read(struct str recording, struct str labels, int64_t period, struct format_result *out,
              struct status *st) {
    struct reader r = {.period = period};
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
    buf_release(&r.event);
    buf_release(&r.stated_period);
    buf_release(&r.text);
    return ok;
}

static bool detect(struct str bytes) {
    return str_has_prefix(bytes, JFR_MAGIC);
}

static bool read_file(struct str bytes, const struct format_options *options,
                      struct format_result *out, struct status *st) {
    uint64_t rate = options->sample_rate ? options->sample_rate : DEFAULT_SAMPLE_RATE;
    return jfr_read(bytes, STR(""), (int64_t)((uint64_t)CLOCK_SECOND / rate), out, st);
}

const struct format format_jfr = {.name = "jfr", .detect = detect, .read = read_file};
