/* speedscope's JSON. */
#ifndef FORMAT_SPEEDSCOPE_WRITE_H
#define FORMAT_SPEEDSCOPE_WRITE_H
#include "pkg/base/buf.h"
#include "pkg/format/units.h"
#include "pkg/model/tree.h"

/* One sampled profile, with a sample for each node that has a self value. The root's self is a
 * sample with no frames. An empty `title` gives way to the measure's type. */
bool speedscope_write(const struct tree *tree, struct measure measure, struct str title,
                      const struct cancel *cancel, struct buf *out, struct status *st);
#endif
