#include "pkg/format/callgraph_write.h"

#include "pkg/base/cancel.h"
#include "pkg/format/api_json/members.h"

static void write_node(struct buf *out, const struct callgraph_node *node) {
    member_value(out, "total", node->total);
    member_value(out, "self", node->self);
    member_text(out, "name", node->name);
    member_value(out, "droppedSelf", node->dropped_self);
    member_value(out, "baselineTotal", node->baseline_total);
    member_value(out, "baselineSelf", node->baseline_self);
    member_value(out, "inferred", node->inferred);
    member_value(out, "baselineInferred", node->baseline_inferred);
}

static void write_edge(struct buf *out, const struct callgraph_edge *edge) {
    member_index(out, "caller", edge->caller);
    member_index(out, "callee", edge->callee);
    member_value(out, "weight", edge->weight);
    member_value(out, "direct", edge->direct);
    member_value(out, "baselineWeight", edge->baseline_weight);
    member_value(out, "inferred", edge->inferred);
    member_value(out, "baselineInferred", edge->baseline_inferred);
}

bool callgraph_write(const struct callgraph *graph, struct buf *out, struct status *st) {
    buf_text(out, "{\"callGraph\":{");
    for (size_t i = 0; i < graph->nodes.len && cancel_step(graph->nodes.at[i].name.len, NULL);
         i++) {
        member_open_item(out, "nodes", i);
        write_node(out, &graph->nodes.at[i]);
        member_close_item(out, i, graph->nodes.len);
    }
    for (size_t i = 0; i < graph->edges.len && cancel_step(0, NULL); i++) {
        member_open_item(out, "edges", i);
        write_edge(out, &graph->edges.at[i]);
        member_close_item(out, i, graph->edges.len);
    }
    member_value(out, "total", graph->total);
    member_value(out, "nodesTotal", (int64_t)graph->nodes_total);
    member_value(out, "nodesDropped", (int64_t)graph->nodes_dropped);
    member_value(out, "edgesDropped", (int64_t)graph->edges_dropped);
    member_value(out, "baselineTotal", graph->baseline_total);
    buf_text(out, "}}\n");
    return cancel_check_current(st) && buf_ok(out, st);
}
