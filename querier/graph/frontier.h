/* The nodes that wait in a search of a tree, heaviest first. No node is heavier than its parent,
 * and in a profile most are exactly as heavy. Those wait in a plain list, which spares the heap. */
#ifndef GRAPH_FRONTIER_H
#define GRAPH_FRONTIER_H
#include "pkg/base/vec.h"

struct waiting_node {
    int64_t weight;
    uint32_t id;
};

struct frontier { /* {0} is empty */
    VEC(struct waiting_node) heap;
    struct ids ties; /* with the one that was taken last */
    int64_t weight;  /* of that one */
};

static inline bool frontier_add(struct frontier *f, uint32_t id, int64_t weight,
                                struct status *st) {
    if (weight == f->weight)
        return vec_push(&f->ties, id, st);
    if (!vec_reserve(&f->heap, 1, st))
        return false;
    struct waiting_node *heap = f->heap.at;
    size_t at = f->heap.len++;
    for (; at && heap[(at - 1) / 2].weight < weight; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = (struct waiting_node){weight, id};
    return true;
}

/* False if none is left that has the `least` weight. */
static inline bool frontier_take(struct frontier *f, int64_t least, uint32_t *id) {
    if (f->ties.len) {
        *id = f->ties.at[--f->ties.len];
        return f->weight >= least;
    }
    struct waiting_node *heap = f->heap.at;
    if (!f->heap.len || heap[0].weight < least)
        return false;
    *id = heap[0].id;
    f->weight = heap[0].weight;
    size_t at = 0, len = --f->heap.len;
    struct waiting_node last = heap[len];
    for (size_t child = 1; child < len; at = child, child = 2 * at + 1) {
        child += heap[child + 1].weight > heap[child].weight; /* `last` still lies at the end */
        if (heap[child].weight <= last.weight)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return true;
}

static inline void frontier_release(struct frontier *f) {
    vec_release(&f->heap);
    vec_release(&f->ties);
}
#endif
