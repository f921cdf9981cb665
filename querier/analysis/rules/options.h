/* What evaluating rules needs. Everything is borrowed, and durations are nanoseconds. */
#ifndef RULES_OPTIONS_H
#define RULES_OPTIONS_H
#include "pkg/bucket/bucket.h"
#include "querier/engine/read.h"

/* Sends an uncompressed WriteRequest, on any thread. STATUS_ALREADY_EXISTS says that the receiver
 * has it, and STATUS_INVALID_ARGUMENT that it never will. After any other failure it is sent again.
 */
typedef bool rules_sender(void *arg, struct str tenant, struct str request, struct status *st);

struct rules_options {
    const struct querier *querier;
    struct bucket *bucket;  /* as in tenant/document.h */
    struct str home_tenant; /* keeps the lease; without `multi_tenant`, it is the only one */
    bool multi_tenant;
    rules_sender *send;
    void *send_arg;

    int64_t interval; /* the length of a minute: whole milliseconds */
    int64_t delay;    /* from its end until it is evaluated */
    int64_t catch_up; /* and until it is given up; at least the other two together */
    size_t most_series;
};
#endif
