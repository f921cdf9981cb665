/* The heap profiles of gperftools: the heap profiler's, tcmalloc's samples, and its growth stacks.
 *
 *     heap profile:      3:     3072 [     5:     5120] @ heapprofile
 *          2:     2048 [     4:     4096] @ 0x401010 0x401020
 *
 *     MAPPED_LIBRARIES:
 *     00400000-00402000 r-xp 00000000 08:01 77 /opt/shop */
#include "pkg/base/cancel.h"
#include "pkg/format/common/heap.h"
#include "pkg/format/common/text.h"
#include "pkg/format/native/addresses.h"

enum { SNIFFED_LINES = 20 };

/* tcmalloc's samples and growth stacks have only what is in use, and print it twice. */
static const struct kind {
    const char *word;
    bool is_sampled, has_allocations;
    const char *name; /* of its profile types, if they must not be added to a heap's */
} kinds[] = {
    {.word = "heapprofile", .has_allocations = true}, {.word = "heap", .is_sampled = true},
    {.word = "heap_v2", .is_sampled = true},          {.word = "heapz_v2", .is_sampled = true},
    {.word = "growth", .name = "heap_growth"},        {.word = "growthz", .name = "heap_growth"},
};

struct tcmalloc {
    struct addresses addresses;
    size_t first_column;
    uint64_t rate;
    uint64_t unlisted; /* bytes in use that the header counts, and no record so far */
    struct buf *notes;
};

/* With sampling off, lines that start with "%warn" come first. */
static bool find_header(struct lines *lines, struct heap_header *header, bool *warned) {
    for (struct str line; lines->number < SNIFFED_LINES && lines_next(lines, &line);) {
        if (heap_parse_header(line, header))
            return true;
        *warned |= str_has_prefix(line, STR("%warn"));
        if (line.len && line.ptr[0] != '%' && line.ptr[0] != '#')
            break;
    }
    return false;
}

static bool detect_tcmalloc(struct str bytes) {
    struct lines lines = lines_over(bytes);
    struct heap_header header;
    bool warned = false;
    return find_header(&lines, &header, &warned);
}

static bool tells_allocations_apart(const struct heap_counts *total) {
    uint64_t allocated = total->at[HEAP_ALLOC_SPACE];
    return allocated && allocated != total->at[HEAP_INUSE_SPACE];
}

static bool begin(struct tcmalloc *t, const struct heap_header *header, struct format_result *out,
                  struct status *st) {
    const struct kind *kind = kinds;
    while (kind < kinds + COUNT_OF(kinds) && !str_is(header->kind, kind->word))
        kind++;
    if (kind == kinds + COUNT_OF(kinds))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "a heap profile of the kind \"%.*s\" cannot be read; the kinds are "
                           "heapprofile, heap, heap_v2 and growth",
                           STR_ARG(header->kind));
    bool has_allocations = kind->has_allocations || tells_allocations_apart(&header->total);
    t->first_column = has_allocations ? HEAP_ALLOC_OBJECTS : HEAP_INUSE_OBJECTS;
    t->rate = kind->is_sampled ? header->rate : 1;
    t->unlisted = header->total.at[HEAP_INUSE_SPACE];
    struct profile *profile = t->addresses.profile = heap_begin(out, t->first_column, t->rate, st);
    return profile && profile_add_string(profile, str_from(kind->name), &profile->name, st);
}

static bool add_record(struct tcmalloc *t, const struct heap_counts *counts, struct str stack,
                       struct status *st) {
    int64_t values[HEAP_COLUMNS];
    uint64_t bytes = counts->at[HEAP_INUSE_SPACE];
    t->unlisted -= bytes < t->unlisted ? bytes : t->unlisted;
    return heap_estimate_whole(counts, t->rate, values, st) &&
           addresses_read_list(&t->addresses, stack, st) &&
           addresses_add_sample(&t->addresses, values + t->first_column, st);
}

static bool read_records(struct tcmalloc *t, struct lines *lines, struct status *st) {
    struct skipped skipped = {0};
    for (struct str line; lines_next(lines, &line) && !addresses_is_map_title(line);) {
        struct heap_counts counts;
        struct str rest = line;
        if (!cancel_step(line.len, st))
            return false;
        if (heap_take_counts(&rest, &counts) && text_take(&rest, STR("@")) &&
            addresses_are_listed(rest)) {
            if (!add_record(t, &counts, rest, st))
                return status_wrap(st, "line %zu", lines->number);
        } else if (heap_parse_header(line, &(struct heap_header){0})) {
            return lines_refuse_second(lines, "profile", st);
        } else if (line.len && line.ptr[0] != '#') {
            skipped_add(&skipped, lines);
        }
    }
    skipped_note(&skipped, "of no record", t->notes);
    if (t->unlisted)
        buf_printf(t->notes, "its header counts %llu bytes in use that no record has\n",
                   (unsigned long long)t->unlisted);
    return true;
}

static bool read_tcmalloc(struct lines *lines, const struct format_options *options,
                          struct format_result *out, struct status *st) {
    (void)options;
    struct tcmalloc t = {.notes = &out->notes};
    struct heap_header header;
    bool warned = false;
    if (!find_header(lines, &header, &warned))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it does not start with a line like \"heap profile: 1: 8 [1: 8] @ "
                           "heapprofile\"");
    if (warned && !header.total.at[HEAP_INUSE_OBJECTS])
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "tcmalloc took no samples; run the program with "
                           "TCMALLOC_SAMPLE_PARAMETER=524288");
    bool ok = begin(&t, &header, out, st) && read_records(&t, lines, st) &&
              addresses_read_map(&t.addresses, lines, t.notes, st) &&
              addresses_hide_library(&t.addresses, STR("libtcmalloc"), st);
    addresses_release(&t.addresses);
    return ok;
}

const struct format format_tcmalloc = {
    .name = "tcmalloc",
    .has_pprof_types = true,
    .detect = detect_tcmalloc,
    .read_lines = read_tcmalloc,
};
