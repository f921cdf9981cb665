/* Sets libcurl up for a try, and takes in the reply's body. */
#include "pkg/bucket/cloud/attempt.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"

enum {
    MAX_ERROR_BODY = 64 << 10,
    RECEIVE_BUFFER = 64 << 10,
    MAX_DOCUMENT = 16 << 20,
    LEAST_PROGRESS = 16 << 10, /* bytes in each timeout, below which a transfer has stalled */
    SLOWEST_WRITE = 2 << 20,   /* bytes a second at which the store may digest what it was sent */
};

struct bucket_range cloud_span(const struct cloud_request *request) {
    const struct bucket_range *first = request->ranges, *last = first + request->range_count - 1;
    return (struct bucket_range){first->offset, last->offset + last->len - first->offset, NULL};
}

/* `bytes` lie at `offset` in the object. */
static void scatter(struct cloud_attempt *attempt, uint64_t offset, struct str bytes) {
    const struct cloud_request *request = attempt->request;
    uint64_t end = offset + bytes.len;
    for (; attempt->next_range < request->range_count; attempt->next_range++) {
        const struct bucket_range *range = &request->ranges[attempt->next_range];
        if (!range->len)
            continue;
        uint64_t range_end = range->offset + range->len;
        uint64_t from = offset > range->offset ? offset : range->offset;
        uint64_t to = end < range_end ? end : range_end;
        if (from < to)
            memcpy((char *)range->into + (from - range->offset), bytes.ptr + (from - offset),
                   to - from);
        if (end < range_end)
            return;
    }
}

/* Anything but the full count ends the transfer, with CURLE_WRITE_ERROR. */
static size_t on_body(char *bytes, size_t size, size_t count, void *arg) {
    struct cloud_attempt *attempt = arg;
    const struct cloud_request *request = attempt->request;
    size_t len = size * count;
    long code = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_RESPONSE_CODE, &code);
    if (code / 100 != 2 || (!request->ranges && !request->out)) {
        buf_add(&attempt->error_body, bytes, len);
        return attempt->error_body.len <= MAX_ERROR_BODY && !attempt->error_body.failed ? len : 0;
    }
    attempt->received += len;
    if (request->ranges) {
        struct bucket_range span = cloud_span(request);
        scatter(attempt, span.offset + attempt->received - len, str_bytes(bytes, len));
        return attempt->received <= span.len ? len : 0;
    }
    buf_add(request->out, bytes, len);
    bool is_too_large = ((request->root || request->judge) && attempt->received > MAX_DOCUMENT) ||
                        (request->limit && attempt->received > request->limit);
    return request->out->failed || is_too_large ? 0 : len;
}

int64_t cloud_attempt_deadline(const struct cloud_attempt *attempt) {
    int64_t moved_at = attempt->progress->at;
    return (moved_at > attempt->began ? moved_at : attempt->began) + attempt->allowance;
}

/* libcurl's own speed limit averages over several seconds, and so is slow to notice silence. */
static int on_progress(void *arg, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent) {
    struct cloud_attempt *attempt = arg;
    (void)to_get, (void)to_send;
    struct cloud_progress *progress = attempt->progress;
    int64_t now = clock_steady();
    bool is_kept_alive =
        got + sent > attempt->moved && now - attempt->began < attempt->request->keep_alive_time;
    progress->bytes += got + sent - attempt->moved;
    attempt->moved = got + sent;
    if (progress->bytes >= LEAST_PROGRESS || is_kept_alive)
        *progress = (struct cloud_progress){.at = now};
    return now > cloud_attempt_deadline(attempt);
}

