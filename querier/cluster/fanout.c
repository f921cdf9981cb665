#include "querier/cluster/fanout.h"

#include "api/fornax/peer/v1/peer.pb-c.h"
#include "pkg/codec/proto.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

METRIC(shares, METRIC_COUNTER, "fornax_peer_shares_total",
       "Shares of queries that were sent to peers, by outcome: answered, failed or stalled.",
       "outcome");

static const char *const methods[] = {
    [FANOUT_TREE] = "/fornax.peer.v1.PeerService/MergeSlices",
    [FANOUT_LOCATIONS] = "/fornax.peer.v1.PeerService/MergeLocations",
    [FANOUT_VISIT] = "/fornax.peer.v1.PeerService/VisitSlices",
    [FANOUT_CELLS] = "/fornax.peer.v1.PeerService/SumCells",
};
#define CHECK_METHOD "/grpc.health.v1.Health/Check"

/* What each part of a slice takes, in the time of adding one sample. A slice does not tell how many
 * profiles it has, so each is taken to have some hundred samples. */
static const struct cost {
    double slice, sample, stack;
} costs[] = {
    [FANOUT_READS_SERIES] = {.slice = 1000},
    [FANOUT_READS_TOTALS] = {.slice = 1000, .sample = 1.0 / 256},
    [FANOUT_READS_SAMPLES] = {.sample = 1},
    [FANOUT_READS_STACKS] = {.sample = 1, .stack = 16},
};

static bool can_be_sent(const struct slice *slice) {
    return slice->ops->encode != NULL;
}

bool fanout_pays(const struct peers *peers, const struct slices *slices,
                 enum fanout_reading reading) {
    struct cost cost = costs[reading];
    double samples = 0;
    size_t count = 0;
    for (size_t i = 0; peers && i < slices->len; i++) {
        const struct slice *slice = slices->at[i];
        if (!can_be_sent(slice))
            continue;
        samples += cost.slice + slice->samples * cost.sample + slice->stack_count * cost.stack;
        count++;
    }
    return count > 1 && samples >= (double)peers->options.least_samples;
}

struct share {
    VEC(const struct slice *) slices;
    bool awaited;
    int64_t check_began; /* of the health check under way, or 0 */
};

struct fanout {
    const struct fanout_task *task;
    struct strtab addresses;
    struct share *shares; /* one for each address, then our own */
    size_t awaited;
    struct peer_group *calls; /* share i has the tag 2i, and its health checks 2i + 1 */
    int64_t listening_since;
};

/* Rendezvous hashing: a peer that comes or goes moves only its own slices. */
static size_t owner_of(const struct slice *slice, const uint64_t *peers, size_t count) {
    uint64_t key = hash_checksum(str_bytes(&slice->id, sizeof slice->id));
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
    if (!peers_list(f->task->peers, &f->addresses, st))
        return false;
    if (f->addresses.len == 1) /* a sole peer is most likely this process */
        strtab_release(&f->addresses);
    size_t count = f->addresses.len;
    f->shares = mem_array(count + 1, sizeof *f->shares, st);
    if (!f->shares)
        return false;
    uint64_t *peers = mem_array_raw(count, sizeof *peers, st);
    if (!peers)
        return false;
    for (size_t i = 0; i < count; i++)
        peers[i] = hash_checksum(f->addresses.at[i]);
    bool ok = true;
    for (size_t i = 0; ok && i < slices->len; i++) {
        const struct slice *slice = slices->at[i];
        size_t owner = can_be_sent(slice) ? owner_of(slice, peers, count) : count;
        ok = vec_push(&f->shares[owner].slices, slice, st);
    }
    mem_free(peers);
    return ok;
}

static ProtobufCBinaryData binary(const void *items, size_t count, size_t size) {
    return (ProtobufCBinaryData){count * size, (uint8_t *)items};
}

