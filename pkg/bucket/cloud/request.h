/* One HTTP request, and what its reply said. */
#ifndef BUCKET_CLOUD_REQUEST_H
#define BUCKET_CLOUD_REQUEST_H
#include <curl/curl.h>

#include "pkg/base/buf.h"
#include "pkg/bucket/object.h"

enum cloud_outcome { CLOUD_DONE, CLOUD_RETRY, CLOUD_FAILED };

struct cloud_reply { /* lasts for the call that is given it */
    CURL *easy;
    long status;
    struct str body;
};

static inline struct str cloud_reply_header(const struct cloud_reply *reply, const char *name) {
    struct curl_header *found;
    return curl_easy_header(reply->easy, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK
               ? str_from(found->value)
               : STR("");
}

struct cloud_request {
    const char *method;
    const char *key;        /* NULL for the bucket itself */
    const char *query;      /* NULL, or encoded, sorted by name, and with an = in each parameter */
    const char *headers[2]; /* NULL, or "name: value" with the name in lower case */
    struct str body;
    const char *content_type; /* NULL for bytes */
    bool may_be_absent;       /* which is then no failure */
    bool conditional;         /* on `expected`, as in bucket_put */
    const struct bucket_version *expected;
    const struct bucket_version *known; /* if set, a version that is not to be sent again */
    long fine_status;                   /* one beside 2xx that is a success */
    int64_t extra_time;                 /* that the store may need, beyond the timeout */
    /* For a request that the store works on for long. For so long, a single byte of the reply
     * counts as progress. Each try has a new connection, so that none goes unnoticed by
     * `is_in_doubt`. */
    int64_t keep_alive_time;

    /* The reply's body goes to one of these, or nowhere. */
    struct buf *out;                   /* is appended to */
    size_t limit;                      /* if set, `out` gets only that much of the object's start */
    const char *root;                  /* if set, `out` is empty and must get XML with this root */
    const struct bucket_range *ranges; /* in rising order, fetched as one span; no end is empty */
    size_t range_count;

    /* If set, it has the last word on a success, and any `out` is empty. Unless it finds the
     * request done, it sets `st`. */
    enum cloud_outcome (*judge)(void *arg, const struct cloud_reply *reply, struct status *st);
    void *judge_arg;

    uint64_t signed_with; /* the serial number of the last try's credentials */

    /* Set by the reply. */
    bool is_absent, is_unchanged;
    bool has_failed; /* for good, which ended its batch */
    bool
        is_in_doubt; /* a try ended with no word from the store, which may still be at work on it */
    struct bucket_version version; /* empty if there was none */
    char error[64];                /* the store's code, such as NoSuchUpload */
};

static inline bool cloud_request_is(const struct cloud_request *request, const char *method) {
    return strcmp(request->method, method) == 0;
}

static inline bool cloud_request_has_body(const struct cloud_request *request) {
    return cloud_request_is(request, "PUT") || cloud_request_is(request, "POST");
}
#endif
