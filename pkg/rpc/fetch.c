#include "pkg/rpc/fetch.h"

#include <stdatomic.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/rpc/transfer.h"

enum { MOST_REDIRECTS = 5, LONGEST_POLL_MS = 10000, HTTP_OK = 200, HTTP_NOT_FOUND = 404 };

struct fetcher {
    CURL *curl;
    CURLM *multi; /* whose wait, unlike that of curl_easy_perform, another thread can end */
    struct curl_slist *connect_to;
    size_t max_bytes;
    atomic_bool is_interrupted;
    struct buf *body; /* of the call under way */
    bool is_too_large;
    char error[CURL_ERROR_SIZE];
};

static size_t on_body(char *bytes, size_t one, size_t count, void *arg) {
    struct fetcher *fetcher = arg;
    size_t len = one * count;
    fetcher->is_too_large = fetcher->max_bytes && len > fetcher->max_bytes - fetcher->body->len;
    if (fetcher->is_too_large)
        return 0;
    buf_add(fetcher->body, bytes, len);
    return fetcher->body->failed ? 0 : len;
}

static bool pin_address(struct fetcher *fetcher, const char *address) {
    struct buf rule = {0};
    buf_printf(&rule, "::%s:", address);
    fetcher->connect_to = curl_slist_append(NULL, buf_terminated(&rule));
    bool ok = !rule.failed && fetcher->connect_to &&
              !curl_easy_setopt(fetcher->curl, CURLOPT_CONNECT_TO, fetcher->connect_to);
    buf_release(&rule);
    return ok;
}

static bool configure(struct fetcher *fetcher, const struct fetch_options *options) {
    CURL *curl = fetcher->curl = transfer_new(fetcher->error, options->ca_file);
    fetcher->multi = curl ? curl_multi_init() : NULL;
    fetcher->max_bytes = options->max_bytes;
    bool failed = !fetcher->multi || curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) ||
                  curl_easy_setopt(curl, CURLOPT_WRITEDATA, fetcher);
    if (!failed && options->is_direct)
        failed = curl_easy_setopt(curl, CURLOPT_PROXY, "");
    return !failed && (!options->address || pin_address(fetcher, options->address));
}

struct fetcher *fetcher_new(const struct fetch_options *options, struct status *st) {
    struct fetcher *fetcher = mem_new(struct fetcher, st);
    if (!fetcher || configure(fetcher, options))
        return fetcher;
    fetcher_free(fetcher);
    (void)transfer_lacks_memory(st);
    return NULL;
}

void fetcher_free(struct fetcher *fetcher) {
    if (!fetcher)
        return;
    curl_easy_cleanup(fetcher->curl);
    (void)curl_multi_cleanup(fetcher->multi);
    curl_slist_free_all(fetcher->connect_to);
    mem_free(fetcher);
}

void fetcher_interrupt(struct fetcher *fetcher) {
    atomic_store(&fetcher->is_interrupted, true);
    (void)curl_multi_wakeup(fetcher->multi);
}

static CURLcode transfer(struct fetcher *fetcher) {
    CURLM *multi = fetcher->multi;
    int running = 1, left;
    CURLMcode fault = curl_multi_add_handle(multi, fetcher->curl);
    while (!fault && running && !atomic_load(&fetcher->is_interrupted)) {
        fault = curl_multi_perform(multi, &running);
        if (!fault && running)
            fault = curl_multi_poll(multi, NULL, 0, LONGEST_POLL_MS, NULL);
    }
    const CURLMsg *done = curl_multi_info_read(multi, &left);
    CURLcode result = done ? done->data.result : CURLE_OUT_OF_MEMORY;
    (void)curl_multi_remove_handle(multi, fetcher->curl);
    return result;
}

static bool request(struct fetcher *fetcher, const char *url, int64_t deadline, struct status *st) {
    int64_t left_ms = (deadline - clock_steady()) / CLOCK_MILLISECOND;
    if (left_ms <= 0)
        return status_fail(st, STATUS_DEADLINE_EXCEEDED, "no answer: the time ran out");
    fetcher->body->len = 0;
    fetcher->error[0] = '\0';
    fetcher->is_too_large = false;
    if (curl_easy_setopt(fetcher->curl, CURLOPT_URL, url) ||
        curl_easy_setopt(fetcher->curl, CURLOPT_TIMEOUT_MS, (long)left_ms))
        return transfer_lacks_memory(st);
    CURLcode result = transfer(fetcher);
    if (result && atomic_load(&fetcher->is_interrupted))
        return status_fail(st, STATUS_CANCELLED, "the request was cancelled");
    if (fetcher->is_too_large)
        return status_fail(st, STATUS_FAILED_PRECONDITION, "the answer is larger than %zu bytes",
                           fetcher->max_bytes);
    if (!buf_ok(fetcher->body, st))
        return false;
    enum status_code code =
        result == CURLE_OPERATION_TIMEDOUT ? STATUS_DEADLINE_EXCEEDED : STATUS_UNAVAILABLE;
    return !result || status_fail(st, code, "no answer: %s",
                                  fetcher->error[0] ? fetcher->error : curl_easy_strerror(result));
}

