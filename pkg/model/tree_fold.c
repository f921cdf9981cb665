/* A walk in preorder over sets of nodes. All that have one path become one node, and their
 * children, sorted by frame, are the sets that come next. Nothing is hashed, so a tree that lies
 * roughly in preorder is read roughly in order. */
#include "pkg/model/tree_internal.h"

struct waiting {
    uint32_t node, frame;
    uint32_t parent; /* in the result */
};

struct waiting_list {
    VEC_OF(struct waiting);
};

struct folding {
    const uint32_t *frame;
    uint32_t *last_child, *previous_sibling; /* 0 for none */
    struct waiting_list waiting;             /* the next is last */
    struct waiting_list children;
};

static int compare_descending(const void *a, const void *b) {
    return COMPARE(((const struct waiting *)b)->frame, ((const struct waiting *)a)->frame);
}

/* Most lists are short, or nearly in order. */
static void sort_descending(struct waiting *at, size_t count) {
    size_t moves_left = 8 * count;
    for (size_t i = 1, j; i < count; i++) {
        struct waiting moved = at[i];
        for (j = i; j && moves_left && at[j - 1].frame < moved.frame; j--, moves_left--)
            at[j] = at[j - 1];
        at[j] = moved;
    }
    if (!moves_left)
        vec_sort(at, count, sizeof *at, compare_descending);
}

/* Makes the last waiting nodes that are alike node `id`, and lets their children wait instead. */
static bool fold_next(struct folding *f, uint32_t id, uint32_t *places, struct status *st) {
    struct waiting *at = f->waiting.at, set = at[f->waiting.len - 1];
    size_t len = f->waiting.len;
    f->children.len = 0;
    for (; len && at[len - 1].frame == set.frame && at[len - 1].parent == set.parent; len--) {
        uint32_t node = at[len - 1].node, child = f->last_child[node];
        places[node] = id;
        for (; child; child = f->previous_sibling[child])
            if (!vec_push(&f->children, ((struct waiting){child, f->frame[child], id}), st))
                return false;
    }
    f->waiting.len = len;
    if (!vec_reserve(&f->waiting, f->children.len, st))
        return false;
    sort_descending(f->children.at, f->children.len);
    for (size_t i = 0; i < f->children.len; i++)
        f->waiting.at[f->waiting.len++] = f->children.at[i];
    return true;
}

static bool fold(struct folding *f, const struct cancel *cancel, uint32_t *places,
                 struct tree *tree, struct status *st) {
    if (!vec_push(&f->waiting, ((struct waiting){0}), st))
        return false;
    for (tree->count = 0; f->waiting.len; tree->count++) {
        const struct waiting *next = &f->waiting.at[f->waiting.len - 1];
        tree->parent[tree->count] = next->parent;
        tree->frame[tree->count] = next->frame;
        if (!fold_next(f, tree->count, places, st) || !cancel_poll(cancel, tree->count, st))
            return false;
    }
    return true;
}

static bool rank_nodes(const struct tree_builder *builder, uint32_t count, uint32_t *frame,
                       struct tree *tree, struct status *st) {
    uint32_t *ranks = mem_array(builder->frames.len, sizeof *ranks, st);
    if (!ranks)
        return false;
    for (uint32_t i = 1; i < count; i++)
        ranks[frame[i]] = 1;
    bool ok = tree_rank_frames(builder, ranks, tree, st);
    for (uint32_t i = 1; i < count; i++)
        frame[i] = ranks[frame[i]];
    mem_free(ranks);
    return ok;
}

static bool shrink_ids(uint32_t **ids, uint32_t count, struct status *st) {
    uint32_t *smaller = mem_resize(*ids, count, sizeof *smaller, st);
    *ids = smaller ? smaller : *ids;
    return smaller != NULL;
}

static bool shrink_to_shape(struct tree *tree, struct status *st) {
    mem_free(tree->self);
    tree->self = NULL;
    return shrink_ids(&tree->parent, tree->count, st) && shrink_ids(&tree->frame, tree->count, st);
}

struct tree *tree_builder_fold(const struct tree_builder *builder, struct ids *parents,
                               struct ids *frames, struct status *st) {
    uint32_t count = (uint32_t)parents->len;
    struct tree *tree = tree_new(parents->len, builder->frames.len, st);
    struct folding f = {.frame = frames->at, .previous_sibling = parents->at};
    bool ok = tree && rank_nodes(builder, count, frames->at, tree, st) &&
              (f.last_child = mem_array(count, sizeof *f.last_child, st));
    for (uint32_t i = 1; ok && i < count; i++) {
        uint32_t *last = &f.last_child[parents->at[i]];
        f.previous_sibling[i] = *last;
        *last = i;
    }
    /* A node's frame is read before it is placed, and never after. */
    ok = ok && fold(&f, builder->cancel, frames->at, tree, st);
    mem_free(f.last_child);
    vec_release(&f.waiting);
    vec_release(&f.children);
    if (ok && shrink_to_shape(tree, st))
        return tree;
    tree_free(tree);
    return NULL;
}
