/* The JDK states a `period` such as "20 ms" for jdk.ExecutionSample, in each chunk and again when
 * it changes. async-profiler states `event`, `jstackdepth`, and `interval` and `wall` in
 * nanoseconds, in the first chunk only. */
#include "pkg/format/jfr/settings.h"

#include "pkg/base/clock.h"

#define ASYNC_CPU_INTERVAL (10 * CLOCK_MILLISECOND)
#define ASYNC_WALL_INTERVAL (50 * CLOCK_MILLISECOND)

enum setting { EVENT, DEPTH, INTERVAL, WALL, PERIOD, IGNORED };

static bool is_about(const struct jfr_chunk *chunk, const struct jfr_record *event,
                     const char *name) {
    uint32_t class;
    return numtab_find(&chunk->metadata.ids, jfr_number(chunk, event->at[JFR_ID], 0), &class) &&
           str_is(chunk->metadata.classes.at[class].name, name);
}

static enum setting setting_named(struct str name, bool of_execution_sample) {
    static const char *const names[IGNORED] = {"event", "jstackdepth", "interval", "wall",
                                               "period"};
    for (enum setting setting = EVENT; setting < IGNORED; setting++)
        if (str_is(name, names[setting]) && (setting < INTERVAL || of_execution_sample))
            return setting;
    return IGNORED;
}

/* 0 for what is no length of time, such as "everyChunk". */
static int64_t parse_timespan(struct str text) {
    static const struct {
        const char *name;
        int64_t nanoseconds;
    } units[] = {{"ns", 1},           {"us", 1000},        {"ms", CLOCK_MILLISECOND},
                 {"s", CLOCK_SECOND}, {"m", CLOCK_MINUTE}, {"h", CLOCK_HOUR},
                 {"d", CLOCK_DAY}};
    int64_t count, nanoseconds;
    text = str_trim(text);
    if (!str_to_i64(str_take_run(&text, "0123456789", true), &count))
        return 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is(str_trim(text), units[i].name) &&
            !__builtin_mul_overflow(count, units[i].nanoseconds, &nanoseconds))
            return nanoseconds;
    return 0;
}

/* The JDK's sampler sleeps for whole milliseconds. */
static bool add_period(struct jfr_settings *s, struct str value, int64_t since, struct status *st) {
    int64_t asked = parse_timespan(value), whole = asked - asked % CLOCK_MILLISECOND;
    struct jfr_period period = {since, whole ? whole : CLOCK_MILLISECOND};
    return !asked || vec_push(&s->periods, period, st);
}

/* The interval of any other event, such as cache-misses or a method's name, is a count. */
static bool is_time(struct str event) {
    static const char *const events[] = {"",       "cpu",       "wall",      "itimer",
                                         "ctimer", "cpu-clock", "task-clock"};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (str_is(event, events[i]))
            return true;
    return false;
}

static bool set_event(struct jfr_settings *s, struct str value, struct status *st) {
    s->is_async = true;
    s->counts_time = is_time(value);
    s->wall_mode = str_is(value, "wall");
    s->event.len = 0;
    buf_str(&s->event, value);
    return buf_ok(&s->event, st);
}

static void set_number(struct jfr_settings *s, enum setting setting, struct str value) {
    int64_t number;
    if (!str_to_i64(value, &number) || number < 0)
        return;
    s->is_async = true;
    s->has_wall |= setting == WALL;
    if (setting == WALL)
        s->wall = number;
    else if (setting == INTERVAL)
        s->interval = number;
    else
        s->depth = (uint64_t)number;
}

/* Files are joined end to end, so a chunk with settings may be of another recorder altogether. */
static void forget_earlier_chunks(struct jfr_settings *s) {
    s->stated_in_chunk = s->counts_time = true;
    s->wall_mode = s->has_wall = s->is_async = false;
    s->interval = s->wall = 0;
    s->depth = s->periods.len = 0;
}

void jfr_settings_begin_chunk(struct jfr_settings *settings) {
    settings->stated_in_chunk = settings->enabled = false;
    if (settings->periods.len) {
        settings->periods.at[0] = settings->periods.at[settings->periods.len - 1];
        settings->periods.len = 1;
    }
}

bool jfr_settings_add(struct jfr_settings *settings, struct jfr_chunk *chunk,
                      const struct jfr_record *event, struct status *st) {
    struct str name, value;
    settings->any = true;
    if (!jfr_text_or_empty(chunk, event->at[JFR_NAME], &settings->text, &name, st))
        return false;
    bool of_execution = is_about(chunk, event, "jdk.ExecutionSample");
    bool enables_cpu =
        str_is(name, "enabled") && (of_execution || is_about(chunk, event, "jdk.CPUTimeSample"));
    enum setting setting = setting_named(name, of_execution);
    if (setting == IGNORED && !enables_cpu)
        return true;
    if (!jfr_text_or_empty(chunk, event->at[JFR_VALUE], &settings->text, &value, st))
        return false;
    if (enables_cpu) {
        settings->enabled |= str_is(value, "true");
        return true;
    }
    if (!settings->stated_in_chunk)
        forget_earlier_chunks(settings);
    if (setting == PERIOD)
        return add_period(settings, value, (int64_t)jfr_number(chunk, event->at[JFR_START_TIME], 0),
                          st);
    if (setting == EVENT)
        return set_event(settings, value, st);
    set_number(settings, setting, value);
    return true;
}

static int compare_periods(const void *left, const void *right) {
    const struct jfr_period *a = left, *b = right;
    return a->since != b->since ? COMPARE(a->since, b->since)
                                : COMPARE(b->nanoseconds, a->nanoseconds);
}

void jfr_settings_end_chunk(struct jfr_settings *settings) {
    vec_sort(settings->periods.at, settings->periods.len, sizeof *settings->periods.at,
             compare_periods);
}

/* A sample from before the chunk's first setting belongs to that one. */
static int64_t period_at(const struct jfr_settings *s, int64_t ticks) {
    size_t low = 0, high = s->periods.len;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (s->periods.at[middle].since <= ticks)
            low = middle;
        else
            high = middle;
    }
    return s->periods.at[low].nanoseconds;
}

int64_t jfr_settings_period(const struct jfr_settings *settings, int64_t ticks) {
    if (!settings->is_async)
        return settings->periods.len ? period_at(settings, ticks) : 0;
    if (!settings->counts_time)
        return 0;
    if (settings->wall_mode && settings->has_wall)
        return jfr_settings_wall_period(settings);
    if (settings->interval)
        return settings->interval;
    return settings->wall_mode ? ASYNC_WALL_INTERVAL : ASYNC_CPU_INTERVAL;
}

int64_t jfr_settings_wall_period(const struct jfr_settings *settings) {
    return settings->wall ? settings->wall : ASYNC_WALL_INTERVAL;
}

/* async-profiler enables execution samples for any event, also one that is no time. */
bool jfr_settings_sample_cpu(const struct jfr_settings *settings) {
    return settings->is_async && settings->event.len ? settings->counts_time : settings->enabled;
}

bool jfr_settings_sample_wall(const struct jfr_settings *settings) {
    return settings->wall_mode || settings->has_wall;
}

void jfr_settings_release(struct jfr_settings *settings) {
    buf_release(&settings->event);
    vec_release(&settings->periods);
    buf_release(&settings->text);
}
