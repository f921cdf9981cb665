/* Go's profiles as ?debug=1 prints them. A header is followed by records, each with its values, its
 * addresses, and comments that name its frames, leaf first:
 *
 *     heap profile: 1: 8 [2: 16] @ heap/1048576     1: 8 [2: 16] @ 0x47d8ee 0x4151ce
 *     goroutine profile: total 4                    3 @ 0x47d8ee 0x4151ce
 *     --- mutex:                                    CYCLES COUNT @ 0x47d8ee 0x4151ce
 *
 *     # labels: {"route":"/cart"}
 *     #    0x47d8ed    main.work+0x2d    /src/main.go:12 */
#include "pkg/base/cancel.h"
#include "pkg/base/clock.h"
#include "pkg/format/common/heap.h"
#include "pkg/format/common/lines.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/common/scale.h"
#include "pkg/format/common/text.h"
#include "pkg/format/golang/record.h"

enum kind { KIND_HEAP, KIND_COUNT, KIND_MUTEX, KIND_BLOCK };

struct header {
    enum kind kind;
    struct str name; /* of what KIND_COUNT counts; borrows the line */
    uint64_t rate;
    uint64_t total; /* of what it counts, or of the objects ever allocated */
};

struct gotext {
    struct header header;
    uint64_t cycles_per_second;
    uint64_t listed; /* what the records have of the header's total */
    struct go_record record;
    bool is_open;
    int64_t values[HEAP_COLUMNS];
    struct numtab addresses;      /* of the frames that have no name */
    struct ids unnamed;           /* their locations */
    struct skipped skipped, bare; /* the second are records with addresses and no frames */
    bool awaits_frame;
};

static bool parse_header(struct str line, struct header *out) {
    struct heap_header heap;
    line = text_trim_start(line);
    *out = (struct header){.kind = str_is(line, "--- mutex:") ? KIND_MUTEX : KIND_BLOCK};
    if (out->kind == KIND_MUTEX || str_is(line, "--- contention:"))
        return true;
    if (heap_parse_header(line, &heap)) {
        *out = (struct header){
            .kind = KIND_HEAP, .rate = heap.rate, .total = heap.total.at[HEAP_ALLOC_OBJECTS]};
        return str_is(heap.kind, "heap");
    }
    out->kind = KIND_COUNT;
    out->name = text_take_first(&line);
    return text_take(&line, STR("profile: total")) && text_take_count(&line, &out->total) &&
           !line.len;
}

static bool take_header(struct lines *lines, struct header *out) {
    struct str line;
    return lines_next_filled(lines, &line) && parse_header(line, out);
}

static bool parse_clock(struct str line, uint64_t *cycles_per_second) {
    return text_take(&line, STR("cycles/second=")) && text_take_count(&line, cycles_per_second);
}

/* tcmalloc once wrote the same header for a heap, but no comments under it. */
static bool is_followed_by_comment(struct lines *lines) {
    struct str line;
    for (int seen = 0; seen < 2 && lines_next(lines, &line); seen += line.len > 0)
        if (text_take(&line, STR("#")))
            return true;
    return false;
}

/* A folded line could pass for the header of a count, but not what follows it for a record. */
static bool detect_gotext(struct str bytes) {
    struct lines lines = lines_over(bytes);
    struct header header;
    struct str line;
    uint64_t number;
    if (!take_header(&lines, &header))
        return false;
    if (header.kind == KIND_HEAP)
        return is_followed_by_comment(&lines);
    if (header.kind != KIND_COUNT || !lines_next_filled(&lines, &line))
        return true;
    return text_take_count(&line, &number) && text_take(&line, STR("@"));
}

/* A binary profile of blocking cannot be told from one of mutexes, but this can. */
static struct profile *begin_contention(struct gotext *g, struct lines *lines,
                                        struct format_result *out, struct status *st) {
    struct str line, name = g->header.kind == KIND_BLOCK ? STR("block") : STR("mutex");
    if (!lines_next_filled(lines, &line) || !parse_clock(line, &g->cycles_per_second) ||
        !g->cycles_per_second) {
        status_set(st, STATUS_INVALID_ARGUMENT,
                   "a line like \"cycles/second=2000000000\" must follow the first");
        return NULL;
    }
    struct profile *profile = profile_list_add(&out->profiles, st);
    bool ok = profile && profile_add_type(profile, STR("contentions"), STR("count"), st) &&
              profile_add_type(profile, STR("delay"), STR("nanoseconds"), st) &&
              reader_period(profile, STR("contentions"), STR("count"), 1, st) &&
              profile_add_string(profile, name, &profile->name, st);
    return ok ? profile : NULL;
}

static struct profile *begin(struct gotext *g, struct lines *lines, struct format_result *out,
                             struct status *st) {
    if (g->header.kind == KIND_HEAP)
        return heap_begin(out, HEAP_ALLOC_OBJECTS, g->header.rate, st);
    if (g->header.kind != KIND_COUNT)
        return begin_contention(g, lines, out, st);
    struct profile *profile = reader_begin(out, g->header.name, STR("count"), st);
    return profile && reader_period(profile, g->header.name, STR("count"), 1, st) ? profile : NULL;
}

/* Leaves the addresses in `line`. */
static bool take_numbers(enum kind kind, struct str *line, struct heap_counts *numbers) {
    bool ok = kind == KIND_HEAP ? heap_take_counts(line, numbers)
                                : text_take_count(line, &numbers->at[0]);
    if (ok && (kind == KIND_MUTEX || kind == KIND_BLOCK))
        ok = text_take_count(line, &numbers->at[1]);
    return ok && text_take(line, STR("@"));
}

