/* Putting a tree into canonical order, in linear time. */
#ifndef MODEL_PREORDER_H
#define MODEL_PREORDER_H
#include <stdint.h>

#include "pkg/base/vec.h"

#define PREORDER_DROPPED UINT32_MAX

/* Node 0 is the root, and a parent comes before its children. `rank` orders siblings, and is below
 * `rank_count`, or PREORDER_DROPPED for a node that is left out, as all below it must be. Sets each
 * node's place in preorder, 0 for a dropped one, and the number that are kept. */
bool preorder_number(uint32_t count, const uint32_t *parent, const uint32_t *rank,
                     uint32_t rank_count, uint32_t *place, uint32_t *kept, struct status *st);

/* The distinct paths of a tree, as its nodes in canonical order. {0} is empty. */
struct folded_nodes {
    struct ids parents, ranks;
};

/* For a tree in which several nodes may have the same path of ranks. Node 0 is the root, a parent
 * comes before its children, and every rank is below `rank_count`. It appends the distinct paths to
 * `out`, which is empty, and sets each node's place among them. `place` may be `parent` itself. It
 * heeds the thread's current cancel. Release both vectors either way. */
bool preorder_fold(uint32_t count, const uint32_t *parent, const uint32_t *rank, size_t rank_count,
                   uint32_t *place, struct folded_nodes *out, struct status *st);

/* Whether node i may follow those before it, where siblings ascend by rank. It climbs from the node
 * before up to i's previous sibling. No later call climbs over those nodes again, so asking for
 * each node in turn takes linear time. */
static inline bool preorder_follows(const uint32_t *parent, const uint32_t *rank, uint32_t i) {
    uint32_t before = i - 1;
    if (before == parent[i])
        return true;
    while (parent[before] > parent[i])
        before = parent[before];
    return parent[before] == parent[i] && rank[before] < rank[i];
}

static inline bool preorder_holds(const uint32_t *parent, const uint32_t *rank, uint32_t count) {
    for (uint32_t i = 1; i < count; i++)
        if (!preorder_follows(parent, rank, i))
            return false;
    return true;
}
#endif
