/* One request to S3, and what its reply said. */
#ifndef BUCKET_S3_REQUEST_H
#define BUCKET_S3_REQUEST_H
#include "pkg/base/buf.h"
#include "pkg/bucket/object.h"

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
#endif
