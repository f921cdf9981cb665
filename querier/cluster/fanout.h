/* Sharing a merge among the peers.
 *
 * - A slice that has a name always goes to the same peer while that is up, so each pod's cache
 *   holds its own share. The other slices are merged here.
 * - Shares come back uncut, and one that fails or stalls is done again here. So the answer is that
 *   of one machine, whatever happens to the peers.
 *
 * querier/service/peer.c is the other end. */
#ifndef CLUSTER_FANOUT_H
#define CLUSTER_FANOUT_H
#include "pkg/model/tree.h"
#include "querier/cluster/peers.h"
#include "source/source.h"

struct fanout_job {
    struct peers *peers;
    const struct selection *selection;
    enum tree_detail detail;
    const struct cancel *cancel;

    /* The uncut sum of some slices, on this machine. */
    struct tree *(*merge_here)(const void *arg, const struct slice *const *slices, size_t count,
                               struct status *st);
    const void *arg;
};

/* `peers` may be NULL. */
bool fanout_is_worthwhile(const struct peers *peers, const struct slices *slices);

struct tree *fanout_merge(const struct fanout_job *job, const struct slices *slices,
                          struct status *st);
#endif
