/* A call belongs to its port's thread until it is submitted, then to the scheduler and a worker,
 * and to the port again once `done` is called.
 *
 * - The scheduler counts the request's body, and later a query's reply, against the tenant's part
 *   of the memory. call_release brings that count back to 0.
 * - A query runs under a memory claim, and may run twice (memory_queue.h). So an attempt that fails
 *   leaves the decoded request as it found it.
 * - A write that lacks memory or a place in the queue is STATUS_UNAVAILABLE, so that its client
 *   retries. */
#include "pkg/rpc/dispatch/call.h"

#include <ctype.h>

#include "pkg/base/mem_claim.h"
#include "pkg/codec/gzip.h"
#include "pkg/codec/proto.h"
#include "pkg/rpc/dispatch/access.h"
#include "pkg/rpc/dispatch/health.h"
#include "pkg/rpc/dispatch/reflection.h"
#include "pkg/rpc/url.h"
#include "pkg/sys/memory_queue.h"

enum {
    MAX_QUERY_SIZE = 4 << 20,   /* only writes and peers have cause to send more */
    MAX_PUBLIC_SIZE = 64 << 10, /* what anyone can make us hold, without credentials */
    DECODING_ALLOWANCE = 64 << 20,
    SMALLEST_TO_COMPRESS = 1024,
    GZIP_LEVEL = 1,
    HTTP_TOO_MANY_REQUESTS = 429,
};

void call_init(struct call *call, struct server_state *server, void (*done)(struct call *call)) {
    call->server = server;
    call->done = done;
    call->began = clock_steady();
    call->view =
        (struct rpc_call){.arena = &call->arena, .cancel = &call->cancel, .client = call->client};
}

void call_release(struct call *call) {
    vec_release(&call->headers);
    call->reply_size = 0;
    call_release_body(call);
    buf_release(&call->response.body);
    arena_release(&call->arena);
}

bool call_add_header(struct call *call, struct str name, struct str value) {
    char *lower = arena_text(&call->arena, name, &call->status);
    struct rpc_header header = {.name = {lower, name.len}};
    if (!lower || !arena_str(&call->arena, str_trim(value), &header.value, &call->status) ||
        !vec_push(&call->headers, header, &call->status))
        return false;
    for (size_t i = 0; i < name.len; i++)
        lower[i] = (char)tolower((uint8_t)lower[i]);
    call->view.headers = call->headers.at;
    call->view.header_count = call->headers.len;
    return true;
}

static bool is_query(const struct call *call) {
    return call->endpoint->access == RPC_READ || call->endpoint->access == RPC_PEER;
}

/* Health and metrics matter most when memory is full. */
static bool may_use_reserve(const struct call *call) {
    return call->endpoint->access == RPC_PUBLIC || call->endpoint->access == RPC_MONITOR;
}

static void prepare_job(struct call *call) {
    static const enum lane_id lanes[] = {
        [RPC_PUBLIC] = LANE_OTHER, [RPC_READ] = LANE_QUERY, [RPC_WRITE] = LANE_WRITE,
        [RPC_EDIT] = LANE_WRITE,   [RPC_PEER] = LANE_PEER,  [RPC_MONITOR] = LANE_OTHER,
        [RPC_ADMIN] = LANE_ADMIN};
    call->job.lane = lanes[call->endpoint->access];
    call->job.tenant = call->view.tenant_count ? call->view.tenants[0] : STR("");
    call->job.cancel = &call->cancel;
    const struct server_quotas *quotas = call->server->options.quotas;
    if (quotas && is_query(call))
        call->job.most_threads = quotas->query_threads(quotas->arg, &call->view, &call->job.tenant);
}

bool call_admit(struct call *call, int64_t timeout) {
    /* A peer has the time that its own client gave it, and a write has no limit of ours. */
    int64_t most =
        call->endpoint->access == RPC_READ ? call->server->options.limits.query_timeout : 0;
    call->has_own_deadline = timeout >= 0 && (!most || timeout <= most);
    if (call->has_own_deadline || most)
        call->cancel.deadline = clock_steady() + (call->has_own_deadline ? timeout : most);
    if (!access_check(call->server, call->endpoint->access, call->endpoint->route != NULL,
                      &call->view, &call->status))
        return false;
    prepare_job(call);
    return true;
}

