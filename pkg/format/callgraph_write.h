/* A call graph as SelectCallGraphResponse, in proto3 JSON. */
#ifndef FORMAT_CALLGRAPH_WRITE_H
#define FORMAT_CALLGRAPH_WRITE_H
#include "pkg/base/buf.h"
#include "pkg/model/callgraph.h"

bool callgraph_write(const struct callgraph *graph, struct buf *out, struct status *st);
#endif
