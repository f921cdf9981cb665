/* Plain results as messages. Everything that these give lives in the arena. */
#ifndef SERVICE_REPLY_H
#define SERVICE_REPLY_H
#include "api/querier/v1/querier.pb-c.h"
#include "pkg/codec/proto.h"
#include "pkg/model/labels.h"
#include "pkg/model/profile.h"
#include "querier/service/context.h"

/* Pointers to `count` initialised messages. */
void *reply_messages(struct arena *arena, const ProtobufCMessageDescriptor *type, size_t count,
                     struct status *st);

/* Gives a repeated field `count` initialised messages. */
#define REPLY_LIST(arena, message, field, type, count, st) \
    ((message)->n_##field = (count), \
     ((message)->field = \
          reply_messages((arena), &type##__descriptor, (message)->n_##field, (st))) != NULL)

/* Sets a message's `labels`. The strings are not copied: they end in NUL, and are in the arena. */
#define REPLY_LABELS(arena, message, from, st) \
    ((message)->n_labels = (from).len, \
     ((message)->labels = reply_labels((arena), (from), (st))) != NULL)
Types__V1__LabelPair **reply_labels(struct arena *arena, struct labels labels, struct status *st);

/* Each cuts the tree as flamegraph_build does. The second takes a joined one. */
Querier__V1__FlameGraph *reply_flamegraph(const struct context *context, const struct tree *tree,
                                          int64_t max_nodes, struct status *st);
Querier__V1__FlameGraphDiff *reply_flamegraph_diff(const struct context *context,
                                                   const struct tree *tree, int64_t max_nodes,
                                                   struct status *st);

/* Of a merged profile, which has one type and no labels. */
bool reply_profile(struct arena *arena, const struct profile *profile, Google__V1__Profile *out,
                   struct status *st);
#endif