static size_t size_limit(const struct call *call) {
    size_t limit = call->server->options.limits.max_request_size;
    if (rpc_access_writes(call->endpoint->access) || call->endpoint->access == RPC_PEER)
        return limit;
    size_t fixed = call->endpoint->access == RPC_READ ? MAX_QUERY_SIZE : MAX_PUBLIC_SIZE;
    return fixed < limit ? fixed : limit;
}

static bool too_large(struct call *call, const char *when) {
    size_t limit = size_limit(call);
    return status_fail(&call->status, STATUS_RESOURCE_EXHAUSTED,
                       "the request%s is larger than the %zu bytes that %s", when, limit,
                       limit == call->server->options.limits.max_request_size
                           ? "--max-request-size allows"
                           : "this method takes");
}

bool call_check_size(struct call *call, uint64_t size) {
    const struct endpoint *endpoint = call->endpoint;
    if (!endpoint->spool_limit)
        return size <= size_limit(call) || too_large(call, "");
    return size <= endpoint->spool_limit ||
           status_fail(&call->status, STATUS_RESOURCE_EXHAUSTED,
                       "the request is larger than the %llu bytes that %s allows",
                       (unsigned long long)endpoint->spool_limit, endpoint->spool_flag);
}

/* For a failure to hold or to queue the request: see call_reserve_body. Gives false. */
static bool lacks_memory(struct call *call) {
    if (rpc_access_writes(call->endpoint->access) && call->status.code == STATUS_RESOURCE_EXHAUSTED)
        call->status.code = STATUS_UNAVAILABLE;
    return false;
}

bool call_reserve_body(struct call *call, size_t size) {
    if (!size)
        return true;
    struct mem_claim claim = {0};
    struct mem_claim *previous = mem_set_claim(is_query(call) ? &claim : NULL);
    bool had_reserve = mem_use_reserve(may_use_reserve(call));
    (void)buf_reserve(&call->body, size);
    mem_use_reserve(had_reserve);
    mem_set_claim(previous);
    if (!buf_ok(&call->body, &call->status))
        return lacks_memory(call);
    if (!scheduler_hold(call->server->scheduler, &call->job, call->body.cap, &call->status))
        return lacks_memory(call);
    return true;
}

bool call_add_body(struct call *call, struct str bytes) {
    if (call->endpoint->spool_limit)
        return spool_add(&call->spool, bytes, call->endpoint->spool_limit, &call->status);
    if (!call_reserve_body(call, bytes.len))
        return false;
    buf_str(&call->body, bytes);
    return true;
}

void call_release_body(struct call *call) {
    spool_release(&call->spool);
    buf_release(&call->body);
    (void)scheduler_hold(call->server->scheduler, &call->job, call->reply_size, &call->status);
}

static bool expand_body(struct call *call) {
    if (!call->compression || !call->body.len)
        return true;
    struct buf plain = {0};
    bool ok = compression_expand(call->compression, buf_view(&call->body), size_limit(call), &plain,
                                 &call->status);
    buf_release(&call->body);
    call->body = plain;
    if (ok)
        return true;
    if (call->status.code == STATUS_OUT_OF_RANGE)
        return too_large(call, ", decompressed,");
    return lacks_memory(call);
}

/* Decoding can take many times the bytes that were sent, so it has a budget of its own. */
static bool decode_request(struct call *call) {
    const ProtobufCMessageDescriptor *type = call->endpoint->types->input;
    struct str bytes = buf_view(&call->body);
    call->arena.budget = 2 * bytes.len + DECODING_ALLOWANCE;
    call->request = call->json ? proto_json_read(type, bytes, &call->arena, &call->status)
                               : proto_decode(type, bytes, &call->arena, &call->status);
    call->arena.budget = 0;
    buf_release(&call->body);
    if (!call->request && !call->arena.overdrawn)
        lacks_memory(call);
    return call->request || status_wrap(&call->status, "cannot read the request");
}

/* A query's handler makes the cancel current for its own reading. Here it is only for making the
 * reply, so that no handler which changes something ever runs under it. */
static const struct cancel *begin_reply(const struct call *call) {
    return cancel_set_current(is_query(call) ? &call->cancel : NULL);
}

