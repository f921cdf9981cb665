#include "pkg/format/perf/event.h"

#include "pkg/format/common/reader.h"

enum { MOST_TYPES = 3 }; /* the shared one, its own, and `samples` */

/* A processor with several kinds of core has a unit of counters for each. */
static bool is_kind_of_core(struct str unit) {
    return str_is(unit, "cpu_core") || str_is(unit, "cpu_atom") || str_is(unit, "cpu_lowpower") ||
           str_has_prefix(unit, STR("armv")) ||
           (str_has_prefix(unit, STR("apple_")) && str_has_suffix(unit, STR("_pmu")));
}

/* "cpu_core/cycles/P" is "cycles:P", as on a processor with one kind of core. */
static void write_type(const struct perf_header *header, struct buf *out) {
    struct str unit, name, modifiers;
    if (!header->event.len) {
        buf_text(out, header->period >= 0 ? "period" : "samples");
    } else if (str_cut(header->event, '/', &unit, &name) && is_kind_of_core(unit) &&
               str_cut(name, '/', &name, &modifiers) && name.len) {
        buf_str(out, name);
        buf_text(out, modifiers.len ? ":" : "");
        buf_str(out, modifiers);
    } else {
        buf_str(out, header->event);
    }
}

static bool begin_profile(struct perf_event *event, const struct perf_header *header,
                          struct str type, struct format_result *out, struct status *st) {
    bool is_time = header->period >= 0 && (str_has_prefix(type, STR("cpu-clock")) ||
                                           str_has_prefix(type, STR("task-clock")));
    struct str unit = is_time ? STR("nanoseconds") : STR("count");
    struct profile *profile = event->profile = reader_begin(out, type, unit, st);
    if (!profile || !reader_label(profile, "event", header->event, st))
        return false;
    if (header->event.len && !str_equal(type, header->event) &&
        !profile_add_type(profile, header->event, unit, st))
        return false;
    event->period_types = profile->types.len;
    const struct profile *first = out->profiles.at[0];
    event->is_default = str_equal(type, profile_str(first, first->default_type));
    return !event->is_default || str_is(type, "samples") ||
           profile_add_type(profile, STR("samples"), STR("count"), st);
}

bool perf_event_begin(struct perf_event *event, const struct perf_header *header,
                      const struct format_options *options, struct format_result *out,
                      struct status *st) {
    struct buf type = {0};
    write_type(header, &type);
    event->options = options;
    bool ok = buf_ok(&type, st) && begin_profile(event, header, buf_view(&type), out, st);
    buf_release(&type);
    return ok;
}

void perf_event_release(struct perf_event *event) {
    strtab_release(&event->thread_text);
    vec_release(&event->threads);
    for (size_t i = 0; i < COUNT_OF(event->symbols); i++) {
        strtab_release(&event->symbols[i].text);
        vec_release(&event->symbols[i].ends);
        vec_release(&event->symbols[i].locations);
    }
    stackset_release(&event->stacks);
    numtab_release(&event->summed);
    vec_release(&event->stack);
}

static bool add_process_frame(struct perf_event *event, const struct perf_ids *ids,
                              uint32_t *location, struct status *st) {
    struct buf name = {0};
    buf_str(&name, ids->comm.len ? ids->comm : STR("[unknown]"));
    for (size_t i = 0; i < name.len; i++)
        if (name.ptr[i] == ' ')
            name.ptr[i] = '_';
    struct profile_frame frame = {.name = buf_view(&name), .flags = FUNCTION_IS_PROCESS};
    uint64_t pid;
    if (str_to_u64(ids->pid.len ? ids->pid : ids->tid, &pid))
        frame.name = reader_process_name(event->options, pid, frame.name);
    bool ok = buf_ok(&name, st) && profile_add_frame(event->profile, &frame, location, st);
    buf_release(&name);
    return ok;
}

static bool add_thread(struct perf_event *event, struct str text, struct status *st) {
    struct perf_ids ids;
    (void)perf_parse_thread(text, &ids);
    const struct str names[] = {STR("comm"), STR("pid"), STR("tid"), STR("cpu")};
    const struct str values[] = {ids.comm, ids.pid, ids.tid, ids.cpu};
    struct sample labels = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (values[i].len && !profile_add_label(event->profile, names[i], values[i], &labels, st))
            return false;
    struct perf_thread thread = {.first_label = labels.first_label,
                                 .label_count = labels.label_count,
                                 .is_java = str_has_prefix(ids.comm, STR("java"))};
    return add_process_frame(event, &ids, &thread.location, st) &&
           vec_push(&event->threads, thread, st);
}

bool perf_event_open(struct perf_event *event, const struct perf_header *header, int64_t time,
                     struct status *st) {
    event->time = time;
    event->period = header->period < 0 ? 1 : header->period;
    event->stack.len = 0;
    if (!strtab_intern(&event->thread_text, header->thread, &event->thread, st))
        return false;
    return event->thread < event->threads.len || add_thread(event, header->thread, st);
}

bool perf_event_knows(const struct perf_event *event, struct str symbol) {
    uint32_t id;
    return strtab_find(&event->symbols[event->threads.at[event->thread].is_java].text, symbol, &id);
}

bool perf_event_frame(struct perf_event *event, struct str symbol, struct status *st) {
    bool is_java = event->threads.at[event->thread].is_java;
    struct perf_symbols *symbols = &event->symbols[is_java];
    uint32_t id;
    if (!strtab_intern(&symbols->text, symbol, &id, st))
        return false;
    if (id == symbols->ends.len) {
        if (!perf_add_symbol(event->profile, symbol, is_java, &symbols->locations, st) ||
            !vec_push(&symbols->ends, (uint32_t)symbols->locations.len, st))
            return false;
    }
    for (uint32_t i = id ? symbols->ends.at[id - 1] : 0; i < symbols->ends.at[id]; i++)
        if (!vec_push(&event->stack, symbols->locations.at[i], st))
            return false;
    return true;
}

bool perf_event_source(struct perf_event *event, struct str file, int64_t line, struct status *st) {
    struct profile *p = event->profile;
    uint32_t *location = &event->stack.at[event->stack.len - 1];
    const struct line *known = &p->lines.at[p->locations.at[*location].first_line];
    const struct function *function = &p->functions.at[known->function];
    struct profile_frame frame = {.name = profile_str(p, function->name),
                                  .kind = profile_str(p, function->kind),
                                  .file = file,
                                  .line = line};
    return profile_add_frame(p, &frame, location, st);
}

bool perf_event_close(struct perf_event *event, struct status *st) {
    struct profile *profile = event->profile;
    const struct perf_thread *thread = &event->threads.at[event->thread];
    const int64_t values[MOST_TYPES] = {event->period, event->period_types > 1 ? event->period : 1,
                                        1};
    uint32_t stack, index;
    if (!vec_push(&event->stack, thread->location, st) ||
        !stackset_intern(&event->stacks, profile, event->stack.at, event->stack.len, &stack, st))
        return false;
    struct sample sample = event->stacks.at[stack];
    sample.first_label = thread->first_label;
    sample.label_count = thread->label_count;
    if (!event->options->untimed)
        return vec_push(&profile->offsets, event->time, st) &&
               profile_add_sample(profile, sample, values, st);
    if (!numtab_intern(&event->summed, numtab_pair(stack, event->thread), &index, st))
        return false;
    if (index == profile->samples.len)
        return profile_add_sample(profile, sample, values, st);
    return reader_add_values(profile, index, values) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "the periods add up to more than 2^63");
}