static ProtobufCBinaryData *name_slices(const struct share *share, struct arena *arena,
                                        struct status *st) {
    ProtobufCBinaryData *names = arena_array(arena, share->slices.len, sizeof *names, st);
    struct buf text = {0};
    bool ok = names != NULL;
    for (size_t i = 0; ok && i < share->slices.len; i++) {
        const struct slice *slice = share->slices.at[i];
        struct str name = {0};
        text.len = 0;
        slice->ops->encode(slice, &text);
        ok = buf_ok(&text, st) && arena_str(arena, buf_view(&text), &name, st);
        names[i] = binary(name.ptr, name.len, 1);
    }
    buf_release(&text);
    return ok ? names : NULL;
}

static bool encode_request(const struct fanout *f, const struct share *share, struct buf *out,
                           struct status *st) {
    const struct selection *s = f->task->selection;
    struct arena arena = {0};
    struct buf selector = {0}, weights = {0};
    selector_write(s->selector, &selector);
    if (s->weights)
        weights_encode(s->weights, &weights);
    Fornax__Peer__V1__ShareRequest request = FORNAX__PEER__V1__SHARE_REQUEST__INIT;
    request.slices = name_slices(share, &arena, st);
    request.n_slices = share->slices.len;
    request.label_selector = (char *)buf_terminated(&selector);
    request.by_line = f->task->by_line;
    request.question = binary(f->task->question.ptr, f->task->question.len, 1);
    request.profile_ids = binary(s->profile_ids, s->profile_id_count, sizeof *s->profile_ids);
    request.span_ids = binary(s->span_ids, s->span_id_count, sizeof *s->span_ids);
    request.trace_ids = binary(s->trace_ids, s->trace_id_count, sizeof *s->trace_ids);
    request.weights = binary(weights.ptr, weights.len, 1);
    bool ok = request.slices && buf_ok(&selector, st) && buf_ok(&weights, st) &&
              proto_encode(&request, out, st);
    buf_release(&selector);
    buf_release(&weights);
    arena_release(&arena);
    return ok;
}

static bool call_peer(struct fanout *f, size_t i, struct peer_request request, struct status *st) {
    request.address = f->addresses.at[i].ptr;
    request.tenants = f->task->selection->tenants;
    request.tenant_count = f->task->selection->tenant_count;
    return peer_group_start(f->calls, &request, st);
}

static bool send_shares(struct fanout *f, struct status *st) {
    struct buf body = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < f->addresses.len; i++, body.len = 0) {
        if (!f->shares[i].slices.len)
            continue;
        f->shares[i].awaited = true;
        f->awaited++;
        ok = encode_request(f, &f->shares[i], &body, st);
        struct peer_request request = {
            .method = methods[f->task->method], .body = buf_view(&body), .tag = 2 * i};
        if (ok)
            ok = call_peer(f, i, request, st);
    }
    buf_release(&body);
    return ok;
}

static void end_share(struct fanout *f, struct share *share) {
    f->awaited -= share->awaited;
    share->awaited = false;
    f->listening_since = clock_steady();
}

static bool do_here(struct fanout *f, struct share *share, struct status *st) {
    bool ok = f->task->add_slices(f->task->arg, share->slices.at, share->slices.len, st);
    end_share(f, share);
    return ok;
}

/* Does a peer's share here. If that fails too, the query or the data is at fault. Otherwise the
 * peer is left out for a while, unless it missed a block that only our cache still has, or did not
 * understand this kind of share and can still do others. */
static bool redo(struct fanout *f, size_t i, const char *outcome, const struct status *cause,
                 struct status *st) {
    static struct log_limit limit;
    if (!cancel_check(f->task->cancel, st) || !do_here(f, &f->shares[i], st))
        return false;
    if (cause->code != STATUS_NOT_FOUND && cause->code != STATUS_INVALID_ARGUMENT &&
        cause->code != STATUS_UNIMPLEMENTED)
        peers_rest(f->task->peers, f->addresses.at[i]);
    metric_add(&shares, 1, METRIC_LABELS(str_from(outcome)));
    if (log_allowed(&limit))
        log_warn("did a peer's share here", LOG_STR("peer", f->addresses.at[i]),
                 LOG_TEXT("outcome", outcome), LOG_TEXT("error", cause->message));
    return true;
}

