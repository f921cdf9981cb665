#include "pkg/rpc/client.h"

#include <inttypes.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/codec/proto.h"
#include "pkg/rpc/connect.h"
#include "pkg/rpc/transfer.h"
#include "pkg/sys/file.h"

enum { CONNECT_TIMEOUT_SECONDS = 10 };

struct client {
    CURL *curl;
    struct buf base;    /* the URL, without a slash at its end */
    struct buf shown;   /* its host and port, for messages: the rest may hold a password */
    struct buf headers; /* lines, each ending in NUL */
    int64_t timeout_ms;
    char error[CURL_ERROR_SIZE];
};

static bool set_url(struct client *client, const char *url, struct status *st) {
    struct str base = str_from(url);
    size_t scheme_len = str_find(base, STR("://"));
    struct str scheme = scheme_len == STR_NONE ? STR("http") : str_slice(base, 0, scheme_len);
    struct str rest = str_slice(base, scheme_len == STR_NONE ? 0 : scheme_len + 3, base.len);
    rest = str_trim_end(rest, '/');
    if (!rest.len || (!str_is(scheme, "http") && !str_is(scheme, "https")))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the URL must be http://HOST:PORT or https://HOST:PORT");
    buf_printf(&client->base, "%.*s://", STR_ARG(scheme));
    buf_str(&client->base, rest);
    size_t at = str_find_last(rest, STR("@"));
    (void)str_cut(str_slice(rest, at == STR_NONE ? 0 : at + 1, rest.len), '/', &base, &rest);
    buf_str(&client->shown, base);
    return buf_ok(&client->base, st) && buf_ok(&client->shown, st);
}

static bool add_header(struct client *client, const char *prefix, const char *text,
                       struct status *st) {
    if (!text || !*text)
        return true;
    if (strpbrk(text, "\r\n") || (!*prefix && (*text == ':' || !strchr(text, ':'))))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "a header must be \"Name: value\", on one line");
    buf_printf(&client->headers, "%s%s%c", prefix, text, '\0');
    return buf_ok(&client->headers, st);
}

static size_t on_body(char *bytes, size_t one, size_t len, void *out) {
    struct buf *response = out;
    buf_add(response, bytes, one * len);
    return response->failed ? 0 : len;
}

static bool configure(struct client *client, const struct client_options *options,
                      struct status *st) {
    CURL *curl = client->curl = transfer_new(client->error, options->ca_file);
    client->timeout_ms = (options->timeout + CLOCK_MILLISECOND - 1) / CLOCK_MILLISECOND;
    bool failed = !curl || curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "gzip") ||
                  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS) ||
                  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L) || /* a call may take hours */
                  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)client->timeout_ms);
    if (!failed && options->username)
        failed = curl_easy_setopt(curl, CURLOPT_USERNAME, options->username) ||
                 curl_easy_setopt(curl, CURLOPT_PASSWORD, options->password);
    return !failed || transfer_lacks_memory(st);
}

static bool add_headers(struct client *client, const struct client_options *options,
                        struct status *st) {
    if (!add_header(client, "X-Scope-OrgID: ", options->tenant, st) ||
        !add_header(client, "Authorization: Bearer ", options->token, st) ||
        !add_header(client, "Accept: ", "*/*; allow-utf8-labelnames=true", st))
        return false;
    for (size_t i = 0; i < options->header_count; i++)
        if (!add_header(client, "", options->headers[i], st))
            return false;
    return true;
}

struct client *client_new(const struct client_options *options, struct status *st) {
    struct client *client = mem_new(struct client, st);
    if (!client)
        return NULL;
    if (set_url(client, options->url, st) && configure(client, options, st) &&
        add_headers(client, options, st))
        return client;
    client_free(client);
    return NULL;
}

void client_free(struct client *client) {
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    buf_release(&client->base);
    buf_release(&client->shown);
    buf_release(&client->headers);
    mem_free(client);
}

static bool list_headers(const struct buf *lines, struct curl_slist **list) {
    for (size_t at = 0; at < lines->len; at += strlen(lines->ptr + at) + 1)
        if (!transfer_add_header(list, lines->ptr + at))
            return false;
    return true;
}

static bool perform(struct client *client, struct buf *response, struct status *st) {
    size_t start = response->len;
    client->error[0] = '\0';
    CURLcode result = curl_easy_perform(client->curl);
    if (!buf_ok(response, st))
        return false;
    long http_status = 0;
    if (!result)
        result = curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &http_status);
    if (result)
        return status_fail(
            st, result == CURLE_OPERATION_TIMEDOUT ? STATUS_DEADLINE_EXCEEDED : STATUS_UNAVAILABLE,
            "no answer from %.*s: %s", STR_ARG(buf_view(&client->shown)),
            client->error[0] ? client->error : curl_easy_strerror(result));
    if (http_status / 100 == 2)
        return true;
    connect_read_error((int)http_status, str_slice(buf_view(response), start, response->len), st);
    response->len = start;
    return false;
}

/* `headers` are lines as in struct client. A `body` of NULL makes a GET. The caller has told
 * libcurl where the reply goes; a refusal is read from what that adds to `response`. */
