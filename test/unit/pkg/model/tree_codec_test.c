/* The form in which queriers send each other trees. */
#include "test/support/testing.h"
#include "test/support/tree_rebuild.h"
#include "test/support/tree_text.h"

static struct tree *random_tree(uint64_t *seed) {
    static const char *const words[] = {"", "a", "main", "z\xff"};
    struct tree_builder builder = {0};
    for (uint32_t stacks = random_below(seed, 12); stacks--;) {
        uint32_t node = 0, id;
        for (uint32_t depth = random_below(seed, 5); depth--;) {
            struct frame frame = {str_from(words[random_below(seed, 4)]),
                                  str_from(words[random_below(seed, 2)]),
                                  str_from(words[random_below(seed, 2)]),
                                  -(int64_t)random_below(seed, 2), random_below(seed, 2)};
            assert_ok(tree_builder_frame(&builder, &frame, &id, ST) &&
                      tree_builder_child(&builder, node, id, &node, ST));
        }
        int64_t value = (int64_t)random_below(seed, 3) << random_below(seed, 56);
        assert_ok(tree_builder_add(&builder, node, value, ST));
    }
    struct tree *tree = tree_builder_finish(&builder, NULL, ST);
    assert_ok(tree);
    tree_builder_release(&builder);
    return tree;
}

TEST(a_tree_comes_back_as_it_was_and_no_part_of_it_passes_for_one) {
    for (uint64_t seed = 1, round = 0; round < 200; round++) {
        struct buf bytes = {0};
        struct tree *tree = random_tree(&seed);
        tree_encode(tree, &bytes);
        struct tree *decoded = tree_decode(buf_view(&bytes), ST);
        assert_ok(decoded);
        assert_true(trees_are_equal(tree, decoded));
        for (size_t length = 0; length < bytes.len; length++)
            assert_fails(tree_decode(str_bytes(bytes.ptr, length), ST), STATUS_INVALID_ARGUMENT,
                         "malformed");
        tree_free(tree);
        tree_free(decoded);
        buf_release(&bytes);
    }
}

TEST(changed_bytes_are_refused_or_are_a_canonical_tree) {
    size_t accepted = 0;
    for (uint64_t seed = 2, round = 0; round < 5000; round++) {
        struct buf bytes = {0};
        struct tree *tree = random_tree(&seed);
        tree_encode(tree, &bytes);
        bytes.ptr[random_below(&seed, (uint32_t)bytes.len)] = (char)random_below(&seed, 6);
        struct tree *decoded = tree_decode(buf_view(&bytes), ST);
        assert_true(decoded ? tree_is_canonical(decoded) : ST->code == STATUS_INVALID_ARGUMENT);
        accepted += decoded != NULL;
        tree_free(tree);
        tree_free(decoded);
        buf_release(&bytes);
    }
    assert_in_range(accepted, 500, 4500);
}

#define A "\1a\0\0\0\0"
#define B "\1b\0\0\0\0"
#define MOST "\xff\xff\xff\xff\xff\xff\xff\xff\x7f"

/* Pods of two versions run side by side during an upgrade. */
TEST(the_layout_stays) {
    struct tree *tree = tree_decode(STR("\2\3" A B "\7"
                                        "\1\0\0"
                                        "\1\1\2"
                                        "\3\1\4"),
                                    ST);
    assert_tree(tree, " 7\na;b 2\nb 4\n");
    tree_free(tree);
}

TEST(each_rule_of_a_canonical_tree_is_checked) {
    const struct str broken[] = {
        STR("\2\2" B A "\0\1\0\1\2\1\1"),       /* frames out of order */
        STR("\2\2" A A "\0\1\0\1\2\1\1"),       /* a frame twice */
        STR("\2\1" A B "\0\1\0\1"),             /* a frame not in use */
        STR("\1\1" A "\0\1\1\1"),               /* no such frame */
        STR("\2\2" A B "\0\1\1\1\2\0\1"),       /* siblings out of order */
        STR("\1\2" A "\0\1\0\1\2\0\1"),         /* a sibling twice */
        STR("\2\3" A B "\0\1\0\1\2\1\1\2\0\1"), /* not in preorder */
        STR("\1\1" A "\0\0\0\1"),               /* its own parent */
        STR("\1\1" A "\0\2\0\1"),               /* a parent before the root */
        STR("\2\2" A B "\0\1\0\0\2\1\1"),       /* a leaf with no value */
        STR("\1\1" A "\0\1\0\0"),               /* the last leaf with none */
        STR("\1\1" A MOST "\1\0\1"),            /* a sum that overflows */
        STR("\1\1\1a\0\0\0" MOST "\0\1\0\1"),   /* flags that no tree has */
        STR("\0\0\0\0"),                        /* more after the end */
        STR("\0\xff\xff\xff\x7f\0"),            /* more nodes than bytes */
    };
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_fails(tree_decode(broken[i], ST), STATUS_INVALID_ARGUMENT, "malformed");
}

static bool decode(void *arg, struct status *st) {
    (void)arg;
    struct tree *tree = tree_decode(STR("\2\2" A B "\0\1\0\1\2\1\1"), st);
    bool ok = tree != NULL;
    tree_free(tree);
    return ok;
}

TEST(any_allocation_may_fail) {
    testing_fail_each_allocation(decode, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tree_comes_back_as_it_was_and_no_part_of_it_passes_for_one),
        cmocka_unit_test(changed_bytes_are_refused_or_are_a_canonical_tree),
        cmocka_unit_test(the_layout_stays),
        cmocka_unit_test(each_rule_of_a_canonical_tree_is_checked),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
