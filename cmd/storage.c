#include "cmd/storage.h"

#define AT(member) FLAG_AT(struct storage_settings, member)
const struct flag storage_flags[] = {
    {"data", FLAG_TEXT, AT(data), "DIR",
     .help = "The directory that holds the data (default " STORAGE_DEFAULT_DIRECTORY ")"},
    {"bucket", FLAG_TEXT, AT(bucket), "URL",
     .help = "In its place, " BUCKET_URLS
             "; the cloud's usual variables give the endpoint and the credentials"},
    {"cloud-metadata", FLAG_SWITCH, AT(remote.may_ask_metadata),
     .help = "Without other credentials for a bucket, ask the cloud's metadata service, as on GKE "
             "or a virtual machine"},
    {"s3-timeout", FLAG_DURATION, AT(remote.timeout), "DURATION", "3s",
     .help = "How long a request to an object store (S3, GCS or Azure) may stall before it is "
             "tried again"},
    {0},
};

bool storage_check(const struct storage_settings *settings, struct status *st) {
    if (settings->data && settings->bucket)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "give --data or --bucket, not both");
    if (settings->bucket && !bucket_is_url(settings->bucket))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--bucket takes " BUCKET_URLS "; for a directory use --data");
    if (str_contains(str_from(settings->data), STR("://")))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "--data takes a directory; for an object store use --bucket");
    return true;
}

struct bucket *storage_open_bucket(const struct storage_settings *settings, struct status *st) {
    if (settings->bucket)
        return bucket_open_remote(settings->bucket, &settings->remote, st);
    return bucket_open_directory(settings->data ? settings->data : STORAGE_DEFAULT_DIRECTORY, st);
}

struct bucket *storage_open_pyroscope(const struct storage_settings *settings, const char *place,
                                      struct status *st) {
    struct bucket_remote_options options = settings->remote;
    options.is_foreign = true;
    bool is_url = bucket_is_url(place);
    if (!*place || (!is_url && str_contains(str_from(place), STR("://")))) {
        status_set(st, STATUS_INVALID_ARGUMENT,
                   "--pyroscope-bucket takes a directory, " BUCKET_URLS "; for another store "
                   "that speaks S3, name its endpoint in AWS_ENDPOINT_URL");
        return NULL;
    }
    struct bucket *bucket =
        is_url ? bucket_open_remote(place, &options, st) : bucket_open_foreign_directory(place, st);
    if (!bucket)
        status_prefix(st, "--pyroscope-bucket");
    return bucket;
}
