/* The peer's end of a fan-out (querier/cluster/fanout.h). */
#include "querier/service/peer.h"

#include "api/fornax/peer/v1/peer.pb-c.h"
#include "querier/analysis/cells.h"
#include "querier/engine/merge.h"
#include "querier/engine/merge_profile.h"

/* It sorts them where they lie, in the call's arena. */
static bool take_ids(ProtobufCBinaryData ids, size_t size, size_t *count, struct status *st) {
    *count = ids.len / size;
    if (ids.len % size)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "an ID is cut off");
    return selection_sort_ids(ids.data, *count, size, st);
}

static bool read_ids(const Fornax__Peer__V1__ShareRequest *request, struct selection *out,
                     struct status *st) {
    out->profile_ids = (const struct hash128 *)request->profile_ids.data;
    out->span_ids = (const struct span_id *)request->span_ids.data;
    out->trace_ids = (const struct trace_id *)request->trace_ids.data;
    return take_ids(request->profile_ids, sizeof *out->profile_ids, &out->profile_id_count, st) &&
           take_ids(request->span_ids, sizeof *out->span_ids, &out->span_id_count, st) &&
           take_ids(request->trace_ids, sizeof *out->trace_ids, &out->trace_id_count, st);
}

static bool decode_slices(struct source *source, const Fornax__Peer__V1__ShareRequest *request,
                          const struct scan *scan, struct slices *out, struct status *st) {
    if (!source->ops->decode)
        return status_fail(st, STATUS_FAILED_PRECONDITION, "this process shares no bucket");
    struct str *names = arena_array(&out->arena, request->n_slices, sizeof *names, st);
    if (!names)
        return false;
    for (size_t i = 0; i < request->n_slices; i++)
        names[i] = str_bytes(request->slices[i].data, request->slices[i].len);
    return source->ops->decode(source, names, request->n_slices, scan->selection, out, st);
}

/* What a method is asked, once that has been checked. */
struct share {
    const Fornax__Peer__V1__ShareRequest *request;
    const struct slices *slices;
    const struct scan *scan;
};

typedef bool share_writer(struct share share, struct buf *out, struct status *st);

static bool write_tree(struct share share, struct buf *out, struct status *st) {
    struct tree *tree = merge_slices(share.slices->at, share.slices->len, share.scan,
                                     share.request->by_line ? TREE_BY_LINE : TREE_BY_NAME, st);
    if (!tree)
        return false;
    tree_encode(tree, out);
    tree_free(tree);
    return buf_ok(out, st);
}

static bool write_locations(struct share share, struct buf *out, struct status *st) {
    return merge_profile_share(share.slices, share.scan, out, st);
}

static bool write_record(struct share share, struct buf *out, struct status *st) {
    struct str question = str_bytes(share.request->question.data, share.request->question.len);
    return read_for_peer(share.slices, share.scan, question, out, st);
}

static bool write_cells(struct share share, struct buf *out, struct status *st) {
    struct str question = str_bytes(share.request->question.data, share.request->question.len);
    return cells_share(share.slices, share.scan, question, out, st);
}

static bool reply_with(share_writer *write, struct share share, struct arena *arena,
                       ProtobufCBinaryData *out, struct status *st) {
    struct buf bytes = {0};
    if (write(share, &bytes, st))
        *out = (ProtobufCBinaryData){bytes.len, (uint8_t *)arena_text(arena, buf_view(&bytes), st)};
    buf_release(&bytes);
    return out->data != NULL;
}

static bool do_share(share_writer *write, const struct querier *querier, struct rpc_call *call,
                     const Fornax__Peer__V1__ShareRequest *request,
                     Fornax__Peer__V1__ShareResponse *response, struct status *st) {
    struct selector selector = {0};
    struct selection selection = {
        .tenants = call->tenants, .tenant_count = call->tenant_count, .selector = &selector};
    struct scan scan = {&selection, querier->pool, .cancel = call->cancel,
                        .library = querier->library, .began = clock_steady()};
    struct slices slices = {0};
    struct weights weights = {0};
    bool ok = false;
    const struct cancel *outer = cancel_set_current(call->cancel);
    if (!read_ids(request, &selection, st))
        goto done;
    if (!selector_parse(&selector, str_from(request->label_selector), st))
        goto done;
    response->is_weighted = request->weights.len > 0;
    if (response->is_weighted) {
        selection.weights = &weights;
        if (!weights_decode(&weights, str_bytes(request->weights.data, request->weights.len), st))
            goto done;
    }
    if (!decode_slices(querier->source, request, &scan, &slices, st))
        goto done;
    ok = reply_with(write, (struct share){request, &slices, &scan}, call->arena, &response->share,
                    st);
done:
    cancel_set_current(outer);
    if (!ok && st->code == STATUS_STALE) /* the snapshot is the caller's, and so is starting over */
        st->code = STATUS_NOT_FOUND;
    vec_release(&weights);
    slices_release(&slices);
    selector_release(&selector);
    return ok;
}

static bool share_tree(void *querier, struct rpc_call *call, const void *request, void *response,
                       struct status *st) {
    return do_share(write_tree, querier, call, request, response, st);
}

static bool share_locations(void *querier, struct rpc_call *call, const void *request,
                            void *response, struct status *st) {
    return do_share(write_locations, querier, call, request, response, st);
}

static bool share_visit(void *querier, struct rpc_call *call, const void *request, void *response,
                        struct status *st) {
    return do_share(write_record, querier, call, request, response, st);
}

static bool share_cells(void *querier, struct rpc_call *call, const void *request, void *response,
                        struct status *st) {
    return do_share(write_cells, querier, call, request, response, st);
}

bool peer_service_register(struct router *router, struct querier *querier, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "MergeSlices", .access = RPC_PEER, .run = share_tree},
        {.name = "MergeLocations", .access = RPC_PEER, .run = share_locations},
        {.name = "VisitSlices", .access = RPC_PEER, .run = share_visit},
        {.name = "SumCells", .access = RPC_PEER, .run = share_cells},
    };
    static const struct rpc_service service = {"fornax.peer.v1.PeerService",
                                               &fornax__peer__v1__peer_service__descriptor, methods,
                                               COUNT_OF(methods)};
    return router_add_service(router, &service, querier, st);
}
