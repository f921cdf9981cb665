/* What operators see of a call that has ended: its metrics, and its lines in the log. Of a call's
 * headers, only the tenant ever reaches the log. */
#include "pkg/codec/proto.h"
#include "pkg/rpc/dispatch/call.h"
#include "pkg/sys/log.h"
#include "pkg/sys/metrics.h"

enum { LOGGED_REQUEST_SIZE = 2048 };

METRIC(requests, METRIC_COUNTER, "fornax_requests_total", "Requests, by how they ended.", "method",
       "code");
METRIC(durations, METRIC_HISTOGRAM, "fornax_request_duration_seconds",
       "Time from a request's headers until its reply was ready.", "method");

static void log_slow_query(const struct call *call, struct str method, struct str tenant,
                           int64_t now) {
    struct buf request = {0};
    struct status ignored;
    if (call->request)
        (void)proto_json_write(call->request, &request, &ignored);
    struct str shown = call->request ? buf_view(&request) : call->query;
    log_warn(
        "slow query", LOG_STR("method", method), LOG_STR("tenant", tenant),
        LOG_TEXT("code", status_code_name(call->status.code)),
        LOG_NUMBER("duration_ms", (now - call->began) / CLOCK_MILLISECOND),
        LOG_NUMBER("waited_ms", ((call->ran ? call->ran : now) - call->began) / CLOCK_MILLISECOND),
        LOG_NUMBER("response_bytes", call->response.body.len),
        LOG_STR("request", str_slice(shown, 0, LOGGED_REQUEST_SIZE)));
    buf_release(&request);
}

/* An operator hears of faults, overload and refused credentials; bad requests are the client's. */
static enum log_level level_for(enum status_code code) {
    static struct log_limit errors, warnings;
    switch (code) {
    case STATUS_INTERNAL:
    case STATUS_DATA_LOSS:
        return log_allowed(&errors) ? LOG_LEVEL_ERROR : LOG_LEVEL_DEBUG;
    case STATUS_UNAVAILABLE:
    case STATUS_RESOURCE_EXHAUSTED:
    case STATUS_UNAUTHENTICATED:
    case STATUS_PERMISSION_DENIED:
        return log_allowed(&warnings) ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG;
    default:
        return LOG_LEVEL_DEBUG;
    }
}

void call_record(const struct call *call) {
    static struct log_limit slow_queries;
    const struct endpoint *endpoint = call->endpoint;
    struct str method = endpoint ? endpoint->path : STR("unknown");
    bool is_over_rate = call->view.retry_after; /* which must not look like an outage */
    struct str code = str_from(is_over_rate ? "rate_limited" : status_code_name(call->status.code));
    struct str tenant = call->view.tenant_count ? call->view.tenants[0] : STR("");
    int64_t now = clock_steady(), took = now - call->began;
    int64_t slow = call->server->options.limits.slow_query;

    metric_add(&requests, 1, METRIC_LABELS(method, code));
    if (endpoint && endpoint->kind == ENDPOINT_UNARY)
        metric_observe(&durations, (double)took / CLOCK_SECOND, METRIC_LABELS(method));
    if (endpoint && endpoint->access == RPC_READ && slow && took >= slow &&
        log_allowed(&slow_queries))
        log_slow_query(call, method, tenant, now);

    if (!call->status.code) {
        log_debug("request served", LOG_STR("method", method), LOG_STR("tenant", tenant),
                  LOG_TEXT("client", call->client), LOG_NUMBER("duration_us", took / 1000));
        return;
    }
    bool is_probe = endpoint && endpoint->access == RPC_PUBLIC;
    LOG_AT(is_probe || is_over_rate ? LOG_LEVEL_DEBUG : level_for(call->status.code),
           "request failed", LOG_STR("method", method), LOG_STR("tenant", tenant),
           LOG_TEXT("client", call->client), LOG_STR("code", code),
           LOG_TEXT("error", call->status.message), {0});
}
