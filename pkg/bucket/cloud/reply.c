/* What a server's answers mean: which are final, which are worth another try, and with what status.
 */
#include <inttypes.h>
#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/bucket/backend.h"
#include "pkg/bucket/cloud/attempt.h"
#include "pkg/bucket/cloud/document.h"

static enum cloud_outcome judge_broken(const struct cloud_attempt *attempt, CURLcode result,
                                       struct status *st) {
    const struct cloud_request *request = attempt->request;
    const char *server = attempt->server->name;
    if ((request->out && !buf_ok(request->out, st)) || !buf_ok(&attempt->error_body, st))
        return CLOUD_FAILED;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        status_set(st, STATUS_UNAVAILABLE, "%s timed out after %" PRId64 " ms", server,
                   attempt->allowance / CLOCK_MILLISECOND);
    else if (result == CURLE_WRITE_ERROR)
        status_set(st, STATUS_UNAVAILABLE, "%s sent more than was asked for", server);
    else
        status_set(st, STATUS_UNAVAILABLE, "no reply from %s: %s", server,
                   attempt->curl_error[0] ? attempt->curl_error : curl_easy_strerror(result));
    bool lasting = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE ||
                   result == CURLE_URL_MALFORMAT;
    return lasting ? CLOUD_FAILED : CLOUD_RETRY;
}

static enum cloud_cause cause_of(long status) {
    /* A 200 is a failure that the server found after it had begun to answer. */
    if (status == 200 || status == 408 || status == 429 || (status >= 500 && status != 501))
        return CLOUD_PASSING;
    return CLOUD_LASTING;
}

static void describe(const struct cloud_attempt *attempt, long status,
                     const struct cloud_refusal *refusal, struct status *st) {
    status_set(st, STATUS_UNAVAILABLE, "%s answered %ld%s%s%s%s%s%s", attempt->server->name, status,
               refusal->code[0] ? " " : "", refusal->code, refusal->message[0] ? ": " : "",
               refusal->message, refusal->advice[0] ? "; " : "", refusal->advice);
    cloud_make_printable(st->message);
}

/* If a listing or a new object is "not found", it is the bucket that is missing. */
static bool needs_object(const struct cloud_request *request) {
    return request->key && (request->expected || !cloud_request_has_body(request));
}

static enum cloud_outcome judge_refusal(const struct cloud_attempt *attempt,
                                        const struct cloud_reply *reply, struct status *st) {
    const struct cloud_server *server = attempt->server;
    struct cloud_request *request = attempt->request;
    struct cloud_refusal refusal = {.cause = cause_of(reply->status)};
    if (!server->read_refusal(server->arg, request, reply, &refusal, st))
        return CLOUD_FAILED;
    memcpy(request->error, refusal.code, sizeof request->error);
    bool absent = refusal.cause == CLOUD_ABSENT && needs_object(request);
    bool is_past_end = reply->status == 416;
    request->is_absent = absent;
    if ((absent && request->may_be_absent) || (is_past_end && request->limit)) /* or is empty */
        return CLOUD_DONE;
    if (request->conditional &&
        (refusal.cause == CLOUD_CONDITION || (absent && request->expected))) {
        bucket_fail_condition(request->expected, st);
    } else if (absent) {
        bucket_fail_absent(st);
    } else if (is_past_end && request->ranges) {
        bucket_fail_short(&request->ranges[0], st);
    } else {
        describe(attempt, reply->status, &refusal, st);
        return refusal.cause == CLOUD_PASSING ? CLOUD_RETRY : CLOUD_FAILED;
    }
    return CLOUD_FAILED;
}

/* The reply holds `received` bytes from `first` on, of an object of `size`. */
static bool read_extent(const struct cloud_attempt *attempt, const struct cloud_reply *reply,
                        uint64_t *first, uint64_t *size) {
    *first = 0;
    *size = attempt->received;
    if (reply->status != 206)
        return reply->status == 200;
    struct str unit, from, to,
        rest = cloud_reply_header(reply, "Content-Range"); /* bytes 0-9/100 */
    return str_cut(rest, ' ', &unit, &rest) && str_cut(rest, '-', &from, &rest) &&
           str_cut(rest, '/', &to, &rest) && str_to_u64(from, first) && str_to_u64(rest, size);
}

