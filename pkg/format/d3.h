/* The JSON of d3-flame-graph, as nflxprofile writes it: a node's `value` is its self. */
#ifndef FORMAT_D3_H
#define FORMAT_D3_H
#include "pkg/base/buf.h"
#include "pkg/model/annotated_tree.h"

bool d3_write(const struct annotated_tree *annotated, const struct cancel *cancel, struct buf *out,
              struct status *st);
#endif