static bool compose(struct cloud_attempt *attempt) {
    struct cloud_request *request = attempt->request;
    struct cloud_head *head = &attempt->head;
    struct bucket_range span =
        request->ranges ? cloud_span(request) : (struct bucket_range){.len = request->limit};
    if (span.len)
        cloud_head_add(head, "range: bytes=%" PRIu64 "-%" PRIu64, span.offset,
                       span.offset + span.len - 1);
    if (cloud_request_has_body(request))
        cloud_head_add(head, "content-type: %s",
                       request->content_type ? request->content_type : "application/octet-stream");
    for (size_t i = 0; i < COUNT_OF(request->headers); i++)
        if (request->headers[i])
            cloud_head_add(head, "%s", request->headers[i]);
    attempt->server->compose(attempt->server->arg, request, head);
    return !head->failed;
}

#define SET(option, value) (curl_easy_setopt(attempt->easy, CURLOPT_##option, (value)) == CURLE_OK)

/* libcurl parses the bundle again for each connection, unless it is the only source of trust. */
static bool set_trust(struct cloud_attempt *attempt, const char *bundle) {
    char *usual = NULL;
    curl_easy_getinfo(attempt->easy, CURLINFO_CAINFO, &usual);
    if (bundle || usual)
        (void)SET(CAPATH, (char *)NULL); /* not every TLS library has the option */
    return !bundle || SET(CAINFO, bundle);
}

static bool set_transport(struct cloud_attempt *attempt) {
    const struct cloud_server *server = attempt->server;
    return SET(NOSIGNAL, 1L) && SET(PROTOCOLS_STR, "http,https") && SET(USERAGENT, "fornax") &&
           SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(TCP_KEEPALIVE, 1L) &&
           SET(BUFFERSIZE, (long)RECEIVE_BUFFER) && SET(ERRORBUFFER, attempt->curl_error) &&
           SET(CONNECTTIMEOUT_MS, (long)(server->timeout / CLOCK_MILLISECOND)) &&
           SET(EXPECT_100_TIMEOUT_MS, 100L) && SET(WRITEFUNCTION, on_body) &&
           SET(WRITEDATA, attempt) && SET(XFERINFOFUNCTION, on_progress) &&
           SET(XFERINFODATA, attempt) && SET(NOPROGRESS, 0L) &&
           set_trust(attempt, server->ca_bundle) && (!server->is_direct || SET(PROXY, ""));
}

static bool set_target(struct cloud_attempt *attempt) {
    const struct cloud_request *request = attempt->request;
    struct buf *url = &attempt->head.url;
    bool ok = SET(URL, buf_terminated(url)) && !url->failed &&
              SET(CUSTOMREQUEST, request->method) && SET(HTTPHEADER, attempt->head.lines);
    if (!ok || !cloud_request_has_body(request))
        return ok;
    /* libcurl repeats a request, and does not say so, if a connection that it had kept breaks. */
    if (request->keep_alive_time && !SET(FRESH_CONNECT, 1L))
        return false;
    return SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.len) &&
           SET(POSTFIELDS, request->body.len ? request->body.ptr : "");
}

bool cloud_attempt_prepare(struct cloud_attempt *attempt, struct cloud_request *request,
                           const struct cloud_server *server, struct cloud_progress *progress,
                           struct status *st) {
    CURL *easy = attempt->easy ? attempt->easy : curl_easy_init();
    if (easy)
        curl_easy_reset(easy);
    cloud_attempt_clear(attempt);
    *attempt = (struct cloud_attempt){
        .easy = easy,
        .server = server,
        .request = request,
        .out_start = request->out ? request->out->len : 0,
        .progress = progress,
        .began = clock_steady(),
        .allowance = server->timeout + request->extra_time +
                     (int64_t)(request->body.len / SLOWEST_WRITE) * CLOCK_SECOND,
    };
    if (!easy || !compose(attempt) || !set_transport(attempt) || !set_target(attempt))
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "out of memory for a request");
    return true;
}

void cloud_attempt_clear(struct cloud_attempt *attempt) {
    cloud_head_release(&attempt->head);
    buf_release(&attempt->error_body);
}

void cloud_attempt_release(struct cloud_attempt *attempt) {
    curl_easy_cleanup(attempt->easy);
    cloud_attempt_clear(attempt);
}
