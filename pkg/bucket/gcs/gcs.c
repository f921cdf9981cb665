/* Where a bucket of GCS is, its requests and its refusals. */
#include "pkg/bucket/gcs/gcs.h"

#include "pkg/bucket/cloud/check.h"
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/gcs/parts.h"
#include "pkg/codec/percent.h"

#define EMULATOR "STORAGE_EMULATOR_HOST"
#define API "/storage/v1"

METRIC(tries, METRIC_COUNTER, "fornax_gcs_requests_total",
       "HTTP requests to GCS, retries included. Status 0 is no reply.", "method", "status");

static bool read_endpoint(struct cloud *cloud, struct str *out, struct status *st) {
    if (cloud_variable(EMULATOR))
        return cloud_host(EMULATOR, NULL, &cloud->arena, out, st);
    return cloud_endpoint("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE",
                          "https://storage.googleapis.com", out, st);
}

static bool configure(struct cloud *cloud, struct status *st) {
    struct gcs *gcs = (struct gcs *)cloud;
    struct str base;
    if (!read_endpoint(cloud, &base, st))
        return false;
    if (str_has_suffix(base, STR(API)))
        base.len -= strlen(API);
    cloud->url = arena_printf(&cloud->arena, st, "%.*s" API "/b/%s", (int)base.len, base.ptr,
                              cloud->place.name);
    gcs->upload_url = arena_printf(&cloud->arena, st, "%.*s/upload" API "/b/%s", (int)base.len,
                                   base.ptr, cloud->place.name);
    if (!cloud->url || !gcs->upload_url)
        return false;
    if (!cloud_variable(EMULATOR))
        return gcs_choose_credentials(gcs, st);
    cloud->credentials.source = EMULATOR ", with which none are sent";
    return true;
}

static bool pass_over(void *arg, const struct bucket_entry *entry, struct status *st) {
    (void)arg, (void)entry, (void)st;
    return true;
}

/* Lists the bucket, since a read may get the same reply for a missing bucket as for a missing
 * object. */
static bool check(struct cloud *cloud, struct status *st) {
    struct bucket_listing few = {CLOUD_CHECKS, "", .visit = pass_over};
    return gcs_list(cloud, &few, st) ||
           status_wrap(st, "the bucket cannot be listed, and may not exist");
}

static void add_name(const struct cloud *cloud, const char *key, struct buf *url) {
    percent_encode(url, str_from(cloud->place.prefix));
    percent_encode(url, str_from(key));
}

static void add_condition(const char *name, const char *generation, struct buf *url) {
    buf_printf(url, "&%s=", name);
    percent_encode(url, str_from(generation));
}

/* Requests for an object have a query only if they are part of an upload, which a POST begins. */
static void add_url(const struct cloud *cloud, const struct cloud_request *request,
                    struct buf *url) {
    if (request->query) {
        const char *base = request->key ? ((const struct gcs *)cloud)->upload_url : cloud->url;
        buf_printf(url, "%s/o?%s", base, request->query);
    } else {
        buf_printf(url, "%s/o/", cloud->url);
        add_name(cloud, request->key, url);
        buf_text(url, cloud_request_is(request, "GET") ? "?alt=media" : "");
    }
    if (cloud_request_is(request, "POST")) {
        buf_text(url, "&name=");
        add_name(cloud, request->key, url);
    }
    if (request->conditional)
        add_condition("ifGenerationMatch", request->expected ? request->expected->text : "0", url);
    if (request->known)
        add_condition("ifGenerationNotMatch", request->known->text, url);
}

static void compose(const struct cloud *cloud, const struct cloud_request *request,
                    const struct cloud_secret *secret, struct cloud_head *head) {
    add_url(cloud, request, &head->url);
    if (secret->token[0])
        cloud_head_add(head, "authorization: Bearer %s", secret->token);
}

/* A download is refused in plain text, and all else in JSON. */
static bool read_words(struct str body, struct cloud_refusal *refusal, struct status *st) {
    if (str_has_prefix(body, STR("{")))
        return cloud_json_find(body, st, CLOUD_FIELD("error.errors.reason", refusal->code),
                               CLOUD_PROSE("error.message", refusal->message)) ||
               st->code != STATUS_RESOURCE_EXHAUSTED;
    struct cloud_field fields[] = {CLOUD_PROSE("", refusal->message), {0}};
    return str_has_prefix(body, STR("<")) || cloud_keep_fields(fields, "", body, st);
}

static bool means_absent(struct gcs *gcs, struct str message) {
    if (gcs->cloud.is_starting)
        gcs->is_terse = str_is(message, "Not Found");
    return str_has_prefix(message, STR("No such object")) ||
           (gcs->is_terse && str_is(message, "Not Found"));
}

static bool read_refusal(struct cloud *cloud, const struct cloud_reply *reply,
                         struct cloud_refusal *refusal, struct status *st) {
    if (!read_words(str_trim(reply->body), refusal, st))
        return false;
    if (reply->status == 401)
        refusal->cause = CLOUD_STALE_CREDENTIALS;
    else if (reply->status == 403)
        refusal->cause = CLOUD_NO_RIGHT;
    else if (reply->status == 404 && means_absent((struct gcs *)cloud, str_from(refusal->message)))
        refusal->cause = CLOUD_ABSENT;
    else if (reply->status == 409) /* a write that met another in flight */
        refusal->cause = CLOUD_PASSING;
    else if (reply->status == 412 && strcmp(refusal->code, "orgPolicyConstraintFailed") != 0)
        refusal->cause = CLOUD_CONDITION;
    return true;
}

const struct cloud_kind gcs_kind = {
    .scheme = "gs://",
    .name = "GCS",
    .size = sizeof(struct gcs),
    .tries = &tries,
    .version_header = "x-goog-generation",
    .ca_variable = "SSL_CERT_FILE",
    .rights_to_read = "roles/storage.objectViewer",
    .rights_to_write = "roles/storage.objectUser",
    .ignored = {"ignores ifGenerationMatch=0", "ignores ifGenerationMatch"},
    .configure = configure,
    .check = check,
    .compose = compose,
    .read_refusal = read_refusal,
    .write = gcs_write,
    .list = gcs_list,
    .send_part = gcs_send_part,
    .finish_upload = gcs_finish_upload,
    .abandon_upload = gcs_abandon_upload,
};
