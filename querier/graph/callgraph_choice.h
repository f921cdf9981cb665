/* Which functions a trimmed call graph shows. */
#ifndef GRAPH_CALLGRAPH_CHOICE_H
#define GRAPH_CALLGRAPH_CHOICE_H
#include "pkg/base/regex.h"
#include "querier/graph/tally.h"

/* Leaves `wanted` of `frames`, which are those in use, and more than that.
 * `sides` has the main calls. It goes by the repaired stacks, so that the inferred calls which join
 * the graph up are in it. */
bool callgraph_choose(const struct forest *forest, const struct tallies sides[FOREST_SIDES],
                      size_t wanted, const struct regex *focus, struct ids *frames,
                      struct status *st);
#endif
