/* One try of one request: what libcurl is told, and what its answer means. */
#ifndef BUCKET_CLOUD_ATTEMPT_H
#define BUCKET_CLOUD_ATTEMPT_H
#include "pkg/bucket/cloud/server.h"

/* Of the requests of one call. They share the network, so none has stalled while others move. */
struct cloud_progress {
    curl_off_t bytes; /* since `at` */
    int64_t at;
};

struct cloud_attempt { /* {0} is ready; it keeps its handle from one try to the next */
    CURL *easy;
    const struct cloud_server *server;
    struct cloud_head head;
    struct cloud_request *request;
    size_t out_start;  /* the length of request->out before this try */
    uint64_t received; /* bytes of a successful reply's body */
    size_t next_range;
    struct buf error_body;
    char curl_error[CURL_ERROR_SIZE];

    struct cloud_progress *progress;
    int64_t began, allowance;
    curl_off_t moved;
};

/* Leaves `easy` ready to run. */
bool cloud_attempt_prepare(struct cloud_attempt *attempt, struct cloud_request *request,
                           const struct cloud_server *server, struct cloud_progress *progress,
                           struct status *st);

/* When the try will have stalled, unless more moves. */
int64_t cloud_attempt_deadline(const struct cloud_attempt *attempt);

/* Once `easy` has ended with `result`. Unless it is done, sets `st` and empties what it wrote. */
enum cloud_outcome cloud_attempt_judge(struct cloud_attempt *attempt, CURLcode result,
                                       struct status *st);

/* Frees what the last try needed, once `easy` is not running. */
void cloud_attempt_clear(struct cloud_attempt *attempt);

void cloud_attempt_release(struct cloud_attempt *attempt);

/* The bytes that a request for ranges asks for. */
struct bucket_range cloud_span(const struct cloud_request *request);
#endif
