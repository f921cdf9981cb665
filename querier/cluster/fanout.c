#include "querier/cluster/fanout.h"

#include "api/fornax/peer/v1/peer.pb-c.h"
#include "pkg/base/log.h"
#include "pkg/base/metrics.h"
#include "pkg/base/when.h"
#include "pkg/rpc/proto.h"
#include "querier/cluster/peers.h"

METRIC(shares, METRIC_COUNTER, "fornax_peer_shares_total",
       "Shares of queries that were sent to peers, by outcome: answered, failed or late.",
       "outcome");

#define METHOD "/fornax.peer.v1.PeerService/MergeSlices"

/* Naming and merging a stack takes about as long as adding this many samples. */
enum { SAMPLES_PER_STACK = 16 };

bool fanout_is_worthwhile(const struct querier *querier, const struct slices *slices) {
    double samples = 0;
    size_t blocks = 0;
    for (size_t i = 0; querier->peers && i < slices->len; i++) {
        const struct slice *slice = &slices->at[i];
        const struct block_part *part = &slice->block.part;
        if (slice->part)
            continue;
        int64_t from = slice->times.min > part->times.min ? slice->times.min : part->times.min;
        int64_t to = slice->times.max < part->times.max ? slice->times.max : part->times.max;
        double share =
            ((double)(to - from) + 1) / ((double)(part->times.max - part->times.min) + 1);
        samples += (double)part->samples * share + (double)part->stacks * SAMPLES_PER_STACK;
        blocks++;
    }
    return blocks > 1 && samples >= (double)querier->peers->options.least_samples;
}

struct share {
    VEC(struct slice) slices;
    bool done;
};

struct fanout {
    const struct reader *reader;
    const struct selection *selection;
    enum tree_detail detail;
    struct strtab addresses;
    struct share *shares; /* one for each address, then our own */
    struct peer_group *calls;
    struct tree_sum sum;
};

/* Rendezvous hashing: a peer that comes or goes moves only its own slices. */
static size_t owner_of(const struct slice *slice, const uint64_t *peers, size_t count) {
    uint64_t key = hash_checksum(str_bytes(&slice->block.meta->id, sizeof(struct hash128))) ^
                   hash_checksum(slice->service);
    size_t owner = count;
    uint64_t best = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t state = key ^ peers[i], score = hash_next(&state);
        if (score >= best) {
            best = score;
            owner = i;
        }
    }
    return owner;
}

static bool assign(struct fanout *f, const struct slices *slices, struct status *st) {
    size_t count = f->addresses.len;
    uint64_t *peers = mem_array_raw(count, sizeof *peers, st);
    bool ok = peers && (f->shares = mem_array(count + 1, sizeof *f->shares, st));
    for (size_t i = 0; ok && i < count; i++)
        peers[i] = hash_checksum(f->addresses.at[i]);
    for (size_t i = 0; ok && i < slices->len; i++) {
        const struct slice *slice = &slices->at[i];
        struct share *share = &f->shares[slice->part ? count : owner_of(slice, peers, count)];
        ok = vec_push(&share->slices, *slice, st);
    }
    mem_free(peers);
    return ok;
}

static ProtobufCBinaryData binary(const void *items, size_t count, size_t size) {
    return (ProtobufCBinaryData){count * size, (uint8_t *)items};
}

static bool encode_request(const struct fanout *f, const struct share *share, struct buf *out,
                           struct status *st) {
    const struct selection *s = f->selection;
    struct arena arena = {0};
    struct buf text = {0};
    Fornax__Peer__V1__MergeSlicesRequest request = FORNAX__PEER__V1__MERGE_SLICES_REQUEST__INIT;
    request.slices = arena_array(&arena, share->slices.len, sizeof *request.slices, st);
    bool ok = request.slices != NULL;
    for (; ok && request.n_slices < share->slices.len; text.len = 0) {
        struct str name = {0};
        slice_encode(&share->slices.at[request.n_slices], &text);
        ok = buf_ok(&text, st) && arena_str(&arena, buf_view(&text), &name, st);
        request.slices[request.n_slices++] = binary(name.ptr, name.len, 1);
    }
    selector_write(s->selector, &text);
    request.label_selector = (char *)buf_terminated(&text);
    request.by_line = f->detail == TREE_BY_LINE;
    request.profile_ids = binary(s->profile_ids, s->profile_id_count, sizeof *s->profile_ids);
    request.span_ids = binary(s->span_ids, s->span_id_count, sizeof *s->span_ids);
    request.trace_ids = binary(s->trace_ids, s->trace_id_count, sizeof *s->trace_ids);
    ok = ok && buf_ok(&text, st) && proto_encode(&request, out, st);
    buf_release(&text);
    arena_release(&arena);
    return ok;
}

