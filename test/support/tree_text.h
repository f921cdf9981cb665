/* Trees to and from folded text, for tests that read well. */
#ifndef TEST_SUPPORT_TREE_TEXT_H
#define TEST_SUPPORT_TREE_TEXT_H
#include "pkg/base/buf.h"
#include "pkg/model/tree.h"

/* From lines such as "main;read 3\n". */
struct tree *tree_from_text(const char *text, struct status *st);

/* A line for each node with a self value, in the tree's order. */
void tree_to_text(const struct tree *tree, const int64_t *self, struct buf *out);

/* Fails the test unless the tree is canonical, and its text is `expected`. */
void assert_tree(const struct tree *tree, const char *expected);
#endif
