/* GHC's .prof files: the text of +RTS -p, -P and -pa, and the JSON of -pj. */
#include <inttypes.h>

#include "pkg/format/common/document.h"
#include "pkg/format/common/reader.h"
#include "pkg/format/common/text.h"
#include "pkg/format/ghc/report.h"

enum { SNIFFED_BYTES = 1024 };

static bool detect_ghc(struct str bytes) {
    struct str head = str_slice(bytes, 0, SNIFFED_BYTES);
    if (!document_detect(bytes))
        return str_contains(head, GHC_TITLE) && !text_is_binary(head);
    /* A bare quote in the program's arguments hides the keys after them. */
    return document_has_key(bytes, "cost_centres") ||
           (str_contains(head, STR("\"program\"")) && str_contains(bytes, STR("\"cost_centres\"")));
}

static bool add_samples(struct ghc_report *report, struct ghc_costs *sum, struct status *st) {
    for (uint32_t i = 0; i < report->costs.len; i++) {
        struct ghc_costs costs = report->costs.at[i];
        int64_t values[] = {costs.ticks, 0, costs.bytes, costs.entries};
        if (__builtin_mul_overflow(costs.ticks, report->tick_nanoseconds, &values[1]) ||
            __builtin_add_overflow(sum->ticks, costs.ticks, &sum->ticks) ||
            __builtin_add_overflow(sum->bytes, costs.bytes, &sum->bytes))
            return status_fail(st, STATUS_INVALID_ARGUMENT, "the costs add up to more than 2^63");
        if ((costs.ticks || costs.bytes || costs.entries) &&
            !profile_add_sample(report->profile, paths_sample(i), values, st))
            return false;
    }
    return true;
}

static void note_gap(const struct ghc_report *report, struct ghc_costs sum, struct buf *notes) {
    if (report->estimated)
        buf_text(notes, "approximate: ticks and bytes are estimated from percentages rounded to "
                        "0.1; run with +RTS -P or -pj for exact ones\n");
    if (sum.ticks != report->total.ticks || sum.bytes != report->total.bytes)
        buf_printf(notes,
                   "the rows add up to %" PRId64 " of the header's %" PRId64 " ticks, and %" PRId64
                   " of its %" PRId64 " bytes%s\n",
                   sum.ticks, report->total.ticks, sum.bytes, report->total.bytes,
                   report->estimated ? "" : "; the file may be cut off");
}

static void set_times(const struct ghc_report *report) {
    int64_t end = report->end_seconds * BILLION, duration;
    if (__builtin_mul_overflow(report->total.ticks, report->tick_nanoseconds, &duration))
        return;
    report->profile->duration = duration;
    report->profile->time = end > duration ? end - duration : 0;
}

static bool read_ghc(struct str bytes, const struct format_options *options,
                     struct format_result *out, struct status *st) {
    struct profile *profile = reader_begin(out, STR("ticks"), STR("count"), st);
    struct ghc_report report = {.profile = profile};
    struct ghc_costs sum = {0};
    if (!profile || !profile_add_type(profile, STR("cpu"), STR("nanoseconds"), st) ||
        !profile_add_type(profile, STR("alloc_space"), STR("bytes"), st) ||
        !profile_add_type(profile, STR("entries"), STR("count"), st))
        return false;
    bool parsed = document_detect(bytes) ? ghc_read_json(bytes, &report, st)
                                         : ghc_read_text(bytes, &report, &out->notes, st);
    bool ok = parsed && add_samples(&report, &sum, st) &&
              paths_resolve(&report.paths, profile, options, st);
    if (ok) {
        set_times(&report);
        note_gap(&report, sum, &out->notes);
    }
    vec_release(&report.paths);
    vec_release(&report.costs);
    buf_release(&report.name);
    return ok;
}

const struct format format_ghc = {.name = "ghc", .detect = detect_ghc, .read = read_ghc};
