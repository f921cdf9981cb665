#include "querier/engine/output.h"

#include "pkg/codec/gzip.h"
#include "pkg/format/callgraph_write.h"
#include "pkg/format/d3.h"
#include "pkg/format/dot.h"
#include "pkg/format/flamebearer_write.h"
#include "pkg/format/folded_write.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/format/speedscope_write.h"
#include "pkg/format/svg/svg.h"
#include "pkg/format/top.h"
#include "querier/graph/callgraph.h"
#include "querier/graph/cut.h"
#include "querier/graph/flamegraph.h"

enum { DEFAULT_ROWS = 30, PPROF_GZIP_LEVEL = 4 };

/* A request, and what is made on the way to its answer. */
struct output_job {
    struct output_request is;
    struct tree *tree;
    struct divisors divisors;
    struct function_table table;
    struct callgraph callgraph;
    struct flamegraph flamegraph;
};

static bool make_tree(struct output_job *job, struct status *st) {
    job->tree = job->is.source->tree(job->is.arg, st);
    return job->tree;
}

/* For the formats that hold a plain tree, and are whole by default. */
static bool make_cut_tree(struct output_job *job, struct status *st) {
    if (!make_tree(job, st))
        return false;
    if (job->is.max_nodes > 0) {
        struct tree *whole = job->tree;
        job->tree = cut_tree(whole, job->is.max_nodes, job->is.cancel, st);
        tree_free(whole);
    }
    return job->tree;
}

static bool make_divisors(struct output_job *job, bool has_baseline, struct status *st) {
    return !has_baseline || job->is.source->divisors(job->is.arg, job->tree, &job->divisors, st);
}

static bool make_table(struct output_job *job, struct status *st) {
    struct functions_query query = job->is.ranking;
    query.limit = job->is.max_nodes ? job->is.max_nodes : DEFAULT_ROWS;
    if (job->is.source->functions)
        return job->is.source->functions(job->is.arg, query.limit, &job->table, st);
    if (!make_tree(job, st) || !make_divisors(job, job->tree->baseline, st))
        return false;
    query.divisors = job->divisors;
    return functions_top(job->tree, &query, job->is.cancel, &job->table, st);
}

static bool make_callgraph(struct output_job *job, struct status *st) {
    if (job->is.source->callgraph)
        return job->is.source->callgraph(job->is.arg, &job->callgraph, st);
    return make_tree(job, st) &&
           callgraph_build(job->tree, job->is.max_nodes, job->is.cancel, &job->callgraph, st);
}

static bool make_flamegraph(struct output_job *job, struct status *st) {
    if (job->is.source->flamegraph)
        return job->is.source->flamegraph(job->is.arg, &job->flamegraph, st);
    return make_tree(job, st) &&
           flamegraph_build(job->tree, job->is.max_nodes, job->is.cancel, &job->flamegraph, st);
}

static bool write_top(struct output_job *job, struct buf *out, struct status *st) {
    return make_table(job, st) && top_write(&job->table, job->is.measure, out, st);
}

static bool write_folded(struct output_job *job, struct buf *out, struct status *st) {
    return make_cut_tree(job, st) && folded_write(job->tree, job->is.cancel, out, st);
}

static bool write_pprof(struct output_job *job, struct buf *out, struct status *st) {
    struct profile *profile = job->is.source->profile(job->is.arg, job->is.max_nodes, st);
    struct buf plain = {0};
    bool ok = profile && pprof_write(profile, &plain, st) &&
              gzip_compress(buf_view(&plain), PPROF_GZIP_LEVEL, out, st);
    buf_release(&plain);
    profile_free(profile);
    return ok;
}

static bool write_flamebearer(struct output_job *job, struct buf *out, struct status *st) {
    struct flamebearer_options options = {.measure = job->is.measure};
    return make_flamegraph(job, st) && flamebearer_write(&job->flamegraph, &options, out, st);
}

static bool write_callgraph(struct output_job *job, struct buf *out, struct status *st) {
    return make_callgraph(job, st) && callgraph_write(&job->callgraph, out, st);
}

static bool make_drawing(struct output_job *job, struct dot_options *options, struct status *st) {
    if (!make_callgraph(job, st) || !make_divisors(job, job->callgraph.has_baseline, st))
        return false;
    *options = (struct dot_options){job->is.title, job->is.measure, job->divisors};
    return true;
}

static bool write_dot(struct output_job *job, struct buf *out, struct status *st) {
    struct dot_options options;
    return make_drawing(job, &options, st) && dot_write(&job->callgraph, &options, out, st);
}

static bool write_callgraph_svg(struct output_job *job, struct buf *out, struct status *st) {
    struct dot_options options;
    return make_drawing(job, &options, st) &&
           svg_write_callgraph(&job->callgraph, &options, job->is.cancel, out, st);
}

static bool write_svg(struct output_job *job, struct buf *out, struct status *st) {
    if (!make_flamegraph(job, st) ||
        !make_divisors(job, job->flamegraph.stride == FLAMEGRAPH_DOUBLE, st))
        return false;
    struct svg_options options = {job->is.title, job->is.width, job->is.measure, job->divisors};
    return svg_write_flamegraph(&job->flamegraph, &options, job->is.cancel, out, st);
}

static bool write_d3(struct output_job *job, struct buf *out, struct status *st) {
    struct annotated_tree annotated = {0};
    job->tree = job->is.source->lines(job->is.arg, st);
    bool ok =
        job->tree &&
        view_annotate(job->is.view, job->tree, job->is.max_nodes, job->is.cancel, &annotated, st) &&
        d3_write(&annotated, job->is.cancel, out, st);
    annotated_tree_release(&annotated);
    return ok;
}

static bool write_speedscope(struct output_job *job, struct buf *out, struct status *st) {
    return make_cut_tree(job, st) &&
           speedscope_write(job->tree, job->is.measure, job->is.title, job->is.cancel, out, st);
}

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"
#define SVG "image/svg+xml"

#define OUTPUTS(ROW) \
    ROW("top", write_top, OUTPUT_COMPARES, TEXT, ".txt") \
    ROW("folded", write_folded, OUTPUT_COMPARES, TEXT, ".folded", ".collapsed") \
    ROW("pprof", write_pprof, OUTPUT_BINARY, "application/gzip", ".pb.gz", ".pprof", ".pprof.gz") \
    ROW("flamebearer", write_flamebearer, OUTPUT_COMPARES, JSON, ".json") \
    ROW("callgraph", write_callgraph, OUTPUT_COMPARES, JSON, ".callgraph.json") \
    ROW("dot", write_dot, OUTPUT_COMPARES, TEXT, ".dot", ".gv") \
    ROW("d3", write_d3, 0, JSON, ".d3.json") \
    ROW("speedscope", write_speedscope, 0, JSON, ".speedscope.json") \
    ROW("svg", write_svg, OUTPUT_COMPARES, SVG, ".svg") \
    ROW("callgraph-svg", write_callgraph_svg, OUTPUT_COMPARES, SVG, ".callgraph.svg")

#define NAME_OF(name, ...) name,
#define OUTPUT_OF(name, write, features, type, ...) {(write), (features), (type), {__VA_ARGS__}},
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

bool output_write(const struct output *output, const struct output_request *request,
                  struct buf *out, struct status *st) {
    struct output_job job = {.is = *request};
    bool ok = output->write(&job, out, st);
    flamegraph_release(&job.flamegraph);
    callgraph_release(&job.callgraph);
    function_table_release(&job.table);
    tree_free(job.tree);
    return ok;
}
