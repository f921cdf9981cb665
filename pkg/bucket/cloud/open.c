/* Joins a kind of store to the HTTP layer and to its credentials. */
#include "pkg/bucket/cloud/open.h"

#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/base/mem.h"
#include "pkg/bucket/cloud/check.h"
#include "pkg/bucket/cloud/objects.h"

#define DEFAULT_TIMEOUT (3 * CLOCK_SECOND)

static void compose(void *arg, struct cloud_request *request, struct cloud_head *head) {
    struct cloud *cloud = arg;
    struct cloud_secret secret;
    request->signed_with = cloud_credentials_current(&cloud->credentials, &secret);
    cloud->kind->compose(cloud, request, &secret, head);
}

static void advise(struct cloud *cloud, const struct cloud_request *request,
                   struct cloud_refusal *refusal) {
    const char *source = cloud->credentials.source;
    size_t len = strlen(refusal->advice); /* the store may have begun it */
    if (refusal->cause == CLOUD_NO_RIGHT)
        (void)snprintf(refusal->advice, sizeof refusal->advice, "the credentials from %s need %s",
                       source,
                       cloud_request_is(request, "GET") ? cloud->kind->rights_to_read
                                                        : cloud->kind->rights_to_write);
    if (refusal->cause == CLOUD_WRONG_CREDENTIALS || refusal->cause == CLOUD_STALE_CREDENTIALS)
        (void)snprintf(refusal->advice + len, sizeof refusal->advice - len, "check %s", source);
}

static bool read_refusal(void *arg, const struct cloud_request *request,
                         const struct cloud_reply *reply, struct cloud_refusal *refusal,
                         struct status *st) {
    struct cloud *cloud = arg;
    if (!cloud->kind->read_refusal(cloud, reply, refusal, st))
        return false;
    advise(cloud, request, refusal);
    if (refusal->cause == CLOUD_STALE_CREDENTIALS &&
        cloud_credentials_refused(&cloud->credentials, request->signed_with, refusal->advice,
                                  sizeof refusal->advice))
        refusal->cause = CLOUD_PASSING;
    return true;
}

static bool configure(struct cloud *cloud, const char *url, struct status *st) {
    if (!cloud_client_init(&cloud->client, st) ||
        !cloud_place_read(url, cloud->kind->scheme, &cloud->arena, &cloud->place, st))
        return false;
    cloud->bucket.name = cloud->place.url;
    return cloud->kind->configure(cloud, st) || status_wrap(st, "bucket %s", cloud->place.url);
}

struct cloud *cloud_new(const struct cloud_kind *kind, const char *url,
                        const struct bucket_remote_options *options, struct status *st) {
    struct cloud *cloud = mem_array(1, kind->size, st);
    if (!cloud)
        return NULL;
    cloud->bucket = (struct bucket){&cloud_backend, .read_only = options->is_foreign};
    cloud->kind = kind;
    cloud->may_ask_metadata = options->may_ask_metadata;
    cloud->client.server = (struct cloud_server){
        .name = kind->name,
        .tries = kind->tries,
        .version_header = kind->version_header,
        .ca_bundle = cloud_variable(kind->ca_variable),
        .timeout = options->timeout > 0 ? options->timeout : DEFAULT_TIMEOUT,
        .compose = compose,
        .read_refusal = read_refusal,
        .arg = cloud,
    };
    cloud_credentials_init(&cloud->credentials, cloud);
    if (configure(cloud, url, st))
        return cloud;
    bucket_close(&cloud->bucket);
    return NULL;
}

static bool start(struct cloud *cloud, bool read_only, struct status *st) {
    if (!cloud_credentials_start(&cloud->credentials, st))
        return status_wrap(st, "bucket %s", cloud->place.url);
    cloud->is_starting = true;
    bool ok = cloud_check_reads(cloud, st);
    cloud->is_starting = false;
    ok = ok && (read_only || cloud_check_conditions(cloud, st));
    return ok || status_wrap(st, "bucket %s at %s", cloud->place.url, cloud->url);
}

struct bucket *cloud_open(const struct cloud_kind *kind, const char *url,
                          const struct bucket_remote_options *options, struct status *st) {
    struct cloud *cloud = cloud_new(kind, url, options, st);
    if (!cloud)
        return NULL;
    if (start(cloud, options->read_only || options->is_foreign, st))
        return &cloud->bucket;
    bucket_close(&cloud->bucket);
    return NULL;
}
