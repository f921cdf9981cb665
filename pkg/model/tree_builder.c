/* Two ways from paths in any order to a canonical tree (see tree.h). Both end by sorting the frames
 * that are in use, so that a frame's id is its rank, and by putting the nodes in preorder.
 *
 * - tree_builder_finish takes nodes that were interned one by one, and so are distinct already.
 * - tree_builder_fold takes arrays of nodes, of which many may have the same path.
 *
 * In both inputs node 0 is the root, and a parent comes before its children. */
#include "pkg/model/preorder.h"
#include "pkg/model/tree.h"

struct tree_builder_frame {
    int64_t line;
    uint32_t name, kind, file, flags;
};

bool tree_builder_frame(struct tree_builder *builder, const struct frame *frame, uint32_t *id,
                        struct status *st) {
    struct tree_builder_frame key = {.line = frame->line, .flags = (uint32_t)frame->flags};
    return cancel_step(frame->name.len, st) &&
           strtab_intern(&builder->strings, frame->name, &key.name, st) &&
           strtab_intern(&builder->strings, frame->kind, &key.kind, st) &&
           strtab_intern(&builder->strings, frame->file, &key.file, st) &&
           intern_item(&builder->frames, &builder->frame_index, &key, id, st);
}

bool tree_builder_add(struct tree_builder *builder, uint32_t node, int64_t value,
                      struct status *st) {
    if ((node >= builder->self.len && !vec_resize(&builder->self, (size_t)node + 1, st)) ||
        !tree_add_value(&builder->total, value, st))
        return false;
    builder->self.at[node] += value;
    return true;
}

struct ranked_frame {
    struct frame frame;
    uint32_t id;
};

static int compare_ranked(const void *a, const void *b) {
    return tree_compare_frames(a, b);
}

/* Copies the frames marked in `ranks` into the tree, sorted, and replaces each mark by the id. */
static bool rank_frames(const struct tree_builder *builder, uint32_t *ranks, struct tree *tree,
                        struct status *st) {
    struct ranked_frame *sorted = mem_array_raw(builder->frames.len, sizeof *sorted, st);
    if (!sorted)
        return false;
    const struct str *strings = builder->strings.at;
    uint32_t count = 0;
    for (uint32_t i = 0; i < builder->frames.len; i++) {
        const struct tree_builder_frame *f = &builder->frames.at[i];
        if (ranks[i])
            sorted[count++] = (struct ranked_frame){
                {strings[f->name], strings[f->kind], strings[f->file], f->line, f->flags}, i};
    }
    bool ok = cancel_sort(sorted, count, sizeof *sorted, compare_ranked, st);
    for (uint32_t i = 0; ok && i < count; i++) {
        ranks[sorted[i].id] = i;
        ok = tree_append_frame(tree, &sorted[i].frame, st);
    }
    mem_free(sorted);
    return ok;
}

bool tree_builder_frames(const struct tree_builder *builder, uint32_t *ranks, struct tree *tree,
                         struct status *st) {
    for (size_t i = 0; i < builder->frames.len; i++)
        ranks[i] = 1;
    return rank_frames(builder, ranks, tree, st);
}

/* `scratch` is zeroed, with three ids for each node and one for each frame. */
static bool arrange(const struct tree_builder *builder, uint32_t count, uint32_t *scratch,
                    uint32_t *renumbered, struct tree *tree, struct status *st) {
    uint32_t *parent = scratch, *rank = parent + count, *place = rank + count;
    uint32_t *frame_ranks = place + count;
    const uint64_t *keys = builder->nodes.at;
    for (uint32_t i = count; i-- > 1;) { /* `rank` first marks the nodes that stay */
        parent[i] = (uint32_t)(keys[i - 1] >> 32);
        if (rank[i] || builder->self.at[i])
            rank[i] = rank[parent[i]] = frame_ranks[(uint32_t)keys[i - 1]] = 1;
    }
    if (!rank_frames(builder, frame_ranks, tree, st) || !cancel_check(builder->cancel, st))
        return false;
    for (uint32_t i = 1; i < count; i++)
        rank[i] = rank[i] ? frame_ranks[(uint32_t)keys[i - 1]] : PREORDER_DROPPED;
    if (!preorder_number(count, parent, rank, tree->frame_count, place, &tree->count, st))
        return false;
    for (uint32_t i = 1; i < count; i++) {
        if (place[i]) {
            tree->parent[place[i]] = place[parent[i]];
            tree->frame[place[i]] = rank[i];
            tree->self[place[i]] = builder->self.at[i];
        }
    }
    tree->self[0] = builder->self.at[0];
    tree->total = builder->total;
    if (renumbered)
        memcpy(renumbered, place, count * sizeof *place);
    return true;
}

