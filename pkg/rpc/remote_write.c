#include "pkg/rpc/remote_write.h"

#include <pthread.h>
#include <snappy-c.h>

#include "pkg/base/arena.h"
#include "pkg/base/clock.h"
#include "pkg/base/vec.h"
#include "pkg/codec/base64.h"
#include "pkg/codec/utf8.h"
#include "pkg/rpc/fetch.h"
#include "pkg/sys/file.h"

#define TIMEOUT (30 * CLOCK_SECOND)
enum { LONGEST_ANSWER = 1 << 20, LONGEST_REASON = 300 };

struct connection {
    struct fetcher *fetcher;
    bool is_busy;
};

struct remote_write {
    struct remote_write_options options;
    struct fetch_url url;
    pthread_mutex_t lock;
    VEC(struct connection) connections;
    bool is_interrupted;
};

struct credentials {   /* both are empty if there are none, or if the URL has them */
    struct buf secret; /* the token or the password */
    struct buf header; /* the value of Authorization */
};

static void credentials_release(struct credentials *credentials) {
    buf_release(&credentials->secret);
    buf_release(&credentials->header);
}

static bool read_secret(const struct remote_write_options *options, struct buf *out,
                        struct status *st) {
    const char *path = options->secret_file;
    if (!path) {
        buf_str(out, str_from(options->secret));
        return buf_ok(out, st);
    }
    struct buf text = {0};
    bool ok = file_read(path, &text, st);
    buf_str(out, str_trim(utf8_without_bom(buf_view(&text))));
    buf_release(&text);
    return ok && buf_ok(out, st) &&
           (out->len || status_fail(st, STATUS_FAILED_PRECONDITION, "%s is empty", path));
}

static bool read_credentials(const struct remote_write_options *options, struct credentials *out,
                             struct status *st) {
    if (!read_secret(options, &out->secret, st))
        return false;
    struct buf login = {0}, *header = &out->header;
    if (options->username) {
        buf_printf(&login, "%s:", options->username);
        buf_str(&login, buf_view(&out->secret));
        buf_text(header, "Basic ");
        base64_encode(header, buf_view(&login));
    } else if (out->secret.len) {
        buf_text(header, "Bearer ");
        buf_str(header, buf_view(&out->secret));
    }
    bool ok = buf_ok(&login, st) && buf_ok(header, st);
    buf_release(&login);
    for (size_t i = 0; ok && i < header->len; i++)
        if ((unsigned char)header->ptr[i] < ' ')
            return status_fail(st, STATUS_FAILED_PRECONDITION,
                               "the token must be one line of text");
    return ok;
}

static bool check_options(const struct remote_write_options *options, struct fetch_url *url,
                          struct status *st) {
    if (!fetch_url_parse(str_from(options->url), url, st))
        return false;
    if (!fetch_url_is_web(url))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the URL must be of http or https");
    if (options->secret_file && file_is_stream(options->secret_file))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "%s is read for each request, so it cannot be a pipe",
                           options->secret_file);
    struct credentials credentials = {0};
    bool ok =
        read_credentials(options, &credentials, st) &&
        (!credentials.header.len || !url->login.len ||
         status_fail(st, STATUS_INVALID_ARGUMENT, "the URL has credentials, so give no others"));
    credentials_release(&credentials);
    return ok;
}

struct remote_write *remote_write_new(const struct remote_write_options *options,
                                      struct status *st) {
    struct fetch_url url;
    struct remote_write *client =
        check_options(options, &url, st) ? mem_new(struct remote_write, st) : NULL;
    if (client)
        *client = (struct remote_write){*options, url, .lock = PTHREAD_MUTEX_INITIALIZER};
    return client;
}

void remote_write_free(struct remote_write *client) {
    if (!client)
        return;
    for (size_t i = 0; i < client->connections.len; i++)
        fetcher_free(client->connections.at[i].fetcher);
    vec_release(&client->connections);
    mem_free(client);
}

void remote_write_interrupt(struct remote_write *client) {
    if (!client)
        return;
    pthread_mutex_lock(&client->lock);
    client->is_interrupted = true;
    for (size_t i = 0; i < client->connections.len; i++)
        fetcher_interrupt(client->connections.at[i].fetcher);
    pthread_mutex_unlock(&client->lock);
}

/* With the lock held. */
static struct fetcher *take_connection(struct remote_write *client, size_t *place,
                                       struct status *st) {
    if (client->is_interrupted) {
        status_set(st, STATUS_CANCELLED, "the request was cancelled");
        return NULL;
    }
    for (*place = 0; *place < client->connections.len && client->connections.at[*place].is_busy;)
        ++*place;
    if (*place == client->connections.len) {
        struct fetch_options options = {LONGEST_ANSWER, .ca_file = client->options.ca_file};
        struct fetcher *fetcher =
            vec_reserve(&client->connections, 1, st) ? fetcher_new(&options, st) : NULL;
        if (!fetcher)
            return NULL;
        client->connections.at[client->connections.len++].fetcher = fetcher;
    }
    client->connections.at[*place].is_busy = true;
    return client->connections.at[*place].fetcher;
}

