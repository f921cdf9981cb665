/* The text of `perf script`. A sample is a header line, and then a line for each frame, leaf first.
 * Without call graphs, the one frame ends the header. Each event becomes a profile of its own, as
 * their values must never be added together. */
#include "pkg/format/common/document.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/common/text.h"
#include "pkg/format/perf/event.h"

enum {
    MAX_EVENTS = 4096,
    SNIFFED_LINES = 50, /* perf's own warnings often come first */
};

struct perf {
    const struct format_options *options;
    struct format_result *out;
    struct strtab event_names;
    VEC(struct perf_event) events;
    struct perf_event *open; /* that of the sample being read, or NULL */
    bool frame_in_header;    /* that frame is dropped if a call graph follows */
    bool after_frame, after_blank;
    int64_t time, earliest, latest; /* -1 until a sample has one */
    struct skipped skipped;
    struct buf stray; /* the last line that was skipped, until a sample opens */
};

static bool is_comment(struct str line) {
    return line.ptr[0] == '#';
}

/* A folded line can parse as a header too. It ends in a number, so such a line counts as a header
 * only if it has a time and a thread. */
static bool is_sure_header(struct str line) {
    struct perf_header header;
    struct perf_ids ids;
    return perf_parse_header(line, &header) &&
           (!text_is_digit(line.ptr[line.len - 1]) ||
            (header.time >= 0 && perf_parse_thread(header.thread, &ids)));
}

/* A header with no time and no event is known only by the frame under it. */
static bool starts_bare_sample(struct str previous, struct str line) {
    struct perf_ids ids;
    struct str symbol;
    return line.ptr[0] == '\t' && perf_parse_frame(line, &symbol) && previous.len &&
           !text_is_blank(previous.ptr[0]) && !str_contains(previous, STR("PERF_RECORD_")) &&
           perf_parse_thread(previous, &ids);
}

static bool detect_perf(struct str bytes) {
    struct lines lines = lines_over(bytes);
    struct str previous = {0};
    size_t seen = 0;
    bool after_header = false;
    if (text_is_binary(bytes) || document_detect(bytes))
        return false;
    for (struct str line, symbol; seen < SNIFFED_LINES && lines_next(&lines, &line);) {
        if (!line.len || is_comment(line))
            continue;
        bool is_header = is_sure_header(line);
        if (is_header && (after_header || !seen))
            return true;
        if (after_header && perf_parse_frame(line, &symbol))
            return true;
        if (starts_bare_sample(previous, line))
            return true;
        after_header = is_header;
        previous = line;
        seen++;
    }
    return false;
}

static bool close_sample(struct perf *p, struct status *st) {
    struct perf_event *event = p->open;
    p->open = NULL;
    p->after_frame = false;
    return !event || perf_event_close(event, st);
}

static bool find_event(struct perf *p, const struct perf_header *header, struct status *st) {
    uint32_t id = 0;
    bool is_first = p->events.len && str_equal(header->event, p->event_names.at[0]);
    if (!is_first && !strtab_intern(&p->event_names, header->event, &id, st))
        return false;
    if (id == MAX_EVENTS)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "more than %d kinds of event", MAX_EVENTS);
    if (id == p->events.len) {
        if (!vec_resize(&p->events, id + 1, st) ||
            !perf_event_begin(&p->events.at[id], header, p->options, p->out, st))
            return false;
    }
    p->open = &p->events.at[id];
    return true;
}

static bool add_frame(struct perf *p, struct str symbol, struct status *st) {
    if (p->frame_in_header)
        p->open->stack.len = 0;
    p->frame_in_header = false;
    size_t depth = p->open->stack.len;
    bool ok = perf_event_frame(p->open, symbol, st);
    p->after_frame = p->open->stack.len > depth;
    return ok;
}

