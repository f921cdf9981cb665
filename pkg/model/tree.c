#include "pkg/model/tree.h"

#include "pkg/model/address.h"

struct tree *tree_new(size_t max_nodes, size_t max_frames, struct status *st) {
    if (!cancel_step(max_nodes, st))
        return NULL;
    if (max_nodes > INT32_MAX) {
        status_set(st, STATUS_RESOURCE_EXHAUSTED, "a tree has more than 2^31 nodes");
        return NULL;
    }
    struct tree *tree = mem_new(struct tree, st);
    if (!tree)
        return NULL;
    tree->parent = mem_array_raw(max_nodes, sizeof *tree->parent, st);
    tree->frame = mem_array_raw(max_nodes, sizeof *tree->frame, st);
    tree->self = mem_array_raw(max_nodes, sizeof *tree->self, st);
    tree->frames = mem_array_raw(max_frames, sizeof *tree->frames, st);
    if (!tree->parent || !tree->frame || !tree->self || !tree->frames) {
        tree_free(tree);
        return NULL;
    }
    tree->count = 1;
    tree->parent[0] = tree->frame[0] = 0;
    tree->self[0] = 0;
    return tree;
}

static void lend(struct tree *lender, struct tree *tree) {
    if (lender->lender) /* it has its frames from there */
        lender = lender->lender;
    atomic_fetch_add(&lender->borrowers, 1);
    tree->lender = lender;
    tree->frames = lender->frames;
    tree->frame_count = lender->frame_count;
    tree->has_inferred = lender->has_inferred;
    tree->has_details = lender->has_details;
    tree->has_addresses = lender->has_addresses;
    tree->order = TREE_SPARSE;
}

struct tree *tree_new_borrowing(size_t max_nodes, struct tree *lender, struct status *st) {
    struct tree *tree = tree_new(max_nodes, 0, st);
    if (tree) {
        mem_free(tree->frames);
        lend(lender, tree);
    }
    return tree;
}

struct tree *tree_over(struct tree *shape, int64_t *self, struct status *st) {
    struct tree *tree = self ? mem_new(struct tree, st) : NULL;
    if (!tree) {
        mem_free(self);
        return NULL;
    }
    lend(shape, tree);
    tree->count = shape->count;
    tree->parent = shape->parent;
    tree->frame = shape->frame;
    tree->ends = shape->ends;
    tree->self = self;
    return tree;
}

void tree_free(struct tree *tree) { /* NOLINT(misc-no-recursion): trees nest three deep */
    if (!tree || atomic_fetch_sub(&tree->borrowers, 1))
        return;
    if (!tree->lender || tree->parent != tree->lender->parent) {
        mem_free(tree->parent);
        mem_free(tree->frame);
        mem_free(tree->ends);
    }
    if (!tree->lender)
        mem_free(tree->frames);
    mem_free(tree->self);
    mem_free(tree->baseline);
    tree_free(tree->before);
    tree_free(tree->repaired);
    tree_free(tree->lender);
    arena_release(&tree->text);
    mem_free(tree);
}

static bool keep_text(struct tree *tree, struct str *s, struct status *st) {
    if (s->len)
        return arena_str(&tree->text, *s, s, st);
    *s = STR("");
    return true;
}

bool tree_append_frame(struct tree *tree, const struct frame *frame, struct status *st) {
    struct frame *copy = &tree->frames[tree->frame_count++];
    *copy = *frame;
    tree->has_inferred |= (frame->flags & FRAME_IS_INFERRED) != 0;
    tree->has_details |= frame->kind.len || frame->file.len || frame->line ||
                         frame->flags & ~(uint64_t)FRAME_IS_INFERRED;
    tree->has_addresses |= address_file_in(frame->name).len != 0;
    return cancel_step(frame->name.len, st) && keep_text(tree, &copy->name, st) &&
           keep_text(tree, &copy->kind, st) && keep_text(tree, &copy->file, st);
}

int tree_compare_frames(const struct frame *a, const struct frame *b) {
    int order = str_compare(a->name, b->name);
    if (!order)
        order = str_compare(a->kind, b->kind);
    if (!order)
        order = str_compare(a->file, b->file);
    if (!order)
        order = COMPARE(a->line, b->line);
    if (!order)
        order = COMPARE(a->flags | FRAME_IS_INFERRED, b->flags | FRAME_IS_INFERRED);
    return order ? order : COMPARE(a->flags, b->flags);
}

bool tree_add_value(int64_t *sum, int64_t value, struct status *st) {
    return !__builtin_add_overflow(*sum, value, sum) || tree_overflow(st);
}

int64_t *tree_totals(const struct tree *tree, const int64_t *self, struct status *st) {
    int64_t *totals = mem_array_raw(tree->count, sizeof *totals, st);
    if (!totals)
        return NULL;
    memcpy(totals, self, tree->count * sizeof *totals);
    for (uint32_t i = tree->count; i-- > 1;)
        totals[tree->parent[i]] += totals[i];
    return totals;
}

uint32_t *tree_ends(const struct tree *tree, struct status *st) {
    uint32_t *ends = mem_array_raw(tree->count, sizeof *ends, st);
    if (!ends)
        return NULL;
    const uint32_t *parent = tree->parent, count = tree->count;
    for (uint32_t i = 0; i < count; i++)
        ends[i] = i + 1;
    uint32_t above = 0, end = 0; /* spares a run of siblings from waiting for each other's store */
    for (uint32_t i = count; i-- > 1;) {
        uint32_t known = parent[i] == above ? end : ends[parent[i]];
        above = parent[i];
        ends[above] = end = ends[i] > known ? ends[i] : known;
    }
    return ends;
}

/* Marks with 1 each node that has a value at or below it, and its frame. Returns how many there
 * are, the root included. */
static size_t mark_live(const struct tree *shape, const int64_t *self, uint32_t *nodes,
                        uint32_t *frames) {
    size_t count = 1;
    for (uint32_t i = shape->count; i-- > 1;) {
        uint32_t live = nodes[i] | (self[i] != 0);
        nodes[i] = live;
        nodes[shape->parent[i]] |= live;
        frames[shape->frame[i]] |= live;
        count += live;
    }
    return count;
}

struct tree *tree_with_values(const struct tree *shape, const int64_t *self, struct status *st) {
    uint32_t *nodes = mem_array((size_t)shape->count + shape->frame_count, sizeof *nodes, st);
    if (!nodes)
        return NULL;
    uint32_t *frames = nodes + shape->count; /* both: first a mark, then the new id */
    struct tree *tree = tree_new(mark_live(shape, self, nodes, frames) + 1, shape->frame_count, st);
    if (!tree)
        goto done;
    for (uint32_t i = 0; i < shape->frame_count; i++) {
        if (!frames[i])
            continue;
        frames[i] = tree->frame_count;
        if (!tree_append_frame(tree, &shape->frames[i], st)) {
            tree_free(tree);
            tree = NULL;
            goto done;
        }
    }
    uint32_t count = 1;
    int64_t total = tree->self[0] = self[0];
    nodes[0] = 0;
    for (uint32_t i = 1; i < shape->count; i++) { /* a dead node is overwritten by the next */
        tree->parent[count] = nodes[shape->parent[i]];
        tree->frame[count] = frames[shape->frame[i]];
        tree->self[count] = self[i];
        total += self[i];
        uint32_t live = nodes[i];
        nodes[i] = count;
        count += live;
    }
    tree->count = count;
    tree->total = total;
done:
    mem_free(nodes);
    return tree;
}
