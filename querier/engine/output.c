#include "querier/engine/output.h"

#include "pkg/codec/gzip.h"
#include "pkg/format/api_json/functions.h"
#include "pkg/format/callgraph_write.h"
#include "pkg/format/d3.h"
#include "pkg/format/dot.h"
#include "pkg/format/flamebearer_write.h"
#include "pkg/format/folded_write.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/format/speedscope_write.h"
#include "pkg/format/svg/svg.h"
#include "pkg/format/top.h"

enum { DEFAULT_ROWS = 30, PPROF_GZIP_LEVEL = 4 };

/* Go's compiler reads two locations from the leaf. The others are for its later versions. */
enum { PGO_LOCATIONS = 5 };

static struct function_table table_of(const struct answer *answer) {
    struct function_table table = answer->table;
    table.removed = answer->coverage.removed;
    table.baseline_removed = answer->baseline_coverage.removed;
    return table;
}

static bool write_top(const struct answer *answer, const struct output_options *options,
                      struct buf *out, struct status *st) {
    struct function_table table = table_of(answer);
    return top_write(&table, options->measure, out, st);
}

static bool write_json(const struct answer *answer, const struct output_options *options,
                       struct buf *out, struct status *st) {
    struct function_table table = table_of(answer);
    return api_json_write_table(&table, options->order == FUNCTIONS_BY_TOTAL, out, st);
}

static bool write_folded(const struct answer *answer, const struct output_options *options,
                         struct buf *out, struct status *st) {
    return folded_write(answer->tree, options->cancel, out, st);
}

static bool is_unloaded(const struct mapping *mapping) {
    return !mapping->start && !mapping->offset && mapping->limit && mapping->limit <= INT64_MAX &&
           mapping->file;
}

/* Addresses are stored as offsets in their files. `go tool pprof` takes a mapping that starts at 0
 * for one with no place, and cannot symbolize it, so it is put where linkers put executables. */
static void load_mappings(struct profile *profile) {
    enum { USUAL_BASE = 0x400000 };
    for (size_t i = 0; i < profile->locations.len; i++) {
        struct location *location = &profile->locations.at[i];
        const struct mapping *mapping = &profile->mappings.at[location->mapping];
        if (is_unloaded(mapping) && location->address && location->address <= mapping->limit)
            location->address += USUAL_BASE;
    }
    for (size_t i = 0; i < profile->mappings.len; i++) {
        struct mapping *mapping = &profile->mappings.at[i];
        if (is_unloaded(mapping)) {
            mapping->start = USUAL_BASE;
            mapping->limit += USUAL_BASE;
        }
    }
}

static bool write_pprof(const struct answer *answer, const struct output_options *options,
                        struct buf *out, struct status *st) {
    (void)options;
    struct buf plain = {0};
    load_mappings(answer->pprof.profile);
    bool ok = pprof_write_merged(&answer->pprof, &plain, st) &&
              gzip_compress(buf_view(&plain), PPROF_GZIP_LEVEL, out, st);
    buf_release(&plain);
    return ok;
}

static bool has_start_lines(const struct profile *profile) {
    for (size_t i = 0; i < profile->functions.len; i++)
        if (profile->functions.at[i].start_line)
            return true;
    return false;
}

/* The compiler would refuse these much later, or worse, build without a word and without PGO. */
static bool write_pgo(const struct answer *answer, const struct output_options *options,
                      struct buf *out, struct status *st) {
    struct measure measure = options->measure;
    if (!(str_is(measure.type, "cpu") && str_is(measure.unit, "nanoseconds")) &&
        !(str_is(measure.type, "samples") && str_is(measure.unit, "count")))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "PGO needs the CPU profile of a Go program, and this is %.*s in %.*s",
                           STR_ARG(measure.type), STR_ARG(measure.unit));
    if (!answer->total)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "PGO needs samples, and none were selected");
    if (!has_start_lines(answer->pprof.profile))
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "PGO needs the line on which each function starts, and this profile has "
                           "none; take a pprof from Go 1.20 or later");
    return write_pprof(answer, options, out, st);
}

static bool write_flamebearer(const struct answer *answer, const struct output_options *options,
                              struct buf *out, struct status *st) {
    struct flamebearer_options flamebearer = {.measure = options->measure};
    return flamebearer_write(&answer->flamegraph, &flamebearer, out, st);
}

static bool write_callgraph(const struct answer *answer, const struct output_options *options,
                            struct buf *out, struct status *st) {
    (void)options;
    return callgraph_write(&answer->callgraph, out, st);
}

static bool write_dot(const struct answer *answer, const struct output_options *options,
                      struct buf *out, struct status *st) {
    struct dot_options dot = {options->title, options->measure, answer->divisors,
                              answer->is_by_service};
    return dot_write(&answer->callgraph, &dot, out, st);
}