static enum cloud_outcome retry_other_bytes(const struct cloud_attempt *attempt,
                                            struct status *st) {
    status_set(st, STATUS_UNAVAILABLE, "%s sent other bytes than were asked for",
               attempt->server->name);
    return CLOUD_RETRY;
}

static enum cloud_outcome judge_ranges(const struct cloud_attempt *attempt,
                                       const struct cloud_reply *reply, struct status *st) {
    struct bucket_range span = cloud_span(attempt->request);
    uint64_t first, size;
    bool known = read_extent(attempt, reply, &first, &size);
    if (known && size < span.offset + span.len) {
        bucket_fail_short(&span, st);
        return CLOUD_FAILED;
    }
    if (known && first == span.offset && attempt->received == span.len)
        return CLOUD_DONE;
    return retry_other_bytes(attempt, st);
}

static enum cloud_outcome judge_start(const struct cloud_attempt *attempt,
                                      const struct cloud_reply *reply, struct status *st) {
    uint64_t first, size, limit = attempt->request->limit;
    if (read_extent(attempt, reply, &first, &size) && first == 0 &&
        attempt->received == (size < limit ? size : limit))
        return CLOUD_DONE;
    return retry_other_bytes(attempt, st);
}

static enum cloud_outcome judge_document(const struct cloud_attempt *attempt,
                                         struct cloud_reply reply, struct status *st) {
    const struct cloud_request *request = attempt->request;
    if (request->out)
        reply.body = buf_view(request->out);
    if (!request->root || cloud_xml_find(reply.body, request->root, st, {0}))
        return request->judge ? request->judge(request->judge_arg, &reply, st) : CLOUD_DONE;
    if (st->code == STATUS_RESOURCE_EXHAUSTED)
        return CLOUD_FAILED;
    return str_contains(reply.body, STR("<Error")) ? judge_refusal(attempt, &reply, st)
                                                   : CLOUD_RETRY;
}

static void keep_version(const struct cloud_attempt *attempt, const struct cloud_reply *reply) {
    const char *header = attempt->server->version_header;
    struct str text = header ? cloud_reply_header(reply, header) : STR("");
    struct bucket_version *version = &attempt->request->version;
    *version = (struct bucket_version){0};
    if (text.len < sizeof version->text)
        memcpy(version->text, text.ptr, text.len);
}

static enum cloud_outcome judge(const struct cloud_attempt *attempt,
                                const struct cloud_reply *reply, struct status *st) {
    struct cloud_request *request = attempt->request;
    request->is_unchanged = reply->status == 304 && request->known;
    if (request->is_unchanged)
        return CLOUD_DONE;
    bool is_fine = reply->status / 100 == 2 || reply->status == request->fine_status;
    if (!is_fine || str_contains(reply->body, STR("<Error")))
        return judge_refusal(attempt, reply, st);
    keep_version(attempt, reply);
    if (request->ranges)
        return judge_ranges(attempt, reply, st);
    if (request->limit)
        return judge_start(attempt, reply, st);
    return judge_document(attempt, *reply, st);
}

static void count(const struct cloud_attempt *attempt, long status) {
    char text[24];
    (void)snprintf(text, sizeof text, "%ld", status);
    if (attempt->server->tries)
        metric_add(attempt->server->tries, 1,
                   METRIC_LABELS(str_from(attempt->request->method), str_from(text)));
}

enum cloud_outcome cloud_attempt_judge(struct cloud_attempt *attempt, CURLcode result,
                                       struct status *st) {
    struct cloud_request *request = attempt->request;
    struct cloud_reply reply = {attempt->easy, .body = buf_view(&attempt->error_body)};
    curl_easy_getinfo(attempt->easy, CURLINFO_RESPONSE_CODE, &reply.status);
    count(attempt, reply.status);
    request->error[0] = '\0';
    enum cloud_outcome outcome =
        result == CURLE_OK ? judge(attempt, &reply, st) : judge_broken(attempt, result, st);
    request->is_in_doubt |= outcome == CLOUD_RETRY && !request->error[0];
    if (outcome != CLOUD_DONE && request->out)
        request->out->len = attempt->out_start;
    buf_release(&attempt->error_body);
    return outcome;
}