/* The runtime has already multiplied a mutex profile by its sampling period. */
static bool set_values(struct gotext *g, const struct heap_counts *numbers, struct status *st) {
    if (g->header.kind == KIND_HEAP || g->header.kind == KIND_COUNT) {
        if (__builtin_add_overflow(g->listed, numbers->at[0], &g->listed))
            return scale_too_large(st);
        return heap_estimate_whole(numbers, g->header.rate, g->values, st);
    }
    double delay = (double)numbers->at[0] / ((double)g->cycles_per_second / CLOCK_SECOND);
    if (delay >= 0x1p63)
        return scale_too_large(st);
    g->values[0] = (int64_t)numbers->at[1];
    g->values[1] = (int64_t)delay;
    return true;
}

static bool close_record(struct gotext *g, struct status *st) {
    bool was_open = g->is_open;
    g->is_open = false;
    g->bare.count += was_open && g->awaits_frame;
    return !was_open || go_record_finish(&g->record, g->values, st);
}

static bool open_record(struct gotext *g, const struct lines *lines,
                        const struct heap_counts *numbers, struct str addresses,
                        struct status *st) {
    if (!close_record(g, st) || !set_values(g, numbers, st))
        return false;
    g->is_open = true;
    g->awaits_frame = addresses.len > 0;
    if (!g->bare.count)
        g->bare.first = lines->number;
    return true;
}

/* Code that is not Go's. A thread that no goroutine started has the address 0. */
static bool add_unnamed(struct gotext *g, uint64_t address, struct status *st) {
    struct profile *profile = g->record.profile;
    uint32_t id;
    if (!address)
        return true;
    if (!numtab_intern(&g->addresses, address, &id, st))
        return false;
    if (id == g->unnamed.len &&
        (!vec_push(&g->unnamed, (uint32_t)profile->locations.len, st) ||
         !vec_push(&profile->locations, (struct location){.address = address}, st)))
        return false;
    return vec_push(&g->record.stack, g->unnamed.at[id], st);
}

/* "main.work+0x2d /src/main.go:12" */
static bool parse_frame(struct str text, struct profile_frame *frame) {
    size_t plus = str_find(text, STR("+0x"));
    if (plus == STR_NONE)
        return false;
    struct str place = str_slice(text, plus, text.len);
    (void)text_take_first(&place);
    frame->name = text_trim_start(str_slice(text, 0, plus));
    return frame->name.len && go_record_parse_place(place, &frame->file, &frame->line);
}

/* Other comments, such as the figures of runtime.MemStats, are passed over. */
static bool read_comment(struct gotext *g, const struct lines *lines, struct str text,
                         struct status *st) {
    struct profile_frame frame = {0};
    uint64_t address;
    if (g->is_open && text_take(&text, STR("labels:")))
        return go_record_labels(&g->record, text, st);
    if (!g->is_open || !text_take_address(&text, &address))
        return true;
    g->awaits_frame = false;
    if (parse_frame(text, &frame))
        return go_record_frame(&g->record, frame, st);
    if (text.len)
        skipped_add(&g->skipped, lines);
    return add_unnamed(g, address, st);
}

static bool read_line(struct gotext *g, const struct lines *lines, struct str line,
                      struct status *st) {
    struct heap_counts numbers = {0};
    struct str rest = line;
    if (text_take(&line, STR("#")))
        return read_comment(g, lines, line, st);
    if (take_numbers(g->header.kind, &rest, &numbers))
        return open_record(g, lines, &numbers, rest, st) ||
               status_wrap(st, "line %zu", lines->number);
    if (parse_header(line, &(struct header){0}))
        return lines_refuse_second(lines, "profile", st);
    if (!text_take(&line, STR("sampling period=")))
        skipped_add(&g->skipped, lines);
    /* If it was a record, its frames must not join the one before. */
    return close_record(g, st);
}

static bool read_records(struct gotext *g, struct lines *lines, struct buf *notes,
                         struct status *st) {
    for (struct str line; lines_next(lines, &line);)
        if (!cancel_step(line.len, st) || (line.len && !read_line(g, lines, line, st)))
            return false;
    if (!close_record(g, st))
        return false;
    skipped_note(&g->skipped, "of no record", notes);
    if (g->bare.count)
        buf_printf(notes,
                   "records with no frames under them count as the root's own value: %zu; the "
                   "first is line %zu\n",
                   g->bare.count, g->bare.first);
    if (g->listed < g->header.total)
        buf_printf(notes, "it may be cut off: its header counts %llu, and its records %llu\n",
                   (unsigned long long)g->header.total, (unsigned long long)g->listed);
    return true;
}

static bool read_gotext(struct lines *lines, const struct format_options *options,
                        struct format_result *out, struct status *st) {
    (void)options;
    struct gotext g = {0};
    if (!take_header(lines, &g.header))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it does not start with a line like \"goroutine profile: total 4\", "
                           "\"heap profile: 1: 8 [1: 8] @ heap/1048576\" or \"--- mutex:\"");
    g.record.profile = begin(&g, lines, out, st);
    bool ok = g.record.profile && read_records(&g, lines, &out->notes, st);
    go_record_release(&g.record);
    numtab_release(&g.addresses);
    vec_release(&g.unnamed);
    return ok;
}

const struct format format_gotext = {
    .name = "gotext",
    .has_pprof_types = true,
    .detect = detect_gotext,
    .read_lines = read_gotext,
};
