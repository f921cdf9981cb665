/* What every handler works in. A handler may be started over (see read_run), so it has no effect
 * but on its response and on its context. It releases nothing: the context owns what it makes. */
#ifndef SERVICE_CONTEXT_H
#define SERVICE_CONTEXT_H
#include "pkg/rpc/rpc.h"
#include "querier/engine/answer.h"

struct context {
    const struct reader *reader;
    const struct rpc_call *call;
    struct arena *arena; /* the call's, so only for the handler's own thread */

    /* What the query borrows. */
    struct selector selectors[2];
    struct view *views[2];
    size_t sides;
    struct regex *name_filter;

    struct answer answer;
};

/* It lasts until the next one is made. */
const struct answer *context_answer(struct context *context, const struct query *query,
                                    enum answer_kind kind, struct status *st);

void context_release(struct context *context);
#endif
