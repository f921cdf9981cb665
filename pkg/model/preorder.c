#include "pkg/model/preorder.h"

#include "pkg/base/cancel.h"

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

/* Folding is a walk in preorder over sets of nodes that have one path. The children of a set's
 * nodes are dealt into sets by rank, so only distinct ranks are sorted. Nothing is hashed, so a
 * tree that lies roughly in preorder is read roughly in order. */
struct set {
    uint32_t rank, first;
    uint32_t parent; /* in the result */
};

struct folding {
    const uint32_t *rank;
    uint32_t *last_child; /* 0 for none */
    /* In turn, for each node: its sibling before it, or 0; the next node of its set, or 0; and its
     * place in the result. */
    uint32_t *next;
    uint32_t *dealt;         /* for each rank, the first node of the set that is being made, or 0 */
    VEC(struct set) waiting; /* the next is last */
};

static int compare_descending(const void *a, const void *b) {
    return COMPARE(((const struct set *)b)->rank, ((const struct set *)a)->rank);
}

/* Most lists are short or nearly in order, so this starts as an insertion sort. It hands over to
 * cancel_sort once that has taken too many moves. */
static bool sort_descending(struct set *sets, size_t count, struct status *st) {
    size_t moves_left = 8 * count;
    for (size_t i = 1, j; i < count; i++) {
        struct set moved = sets[i];
        for (j = i; j && moves_left && sets[j - 1].rank < moved.rank; j--, moves_left--)
            sets[j] = sets[j - 1];
        sets[j] = moved;
    }
    return moves_left || !count || cancel_sort(sets, count, sizeof *sets, compare_descending, st);
}

static bool deal_children(struct folding *f, uint32_t node, uint32_t parent, struct status *st) {
    for (uint32_t child = f->last_child[node], sibling; child; child = sibling) {
        uint32_t rank = f->rank[child];
        if (!f->dealt[rank] && !vec_push(&f->waiting, ((struct set){rank, 0, parent}), st))
            return false;
        sibling = f->next[child];
        f->next[child] = f->dealt[rank];
        f->dealt[rank] = child;
    }
    return true;
}

/* Makes the last waiting set the next node of the result, and lets its children wait instead. */
static bool fold_next(struct folding *f, struct folded_nodes *out, struct status *st) {
    struct set set = f->waiting.at[--f->waiting.len];
    size_t older = f->waiting.len;
    uint32_t place = (uint32_t)out->parents.len, node = set.first;
    do {
        if (!deal_children(f, node, place, st))
            return false;
        uint32_t next = f->next[node];
        f->next[node] = place;
        node = next;
    } while (node);
    for (size_t i = older; i < f->waiting.len; i++) {
        struct set *made = &f->waiting.at[i];
        made->first = f->dealt[made->rank];
        f->dealt[made->rank] = 0;
    }
    return vec_push(&out->parents, set.parent, st) && vec_push(&out->ranks, set.rank, st) &&
           sort_descending(f->waiting.at + older, f->waiting.len - older, st);
}

bool preorder_fold(uint32_t count, const uint32_t *parent, const uint32_t *rank, size_t rank_count,
                   uint32_t *place, struct folded_nodes *out, struct status *st) {
    struct folding f = {rank, mem_array(count + rank_count, sizeof(uint32_t), st), .next = place};
    if (!f.last_child)
        return false;
    f.dealt = f.last_child + count;
    place[0] = 0;
    for (uint32_t i = 1; i < count; i++) {
        uint32_t *last = &f.last_child[parent[i]];
        place[i] = *last;
        *last = i;
    }
    const struct cancel *cancel = cancel_current();
    bool ok = vec_push(&f.waiting, ((struct set){0}), st);
    while (ok && f.waiting.len)
        ok = fold_next(&f, out, st) && cancel_poll(cancel, out->parents.len, st);
    mem_free(f.last_child);
    vec_release(&f.waiting);
    return ok;
}
