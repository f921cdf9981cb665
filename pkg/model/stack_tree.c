#include "pkg/model/stack_tree.h"

#include "pkg/base/cancel.h"
#include "pkg/base/vec.h"
#include "pkg/model/preorder.h"

bool stack_tree_init(struct stack_tree *tree, struct status *st) {
    *tree = (struct stack_tree){0};
    if (!stack_tree_reserve(tree, 1, st))
        return false;
    stack_tree_put(tree, 0, 0, 0);
    return true;
}

void stack_tree_release(struct stack_tree *tree) {
    mem_free(tree->parent);
    mem_free(tree->location);
    mem_free(tree->value);
    *tree = (struct stack_tree){0};
}

bool stack_tree_reserve(struct stack_tree *tree, size_t extra, struct status *st) {
    if (extra <= tree->capacity - tree->count)
        return true;
    if (extra > INT32_MAX - tree->count)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "there are more than 2^31 stacks");
    size_t parents = tree->capacity, locations = parents, values = parents;
    if (!vec_grow(&tree->parent, &parents, tree->count, extra, sizeof *tree->parent, st) ||
        !vec_grow(&tree->location, &locations, tree->count, extra, sizeof *tree->location, st) ||
        !vec_grow(&tree->value, &values, tree->count, extra, sizeof *tree->value, st))
        return false;
    size_t least = values < parents ? values : parents;
    tree->capacity = least < INT32_MAX ? (uint32_t)least : INT32_MAX;
    return true;
}

int64_t stack_tree_total(const struct stack_tree *tree) {
    int64_t total = 0;
    for (uint32_t i = 0; i < tree->count; i++)
        total += tree->value[i];
    return total;
}

bool stack_tree_fold(struct stack_tree *tree, size_t location_count, struct status *st) {
    if (preorder_holds(tree->parent, tree->location, tree->count))
        return true;
    struct folded_nodes nodes = {0};
    int64_t *values = NULL;
    uint32_t *places = mem_array_raw(tree->count, sizeof *places, st);
    if (places && preorder_fold(tree->count, tree->parent, tree->location, location_count, places,
                                &nodes, st))
        values = mem_array(nodes.parents.len, sizeof *values, st);
    if (values) {
        for (uint32_t i = 0; i < tree->count; i++)
            values[places[i]] += tree->value[i];
        stack_tree_release(tree);
        uint32_t count = (uint32_t)nodes.parents.len;
        *tree = (struct stack_tree){count, count, nodes.parents.at, nodes.ranks.at, values};
    } else {
        vec_release(&nodes.parents);
        vec_release(&nodes.ranks);
    }
    mem_free(places);
    return values != NULL;
}
