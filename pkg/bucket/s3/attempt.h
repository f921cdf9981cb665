/* One try of one request: what libcurl is told, and what its answer means. */
#ifndef BUCKET_S3_ATTEMPT_H
#define BUCKET_S3_ATTEMPT_H
#include <curl/curl.h>

#include "pkg/bucket/s3/credentials.h"
#include "pkg/bucket/s3/request.h"
#include "pkg/bucket/s3/settings.h"

struct s3_attempt { /* {0} is ready; it keeps its handle from one try to the next */
    CURL *easy;
    struct curl_slist *headers;
    struct s3_request *request;
    size_t out_start;  /* the length of request->out before this try */
    uint64_t received; /* bytes of a successful reply's body */
    size_t next_range;
    struct buf error_body;
    char curl_error[CURL_ERROR_SIZE];

    int64_t allowance, stalls_at;
    curl_off_t moved;
};

enum s3_outcome { S3_DONE, S3_RETRY, S3_FAILED };

/* Leaves `easy` ready to run. `timeout` is for how long the try may stall, in nanoseconds. */
bool s3_attempt_prepare(struct s3_attempt *attempt, struct s3_request *request,
                        const struct s3_settings *settings, struct s3_credentials *credentials,
                        int64_t timeout, struct status *st);

/* Once `easy` has ended with `result`. Unless it is done, sets `st` and empties what it wrote. */
enum s3_outcome s3_attempt_judge(struct s3_attempt *attempt, CURLcode result, struct status *st);

void s3_attempt_release(struct s3_attempt *attempt);

/* The bytes that a request for ranges asks for. */
struct bucket_range s3_span(const struct s3_request *request);
#endif
