/* What the HTTP layer must be told of a server: an object store, or an issuer of credentials. */
#ifndef BUCKET_CLOUD_SERVER_H
#define BUCKET_CLOUD_SERVER_H
#include "pkg/bucket/cloud/head.h"
#include "pkg/sys/metrics.h"

enum cloud_cause {
    CLOUD_LASTING,
    CLOUD_PASSING,
    CLOUD_ABSENT,    /* the bucket exists, and the object does not */
    CLOUD_CONDITION, /* of a write, which did not hold */
    CLOUD_WRONG_CREDENTIALS,
    CLOUD_STALE_CREDENTIALS, /* renewed ones may be accepted */
    CLOUD_NO_RIGHT,
};

struct cloud_refusal {
    enum cloud_cause cause;
    char code[64], message[200]; /* the server's own; either may be empty */
    char advice[320];            /* ours, or empty */
};

struct cloud_server {
    const char *name;           /* for messages */
    struct metric *tries;       /* NULL, or a counter by method and status */
    const char *version_header; /* NULL, or the one that has an object's version */
    const char *ca_bundle;      /* NULL for the system's */
    int64_t timeout;            /* for which a try may stall, in nanoseconds */
    bool is_direct;             /* the environment's proxies are not used */
    bool changes_nothing;       /* so any request may be given up, as a GET may */

    /* Before each try. It writes the URL, and adds to the headers, which have the range and the
     * content type. */
    void (*compose)(void *arg, struct cloud_request *request, struct cloud_head *head);

    /* `refusal` comes with the cause that the status alone suggests. It fails only for want of
     * memory. Any cause but a passing one ends the tries. */
    bool (*read_refusal)(void *arg, const struct cloud_request *request,
                         const struct cloud_reply *reply, struct cloud_refusal *refusal,
                         struct status *st);
    void *arg;
};
#endif