static bool request(struct client *client, const char *target, const struct buf *headers,
                    const struct str *body, struct buf *response, struct status *st) {
    CURL *curl = client->curl;
    struct curl_slist *list = NULL;
    struct buf url = {0};
    buf_str(&url, buf_view(&client->base));
    buf_text(&url, target);
    bool failed = url.failed || headers->failed || !list_headers(&client->headers, &list) ||
                  !list_headers(headers, &list) ||
                  curl_easy_setopt(curl, CURLOPT_URL, buf_terminated(&url)) ||
                  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list) ||
                  curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    if (!failed && body)
        failed = !transfer_set_body(curl, body->ptr, body->len);
    bool ok = failed ? transfer_lacks_memory(st) : perform(client, response, st);
    curl_slist_free_all(list);
    buf_release(&url);
    return ok;
}

static bool request_into(struct client *client, const char *target, const struct buf *headers,
                         const struct str *body, struct buf *response, struct status *st) {
    if (curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, on_body) ||
        curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, response))
        return transfer_lacks_memory(st);
    return request(client, target, headers, body, response, st);
}

bool client_send(struct client *client, const char *target, const char *content_type,
                 struct str body, struct buf *response, struct status *st) {
    struct buf headers = {0};
    if (content_type)
        buf_printf(&headers, "Content-Type: %s%c", content_type, '\0');
    bool ok = request_into(client, target, &headers, content_type ? &body : NULL, response, st);
    buf_release(&headers);
    return ok;
}

/* A login page, or any other web server, answers 200 too. */
static bool check_reply_type(struct client *client, struct status *st) {
    char *type = NULL;
    if (!curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type) &&
        str_has_prefix(str_from(type), STR("application/proto")))
        return true;
    return status_fail(st, STATUS_UNKNOWN,
                       "%.*s did not answer in application/proto; is it a profiling server?",
                       STR_ARG(buf_view(&client->shown)));
}

bool client_call_raw(struct client *client, const char *method, struct str request_bytes,
                     struct buf *response, struct status *st) {
    struct buf headers = {0};
    buf_printf(&headers, "Content-Type: application/proto%cConnect-Protocol-Version: 1%c", 0, 0);
    if (client->timeout_ms > 0 && client->timeout_ms < INT64_C(10000000000))
        buf_printf(&headers, "Connect-Timeout-Ms: %" PRId64 "%c", client->timeout_ms, 0);
    bool ok = request_into(client, method, &headers, &request_bytes, response, st) &&
              check_reply_type(client, st);
    buf_release(&headers);
    return ok;
}

void *client_call(struct client *client, const char *method, const void *message,
                  const ProtobufCMessageDescriptor *response_type, struct arena *arena,
                  struct status *st) {
    struct buf sent = {0}, received = {0};
    void *response = NULL;
    if (proto_encode(message, &sent, st) &&
        client_call_raw(client, method, buf_view(&sent), &received, st))
        response = proto_decode(response_type, buf_view(&received), arena, st);
    buf_release(&sent);
    buf_release(&received);
    return response;
}

struct downloading {
    const struct client_download *asked;
    uint64_t size, size_when_heard;
    int64_t heard;
    struct status failure;
};

static size_t on_file_bytes(char *bytes, size_t one, size_t len, void *arg) {
    struct downloading *d = arg;
    d->size += one * len;
    if (d->size > d->asked->max_size)
        status_set(&d->failure, STATUS_OUT_OF_RANGE,
                   "the file is over the limit of %" PRIu64 " bytes", d->asked->max_size);
    else
        (void)file_write(d->asked->fd, str_bytes(bytes, one * len), &d->failure);
    return d->failure.code ? 0 : len;
}

static int on_progress(void *arg, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t e) {
    (void)a, (void)b, (void)c, (void)e;
    struct downloading *d = arg;
    if (d->size - d->size_when_heard >= 1024) {
        d->size_when_heard = d->size;
        d->heard = clock_steady();
    }
    if (clock_steady() - d->heard > d->asked->patience)
        status_set(&d->failure, STATUS_DEADLINE_EXCEEDED, "silent for %g s",
                   (double)d->asked->patience / CLOCK_SECOND);
    return d->failure.code || !cancel_check(d->asked->cancel, &d->failure);
}

bool client_download(struct client *client, const char *target,
                     const struct client_download *download, struct status *st) {
    struct downloading d = {.asked = download, .heard = clock_steady()};
    CURL *curl = client->curl;
    if (curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_file_bytes) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &d) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &d) ||
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L))
        return transfer_lacks_memory(st);
    bool ok = request(client, target, &(struct buf){0}, NULL, &(struct buf){0}, st);
    (void)curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    long http_status = 0;
    (void)curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
    struct str host = buf_view(&client->shown);
    if (d.failure.code)
        return status_fail(st, d.failure.code, "%.*s: %s", STR_ARG(host), d.failure.message);
    if (!ok && http_status >= 300)
        status_set(st, http_status == 404 ? STATUS_NOT_FOUND : STATUS_UNAVAILABLE,
                   "%.*s answered with HTTP status %ld", STR_ARG(host), http_status);
    return ok;
}
