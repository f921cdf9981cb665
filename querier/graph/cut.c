#include "querier/graph/cut.h"

#include "pkg/model/graft.h"
#include "querier/graph/select.h"

static bool find_joined_threshold(struct cut *cut, size_t count, size_t n, struct status *st) {
    int64_t *larger = mem_array_raw(count, sizeof *larger, st);
    if (!larger)
        return false;
    for (size_t i = 0; i < count; i++)
        larger[i] =
            cut->totals[i] > cut->baseline_totals[i] ? cut->totals[i] : cut->baseline_totals[i];
    bool ok = select_nth_largest(larger, count, n, &cut->threshold, st);
    mem_free(larger);
    return ok;
}

bool cut_init(struct cut *cut, const struct tree *tree, int64_t max_nodes,
              const struct cancel *cancel, struct status *st) {
    *cut = (struct cut){0};
    if (!(cut->totals = tree_totals(tree, tree->self, st)) ||
        (tree->baseline && !(cut->baseline_totals = tree_totals(tree, tree->baseline, st))) ||
        !cancel_check(cancel, st))
        return false;
    if (max_nodes < 1 || max_nodes >= tree->count)
        return true;
    return tree->baseline ? find_joined_threshold(cut, tree->count, (size_t)max_nodes, st)
                          : select_nth_largest(cut->totals + 1, tree->count - 1, (size_t)max_nodes,
                                               &cut->threshold, st);
}

void cut_release(struct cut *cut) {
    mem_free(cut->totals);
    mem_free(cut->baseline_totals);
    *cut = (struct cut){0};
}

bool cut_graft(const struct cut *cut, struct graft *graft, const int64_t *self, struct status *st) {
    const struct tree *tree = graft->source;
    const int64_t *totals = self == tree->self ? cut->totals : cut->baseline_totals;
    struct tree_builder *builder = &graft->builder;
    uint32_t other, leaf, *nodes = graft->nodes;
    bool ok = tree_builder_frame(builder, &(struct frame){.name = STR(CUT_OTHER)}, &other, st) &&
              tree_builder_add(builder, 0, self[0], st);
    for (uint32_t i = 1; ok && i < tree->count; i++) {
        uint32_t parent = tree->parent[i];
        if (cut_keeps(cut, i))
            ok = graft_child(graft, nodes[parent], i, &nodes[i], st) &&
                 tree_builder_add(builder, nodes[i], self[i], st);
        else if (cut_keeps(cut, parent))
            ok = tree_builder_child(builder, nodes[parent], other, &leaf, st) &&
                 tree_builder_add(builder, leaf, totals[i], st);
        ok = ok && cancel_poll(builder->cancel, i, st);
    }
    return ok;
}

static bool fill_side(const void *cut, struct graft *graft, const int64_t *self,
                      struct status *st) {
    return cut_graft(cut, graft, self, st);
}

struct tree *cut_tree(const struct tree *tree, int64_t max_nodes, const struct cancel *cancel,
                      struct status *st) {
    if (!tree->baseline && (max_nodes < 1 || max_nodes >= tree->count - 1))
        return tree_with_values(tree, tree->self, st);
    struct cut cut;
    struct tree *out = cut_init(&cut, tree, max_nodes, cancel, st)
                           ? graft_sides(tree, fill_side, &cut, cancel, st)
                           : NULL;
    cut_release(&cut);
    return out;
}
