/* What the files behind read.h share. */
#ifndef ENGINE_MERGE_H
#define ENGINE_MERGE_H
#include "querier/engine/read.h"
#include "store/read/snapshot.h"

/* Every failure of the store passes through here. Returns false. */
bool read_failed(const struct reader *reader, const struct status *st);

/* pool_for, over the selection's slices. */
typedef bool slice_work(void *arg, const struct slice *slice, unsigned lane, struct status *st);
bool read_each_slice(const struct reader *reader, const struct selection *selection,
                     struct pool *pool, slice_work *work, void *arg, struct status *st);

/* A sum of trees in the making. Those of like size are merged first, so that many small trees cost
 * no more than sorting them would. {0} is empty. */
struct tree_sum {
    VEC_OF(struct tree *);
};

/* Takes the tree over, also on failure. */
bool tree_sum_add(struct tree_sum *sum, struct tree *tree, struct status *st);
struct tree *tree_sum_finish(struct tree_sum *sum, struct status *st);
void tree_sum_release(struct tree_sum *sum);

/* The whole, uncut sum of those slices, on this machine. */
struct tree *merge_slices(const struct slice *slices, size_t count,
                          const struct selection *selection, enum tree_detail detail,
                          struct pool *pool, const struct cancel *cancel, struct status *st);
#endif
