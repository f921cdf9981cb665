/* Pyroscope's TREE bytes. */
#ifndef FORMAT_TREE_WRITE_H
#define FORMAT_TREE_WRITE_H
#include "pkg/base/buf.h"
#include "pkg/model/tree.h"

/* All of a TREE_BY_NAME tree, so cut it first. One with no value gives no bytes. */
bool tree_write(const struct tree *tree, const struct cancel *cancel, struct buf *out,
                struct status *st);
#endif