struct tree *tree_builder_finish(struct tree_builder *builder, uint32_t *renumbered,
                                 struct status *st) {
    size_t count = builder->nodes.len + 1;
    hashindex_release(&builder->nodes.index); /* the largest part, and no longer needed */
    if (!vec_resize(&builder->self, count, st))
        return NULL;
    uint32_t *scratch = mem_array(3 * count + builder->frames.len, sizeof *scratch, st);
    if (!scratch)
        return NULL;
    struct tree *tree = tree_new(count, builder->frames.len, st);
    if (tree && !arrange(builder, (uint32_t)count, scratch, renumbered, tree, st)) {
        tree_free(tree);
        tree = NULL;
    }
    mem_free(scratch);
    return tree;
}

static bool rank_nodes(const struct tree_builder *builder, uint32_t count, uint32_t *frame,
                       struct tree *tree, struct status *st) {
    uint32_t *ranks = mem_array(builder->frames.len, sizeof *ranks, st);
    if (!ranks)
        return false;
    for (uint32_t i = 1; i < count; i++)
        ranks[frame[i]] = 1;
    bool ok = rank_frames(builder, ranks, tree, st);
    for (uint32_t i = 1; i < count; i++)
        frame[i] = ranks[frame[i]];
    mem_free(ranks);
    return ok;
}

static bool resize_ids(uint32_t **ids, uint32_t count, struct status *st) {
    uint32_t *resized = mem_resize(*ids, count, sizeof *resized, st);
    *ids = resized ? resized : *ids;
    return resized != NULL;
}

static void take_ids(uint32_t **to, struct ids *from) {
    mem_free(*to);
    *to = from->at;
    *from = (struct ids){0};
}

static bool fold_into(struct tree *tree, struct ids *parents, struct ids *frames,
                      struct status *st) {
    tree->count = (uint32_t)parents->len;
    if (preorder_holds(parents->at, frames->at, tree->count)) {
        take_ids(&tree->parent, parents);
        take_ids(&tree->frame, frames);
        return true;
    }
    struct folded_nodes nodes = {0};
    bool ok = vec_reserve(&nodes.parents, tree->count, st) &&
              vec_reserve(&nodes.ranks, tree->count, st) &&
              preorder_fold(tree->count, parents->at, frames->at, tree->frame_count, parents->at,
                            &nodes, st);
    tree->count = (uint32_t)nodes.parents.len;
    take_ids(&tree->parent, &nodes.parents);
    take_ids(&tree->frame, &nodes.ranks);
    vec_release(frames);
    *frames = *parents; /* which has the places by now */
    *parents = (struct ids){0};
    return ok;
}

struct tree *tree_builder_fold(const struct tree_builder *builder, struct ids *parents,
                               struct ids *frames, struct status *st) {
    struct tree *tree = tree_new(1, builder->frames.len, st);
    bool ok = tree && rank_nodes(builder, (uint32_t)parents->len, frames->at, tree, st) &&
              fold_into(tree, parents, frames, st) && resize_ids(&tree->parent, tree->count, st) &&
              resize_ids(&tree->frame, tree->count, st);
    vec_release(parents);
    if (!ok) {
        tree_free(tree);
        return NULL;
    }
    mem_free(tree->self);
    tree->self = NULL;
    return tree;
}

void tree_builder_release(struct tree_builder *builder) {
    strtab_release(&builder->strings);
    vec_release(&builder->frames);
    hashindex_release(&builder->frame_index);
    numtab_release(&builder->nodes);
    vec_release(&builder->self);
    builder->total = 0;
}
