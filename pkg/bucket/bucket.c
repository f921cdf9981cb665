/* What all kinds of bucket share: checking keys, counting, and naming the object in a failure. */
#include "pkg/bucket/bucket.h"

#include <assert.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/bucket/backend.h"
#include "pkg/sys/metrics.h"
#include "pkg/sys/pool.h"

METRIC(requests, METRIC_COUNTER, "fornax_bucket_requests_total", "Operations on the bucket.",
       "operation", "code");
METRIC(moved, METRIC_COUNTER, "fornax_bucket_bytes_total",
       "Bytes read from or written to the bucket.", "operation");
METRIC(durations, METRIC_HISTOGRAM, "fornax_bucket_request_duration_seconds",
       "Time taken by operations on the bucket, retries included.", "operation");

static bool check_key(struct str key, struct status *st) {
    return bucket_key_is_valid(key) || status_fail(st, STATUS_INVALID_ARGUMENT, "not a valid key");
}

static bool check_prefix(struct str prefix, struct status *st) {
    if (prefix.len && !str_has_suffix(prefix, STR("/")))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "a prefix must end in a slash");
    return !prefix.len || check_key(str_slice(prefix, 0, prefix.len - 1), st);
}

struct call {
    const struct bucket *bucket;
    const char *operation, *key;
    int64_t began;
};

static struct call call_begin(const struct bucket *bucket, const char *operation, const char *key) {
    pool_wait_begin();
    return (struct call){bucket, operation, key, clock_steady()};
}

static bool call_end(const struct call *call, bool ok, size_t bytes, struct status *st) {
    pool_wait_end();
    struct str labels[] = {str_from(call->operation),
                           str_from(status_code_name(ok ? STATUS_OK : st->code))};
    metric_add(&requests, 1, labels);
    metric_observe(&durations, (double)(clock_steady() - call->began) / 1e9, labels);
    if (ok && bytes)
        metric_add(&moved, (double)bytes, labels);
    return ok || status_wrap(st, "%s/%s", call->bucket->name, call->key);
}

void bucket_close(struct bucket *bucket) {
    if (bucket)
        bucket->backend->close(bucket);
}

const char *bucket_name(const struct bucket *bucket) {
    return bucket->name;
}

bool bucket_is_shared(const struct bucket *bucket) {
    return !bucket->backend->append;
}

bool bucket_get(struct bucket *bucket, const char *key, struct buf *out,
                struct bucket_version *version, struct status *st) {
    size_t before = out->len;
    struct call call = call_begin(bucket, "get", key);
    bool ok = check_key(str_from(key), st) && bucket->backend->get(bucket, key, out, version, st);
    if (!ok)
        out->len = before;
    return call_end(&call, ok, out->len - before, st);
}

bool bucket_read(struct bucket *bucket, const char *key, const struct bucket_range *ranges,
                 size_t count, struct status *st) {
    struct call call = call_begin(bucket, "read", key);
    bool ok = check_key(str_from(key), st);
    size_t bytes = 0;
    for (size_t i = 0; ok && i < count; i++) {
        if (ranges[i].len > INT64_MAX || ranges[i].offset > INT64_MAX - ranges[i].len)
            ok = bucket_fail_short(&ranges[i], st);
        bytes += ranges[i].len;
    }
    if (ok && bytes)
        ok = bucket->backend->read(bucket, key, ranges, count, st);
    return call_end(&call, ok, bytes, st);
}

bool bucket_put(struct bucket *bucket, const char *key, struct str bytes,
                const struct bucket_version *expected, struct bucket_version *written,
                struct status *st) {
    struct call call = call_begin(bucket, "put", key);
    bool ok = check_key(str_from(key), st) &&
              bucket->backend->put(bucket, key, bytes, expected, written, st);
    return call_end(&call, ok, bytes.len, st);
}

bool bucket_append(struct bucket *bucket, const char *key, uint64_t offset, struct str bytes,
                   bool durable, struct status *st) {
    assert(!bucket_is_shared(bucket));
    struct call call = call_begin(bucket, "append", key);
    bool ok = check_key(str_from(key), st) &&
              bucket->backend->append(bucket, key, offset, bytes, durable, st);
    return call_end(&call, ok, bytes.len, st);
}

bool bucket_delete(struct bucket *bucket, const char *key, struct status *st) {
    struct call call = call_begin(bucket, "delete", key);
    bool ok = check_key(str_from(key), st) && bucket->backend->remove(bucket, key, st);
    return call_end(&call, ok, 0, st);
}

bool bucket_list(struct bucket *bucket, const char *prefix, bucket_visitor *visit, void *arg,
                 struct status *st) {
    struct call call = call_begin(bucket, "list", prefix);
    bool ok =
        check_prefix(str_from(prefix), st) && bucket->backend->list(bucket, prefix, visit, arg, st);
    return call_end(&call, ok, 0, st);
}

struct bucket_upload *bucket_upload_new(struct bucket *bucket, const char *key, struct status *st) {
    struct bucket_upload *upload =
        check_key(str_from(key), st) ? mem_array(1, bucket->backend->upload_size, st) : NULL;
    if (!upload) {
        status_prefix(st, "%s/%s", bucket->name, key);
        return NULL;
    }
    upload->bucket = bucket;
    memcpy(upload->key, key, strlen(key) + 1);
    return upload;
}

/* An upload that missed a write must never appear. */
static bool check_open(const struct bucket_upload *upload, struct status *st) {
    return upload->state == BUCKET_UPLOAD_OPEN ||
           status_fail(st, STATUS_UNAVAILABLE, "the upload has already ended");
}

bool bucket_upload_write(struct bucket_upload *upload, struct str bytes, struct status *st) {
    struct call call = call_begin(upload->bucket, "upload_write", upload->key);
    bool ok = check_open(upload, st) && upload->bucket->backend->upload_write(upload, bytes, st);
    if (!ok && upload->state == BUCKET_UPLOAD_OPEN)
        upload->state = BUCKET_UPLOAD_FAILED;
    return call_end(&call, ok, bytes.len, st);
}

bool bucket_upload_finish(struct bucket_upload *upload, struct status *st) {
    struct call call = call_begin(upload->bucket, "upload_finish", upload->key);
    bool ok = check_open(upload, st) && upload->bucket->backend->upload_finish(upload, st);
    if (upload->state == BUCKET_UPLOAD_OPEN)
        upload->state = ok ? BUCKET_UPLOAD_FINISHED : BUCKET_UPLOAD_FAILED;
    return call_end(&call, ok, 0, st);
}

void bucket_upload_free(struct bucket_upload *upload) {
    if (!upload)
        return;
    pool_wait_begin();
    upload->bucket->backend->upload_release(upload);
    pool_wait_end();
    mem_free(upload);
}
