/* What the files that make trees share. */
#ifndef MODEL_TREE_INTERNAL_H
#define MODEL_TREE_INTERNAL_H
#include "pkg/model/tree.h"

/* Only the root, and no frames, with room for that many of each. */
struct tree *tree_new(size_t node_room, size_t frame_room, struct status *st);

/* Appends a copy. */
bool tree_append_frame(struct tree *tree, const struct frame *frame, struct status *st);

int tree_compare_frames(const struct frame *a, const struct frame *b);

/* Copies the frames marked in `ranks` into the tree, sorted, and replaces each mark by the id. */
bool tree_rank_frames(const struct tree_builder *builder, uint32_t *ranks, struct tree *tree,
                      struct status *st);
#endif
