/* The flame graph of one upload or of two, and the names by which their types are chosen. */
#ifndef SERVICE_TENANT_ADHOC_GRAPH_H
#define SERVICE_TENANT_ADHOC_GRAPH_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"
#include "source/adhoc/content.h"

struct adhoc_question {
    const struct adhoc_content *current, *baseline; /* the second may be NULL */
    const char *type;                               /* NULL or empty is the first */
    int64_t max_nodes;
};

struct adhoc_graph { /* in the call's arena */
    char **types;    /* those that every side has */
    size_t type_count;
    char *type, *flamebearer;
};

bool adhoc_graph_make(const struct querier *querier, const struct rpc_call *call,
                      const struct adhoc_question *question, struct adhoc_graph *out,
                      struct status *st);

/* The first and the last millisecond of an upload. */
struct time_range adhoc_milliseconds(const struct adhoc *upload);
#endif
