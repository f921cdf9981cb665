/* What the Java, Node.js and Go views make of one frame. */
#ifndef GRAPH_RUNTIME_H
#define GRAPH_RUNTIME_H
#include "pkg/base/buf.h"
#include "pkg/model/tree.h"
#include "querier/graph/view_options.h"

#define RUNTIME_NATIVE_GROUP "(native)" /* where every stack of nodejs-package begins */

enum runtime_traits {
    RUNTIME_NOISE = 1, /* the frame is taken out */
    RUNTIME_JAVASCRIPT = 2,
    RUNTIME_OPTIMIZED = 4,
};

/* Whether the Go view drops a frame of this name. */
bool runtime_is_go(struct str name);

/* Rewrites *frame and returns its traits. Its strings may then point into `scratch`, which the
 * caller checks with buf_ok, and need not end in NUL. */
unsigned runtime_rewrite(enum view_runtime runtime, struct frame *frame, struct buf *scratch);
#endif
