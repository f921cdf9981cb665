#include "pkg/model/preorder.h"

#include "pkg/base/cancel.h"
#include "pkg/base/mem.h"

/* Lists the kept nodes below the root by rank. starts[rank_count] is then how many there are. */
static bool sort_by_rank(uint32_t count, const uint32_t *rank, uint32_t rank_count,
                         uint32_t *starts, uint32_t *sorted, struct status *st) {
    for (uint32_t i = 1; i < count; i++)
        if (rank[i] != PREORDER_DROPPED)
            starts[rank[i] + 1]++;
    for (uint32_t r = 0; r < rank_count; r++)
        starts[r + 1] += starts[r];
    for (uint32_t i = 1; i < count; i++) {
        if (rank[i] != PREORDER_DROPPED)
            sorted[starts[rank[i]]++] = i;
        if (!cancel_poll(cancel_current(), i, st))
            return false;
    }
    return true;
}

bool preorder_number(uint32_t count, const uint32_t *parent, const uint32_t *rank,
                     uint32_t rank_count, uint32_t *place, uint32_t *kept, struct status *st) {
    uint32_t *starts = mem_array((size_t)rank_count + 1, sizeof *starts, st);
    uint32_t *sorted = starts ? mem_array_raw(count, sizeof *sorted, st) : NULL;
    uint32_t *filled = sorted ? mem_array(count, sizeof *filled, st) : NULL;
    bool ok = filled && sort_by_rank(count, rank, rank_count, starts, sorted, st);
    if (ok) {
        uint32_t below_root = starts[rank_count];
        /* `place` holds in turn the size of a node's subtree, its distance from its parent, and
         * its place. Meeting siblings by rank stacks their subtrees in that order. */
        for (uint32_t i = 0; i < count; i++)
            place[i] = i && rank[i] != PREORDER_DROPPED;
        for (uint32_t i = count; i-- > 1;)
            place[parent[i]] += place[i];
        for (uint32_t i = 0; ok && i < below_root; i++) {
            uint32_t node = sorted[i], size = place[node];
            place[node] = 1 + filled[parent[node]];
            filled[parent[node]] += size;
            ok = cancel_poll(cancel_current(), i, st);
        }
        place[0] = 0;
        for (uint32_t i = 1; ok && i < count; i++)
            if (place[i])
                place[i] += place[parent[i]];
        *kept = below_root + 1;
    }
    mem_free(starts);
    mem_free(sorted);
    mem_free(filled);
    return ok;
}
