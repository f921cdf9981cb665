#include "querier/service/context.h"

const struct answer *context_answer(struct context *context, const struct query *query,
                                    enum answer_kind kind, struct status *st) {
    answer_release(&context->answer);
    return answer_make(context->reader, query, kind, &context->answer, st) ? &context->answer
                                                                           : NULL;
}

void context_release(struct context *context) {
    answer_release(&context->answer);
    regex_free(context->name_filter);
    for (size_t i = 0; i < context->sides; i++) {
        view_free(context->views[i]);
        selector_release(&context->selectors[i]);
    }
}