static bool send_shares(struct fanout *f, struct status *st) {
    struct buf body = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < f->addresses.len; i++, body.len = 0) {
        f->shares[i].done = !f->shares[i].slices.len;
        if (f->shares[i].done)
            continue;
        ok = encode_request(f, &f->shares[i], &body, st);
        struct peer_request request = {.address = f->addresses.at[i].ptr,
                                       .method = METHOD,
                                       .tenants = f->selection->tenants,
                                       .tenant_count = f->selection->tenant_count,
                                       .body = buf_view(&body),
                                       .tag = i};
        ok = ok && peer_group_start(f->calls, &request, st);
    }
    buf_release(&body);
    return ok;
}

static bool do_here(struct fanout *f, struct share *share, struct status *st) {
    share->done = true;
    struct tree *tree = merge_slices(share->slices.at, share->slices.len, f->selection, f->detail,
                                     f->reader->querier->pool, f->reader->cancel, st);
    return tree && tree_sum_add(&f->sum, tree, st);
}

/* Only if the share works here was the peer at fault, rather than the query or the data. */
static bool redo(struct fanout *f, size_t i, const char *outcome, const char *cause,
                 struct status *st) {
    static struct log_limit limit;
    if (!do_here(f, &f->shares[i], st))
        return false;
    peers_rest(f->reader->querier->peers, f->addresses.at[i]);
    metric_add(&shares, 1, METRIC_LABELS(str_from(outcome)));
    if (log_allowed(&limit))
        log_warn("did a peer's share here", LOG_STR("peer", f->addresses.at[i]),
                 LOG_TEXT("error", cause));
    return true;
}

static bool take_reply(struct fanout *f, struct peer_reply *reply, struct status *st) {
    struct arena arena = {0};
    struct tree *tree = NULL;
    const Fornax__Peer__V1__MergeSlicesResponse *response =
        reply->status.code ? NULL
                           : proto_decode(&fornax__peer__v1__merge_slices_response__descriptor,
                                          buf_view(&reply->body), &arena, &reply->status);
    buf_release(&reply->body);
    if (response)
        tree = tree_decode(str_bytes(response->tree.data, response->tree.len), &reply->status);
    arena_release(&arena);
    if (!tree)
        return cancel_check(f->reader->cancel, st) &&
               redo(f, reply->tag, "failed", reply->status.message, st);
    f->shares[reply->tag].done = true;
    metric_add(&shares, 1, METRIC_LABELS(STR("answered")));
    return tree_sum_add(&f->sum, tree, st);
}

/* A share is late once it has taken three times as long as any that was answered, and the patience
 * besides. While none has been, the query may simply be a long one, and the wait is longer. */
static bool gather(struct fanout *f, int64_t began, struct status *st) {
    enum { SLACK = 3, PATIENCES_BEFORE_ANY = 4 };
    int64_t patience = f->reader->querier->peers->options.patience;
    int64_t wait = when_scale(patience, PATIENCES_BEFORE_ANY);
    for (struct peer_reply reply; peer_group_next(f->calls, when_add(began, wait), &reply);) {
        if (!reply.status.code)
            wait = when_add(patience, SLACK * (clock_steady() - began));
        if (!take_reply(f, &reply, st))
            return false;
    }
    peer_group_free(f->calls); /* tells the late ones to stop */
    f->calls = NULL;
    for (size_t i = 0; i < f->addresses.len; i++)
        if (!f->shares[i].done && !redo(f, i, "late", "it did not answer in time", st))
            return false;
    return true;
}

struct tree *fanout_merge(const struct reader *reader, const struct slices *slices,
                          const struct selection *selection, enum tree_detail detail,
                          struct status *st) {
    struct peers *peers = reader->querier->peers;
    struct fanout f = {.reader = reader, .selection = selection, .detail = detail};
    int64_t began = clock_steady();
    bool ok = peers_list(peers, &f.addresses, st) && assign(&f, slices, st) &&
              (f.calls = peer_group_new(peers->client, reader->cancel, st)) &&
              send_shares(&f, st) && do_here(&f, &f.shares[f.addresses.len], st) &&
              gather(&f, began, st);
    struct tree *tree = ok ? tree_sum_finish(&f.sum, st) : NULL;
    peer_group_free(f.calls);
    for (size_t i = 0; f.shares && i <= f.addresses.len; i++)
        vec_release(&f.shares[i].slices);
    mem_free(f.shares);
    strtab_release(&f.addresses);
    tree_sum_release(&f.sum);
    return tree;
}
