/* The methods that answer with stacks: flame graphs, trees, pprof and call graphs. */
#include "api/fields.h"
#include "pkg/codec/wire.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/format/tree_write.h"
#include "querier/graph/flamegraph.h"
#include "querier/service/dot.h"
#include "querier/service/methods.h"
#include "querier/service/projections.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"

enum {
    FORMAT_FLAMEGRAPH = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_FLAMEGRAPH,
    FORMAT_TREE = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_TREE,
    FORMAT_DOT = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_DOT,
    FORMAT_PPROF = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_PPROF,
};

static bool read_query(struct context *context, struct request request, int format,
                       int64_t max_nodes, struct query *query, struct status *st) {
    if (!fields_check_enum("format", format, FORMAT_PPROF, st) ||
        !fields_check_count("max_nodes", max_nodes, st))
        return false;
    *query = (struct query){.max_nodes = max_nodes};
    request.takes_go_pgo = format == FORMAT_DOT || format == FORMAT_PPROF;
    return request_read(context, request, query, st);
}

static bool answer_flamegraph(struct context *context, const struct query *query,
                              Querier__V1__FlameGraph **out, struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_FLAMEGRAPH, st);
    return answer && reply_flamegraph(context->arena, &answer->flamegraph, out, st);
}

/* NULL on failure. The bytes are released either way. */
static char *move_to_arena(struct arena *arena, bool written, struct buf *bytes,
                           struct status *st) {
    char *copy = written ? arena_text(arena, buf_view(bytes), st) : NULL;
    buf_release(bytes);
    return copy;
}

static bool answer_tree(struct context *context, struct query query, ProtobufCBinaryData *out,
                        struct status *st) {
    if (!query.max_nodes)
        query.max_nodes = FLAMEGRAPH_DEFAULT_NODES;
    const struct answer *answer = context_answer(context, &query, ANSWER_TREE, st);
    if (!answer)
        return false;
    struct buf bytes = {0};
    bool written = tree_write(answer->tree, context->reader->cancel, &bytes, st);
    out->len = bytes.len;
    out->data = (uint8_t *)move_to_arena(context->arena, written, &bytes, st);
    return out->data != NULL;
}

static bool answer_dot(struct context *context, const struct query *query, char **out,
                       struct status *st) {
    struct buf text = {0};
    bool written = dot_answer(context, query, &text, st);
    *out = move_to_arena(context->arena, written, &text, st);
    return *out != NULL;
}

/* The API's Profile is pprof's own message, so the one encoder of pprof writes it. */
static bool answer_pprof(struct context *context, const struct query *query, struct status *st) {
    const struct answer *answer = context_answer(context, query, ANSWER_PPROF, st);
    return answer && pprof_write_merged(&answer->pprof, context->call->encoded_response, st);
}

static bool answer_nested_pprof(struct context *context, const struct query *query,
                                struct status *st) {
    struct buf *out = context->call->encoded_response;
    size_t outer = wire_begin(out, RESPONSE_PPROF), inner = wire_begin(out, PPROF_PROFILE);
    if (!answer_pprof(context, query, st))
        return false;
    wire_end(out, inner);
    wire_end(out, outer);
    return buf_ok(out, st);
}

bool method_select_merge_stacktraces(struct context *context,
                                     const Querier__V1__SelectMergeStacktracesRequest *request,
                                     Querier__V1__SelectMergeStacktracesResponse *response,
                                     struct status *st) {
    if (projections_are_asked(request))
        return projections_answer(context, request, response, st);
    struct query query;
    if (!read_query(context, (struct request){REQUEST_STACKS(request)}, (int)request->format,
                    REQUEST_OPTIONAL(request, max_nodes), &query, st))
        return false;
    switch ((int)request->format) {
    case FORMAT_TREE:
        return answer_tree(context, query, &response->tree, st);
    case FORMAT_DOT:
        return answer_dot(context, &query, &response->dot, st);
    case FORMAT_PPROF:
        return answer_nested_pprof(context, &query, st);
    default:
        return answer_flamegraph(context, &query, &response->flamegraph, st);
    }
}

bool method_select_merge_span_profile(struct context *context,
                                      const Querier__V1__SelectMergeSpanProfileRequest *request,
                                      Querier__V1__SelectMergeSpanProfileResponse *response,
                                      struct status *st) {
    if ((unsigned)request->format > FORMAT_TREE)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "format: this method gives FLAMEGRAPH or TREE; for the others, call "
                           "SelectMergeStacktraces with span_selector");
    struct request fields = {REQUEST_SERIES(request),
                             .fields.span_ids = TEXTS(request, span_selector)};
    struct query query;
    if (!read_query(context, fields, (int)request->format, REQUEST_OPTIONAL(request, max_nodes),
                    &query, st))
        return false;
    if ((int)request->format == FORMAT_TREE)
        return answer_tree(context, query, &response->tree, st);
    return answer_flamegraph(context, &query, &response->flamegraph, st);
}

bool method_select_merge_profile(struct context *context,
                                 const Querier__V1__SelectMergeProfileRequest *request,
                                 Google__V1__Profile *response, struct status *st) {
    (void)response;
    struct request fields = {REQUEST_SERIES(request), .stacks = request->stack_trace_selector,
                             .fields.profile_ids = TEXTS(request, profile_id_selector),
                             .fields.trace_ids = TEXTS(request, trace_id_selector)};
    struct query query;
    if (!read_query(context, fields, FORMAT_PPROF, REQUEST_OPTIONAL(request, max_nodes), &query,
                    st))
        return false;
    return answer_pprof(context, &query, st);
}

static bool check_diff_format(const char *name,
                              const Querier__V1__SelectMergeStacktracesRequest *side,
                              struct status *st) {
    return !side || (unsigned)side->format <= FORMAT_FLAMEGRAPH || projections_are_asked(side) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s: format: a diff is FLAMEGRAPH, FUNCTIONS or FUNCTION_TREE", name);
}

bool method_diff(struct context *context, const Querier__V1__DiffRequest *request,
                 Querier__V1__DiffResponse *response, struct status *st) {
    if (request->left && projections_are_asked(request->left))
        return projections_answer_diff(context, request, response, st);
    struct query query = {0};
    if (!check_diff_format("left", request->left, st) ||
        !check_diff_format("right", request->right, st) ||
        !request_read_diff(context, request, &query, st))
        return false;
    const struct answer *answer = context_answer(context, &query, ANSWER_FLAMEGRAPH, st);
    return answer && reply_scaling(context->arena, &query, answer, &response->scaling, st) &&
           reply_flamegraph_diff(context->arena, &answer->flamegraph, &response->flamegraph, st);
}

bool method_select_call_graph(struct context *context,
                              const Querier__V1__SelectCallGraphRequest *request,
                              Querier__V1__SelectCallGraphResponse *response, struct status *st) {
    struct query query = {.max_nodes = REQUEST_OPTIONAL(request, max_nodes),
                          .wants_coverage = true};
    if (!fields_check_count("max_nodes", query.max_nodes, st))
        return false;
    struct request fields = {REQUEST_STACKS(request), .baseline = request->baseline};
    if (!request_read(context, fields, &query, st) ||
        !fields_read_optional_divisor((int)request->divisor, &query, st))
        return false;
    const struct answer *answer = context_answer(context, &query, ANSWER_CALLGRAPH, st);
    return answer && REPLY_COVERAGE(context->arena, response, &query, answer, st) &&
           reply_scaling(context->arena, &query, answer, &response->scaling, st) &&
           reply_callgraph(context->arena, &answer->callgraph, &response->call_graph, st);
}
