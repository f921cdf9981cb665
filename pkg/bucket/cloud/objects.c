/* The operations that are the same plain requests on every store. */
#include "pkg/bucket/cloud/objects.h"

#include "pkg/base/vec.h"
#include "pkg/bucket/cloud/upload.h"

/* Neighbouring ranges share a request, which costs far more than the bytes between them; but only
 * up to a size at which a second connection is faster. */
enum { MAX_GAP = 1 << 20, MAX_JOINED = 8 << 20 };

struct requests {
    VEC_OF(struct cloud_request);
};

static bool take_version(const struct bucket *bucket, const struct cloud_request *request,
                         struct bucket_version *version, struct status *st) {
    if (!version)
        return true;
    *version = request->version;
    const struct cloud_kind *kind = ((const struct cloud *)bucket)->kind;
    return version->text[0] || status_fail(st, STATUS_UNAVAILABLE, "%s sent no usable %s",
                                           kind->name, kind->version_header);
}

static bool get_object(struct bucket *bucket, const char *key, struct buf *out,
                       struct bucket_version *version, struct status *st) {
    struct cloud_request request = {.method = "GET", .key = key, .out = out};
    return cloud_send((struct cloud *)bucket, &request, st) &&
           take_version(bucket, &request, version, st);
}

/* A store that ignores the condition sends the object with the version that is known. */
static bool get_if_changed(struct bucket *bucket, const char *key, struct buf *out,
                           struct bucket_version *version, bool *changed, struct status *st) {
    struct cloud_request request = {
        .method = "GET", .key = key, .known = version->text[0] ? version : NULL, .out = out};
    if (!cloud_send((struct cloud *)bucket, &request, st))
        return false;
    *changed = !request.known ||
               (!request.is_unchanged && strcmp(request.version.text, version->text) != 0);
    return !*changed || take_version(bucket, &request, version, st);
}

static bool send_all(struct bucket *bucket, const struct requests *requests, const char **culprit,
                     struct status *st) {
    if (cloud_client_send(&((struct cloud *)bucket)->client, requests->at, requests->len, st))
        return true;
    for (size_t i = 0; i < requests->len; i++)
        if (requests->at[i].has_failed)
            *culprit = requests->at[i].key;
    return false;
}

static bool get_many(struct bucket *bucket, struct bucket_getting *gettings, size_t count,
                     const char **culprit, struct status *st) {
    struct requests requests = {0};
    if (!vec_resize(&requests, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        requests.at[i] =
            (struct cloud_request){.method = "GET",
                                   .key = gettings[i].key,
                                   .may_be_absent = true,
                                   .out = gettings[i].out,
                                   .limit = gettings[i].limit <= INT64_MAX ? gettings[i].limit : 0};
    bool ok = send_all(bucket, &requests, culprit, st);
    for (size_t i = 0; i < count; i++)
        gettings[i].found = ok && !requests.at[i].is_absent;
    vec_release(&requests);
    return ok;
}

static bool can_join(const struct cloud_request *request, const struct bucket_range *range) {
    const struct bucket_range *last = &request->ranges[request->range_count - 1];
    uint64_t end = last->offset + last->len;
    return range->offset >= end && range->offset - end <= MAX_GAP &&
           range->offset + range->len - request->ranges->offset <= MAX_JOINED;
}

static bool plan_reading(const struct bucket_reading *reading, struct requests *requests,
                         struct status *st) {
    struct cloud_request *request = NULL;
    for (size_t i = 0; i < reading->count; i++) {
        const struct bucket_range *range = &reading->ranges[i];
        if (!range->len)
            continue;
        if (!request || !can_join(request, range)) {
            if (!vec_reserve(requests, 1, st))
                return false;
            request = &requests->at[requests->len++];
            *request =
                (struct cloud_request){.method = "GET", .key = reading->key, .ranges = range};
        }
        request->range_count = (size_t)(range - request->ranges) + 1;
    }
    return true;
}

static bool read_many(struct bucket *bucket, const struct bucket_reading *readings, size_t count,
                      const char **culprit, struct status *st) {
    struct requests requests = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = plan_reading(&readings[i], &requests, st);
    ok = ok && send_all(bucket, &requests, culprit, st);
    vec_release(&requests);
    return ok;
}

/* A try whose reply was lost is repeated, and may then lose to itself. Only the caller can tell
 * whether equal bytes in the object are its own. */
static bool put_object(struct bucket *bucket, const char *key, struct str bytes,
                       const struct bucket_version *expected, struct bucket_version *written,
                       struct status *st) {
    if (expected && !expected->text[0]) /* libcurl would leave the header out */
        return bucket_fail_condition(expected, st);
    struct cloud_request request = {
        .method = "PUT", .key = key, .body = bytes, .conditional = true, .expected = expected};
    struct cloud *cloud = (struct cloud *)bucket;
    return cloud->kind->write(cloud, &request, st) && take_version(bucket, &request, written, st);
}

static struct cloud_request removal_of(const char *key) {
    return (struct cloud_request){.method = "DELETE", .key = key, .may_be_absent = true};
}

static bool remove_object(struct bucket *bucket, const char *key, struct status *st) {
    struct cloud_request request = removal_of(key);
    return cloud_send((struct cloud *)bucket, &request, st);
}

static bool remove_many(struct bucket *bucket, const char *const *keys, size_t count,
                        const char **culprit, struct status *st) {
    struct cloud *cloud = (struct cloud *)bucket;
    if (cloud->kind->remove_many)
        return cloud->kind->remove_many(cloud, keys, count, culprit, st);
    struct requests requests = {0};
    if (!vec_resize(&requests, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        requests.at[i] = removal_of(keys[i]);
    bool ok = send_all(bucket, &requests, culprit, st);
    vec_release(&requests);
    return ok;
}

static bool list(struct bucket *bucket, const struct bucket_listing *wanted, struct status *st) {
    struct cloud *cloud = (struct cloud *)bucket;
    return cloud->kind->list(cloud, wanted, st);
}

static void close_cloud(struct bucket *bucket) {
    struct cloud *cloud = (struct cloud *)bucket;
    cloud_credentials_release(&cloud->credentials);
    cloud_client_release(&cloud->client);
    arena_release(&cloud->arena);
    mem_free(cloud);
}

const struct bucket_backend cloud_backend = {
    .get = get_object,
    .put = put_object,
    .remove = remove_object,
    .list = list,
    .get_if_changed = get_if_changed,
    .get_many = get_many,
    .read_many = read_many,
    .remove_many = remove_many,
    .upload_size = sizeof(struct cloud_upload),
    .upload_write = cloud_upload_write,
    .upload_finish = cloud_upload_finish,
    .upload_release = cloud_upload_release,
    .close = close_cloud,
};
