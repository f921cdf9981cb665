/* jemalloc's heap profile. `t*` has the sums of all threads: first for the whole heap, and then
 * under each stack. What was ever allocated is 0 without the option prof_accum.
 *
 *     heap_v2/524288
 *       t*: 3: 3072 [0: 0]
 *       t0: 3: 3072 [0: 0] NAME
 *     @ 0x401010 0x401020
 *       t*: 3: 3072 [0: 0]
 *       t0: 3: 3072 [0: 0]
 *
 *     MAPPED_LIBRARIES:
 *     00400000-00402000 r-xp 00000000 08:01 77 /opt/shop */
#include "pkg/base/cancel.h"
#include "pkg/format/common/heap.h"
#include "pkg/format/common/scale.h"
#include "pkg/format/common/text.h"
#include "pkg/format/native/addresses.h"

struct jemalloc {
    struct addresses addresses;
    size_t first_column;
    uint64_t rate;
    bool awaits_sums; /* of the stack that was read last */
    double fractions[HEAP_COLUMNS];
    struct skipped skipped;
};

static bool parse_header(struct str line, uint64_t *rate) {
    return text_take(&line, STR("heap_v2/")) && text_take_count(&line, rate) && !line.len;
}

static bool parse_sums(struct str line, struct heap_counts *counts) {
    return text_take(&line, STR("t*:")) && heap_take_counts(&line, counts);
}

static bool is_of_one_thread(struct str line) {
    uint64_t thread;
    return text_take(&line, STR("t")) && text_take_count(&line, &thread) &&
           text_take(&line, STR(":"));
}

static bool take_header(struct lines *lines, uint64_t *rate, struct heap_counts *total) {
    struct str line;
    return lines_next_filled(lines, &line) && parse_header(line, rate) &&
           lines_next_filled(lines, &line) && parse_sums(line, total);
}

static bool detect_jemalloc(struct str bytes) {
    struct lines lines = lines_over(bytes);
    struct heap_counts total;
    uint64_t rate;
    return take_header(&lines, &rate, &total);
}

/* jeprof adds up its estimates with their fractions. Each stack hands its own on to the next, so
 * that the totals are jeprof's. */
static bool add_sums(struct jemalloc *j, const struct heap_counts *counts, struct status *st) {
    double estimates[HEAP_COLUMNS];
    int64_t values[HEAP_COLUMNS];
    heap_estimate(counts, j->rate, estimates);
    for (size_t i = 0; i < HEAP_COLUMNS; i++) {
        double owed = estimates[i] + j->fractions[i];
        if (owed >= 0x1p63)
            return scale_too_large(st);
        values[i] = (int64_t)owed;
        j->fractions[i] = owed - (double)values[i];
    }
    j->awaits_sums = false;
    return addresses_add_sample(&j->addresses, values + j->first_column, st);
}

static bool read_line(struct jemalloc *j, const struct lines *lines, struct str line,
                      struct status *st) {
    struct heap_counts counts;
    uint64_t rate;
    if (parse_header(line, &rate))
        return lines_refuse_second(lines, "profile", st);
    if (j->awaits_sums && parse_sums(line, &counts))
        return add_sums(j, &counts, st) || status_wrap(st, "line %zu", lines->number);
    if (is_of_one_thread(line))
        return true;
    if (text_take(&line, STR("@"))) {
        j->awaits_sums = addresses_are_listed(line);
        if (j->awaits_sums)
            return addresses_read_list(&j->addresses, line, st);
    }
    skipped_add(&j->skipped, lines);
    return true;
}

static bool read_records(struct jemalloc *j, struct lines *lines, struct buf *notes,
                         struct status *st) {
    for (struct str line; lines_next_filled(lines, &line) && !addresses_is_map_title(line);)
        if (!cancel_step(line.len, st) || !read_line(j, lines, line, st))
            return false;
    skipped_note(&j->skipped, "of no record", notes);
    return true;
}

static bool read_jemalloc(struct lines *lines, const struct format_options *options,
                          struct format_result *out, struct status *st) {
    (void)options;
    struct jemalloc j = {0};
    struct heap_counts total;
    if (!take_header(lines, &j.rate, &total))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "it does not start with lines like \"heap_v2/524288\" and \"t*: 1: 8 "
                           "[0: 0]\"");
    j.first_column = total.at[HEAP_ALLOC_OBJECTS] ? HEAP_ALLOC_OBJECTS : HEAP_INUSE_OBJECTS;
    j.addresses.profile = heap_begin(out, j.first_column, j.rate, st);
    bool ok = j.addresses.profile && read_records(&j, lines, &out->notes, st) &&
              addresses_read_map(&j.addresses, lines, &out->notes, st) &&
              addresses_hide_library(&j.addresses, STR("libjemalloc"), st);
    addresses_release(&j.addresses);
    return ok;
}

const struct format format_jemalloc = {
    .name = "jemalloc",
    .has_pprof_types = true,
    .detect = detect_jemalloc,
    .read_lines = read_jemalloc,
};
