/* The S3 bucket: opening it, and the operations that are plain requests. */
#include "pkg/base/clock.h"
#include "pkg/base/vec.h"
#include "pkg/bucket/bucket.h"
#include "pkg/bucket/s3/operations.h"

#define DEFAULT_TIMEOUT (3 * CLOCK_SECOND)

/* Neighbouring ranges share a request, which costs far more than a few bytes between them; but only
 * up to a size at which a second connection is faster. */
enum { MAX_GAP = 4 << 10, MAX_JOINED = 4 << 20 };

static bool take_version(const struct s3_request *request, struct bucket_version *version,
                         struct status *st) {
    if (!version)
        return true;
    *version = request->etag;
    return version->text[0] || status_fail(st, STATUS_UNAVAILABLE, "S3 sent no usable ETag");
}

static bool get_object(struct bucket *bucket, const char *key, struct buf *out,
                       struct bucket_version *version, struct status *st) {
    struct s3_request request = {.method = "GET", .key = key, .out = out};
    return s3_send((struct s3 *)bucket, &request, 1, st) && take_version(&request, version, st);
}

static bool can_join(const struct s3_request *request, const struct bucket_range *range) {
    const struct bucket_range *last = &request->ranges[request->range_count - 1];
    uint64_t end = last->offset + last->len;
    return range == last + 1 && range->offset >= end && range->offset - end <= MAX_GAP &&
           range->offset + range->len - request->ranges->offset <= MAX_JOINED;
}

static bool read_ranges(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                        size_t count, struct status *st) {
    struct s3_request *requests = mem_array(count, sizeof *requests, st);
    if (!requests)
        return false;
    size_t used = 0;
    for (const struct bucket_range *range = ranges; range < ranges + count; range++) {
        if (!range->len)
            continue;
        if (!used || !can_join(&requests[used - 1], range))
            requests[used++] = (struct s3_request){.method = "GET", .key = key, .ranges = range};
        requests[used - 1].range_count++;
    }
    bool ok = s3_send((struct s3 *)bucket, requests, used, st);
    mem_free(requests);
    return ok;
}

/* A try whose reply was lost is repeated, and may then lose to itself. Only the caller can tell
 * whether equal bytes in the object are its own. */
static bool put_object(struct bucket *bucket, const char *key, struct str bytes,
                       const struct bucket_version *expected, struct bucket_version *written,
                       struct status *st) {
    if (expected && !expected->text[0]) /* libcurl would leave the header out */
        return bucket_fail_condition(expected, st);
    struct s3_request request = {
        .method = "PUT", .key = key, .body = bytes, .conditional = true, .expected = expected};
    return s3_send((struct s3 *)bucket, &request, 1, st) && take_version(&request, written, st);
}

static bool remove_object(struct bucket *bucket, const char *key, struct status *st) {
    struct s3_request request = {.method = "DELETE", .key = key};
    return s3_send((struct s3 *)bucket, &request, 1, st) || st->code == STATUS_NOT_FOUND;
}

static void close_s3(struct bucket *bucket) {
    struct s3 *s3 = (struct s3 *)bucket;
    s3_client_release(s3);
    s3_credentials_release(&s3->credentials);
    pthread_mutex_destroy(&s3->lock);
    arena_release(&s3->arena);
    mem_free(s3);
}

static const struct bucket_backend backend = {
    .get = get_object,
    .read = read_ranges,
    .put = put_object,
    .remove = remove_object,
    .list = s3_list,
    .upload_size = sizeof(struct s3_upload),
    .upload_write = s3_upload_write,
    .upload_finish = s3_upload_finish,
    .upload_release = s3_upload_release,
    .close = close_s3,
};

static bool set_up(struct s3 *s3, const char *url, bool read_only, struct status *st) {
    if (!s3_credentials_init(&s3->credentials, &s3->arena, st) ||
        !s3_settings_read(url, &s3->arena, &s3->settings, st))
        return status_wrap(st, "bucket %s", url);
    s3->bucket.name = s3->settings.name;
    bool ok = read_only ? s3_check_reads(&s3->bucket, st) : s3_check_conditions(&s3->bucket, st);
    return ok || status_wrap(st, "bucket %s at %s", s3->settings.name, s3->settings.url);
}

struct bucket *bucket_open_s3(const char *url, const struct bucket_s3_options *options,
                              struct status *st) {
    if (!s3_client_init(st))
        return NULL;
    struct s3 *s3 = mem_new(struct s3, st);
    if (!s3)
        return NULL;
    s3->bucket.backend = &backend;
    s3->timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT;
    pthread_mutex_init(&s3->lock, NULL);
    if (set_up(s3, url, options->read_only, st))
        return &s3->bucket;
    close_s3(&s3->bucket);
    return NULL;
}
