#include "querier/service/dot.h"

#include "pkg/format/dot.h"

bool dot_answer(struct context *context, const struct query *query, struct buf *out,
                struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_CALLGRAPH, st);
    if (!answer)
        return false;
    if (!answer->total)
        return true;
    const struct profile_type *type = &query->current.type;
    struct dot_options options = {.measure = {type->sample_type, type->unit}};
    return profile_type_id(type, context->arena, &options.title, st) &&
           dot_write(&answer->callgraph, &options, out, st);
}
