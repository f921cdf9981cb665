/* Folded stacks: `root;...;leaf VALUE`. */
#ifndef FORMAT_FOLDED_WRITE_H
#define FORMAT_FOLDED_WRITE_H
#include "pkg/base/buf.h"
#include "pkg/model/tree.h"

/* Whole lines, sorted bytewise. In a name `;` becomes `:` and a line break a space, and stacks that
 * are then equal are summed. The root's self is a line with no frames. A joined tree gives two
 * values a line, the baseline first. */
bool folded_write(const struct tree *tree, const struct cancel *cancel, struct buf *out,
                  struct status *st);
#endif
