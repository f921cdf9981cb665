#include "ingest/push.h"

#include "api/push/v1/push.pb-c.h"
#include "ingest/claim.h"
#include "ingest/quota.h"
#include "ingest/totals/pushed.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/pprof/pprof.h"

/* A request's profiles are all in memory at once. Together they may be this many times as large as
 * one may be. */
enum { BATCH_FACTOR = 4 };

struct push_source {
    struct str bytes;
    bool failed;
    enum ingest_refusal refusal;
};

struct push {
    const struct ingester *ingester;
    struct rpc_call *call;
    struct ingest_item *items;
    struct push_source *sources;
    size_t count;
    atomic_size_t expanded; /* of those that are within the limit for one */
    atomic_size_t growth;   /* of all, by decompressing */
    struct overdraft overdraft;
};

static bool take_labels(const Push__V1__RawProfileSeries *series, struct arena *arena,
                        struct labels *out, struct status *st) {
    struct label *labels = arena_array(arena, series->n_labels, sizeof *labels, st);
    for (size_t i = 0; labels && i < series->n_labels; i++)
        labels[i] =
            (struct label){str_from(series->labels[i]->name), str_from(series->labels[i]->value)};
    *out = (struct labels){labels, series->n_labels};
    return labels != NULL;
}

static bool list_items(struct push *push, const Push__V1__PushRequest *request, struct status *st) {
    struct arena *arena = push->call->arena;
    size_t count = 0;
    for (size_t i = 0; i < request->n_series; i++)
        count += request->series[i]->n_samples;
    if (!count)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the request has no profiles");
    push->items = arena_array(arena, count, sizeof *push->items, st);
    push->sources = arena_array(arena, count, sizeof *push->sources, st);
    if (!push->items || !push->sources)
        return false;
    for (size_t i = 0; i < request->n_series; i++) {
        const Push__V1__RawProfileSeries *series = request->series[i];
        struct labels labels;
        if (!take_labels(series, arena, &labels, st))
            return false;
        for (size_t j = 0; j < series->n_samples; j++, push->count++) {
            ProtobufCBinaryData raw = series->samples[j]->raw_profile;
            push->items[push->count] =
                (struct ingest_item){.labels = labels, .format = &format_pprof};
            push->sources[push->count].bytes = str_bytes(raw.data, raw.len);
        }
    }
    return true;
}

static bool charge_batch(struct push *push, struct push_source *source, size_t bytes,
                         struct status *st) {
    size_t limit = push->ingester->limits.profile_bytes;
    if (!limit || bytes > limit) /* pprof_read refuses one that is too large by itself */
        return true;
    size_t total = atomic_fetch_add(&push->expanded, bytes) + bytes;
    if ((total - 1) / BATCH_FACTOR < limit)
        return true;
    source->refusal = INGEST_OVER_LIMIT;
    return status_fail(st, STATUS_INVALID_ARGUMENT,
                       "together the profiles, once decompressed, are more than %d times the %zu "
                       "bytes that --max-profile-size allows for one",
                       BATCH_FACTOR, limit);
}

static bool read_item(struct push *push, size_t i, struct buf *expanded, struct status *st) {
    struct ingest_item *item = &push->items[i];
    struct str bytes = push->sources[i].bytes;
    size_t limit = push->ingester->limits.profile_bytes;
    if (!cancel_check(push->call->cancel, st))
        return false;
    item->content = hash_digest(bytes);
    if (gzip_detect(bytes)) {
        size_t before = gzip_expanded_here();
        bool ok = gzip_expand(bytes, limit ? limit : SIZE_MAX, expanded, st);
        size_t made = gzip_expanded_here() - before;
        push->growth += made > bytes.len ? made - bytes.len : 0;
        if (!ok)
            return false;
        bytes = buf_view(expanded);
    }
    if (gzip_detect(bytes))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is gzipped twice");
    if (bytes.len && !charge_batch(push, &push->sources[i], bytes.len, st))
        return false;
    item->profile = profile_new(st);
    if (!item->profile || !pprof_read_shared(bytes, limit, &push->overdraft, item->profile, st))
        return false;
    pushed_classify(item);
    return true;
}

static bool read_task(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    struct push *push = arg;
    struct buf expanded = {0};
    push->sources[i].failed = !read_item(push, i, &expanded, st);
    buf_release(&expanded);
    return !push->sources[i].failed || status_wrap(st, "pprof %zu of %zu", i + 1, push->count);
}

static bool refuse(const struct push *push, struct status *st) {
    struct str service = {0};
    enum ingest_refusal reason = INGEST_MALFORMED;
    for (size_t i = push->count; i--;) {
        if (push->sources[i].failed) { /* `st` is that of the first that failed */
            service = labels_get(push->items[i].labels, STR(LABEL_SERVICE));
            reason = push->sources[i].refusal;
        }
    }
    return ingest_refuse(push->ingester, push->call->tenants[0], service, reason, st);
}

static size_t size_of(const Push__V1__PushRequest *request) {
    size_t size = 0;
    for (size_t i = 0; i < request->n_series; i++)
        for (size_t j = 0; j < request->series[i]->n_samples; j++)
            size += request->series[i]->samples[j]->raw_profile.len;
    return size;
}

static bool run_push(void *self, struct rpc_call *call, const void *request, void *response,
                     struct status *st) {
    (void)response;
    struct push push = {.ingester = self, .call = call};
    size_t sent = size_of(request);
    if (!quota_admit(self, call->tenants[0], call, sent, st))
        return false;
    struct ingest_claim claim;
    ingest_claim_begin(&claim, call->tenants[0], call->arena->size);
    bool ok = list_items(&push, request, st) &&
              pool_for(push.ingester->pool, push.count, read_task, &push, st);
    quota_charge(self, call->tenants[0], sent, sent + push.growth);
    if (ok)
        ok = pushed_write(push.ingester, call->tenants[0], push.items, push.count, NULL, st);
    else
        (void)refuse(&push, st);
    for (size_t i = 0; i < push.count; i++)
        profile_free(push.items[i].profile);
    ingest_claim_end(&claim);
    if (!ok)
        quota_note_failure(self, call, st);
    return ok;
}

bool ingest_add_push(struct router *router, struct ingester *ingester, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "Push", .access = RPC_WRITE, .run = run_push},
    };
    static const struct rpc_service service = {.name = "push.v1.PusherService",
                                               .descriptor = &push__v1__pusher_service__descriptor,
                                               .methods = methods,
                                               .method_count = COUNT_OF(methods)};
    return router_add_service(router, &service, ingester, st);
}
