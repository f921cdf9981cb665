/* A peer's reply: a tree that decodes is canonical, and can be merged. */
#include "test/fuzz/fuzz.h"
#include "test/support/tree_rebuild.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct status st = {0};
    struct tree *tree = tree_decode(str_bytes(data, size), &st);
    struct tree *twice = tree ? tree_merge(tree, tree, &st) : NULL;
    assert(!tree || tree_is_canonical(tree));
    if (twice)
        assert(twice->count == tree->count && twice->total == 2 * tree->total);
    else
        fuzz_check_refusal(&st);
    tree_free(twice);
    tree_free(tree);
    return 0;
}
