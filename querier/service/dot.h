/* A call graph in DOT as Pyroscope's method and route give it, which is empty for no samples. */
#ifndef SERVICE_DOT_H
#define SERVICE_DOT_H
#include "querier/service/context.h"

bool dot_answer(struct context *context, const struct query *query, struct buf *out,
                struct status *st);
#endif
