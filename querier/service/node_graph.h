/* A call graph as the two tables of Grafana's Node Graph panel, in JSON: `nodes` and `edges`. */
#ifndef SERVICE_NODE_GRAPH_H
#define SERVICE_NODE_GRAPH_H
#include "pkg/base/buf.h"
#include "pkg/model/callgraph.h"
#include "pkg/model/functions.h"

/* `divisors` matter only with a baseline. */
bool node_graph_write(const struct callgraph *graph, struct str unit, struct divisors divisors,
                      struct buf *out, struct status *st);
#endif
