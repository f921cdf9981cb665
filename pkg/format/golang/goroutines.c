/* The stacks that Go prints for ?debug=2, a panic or SIGQUIT, anywhere in a log:
 *
 *     goroutine 7 [chan receive, 5 minutes]:
 *     main.work(0x7)
 *         /src/pool.go:14 +0x31
 *     created by main.main in goroutine 1
 *         /src/main.go:7 +0x4f
 *
 * A dump is a snapshot, so the several that a log may hold are not added up: the largest is kept.
 */
#include "pkg/base/cancel.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/common/text.h"
#include "pkg/format/golang/dump_line.h"
#include "pkg/format/golang/record.h"

enum { SNIFFED_LINES = 6 }; /* under a header */

enum within { WITHIN_NOTHING, WITHIN_GOROUTINE, WITHIN_OTHER_STACK };

struct dump {
    size_t first, count; /* of the samples */
    size_t line;
};

struct goroutines {
    struct go_record record;
    enum within within;
    bool has_prefix;
    size_t prefix_words;
    struct buf call; /* a function whose place is still to come */
    struct skipped stray, unplaced;

    struct dump current, largest;
    size_t dumps;
    struct numtab ids; /* of the current dump */
    bool after_cause;
    struct {
        uint64_t id;
        size_t line; /* 0 unless it is running */
    } previous;
};

/* Whether `text` starts with a header that has a frame under it. */
static bool starts_with_goroutine(struct lines lines) {
    struct dump_header header;
    struct str line, name;
    size_t words;
    int64_t number;
    bool has_call = false;
    if (!lines_next(&lines, &line) || !dump_parse_header(line, &header))
        return false;
    while (lines.number <= SNIFFED_LINES && lines_next(&lines, &line)) {
        if (has_call && dump_parse_place(line, words, &name, &number))
            return true;
        has_call |= dump_parse_call(line, true, &name, &words);
    }
    return false;
}

static bool detect_goroutines(struct str bytes) {
    struct lines lines = lines_over(bytes);
    if (text_is_binary(bytes))
        return false;
    for (size_t at; (at = str_find(lines.rest, STR("goroutine "))) != STR_NONE;) {
        struct str line;
        lines.rest = str_slice(lines.rest, at, lines.rest.len);
        lines.number = 0;
        if (starts_with_goroutine(lines))
            return true;
        (void)lines_next(&lines, &line);
    }
    return false;
}

/* A call with no place under it is a line of the log, or the end of a dump that was cut off. */
static bool close_stack(struct goroutines *g, struct status *st) {
    static const int64_t one = 1;
    bool is_goroutine = g->within == WITHIN_GOROUTINE;
    g->unplaced.count += is_goroutine && g->call.len;
    g->within = WITHIN_NOTHING;
    g->call.len = 0;
    g->current.count += is_goroutine;
    return !is_goroutine || go_record_finish(&g->record, &one, st);
}

static void close_dump(struct goroutines *g, size_t next_line) {
    if (g->current.count >= g->largest.count)
        g->largest = g->current;
    g->dumps += g->current.count > 0;
    g->current = (struct dump){.first = g->current.first + g->current.count, .line = next_line};
    numtab_release(&g->ids);
}

/* Only an ID that comes again shows that another dump has begun. That one starts with the running
 * goroutine that wrote it, whose ID may be new. */
static bool close_dump_at_repeat(struct goroutines *g, size_t line, struct status *st) {
    uint32_t index;
    if (!g->previous.line || g->current.count < 2) {
        close_dump(g, line);
        return true;
    }
    g->current.count--;
    close_dump(g, g->previous.line);
    g->current.count++;
    return numtab_intern(&g->ids, g->previous.id, &index, st);
}

static bool join_dump(struct goroutines *g, const struct dump_header *header, size_t line,
                      struct status *st) {
    uint32_t index;
    if (g->after_cause || !g->current.count)
        close_dump(g, line);
    else if (numtab_find(&g->ids, header->id, &index) && !close_dump_at_repeat(g, line, st))
        return false;
    g->after_cause = false;
    g->previous.id = header->id;
    g->previous.line = str_is(header->state, "running") ? line : 0;
    return numtab_intern(&g->ids, header->id, &index, st);
}

