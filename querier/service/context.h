/* What every handler works in. A handler may be started over (see read_run), so it has no effect
 * but on its response and on the arena. */
#ifndef SERVICE_CONTEXT_H
#define SERVICE_CONTEXT_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/read.h"

struct context {
    const struct reader *reader;
    const struct rpc_call *call;
    struct arena *arena; /* the call's, so only for the handler's own thread */
    const struct cancel *cancel;
};

/* A repeated string field. */
struct texts {
    char *const *at;
    size_t len;
};

#define TEXTS(message, field) ((struct texts){(message)->field, (message)->n_##field})

/* What a request may hold. More is STATUS_INVALID_ARGUMENT. */
enum {
    SERVICE_MAX_IDS = 100000,      /* in one list of profile, span or trace IDs */
    SERVICE_MAX_CALL_SITE = 8192,  /* frames */
    SERVICE_MAX_LABEL_NAMES = 256, /* in group_by and label_names */
    SERVICE_MAX_MATCHERS = 64,     /* selectors in `matchers` */
};

/* What an answer may hold. More is STATUS_RESOURCE_EXHAUSTED. */
enum {
    SERVICE_MAX_ROWS = 1000000,   /* label names, values or sets, or functions */
    SERVICE_MAX_POINTS = 2000000, /* of all series together */
    SERVICE_MAX_SLOTS = 200000,   /* of all heatmaps together */
    SERVICE_MAX_GROUPS = 10000,   /* of SelectFunctions, which merges each one */
};
#endif
