#include "test/support/tree_text.h"

#include "test/support/testing.h"

static bool add_line(struct tree_builder *builder, struct str line, struct status *st) {
    size_t space = str_find_last(line, STR(" "));
    int64_t value = 0;
    assert_true(space != STR_NONE && str_to_i64(str_slice(line, space + 1, line.len), &value));
    uint32_t node = 0, id;
    for (struct str rest = str_slice(line, 0, space); rest.len;) {
        struct frame frame = {0};
        str_cut(rest, ';', &frame.name, &rest);
        if (!tree_builder_frame(builder, &frame, &id, st) ||
            !tree_builder_child(builder, node, id, &node, st))
            return false;
    }
    return tree_builder_add(builder, node, value, st);
}

struct tree *tree_from_text(const char *text, struct status *st) {
    struct tree_builder builder = {0};
    bool ok = true;
    for (struct str rest = str_from(text), line; ok && rest.len;) {
        str_cut(rest, '\n', &line, &rest);
        ok = add_line(&builder, line, st);
    }
    struct tree *tree = ok ? tree_builder_finish(&builder, NULL, st) : NULL;
    tree_builder_release(&builder);
    return tree;
}

static void write_path(const struct tree *tree, uint32_t node, struct buf *out) {
    if (tree->parent[node]) {
        write_path(tree, tree->parent[node], out);
        buf_byte(out, ';');
    }
    if (node)
        buf_str(out, tree->frames[tree->frame[node]].name);
}

void tree_to_text(const struct tree *tree, const int64_t *self, struct buf *out) {
    for (uint32_t i = 0; i < tree->count; i++) {
        if (self[i]) {
            write_path(tree, i, out);
            buf_printf(out, " %lld\n", (long long)self[i]);
        }
    }
}

void assert_tree(const struct tree *tree, const char *expected) {
    assert_ok(tree);
    int64_t total = tree->self[0];
    for (uint32_t i = 1; i < tree->count; i++) {
        uint32_t before = i - 1; /* climbs to the elder sibling, or to the parent */
        while (before != tree->parent[i] && tree->parent[before] != tree->parent[i]) {
            assert_int_not_equal(before, 0);
            before = tree->parent[before];
        }
        assert_true(before == tree->parent[i] || tree->frame[before] < tree->frame[i]);
        bool is_leaf = i + 1 == tree->count || tree->parent[i + 1] != i;
        assert_true(!is_leaf || tree->self[i] || (tree->baseline && tree->baseline[i]));
        total += tree->self[i];
    }
    assert_int_equal(total, tree->total);
    for (uint32_t i = 1; i < tree->frame_count; i++)
        assert_true(str_compare(tree->frames[i - 1].name, tree->frames[i].name) <= 0);
    struct buf text = {0};
    tree_to_text(tree, tree->self, &text);
    assert_str(buf_view(&text), expected);
    buf_release(&text);
}
