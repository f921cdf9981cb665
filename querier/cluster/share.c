/* The peer's end of a fan-out. */
#include "api/fornax/peer/v1/peer.pb-c.h"
#include "pkg/rpc/rpc.h"
#include "querier/cluster/fanout.h"

static bool count_ids(ProtobufCBinaryData ids, size_t size, size_t *count, struct status *st) {
    *count = ids.len / size;
    return ids.len % size == 0 || status_fail(st, STATUS_INVALID_ARGUMENT, "an ID is cut off");
}

static bool reply_with(const struct tree *tree, struct arena *arena, ProtobufCBinaryData *out,
                       struct status *st) {
    struct buf bytes = {0};
    tree_encode(tree, &bytes);
    bool ok =
        buf_ok(&bytes, st) && (out->data = (uint8_t *)arena_text(arena, buf_view(&bytes), st));
    out->len = ok ? bytes.len : 0;
    buf_release(&bytes);
    return ok;
}

static bool merge_share(void *self, struct rpc_call *call, const void *in, void *out,
                        struct status *st) {
    const struct querier *querier = self;
    const Fornax__Peer__V1__MergeSlicesRequest *request = in;
    Fornax__Peer__V1__MergeSlicesResponse *response = out;
    struct selector selector = {0};
    struct slices slices = {0};
    struct selection s = {
        .tenants = call->tenants,
        .tenant_count = call->tenant_count,
        .selector = &selector,
        .profile_ids = (const struct hash128 *)request->profile_ids.data,
        .span_ids = (const struct span_id *)request->span_ids.data,
        .trace_ids = (const struct trace_id *)request->trace_ids.data,
    };
    bool ok = count_ids(request->profile_ids, sizeof *s.profile_ids, &s.profile_id_count, st) &&
              count_ids(request->span_ids, sizeof *s.span_ids, &s.span_id_count, st) &&
              count_ids(request->trace_ids, sizeof *s.trace_ids, &s.trace_id_count, st) &&
              selector_parse(&selector, str_from(request->label_selector), st);
    for (size_t i = 0; ok && i < request->n_slices; i++)
        ok =
            cancel_check(call->cancel, st) &&
            slice_decode(querier->store, str_bytes(request->slices[i].data, request->slices[i].len),
                         &s, &slices, st);
    struct tree *tree =
        ok ? merge_slices(slices.at, slices.len, &s, request->by_line ? TREE_BY_LINE : TREE_BY_NAME,
                          querier->pool, call->cancel, st)
           : NULL;
    ok = tree && reply_with(tree, call->arena, &response->tree, st);
    tree_free(tree);
    slices_release(&slices);
    selector_release(&selector);
    return ok;
}

bool fanout_register(struct router *router, struct querier *querier, struct status *st) {
    static const struct rpc_method method = {
        .name = "MergeSlices", .access = RPC_PEER, .run = merge_share};
    static const struct rpc_service service = {
        "fornax.peer.v1.PeerService", &fornax__peer__v1__peer_service__descriptor, &method, 1};
    return router_add_service(router, &service, querier, st);
}
