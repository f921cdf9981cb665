#include "pkg/format/svg/svg.h"
#include "pkg/sys/child.h"

/* The time that a layout takes grows much faster than the graph: a few hundred nodes take seconds,
 * and a few thousand would only run into the timeout. */
enum { MAX_NODES = 2000, MAX_SECONDS = 60, MAX_BYTES = 64 << 20 };

static bool lay_out(struct str dot, const struct cancel *cancel, struct buf *out,
                    struct status *st) {
    struct child_options options = {.arguments = (const char *const[]){"dot", "-Tsvg", NULL},
                                    .input = dot,
                                    .max_output = MAX_BYTES,
                                    .timeout = MAX_SECONDS * CLOCK_SECOND,
                                    .cancel = cancel};
    if (child_run(&options, out, st))
        return true;
    if (st->code == STATUS_NOT_FOUND)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "drawing a call graph needs Graphviz, and there is no `dot` in PATH: "
                           "install the package graphviz, or use the format dot or callgraph");
    if (st->code == STATUS_DEADLINE_EXCEEDED)
        return status_wrap(st, "the layout took too long, so ask for fewer nodes");
    return status_wrap(st, "Graphviz");
}

bool svg_write_callgraph(const struct callgraph *graph, const struct dot_options *options,
                         const struct cancel *cancel, struct buf *out, struct status *st) {
    if (graph->nodes.len > MAX_NODES)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "a call graph of %zu nodes is too large to draw: the limit is %d",
                           graph->nodes.len, MAX_NODES);
    struct buf dot = {0};
    bool ok = dot_write(graph, options, &dot, st) && lay_out(buf_view(&dot), cancel, out, st);
    buf_release(&dot);
    return ok;
}