/* Goroutine 0 is a thread's own stack, which Go's profiles do not count. */
static bool open_stack(struct goroutines *g, const struct dump_header *header, size_t line,
                       struct status *st) {
    if (!close_stack(g, st))
        return false;
    g->has_prefix = header->has_prefix;
    g->within = header->id ? WITHIN_GOROUTINE : WITHIN_OTHER_STACK;
    if (!header->id)
        return true;
    return join_dump(g, header, line, st) &&
           go_record_label(&g->record, STR("state"), header->state, st) &&
           go_record_labels(&g->record, header->labels, st);
}

static bool hold_call(struct goroutines *g, const struct lines *lines, struct str name,
                      struct status *st) {
    g->call.len = 0;
    buf_str(&g->call, name);
    if (!g->unplaced.count)
        g->unplaced.first = lines->number;
    return buf_ok(&g->call, st);
}

/* Only a crash prints a wrapper that has called its function; Go's profiles leave it out. */
static bool add_call(struct goroutines *g, const struct lines *lines, struct profile_frame frame,
                     struct status *st) {
    frame.name = buf_view(&g->call);
    g->call.len = 0;
    if (g->within == WITHIN_NOTHING)
        skipped_add(&g->stray, lines);
    if (g->within != WITHIN_GOROUTINE || (g->record.stack.len && dump_is_wrapper(frame.name)))
        return true;
    return go_record_frame(&g->record, frame, st);
}

static bool ends_stack(const struct goroutines *g, struct str line) {
    return g->record.stack.len && !g->call.len && !dump_without_prefix(line, g->prefix_words).len;
}

static bool read_line(struct goroutines *g, const struct lines *lines, struct str line,
                      struct status *st) {
    struct dump_header header;
    struct profile_frame frame = {0};
    struct str name;
    size_t words;
    if (dump_parse_header(line, &header))
        return open_stack(g, &header, lines->number, st);
    if (g->call.len && dump_parse_place(line, g->prefix_words, &frame.file, &frame.line))
        return add_call(g, lines, frame, st);
    if (dump_parse_call(line, g->has_prefix, &name, &words)) {
        g->prefix_words = words;
        return hold_call(g, lines, name, st);
    }
    if (dump_is_other_stack(line)) {
        bool ok = close_stack(g, st);
        g->within = WITHIN_OTHER_STACK;
        return ok;
    }
    g->after_cause |= dump_is_cause(line);
    if (g->within != WITHIN_GOROUTINE)
        return true;
    if (dump_is_gap(line))
        return go_record_frame(&g->record, (struct profile_frame){.name = STR("[frames elided]")},
                               st);
    if (dump_parse_creator(line, &name))
        return go_record_label(&g->record, STR("created_by"), name, st) && close_stack(g, st);
    return !ends_stack(g, line) || close_stack(g, st);
}

static void keep_largest(struct goroutines *g, struct buf *notes) {
    struct profile *profile = g->record.profile;
    struct sample *samples = profile->samples.at;
    memmove(samples, samples + g->largest.first, g->largest.count * sizeof *samples);
    profile->samples.len = profile->values.len = g->largest.count;
    if (g->dumps > 1)
        buf_printf(notes,
                   "it holds %zu dumps; only the largest is read, which starts at line %zu\n",
                   g->dumps, g->largest.line);
}

static bool read_all(struct goroutines *g, struct lines *lines, struct buf *notes,
                     struct status *st) {
    for (struct str line; lines_next(lines, &line);)
        if (!cancel_step(line.len, st) || !read_line(g, lines, line, st))
            return false;
    if (!close_stack(g, st))
        return false;
    close_dump(g, 0);
    if (!g->dumps)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "no line is a goroutine's header, like \"goroutine 1 [running]:\"");
    keep_largest(g, notes);
    skipped_note(&g->stray, "with a frame of no goroutine", notes);
    skipped_note(&g->unplaced, "with a call that has no file under it", notes);
    return true;
}

static bool read_goroutines(struct lines *lines, const struct format_options *options,
                            struct format_result *out, struct status *st) {
    (void)options;
    struct profile *profile = reader_begin(out, STR("goroutine"), STR("count"), st);
    struct goroutines g = {.record.profile = profile};
    bool ok = profile && reader_period(profile, STR("goroutine"), STR("count"), 1, st) &&
              read_all(&g, lines, &out->notes, st);
    go_record_release(&g.record);
    buf_release(&g.call);
    numtab_release(&g.ids);
    return ok;
}

const struct format format_goroutines = {
    .name = "goroutines",
    .has_pprof_types = true,
    .detect = detect_goroutines,
    .read_lines = read_goroutines,
};