/* Only the path and the query are taken from the server, so nothing that it writes leads away. */
static bool follow(const struct fetch_url *from, const char *location, struct buf *next,
                   struct status *st) {
    struct fetch_url to, there = *from;
    if (!fetch_url_parse(str_from(location), &to, st) || !str_equal(to.scheme, from->scheme) ||
        !str_equal_ignoring_case(to.host, from->host) || to.port != from->port)
        return status_fail(st, STATUS_FAILED_PRECONDITION,
                           "it redirects to another scheme, host or port, which is not followed");
    there.path = to.path;
    there.query = to.query;
    next->len = 0;
    fetch_url_write(&there, next);
    return true;
}

/* Go's handlers say why they refuse. Another server's page might repeat the URL. */
static struct str reason_given(const struct fetcher *fetcher) {
    struct curl_header *header;
    if (curl_easy_header(fetcher->curl, "X-Go-Pprof", 0, CURLH_HEADER, -1, &header))
        return STR("");
    struct str body = buf_view(fetcher->body);
    size_t len = 0;
    while (len < body.len && body.ptr[len] >= ' ' && body.ptr[len] <= '~')
        len++;
    return str_slice(body, 0, len);
}

static bool check_answer(const struct fetcher *fetcher, struct status *st) {
    long code = 0;
    if (!curl_easy_getinfo(fetcher->curl, CURLINFO_RESPONSE_CODE, &code) && code == HTTP_OK)
        return true;
    struct str reason = reason_given(fetcher);
    return status_fail(st, code == HTTP_NOT_FOUND ? STATUS_NOT_FOUND : STATUS_FAILED_PRECONDITION,
                       "it answered with HTTP status %ld%s%.*s", code, reason.len ? ": " : "",
                       STR_ARG(reason));
}

static bool get(struct fetcher *fetcher, const struct fetch_url *url, int64_t deadline,
                struct buf *text, struct status *st) {
    fetch_url_write(url, text);
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        const char *whole = buf_terminated(text);
        char *location = NULL;
        if (!buf_ok(text, st) || !request(fetcher, whole, deadline, st))
            return false;
        if (curl_easy_getinfo(fetcher->curl, CURLINFO_REDIRECT_URL, &location) || !location)
            return check_answer(fetcher, st);
        if (!follow(url, location, text, st))
            return false;
    }
    return status_fail(st, STATUS_FAILED_PRECONDITION, "it redirects more than %d times",
                       MOST_REDIRECTS);
}

bool fetcher_get(struct fetcher *fetcher, const struct fetch_url *url, int64_t deadline,
                 struct buf *body, struct status *st) {
    struct buf text = {0};
    fetcher->body = body;
    bool ok = get(fetcher, url, deadline, &text, st);
    buf_release(&text);
    return ok;
}

static bool prepare_post(CURL *curl, const struct fetch_post *post, struct curl_slist **headers) {
    for (size_t i = 0; i < post->header_count; i++)
        if (!transfer_add_header(headers, post->headers[i]))
            return false;
    return !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, *headers) &&
           transfer_set_body(curl, post->body.ptr, post->body.len);
}

bool fetcher_post(struct fetcher *fetcher, const struct fetch_url *url, struct fetch_post *post,
                  int64_t deadline, struct buf *answer, struct status *st) {
    struct curl_slist *headers = NULL;
    struct buf text = {0};
    fetch_url_write(url, &text);
    const char *whole = buf_terminated(&text);
    fetcher->body = answer;
    bool ok = buf_ok(&text, st) &&
              (prepare_post(fetcher->curl, post, &headers) || transfer_lacks_memory(st)) &&
              request(fetcher, whole, deadline, st);
    (void)curl_easy_getinfo(fetcher->curl, CURLINFO_RESPONSE_CODE, &post->http_status);
    (void)curl_easy_setopt(fetcher->curl, CURLOPT_HTTPHEADER, NULL);
    (void)curl_easy_setopt(fetcher->curl, CURLOPT_HTTPGET, 1L);
    curl_slist_free_all(headers);
    buf_release(&text);
    return ok;
}
