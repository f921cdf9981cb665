#include "querier/graph/tree_sum.h"

static bool merge_last_two(struct tree_sum *sum, struct status *st) {
    struct tree **pair = &sum->at[sum->len - 2];
    struct tree *merged = tree_merge(pair[0], pair[1], st);
    if (!merged)
        return false;
    tree_free(pair[0]);
    tree_free(pair[1]);
    pair[0] = merged;
    sum->len--;
    return true;
}

bool tree_sum_add(struct tree_sum *sum, struct tree *tree, struct status *st) {
    if (!vec_push(sum, tree, st)) {
        tree_free(tree);
        return false;
    }
    while (sum->len > 1 && sum->at[sum->len - 2]->count / 2 <= sum->at[sum->len - 1]->count)
        if (!merge_last_two(sum, st))
            return false;
    return true;
}

struct tree *tree_sum_finish(struct tree_sum *sum, struct status *st) {
    while (sum->len > 1)
        if (!merge_last_two(sum, st))
            return NULL;
    if (sum->len)
        return sum->at[--sum->len];
    struct tree_builder nothing = {0};
    struct tree *empty = tree_builder_finish(&nothing, NULL, st);
    tree_builder_release(&nothing);
    return empty;
}

void tree_sum_release(struct tree_sum *sum) {
    for (size_t i = 0; i < sum->len; i++)
        tree_free(sum->at[i]);
    vec_release(sum);
}
