/* Sharing the slices of a query among the peers.
 *
 * - A slice that has a name always goes to the same peer while that is up, so each pod's cache
 *   holds its own share. The other slices are read here.
 * - Shares come back uncut, and one that fails or stalls is done again here. So the answer is that
 *   of one machine, whatever happens to the peers.
 *
 * querier/service/peer.c is the other end. */
#ifndef CLUSTER_FANOUT_H
#define CLUSTER_FANOUT_H
#include "querier/cluster/peers.h"
#include "source/source.h"

/* What a query reads of each slice, and so what that costs. */
enum fanout_reading {
    FANOUT_READS_SERIES,
    FANOUT_READS_TOTALS, /* of its profiles */
    FANOUT_READS_SAMPLES,
    FANOUT_READS_STACKS, /* its samples and its symbols */
};

/* Whether the work outweighs the calls. `peers` may be NULL. */
bool fanout_pays(const struct peers *peers, const struct slices *slices,
                 enum fanout_reading reading);

/* The methods of api/fornax/peer. */
enum fanout_method { FANOUT_TREE, FANOUT_LOCATIONS, FANOUT_VISIT, FANOUT_CELLS };

/* Its two functions are called on the caller's thread, and add to the same result. */
struct fanout_task {
    struct peers *peers;
    const struct selection *selection;
    const struct cancel *cancel;
    enum fanout_method method;
    bool by_line;        /* for FANOUT_TREE */
    struct str question; /* for FANOUT_VISIT and FANOUT_CELLS */

    bool (*add_slices)(void *arg, const struct slice *const *slices, size_t count,
                       struct status *st);
    /* If it cannot read the bytes, it adds nothing, sets `refusal` and gives true. */
    bool (*add_share)(void *arg, struct str bytes, struct status *refusal, struct status *st);
    void *arg;
};

bool fanout_run(const struct fanout_task *task, const struct slices *slices, struct status *st);
#endif
