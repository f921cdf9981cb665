/* Which functions a trimmed call graph shows. */
#ifndef GRAPH_CALLGRAPH_CHOICE_H
#define GRAPH_CALLGRAPH_CHOICE_H
#include "querier/graph/tally.h"

/* Sets chosen[frame], which starts false, for exactly `wanted` frames: fewer than the tree has.
 * `sides` are counted with their calls. */
bool callgraph_choose(const struct tree *tree, const struct tallies sides[2], size_t wanted,
                      bool *chosen, struct status *st);
#endif