/* If the share is of no use, the reply's status then tells why. */
static bool add_reply(const struct fanout_task *task, struct peer_reply *reply, struct status *st) {
    struct arena arena = {0};
    bool ok = true;
    const Fornax__Peer__V1__ShareResponse *response =
        proto_decode(&fornax__peer__v1__share_response__descriptor, buf_view(&reply->body), &arena,
                     &reply->status);
    buf_release(&reply->body);
    if (response && !response->is_weighted != !task->selection->weights)
        status_set(&reply->status, STATUS_INVALID_ARGUMENT, "the peer knows no weights");
    else if (response)
        ok = task->add_share(task->arg, str_bytes(response->share.data, response->share.len),
                             &reply->status, st);
    arena_release(&arena);
    return ok;
}

static bool take_share(struct fanout *f, size_t i, struct peer_reply *reply, struct status *st) {
    if (!reply->status.code && !add_reply(f->task, reply, st))
        return false;
    if (reply->status.code)
        return redo(f, i, "failed", &reply->status, st);
    metric_add(&shares, 1, METRIC_LABELS(STR("answered")));
    end_share(f, &f->shares[i]);
    return true;
}

/* Only silence counts: a peer that is draining refuses the check, and still finishes its share.
 * gRPC may read nothing while we work, so a check from before then proves nothing. */
static bool take_check(struct fanout *f, size_t i, const struct status *outcome,
                       struct status *st) {
    bool stalled =
        outcome->code == STATUS_DEADLINE_EXCEEDED && f->shares[i].check_began >= f->listening_since;
    f->shares[i].check_began = 0;
    return !stalled || redo(f, i, "stalled", outcome, st);
}

static bool take_reply(struct fanout *f, struct peer_reply *reply, struct status *st) {
    size_t i = reply->tag / 2;
    bool is_check = reply->tag % 2, ok = true;
    if (f->shares[i].awaited)
        ok = is_check ? take_check(f, i, &reply->status, st) : take_share(f, i, reply, st);
    buf_release(&reply->body);
    return ok;
}

static bool send_checks(struct fanout *f, int64_t timeout, struct status *st) {
    for (size_t i = 0; i < f->addresses.len; i++) {
        if (!f->shares[i].awaited || f->shares[i].check_began)
            continue;
        f->shares[i].check_began = clock_steady();
        struct peer_request check = {.method = CHECK_METHOD, .timeout = timeout, .tag = 2 * i + 1};
        if (!call_peer(f, i, check, st))
            return false;
    }
    return true;
}

/* The time that a share takes says nothing of its peer: the share may be large, or the cache cold,
 * and doing it again here would only be slower. So a peer is waited for as long as it answers
 * health checks, which do not queue behind queries. */
static bool gather(struct fanout *f, struct status *st) {
    enum { CHECKS_PER_PATIENCE = 4 };
    int64_t patience = f->task->peers->options.patience;
    while (f->awaited) {
        int64_t until = clock_steady() + patience / CHECKS_PER_PATIENCE;
        for (struct peer_reply reply; f->awaited && peer_group_next(f->calls, until, &reply);)
            if (!take_reply(f, &reply, st))
                return false;
        if (!send_checks(f, patience, st))
            return false;
    }
    return true;
}

static bool run_shares(struct fanout *f, const struct slices *slices, struct status *st) {
    if (!assign(f, slices, st))
        return false;
    f->calls = peer_group_new(f->task->peers->client, f->task->cancel, st);
    if (!f->calls || !send_shares(f, st))
        return false;
    if (!do_here(f, &f->shares[f->addresses.len], st))
        return false;
    return gather(f, st);
}

bool fanout_run(const struct fanout_task *task, const struct slices *slices, struct status *st) {
    struct fanout f = {.task = task};
    bool ok = run_shares(&f, slices, st);
    peer_group_free(f.calls); /* tells those that are still at it to stop */
    for (size_t i = 0; f.shares && i <= f.addresses.len; i++)
        vec_release(&f.shares[i].slices);
    mem_free(f.shares);
    strtab_release(&f.addresses);
    return ok;
}
