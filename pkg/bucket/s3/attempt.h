/* One try of one request: what libcurl is told, and what its answer means. */
#ifndef BUCKET_S3_ATTEMPT_H
#define BUCKET_S3_ATTEMPT_H
#include <curl/curl.h>

#include "pkg/bucket/s3/credentials.h"
#include "pkg/bucket/s3/request.h"
#include "pkg/bucket/s3/settings.h"

/* Of the requests of one call. They share the network, so none has stalled while others move. */
struct s3_progress {
    curl_off_t bytes; /* since `at` */
    int64_t at;
};

struct s3_attempt { /* {0} is ready; it keeps its handle from one try to the next */
    CURL *easy;
    struct curl_slist *headers;
    struct s3_request *request;
    size_t out_start;  /* the length of request->out before this try */
    uint64_t received; /* bytes of a successful reply's body */
    size_t next_range;
    struct buf error_body;
    char curl_error[CURL_ERROR_SIZE];

    struct s3_progress *progress;
    int64_t began, allowance;
    curl_off_t moved;
};

/* Leaves `easy` ready to run. `timeout` is for how long the try may stall, in nanoseconds. */
bool s3_attempt_prepare(struct s3_attempt *attempt, struct s3_request *request,
                        const struct s3_settings *settings, struct s3_credentials *credentials,
                        int64_t timeout, struct s3_progress *progress, struct status *st);

/* When the try will have stalled, unless more moves. */
int64_t s3_attempt_deadline(const struct s3_attempt *attempt);

/* Once `easy` has ended with `result`. Unless it is done, sets `st` and empties what it wrote. */
enum s3_outcome s3_attempt_judge(struct s3_attempt *attempt, CURLcode result, struct status *st);

void s3_attempt_release(struct s3_attempt *attempt);

/* For what S3 said, which may be shown on a terminal. */
void s3_make_printable(char *text);

/* The bytes that a request for ranges asks for. */
struct bucket_range s3_span(const struct s3_request *request);
#endif