static bool write_callgraph_svg(const struct answer *answer, const struct output_options *options,
                                struct buf *out, struct status *st) {
    struct dot_options dot = {options->title, options->measure, answer->divisors,
                              answer->is_by_service};
    return svg_write_callgraph(&answer->callgraph, &dot, options->cancel, out, st);
}

static bool write_svg(const struct answer *answer, const struct output_options *options,
                      struct buf *out, struct status *st) {
    struct svg_options svg = {options->title,   options->width,        options->measure,
                              answer->divisors, answer->is_by_service, options->is_inverted};
    return svg_write_flamegraph(&answer->flamegraph, &svg, options->cancel, out, st);
}

static bool write_d3(const struct answer *answer, const struct output_options *options,
                     struct buf *out, struct status *st) {
    return d3_write(&answer->annotated, options->cancel, out, st);
}

static bool write_speedscope(const struct answer *answer, const struct output_options *options,
                             struct buf *out, struct status *st) {
    return speedscope_write(answer->tree, options->measure, options->title, options->cancel, out,
                            st);
}

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"
#define SVG "image/svg+xml"

#define SHOWS_CHANGES (OUTPUT_COMPARES | OUTPUT_DIVIDES)
#define LISTS_SIDES (OUTPUT_COMPARES | OUTPUT_SCALES)

#define OUTPUTS(ROW) \
    ROW("top", write_top, ANSWER_FUNCTIONS, SHOWS_CHANGES, TEXT, ".txt") \
    ROW("folded", write_folded, ANSWER_TREE, LISTS_SIDES, TEXT, ".folded", ".collapsed") \
    ROW("pprof", write_pprof, ANSWER_PPROF, OUTPUT_BINARY, "application/gzip", ".pb.gz", ".pprof", \
        ".pprof.gz") \
    ROW("flamebearer", write_flamebearer, ANSWER_FLAMEGRAPH, LISTS_SIDES, JSON, ".json") \
    ROW("callgraph", write_callgraph, ANSWER_CALLGRAPH, OUTPUT_COMPARES, JSON, ".callgraph.json") \
    ROW("dot", write_dot, ANSWER_CALLGRAPH, SHOWS_CHANGES, TEXT, ".dot", ".gv") \
    ROW("d3", write_d3, ANSWER_ANNOTATED_TREE, 0, JSON, ".d3.json") \
    ROW("speedscope", write_speedscope, ANSWER_TREE, 0, JSON, ".speedscope.json") \
    ROW("svg", write_svg, ANSWER_FLAMEGRAPH, SHOWS_CHANGES, SVG, ".svg") \
    ROW("callgraph-svg", write_callgraph_svg, ANSWER_CALLGRAPH, SHOWS_CHANGES, SVG, \
        ".callgraph.svg") \
    ROW("json", write_json, ANSWER_FUNCTIONS, SHOWS_CHANGES | OUTPUT_AS_API, JSON, ".top.json") \
    ROW("pgo", write_pgo, ANSWER_PPROF, OUTPUT_BINARY | OUTPUT_FOR_PGO, "application/gzip", ".pgo")

#define NAME_OF(name, ...) name,
#define OUTPUT_OF(name, write, kind, features, type, ...) \
    {(write), (kind), (features), (type), {__VA_ARGS__}},
const char *const output_names[] = {OUTPUTS(NAME_OF) NULL};
const struct output outputs[] = {OUTPUTS(OUTPUT_OF)};

const struct output *output_for_file(struct str name) {
    const struct output *found = NULL;
    size_t longest = 0;
    for (const struct output *output = outputs; output < outputs + COUNT_OF(outputs); output++) {
        for (size_t i = 0; i < COUNT_OF(output->endings); i++) {
            struct str ending = str_from(output->endings[i]);
            if (ending.len > longest && str_has_suffix(name, ending)) {
                found = output;
                longest = ending.len;
            }
        }
    }
    return found;
}

bool output_check(const struct output *output, const struct view_options *view, int64_t max_nodes,
                  struct status *st) {
    if (!(output->features & OUTPUT_FOR_PGO))
        return true;
    if (view_has_stack_steps(view))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "pgo takes no view, as that loses which calls were inlined");
    return max_nodes <= 0 ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "pgo takes no limit on its nodes");
}

void output_adjust(const struct output *output, struct query *query) {
    query->ranking.limit = query->max_nodes ? query->max_nodes : DEFAULT_ROWS;
    if (!(output->features & OUTPUT_DIVIDES) && !query->scales_baseline)
        query->divisor = DIVISOR_NONE;
    if (output->features & OUTPUT_FOR_PGO) {
        query->go_pgo.wanted = query->go_pgo.aggregate_callees = true;
        query->go_pgo.keep_locations = PGO_LOCATIONS;
    }
}