static bool post_on_free_connection(struct remote_write *client, struct fetch_post *post,
                                    struct buf *answer, struct status *st) {
    size_t place;
    pthread_mutex_lock(&client->lock);
    struct fetcher *fetcher = take_connection(client, &place, st);
    pthread_mutex_unlock(&client->lock);
    if (!fetcher)
        return false;
    bool ok = fetcher_post(fetcher, &client->url, post, clock_steady() + TIMEOUT, answer, st);
    pthread_mutex_lock(&client->lock);
    client->connections.at[place].is_busy = false;
    pthread_mutex_unlock(&client->lock);
    return ok;
}

static bool mentions(struct str text, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (str_contains(text, str_from(*phrases)))
            return true;
    return false;
}

static struct str part_after(struct str text, char separator) {
    struct str before, after;
    return str_cut(text, separator, &before, &after) ? after : text;
}

static bool quotes_a_secret(const struct fetch_url *url, const struct credentials *credentials,
                            struct str answer) {
    struct buf encoded_login = {0};
    base64_encode(&encoded_login, url->login);
    const struct str secrets[] = {
        buf_view(&credentials->secret),
        part_after(buf_view(&credentials->header), ' '),
        part_after(url->login, ':'),
        buf_view(&encoded_login),
        url->path.len > 1 ? url->path : STR(""),
        url->query,
        STR("Basic"),
        STR("Bearer"),
    };
    bool found = encoded_login.failed;
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        found |= secrets[i].len && str_contains(answer, secrets[i]);
    buf_release(&encoded_login);
    return found;
}

/* An error page may repeat the request's URL or its headers, so only what receivers say of samples
 * and series is shown. */
static struct str reason_in(const struct remote_write *client, struct str answer,
                            const struct credentials *credentials) {
    static const char *const topics[] = {"sample", "series",       "label",   "bounds", "limit",
                                         "tenant", "remote write", "too old", NULL};
    if (quotes_a_secret(&client->url, credentials, answer))
        return STR("");
    struct str line = str_slice(answer, 0, LONGEST_REASON);
    for (size_t i = 0; i < line.len; i++)
        if (line.ptr[i] < ' ' || line.ptr[i] > '~')
            line.len = i;
    return mentions(line, topics) ? line : STR("");
}

/* A wrong secret or path is no fault of the samples, so that counts as a failure which is worth
 * another try. */
static enum status_code code_of(long http_status, struct str answer) {
    static const char *const repeats[] = {"out of order sample", "duplicate sample",
                                          "sample-out-of-order", "sample-duplicate-timestamp",
                                          NULL};
    switch (http_status) {
    case 400:
    case 409:
        return mentions(answer, repeats) ? STATUS_ALREADY_EXISTS : STATUS_INVALID_ARGUMENT;
    case 413:
    case 422:
        return STATUS_INVALID_ARGUMENT;
    case 500: /* Prometheus 2.42, for a sample before its out_of_order_time_window */
        return str_contains(answer, STR("too old sample")) ? STATUS_INVALID_ARGUMENT
                                                           : STATUS_UNAVAILABLE;
    default:
        return STATUS_UNAVAILABLE;
    }
}

struct sending {
    struct credentials credentials;
    struct buf compressed, answer;
    struct arena arena;
};

static bool compress(struct str request, struct buf *out, struct status *st) {
    size_t size = snappy_max_compressed_length(request.len);
    if (!buf_reserve(out, size))
        return buf_ok(out, st);
    if (snappy_compress(request.ptr, request.len, out->ptr, &size) != SNAPPY_OK)
        return status_fail(st, STATUS_INTERNAL, "the samples could not be compressed");
    out->len = size;
    return true;
}

static bool post(struct remote_write *client, struct str tenant, struct sending *s,
                 long *http_status, struct status *st) {
    const char *headers[] = {
        "Content-Type: application/x-protobuf",
        "Content-Encoding: snappy",
        "X-Prometheus-Remote-Write-Version: 0.1.0",
        "Expect:",
        arena_printf(&s->arena, st, "X-Scope-OrgID: %.*s", (int)tenant.len, tenant.ptr),
        arena_printf(&s->arena, st, "Authorization: %s", buf_terminated(&s->credentials.header)),
    };
    size_t count = COUNT_OF(headers);
    struct fetch_post request = {headers, count - !s->credentials.header.len,
                                 .body = buf_view(&s->compressed)};
    bool ok = headers[count - 2] && headers[count - 1] && buf_ok(&s->credentials.header, st) &&
              post_on_free_connection(client, &request, &s->answer, st);
    *http_status = request.http_status;
    return ok;
}

bool remote_write_send(struct remote_write *client, struct str tenant, struct str request,
                       struct status *st) {
    const struct remote_write_options *options = &client->options;
    struct sending s = {0};
    long http_status;
    bool ok =
        read_credentials(options, &s.credentials, st) && compress(request, &s.compressed, st) &&
        post(client, options->tenant ? str_from(options->tenant) : tenant, &s, &http_status, st);
    if (!ok) {
        st->code = STATUS_UNAVAILABLE;
    } else if (http_status / 100 != 2) {
        struct str reason = reason_in(client, buf_view(&s.answer), &s.credentials);
        ok = status_fail(st, code_of(http_status, buf_view(&s.answer)),
                         "it answered with HTTP status %ld%s%.*s", http_status,
                         reason.len ? ": " : "", (int)reason.len, reason.ptr);
    }
    credentials_release(&s.credentials);
    buf_release(&s.compressed);
    buf_release(&s.answer);
    arena_release(&s.arena);
    return ok || status_wrap(st, "%.*s:%u", STR_ARG(client->url.host), client->url.port);
}