static bool open_sample(struct perf *p, const struct perf_header *header, bool indented,
                        struct status *st) {
    if (header->time >= 0) {
        p->time = header->time;
        p->earliest = p->earliest < 0 || p->time < p->earliest ? p->time : p->earliest;
        p->latest = p->time > p->latest ? p->time : p->latest;
    }
    if (!close_sample(p, st) || !find_event(p, header, st) ||
        !perf_event_open(p->open, header, p->time, st))
        return false;
    p->stray.len = 0;
    /* The rest may also be a tracepoint's arguments. */
    struct str symbol;
    bool has_frame = (indented || str_has_suffix(header->rest, STR(")"))) &&
                     perf_parse_frame(header->rest, &symbol) && symbol.len;
    bool ok = !has_frame || add_frame(p, symbol, st);
    p->frame_in_header = has_frame;
    return ok;
}

/* A line that cannot be read may have been a header. If it follows a blank line, the open sample is
 * closed, so that the frames under it do not join that sample. */
static bool skip_line(struct perf *p, const struct lines *lines, struct str line,
                      struct status *st) {
    skipped_add(&p->skipped, lines);
    p->stray.len = 0;
    buf_str(&p->stray, line);
    if (!buf_ok(&p->stray, st))
        return false;
    return !p->after_blank || close_sample(p, st);
}

static bool open_bare_sample(struct perf *p, struct status *st) {
    struct perf_header header = {.thread = buf_view(&p->stray), .time = -1, .period = -1};
    p->skipped.count--;
    return open_sample(p, &header, false, st);
}

static bool read_line(struct perf *p, const struct lines *lines, struct str line,
                      struct status *st) {
    struct perf_header header;
    struct str symbol, file;
    int64_t number;
    bool indented = text_is_blank(line.ptr[0]);
    if (!p->open && starts_bare_sample(buf_view(&p->stray), line) && !open_bare_sample(p, st))
        return false;
    bool is_frame = p->open && indented && perf_parse_frame(line, &symbol);
    /* perf indents frames with a tab and headers with spaces, where a COMM such as "dd" looks like
     * an address. Editors turn tabs into spaces. */
    if (is_frame && (line.ptr[0] == '\t' || perf_event_knows(p->open, symbol)))
        return add_frame(p, symbol, st);
    if (perf_parse_header(line, &header))
        return open_sample(p, &header, indented, st);
    if (is_frame && !str_contains(symbol, STR(": PERF_RECORD_")))
        return add_frame(p, symbol, st);
    if (p->open && indented && perf_parse_source(line, &file, &number)) {
        bool is_of_frame = p->after_frame && file.len;
        p->after_frame = false;
        return !is_of_frame || perf_event_source(p->open, file, number, st);
    }
    return skip_line(p, lines, line, st);
}

static void set_times(struct perf *p) {
    for (size_t i = 0; i < p->events.len; i++) {
        struct profile *profile = p->events.at[i].profile;
        if (p->earliest < 0) {
            profile->offsets.len = 0;
            continue;
        }
        reader_set_clock(profile, p->earliest, p->latest);
        for (size_t k = 0; k < profile->offsets.len; k++) {
            int64_t *offset = &profile->offsets.at[k];
            *offset = *offset < 0 ? 0 : *offset - p->earliest;
        }
    }
}

static bool read_all(struct perf *p, struct lines *lines, struct status *st) {
    for (struct str line; lines_next(lines, &line);) {
        if (line.len && !is_comment(line) && !read_line(p, lines, line, st))
            return status_wrap(st, "line %zu", lines->number);
        p->after_blank = !line.len;
    }
    if (!close_sample(p, st))
        return false;
    if (!p->events.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "no line is a sample's header, as perf script prints one");
    set_times(p);
    skipped_note(&p->skipped, "of no sample", &p->out->notes);
    if (p->events.len > 1)
        buf_printf(&p->out->notes,
                   "each of the %zu events is a sample type of its own; the default is the first, "
                   "and `samples` counts only that one\n",
                   p->events.len);
    return true;
}

static bool read_perf(struct lines *lines, const struct format_options *options,
                      struct format_result *out, struct status *st) {
    struct perf p = {.options = options, .out = out, .time = -1, .earliest = -1, .latest = -1};
    bool ok = read_all(&p, lines, st);
    for (size_t i = 0; i < p.events.len; i++)
        perf_event_release(&p.events.at[i]);
    vec_release(&p.events);
    strtab_release(&p.event_names);
    buf_release(&p.stray);
    return ok;
}

const struct format format_perf = {.name = "perf", .detect = detect_perf, .read_lines = read_perf};
