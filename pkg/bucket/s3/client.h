/* Signed requests to S3, tried until they are answered or time is up. Any thread. */
#ifndef BUCKET_S3_CLIENT_H
#define BUCKET_S3_CLIENT_H
#include "pkg/bucket/backend.h"
#include "pkg/bucket/s3/credentials.h"
#include "pkg/bucket/s3/settings.h"

struct s3 {
    struct bucket bucket;
    struct arena arena;
    struct s3_settings settings;
    struct s3_credentials credentials;
    int64_t timeout;

    pthread_mutex_t lock;
    struct s3_session *idle; /* each with its open connections */
    unsigned idle_count;
};

struct s3_request {
    const char *method;
    const char *key;   /* NULL for the bucket itself */
    const char *query; /* NULL, or encoded, sorted by name, and with an = in each parameter */
    struct str body;
    bool conditional; /* on `expected`, as in bucket_put */
    const struct bucket_version *expected;
    int64_t extra_time; /* that the store may need, beyond the timeout */

    /* The reply's body goes to one of these, or nowhere. */
    struct buf *out;                   /* is appended to */
    const char *root;                  /* if set, `out` is empty and must get XML with this root */
    const struct bucket_range *ranges; /* in rising order, none empty, fetched as one span */
    size_t range_count;

    /* Set by the reply. */
    struct bucket_version etag; /* empty if there was none */
    char error[64];             /* S3's code, such as NoSuchUpload */
};

bool s3_client_init(struct status *st); /* before the first request of the process */
void s3_client_release(struct s3 *s3);  /* closes the connections */

/* Sends several at a time, and stops at the first that fails for good, with a code of bucket.h. */
bool s3_send(struct s3 *s3, struct s3_request *requests, size_t count, struct status *st);
#endif