/* Turns a response that a handler wrote in the wire format into what the caller asked for. */
static bool convert_encoded_response(struct call *call, struct status *st) {
    struct buf *reply = &call->response.body;
    if (!buf_ok(reply, st))
        return false;
    if (!call->json)
        return true;
    void *response = proto_decode(call->endpoint->types->output, buf_view(reply), &call->arena, st);
    if (!response)
        return false;
    reply->len = 0;
    return proto_json_write(response, reply, st);
}

/* `response` is NULL if the handler has written its own. */
static bool encode_response(struct call *call, const void *response, struct status *st) {
    struct buf *reply = &call->response.body;
    const struct cancel *outer = begin_reply(call);
    bool ok = response ? (call->json ? proto_json_write : proto_encode)(response, reply, st)
                       : convert_encoded_response(call, st);
    cancel_set_current(outer);
    return ok;
}

static bool run_typed(struct call *call, struct status *st) {
    const struct endpoint *endpoint = call->endpoint;
    struct buf *reply = call->view.encoded_response = &call->response.body;
    void *response = proto_new(endpoint->types->output, &call->arena, st);
    if (!response)
        return false;
    if (!endpoint->method->run(endpoint->self, &call->view, call->request, response, st))
        return false;
    return encode_response(call, reply->len ? NULL : response, st);
}

static bool run_raw(struct call *call, struct status *st) {
    const struct endpoint *endpoint = call->endpoint;
    if (call->json && !endpoint->types)
        return status_fail(st, STATUS_UNIMPLEMENTED, "%s takes protobuf, not JSON",
                           endpoint->path.ptr);
    if (call->json && (!decode_request(call) || !proto_encode(call->request, &call->body, st)))
        return false;
    if (!endpoint->method->run_raw(endpoint->self, &call->view, buf_view(&call->body),
                                   &call->response.body, st))
        return false;
    return encode_response(call, NULL, st);
}

static bool run_route(struct call *call, struct status *st) {
    const struct endpoint *endpoint = call->endpoint;
    struct route_request request = {.method = call->method,
                                    .path = call->path,
                                    .body = buf_view(&call->body),
                                    .file = call->spool.fd,
                                    .file_size = call->spool.size};
    if (!url_read_query(call->query, &call->arena, &request.parameters, &request.parameter_count,
                        st))
        return false;
    if (!endpoint->route->run(endpoint->self, &call->view, &request, &call->response, st))
        return false;
    return buf_ok(&call->response.body, st);
}

/* A failure leaves the call as it was, but for the HTTP status that a route has chosen. */
static bool attempt(void *arg, struct status *st) {
    struct call *call = arg;
    struct arena before = call->arena;
    bool ok = call->endpoint->route ? run_route(call, st) : run_typed(call, st);
    if (ok)
        return true;
    buf_release(&call->response.body);
    call->response = (struct route_response){.status = call->response.status};
    arena_rewind(&call->arena, &before);
    return false;
}

static bool is_raw(const struct call *call) {
    return !call->endpoint->route && call->endpoint->method->run_raw;
}

/* A call from a peer does not join the memory queue. The query at the head of our queue may itself
 * be waiting for that peer, and the two would wait for each other. */
static bool run_handler(void *arg, struct status *st) {
    struct call *call = arg;
    if (is_raw(call))
        return run_raw(call, st);
    if (call->endpoint->access == RPC_READ)
        return memory_queue_run(&call->cancel, attempt, call, st);
    return attempt(call, st);
}

static bool answer(struct call *call, struct status *st) {
    const struct server_quotas *quotas = call->server->options.quotas;
    if (!call->endpoint->route && !(expand_body(call) && (is_raw(call) || decode_request(call))))
        return false;
    if (!quotas || !is_query(call))
        return run_handler(call, st);
    bool may_repeat = call->endpoint->access == RPC_READ && !is_raw(call);
    return quotas->run_query(quotas->arg, &call->view, may_repeat, run_handler, call, st);
}

