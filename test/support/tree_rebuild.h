/* A tree is canonical if building it again from its paths gives the same tree. */
#ifndef TEST_SUPPORT_TREE_REBUILD_H
#define TEST_SUPPORT_TREE_REBUILD_H
#include "pkg/model/tree.h"

static inline bool trees_are_equal(const struct tree *a, const struct tree *b) {
    bool equal = a->count == b->count && a->frame_count == b->frame_count && a->total == b->total;
    for (uint32_t i = 0; equal && i < a->frame_count; i++)
        equal = tree_compare_frames(&a->frames[i], &b->frames[i]) == 0;
    for (uint32_t i = 0; equal && i < a->count; i++)
        equal =
            a->parent[i] == b->parent[i] && a->frame[i] == b->frame[i] && a->self[i] == b->self[i];
    return equal;
}

static inline bool tree_is_canonical(const struct tree *tree) {
    struct status st;
    struct tree_builder builder = {0};
    uint32_t *nodes = mem_array(tree->count, sizeof *nodes, &st);
    bool ok = nodes && tree_builder_add(&builder, 0, tree->self[0], &st);
    for (uint32_t i = 1, frame; ok && i < tree->count; i++)
        ok = tree_builder_frame(&builder, &tree->frames[tree->frame[i]], &frame, &st) &&
             tree_builder_child(&builder, nodes[tree->parent[i]], frame, &nodes[i], &st) &&
             tree_builder_add(&builder, nodes[i], tree->self[i], &st);
    struct tree *again = ok ? tree_builder_finish(&builder, NULL, &st) : NULL;
    ok = again && trees_are_equal(tree, again);
    tree_free(again);
    tree_builder_release(&builder);
    mem_free(nodes);
    return ok;
}
#endif
