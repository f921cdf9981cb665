/* Sharing a merge among the peers. A slice of a block always goes to the same peer while that is
 * up, so each pod's cache holds its own share. Heads are read here. Shares come back uncut, and one
 * that fails or stalls is done again here, so the answer is that of one machine. */
#ifndef QUERIER_CLUSTER_FANOUT_H
#define QUERIER_CLUSTER_FANOUT_H
#include "querier/engine/merge.h"

struct router;

bool fanout_is_worthwhile(const struct querier *querier, const struct slices *slices);

struct tree *fanout_merge(const struct reader *reader, const struct slices *slices,
                          const struct selection *selection, enum tree_detail detail,
                          struct status *st);

/* Adds the other end: fornax.peer.v1.PeerService. */
bool fanout_register(struct router *router, struct querier *querier, struct status *st);
#endif