/* Without the memory for it, the reply goes as it is. */
static bool compress_response(struct call *call, struct status *st) {
    struct buf *plain = &call->response.body, packed = {0};
    if (!call->accepts_gzip || plain->len < SMALLEST_TO_COMPRESS || gzip_detect(buf_view(plain)))
        return true;
    const struct cancel *outer = begin_reply(call);
    bool ok = gzip_compress(buf_view(plain), GZIP_LEVEL, &packed, st);
    cancel_set_current(outer);
    if (!ok) {
        buf_release(&packed);
        return st->code == STATUS_RESOURCE_EXHAUSTED;
    }
    buf_release(plain);
    *plain = packed;
    call->response_is_gzip = true;
    return true;
}

/* A refusal that is put off must not keep the request in memory meanwhile. */
static void forget_request(struct call *call, const struct arena *before) {
    call->request = NULL;
    arena_rewind(&call->arena, before);
    call_release_body(call);
}

static void run(struct job *job) {
    struct call *call = (struct call *)job;
    struct status *st = &call->status;
    struct arena before = call->arena;
    call->ran = clock_steady();
    struct mem_claim claim = {0};
    mem_set_claim(is_query(call) ? &claim : NULL);
    mem_use_reserve(may_use_reserve(call));
    bool ok = cancel_check(&call->cancel, st) && answer(call, st);
    buf_release(&call->body);
    if (ok && compress_response(call, st))
        st->code = STATUS_OK;
    else if (ok) /* the route's own status and headers were those of a success */
        call->response = (struct route_response){.body = call->response.body};
    else if (st->code == STATUS_OK)
        status_set(st, STATUS_INTERNAL, "the handler failed without a reason");
    job->is_put_off = call->view.is_flood;
    if (job->is_put_off)
        forget_request(call, &before);
    mem_use_reserve(false);
    mem_set_claim(NULL);
}

/* A reply is in memory for as long as its client takes to read it. */
static void hold_reply(struct call *call) {
    size_t size = call->response.body.cap;
    if (scheduler_hold(call->server->scheduler, &call->job, size, &call->status))
        call->reply_size = size;
}

static void tell_when_to_retry(struct call *call) {
    struct status ignored; /* the code alone will do */
    const char *seconds = arena_printf(&call->arena, &ignored, "%u", call->view.retry_after);
    if (seconds)
        call->response.headers[0] = (struct rpc_header){STR("retry-after"), str_from(seconds)};
    if (call->endpoint->route)
        call->response.status = HTTP_TOO_MANY_REQUESTS;
}

static void finish(struct job *job, const struct status *refusal) {
    struct call *call = (struct call *)job;
    call_release_body(call);
    if (refusal) {
        call->status = *refusal;
        lacks_memory(call);
    }
    if (!call->status.code && call->endpoint->access == RPC_READ)
        hold_reply(call);
    if (call->status.code)
        buf_release(&call->response.body);
    if (call->status.code == STATUS_DEADLINE_EXCEEDED && !call->has_own_deadline &&
        call->cancel.deadline && clock_steady() >= call->cancel.deadline)
        status_prefix(&call->status, "the query took longer than the %g s of --query-timeout",
                      (double)call->server->options.limits.query_timeout / CLOCK_SECOND);
    if (call->view.retry_after)
        tell_when_to_retry(call);
    call_record(call);
    call->done(call);
}

void call_submit(struct call *call) {
    call->job.run = run;
    call->job.finish = finish;
    const struct endpoint *endpoint = call->endpoint;
    if (!endpoint->gate || endpoint->gate(endpoint->self, &call->view, &call->status)) {
        scheduler_submit(call->server->scheduler, &call->job);
    } else if (call->view.is_flood) {
        call_release_body(call);
        scheduler_put_off(call->server->scheduler, &call->job);
    } else {
        finish(&call->job, NULL);
    }
}

bool call_answer_stream(struct call *call, struct buf *reply) {
    struct status *st = &call->status;
    if (call->json)
        return status_fail(st, STATUS_UNIMPLEMENTED, "streams take protobuf, not JSON");
    if (!expand_body(call))
        return false;
    struct str request = buf_view(&call->body);
    bool ok = call->endpoint->kind == ENDPOINT_REFLECTION
                  ? reflection_answer(call->server->reflection, request, reply, st)
                  : health_begin_watch(call->server, request, &call->health, reply, st);
    call_release_body(call);
    return ok && buf_ok(reply, st);
}

bool call_poll_stream(struct call *call, struct buf *reply) {
    return call->health && health_poll_watch(call->server, &call->health, reply);
}
