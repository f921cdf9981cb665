/* S3's requests and refusals. */
#include "pkg/bucket/s3/s3.h"

#include <stdio.h>

#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/s3/parts.h"

METRIC(tries, METRIC_COUNTER, "fornax_s3_requests_total",
       "HTTP requests to S3, retries included. Status 0 is no reply.", "method", "status");

static bool configure(struct cloud *cloud, struct status *st) {
    struct s3 *s3 = (struct s3 *)cloud;
    return s3_read_settings(s3, st) && s3_choose_credentials(s3, st);
}

/* S3 refuses these headers on any other request than the one that begins an object. */
static void add_encryption(const struct s3 *s3, const struct cloud_request *request,
                           struct cloud_head *head) {
    bool begins = request->query ? strcmp(request->query, S3_BEGIN_UPLOAD) == 0
                                 : cloud_request_is(request, "PUT");
    if (begins && s3->encryption)
        cloud_head_add(head, "x-amz-server-side-encryption: %s", s3->encryption);
    if (begins && s3->kms_key)
        cloud_head_add(head, "x-amz-server-side-encryption-aws-kms-key-id: %s", s3->kms_key);
}

static void add_url(const struct cloud *cloud, const struct cloud_request *request,
                    struct cloud_head *head) {
    buf_printf(&head->url, "%s/", cloud->url);
    if (request->key) {
        cloud_head_add_path(head, cloud->place.prefix);
        cloud_head_add_path(head, request->key);
    }
    if (request->query)
        buf_printf(&head->url, "?%s", request->query);
}

static void compose(const struct cloud *cloud, const struct cloud_request *request,
                    const struct cloud_secret *secret, struct cloud_head *head) {
    const struct s3 *s3 = (const struct s3 *)cloud;
    add_url(cloud, request, head);
    cloud_head_add_etag_conditions(head, request);
    add_encryption(s3, request, head);
    /* Object Lock and DeleteObjects demand a checksum, and MD5 is the one that every store knows.
     */
    if (cloud_request_is(request, "PUT") || (request->body.len && !request->key))
        cloud_head_add_md5(head, request->body);
    s3_sign(head, request, s3->region, secret);
}

static const struct cloud_code codes[] = {
    {"RequestTimeout", CLOUD_PASSING},
    {"BadDigest", CLOUD_PASSING},
    {"AccessDenied", CLOUD_NO_RIGHT},
    {"SignatureDoesNotMatch", CLOUD_WRONG_CREDENTIALS},
    {"ExpiredToken", CLOUD_STALE_CREDENTIALS},
    {"TokenRefreshRequired", CLOUD_STALE_CREDENTIALS},
    {"InvalidToken", CLOUD_STALE_CREDENTIALS},
    {"InvalidTokenId", CLOUD_STALE_CREDENTIALS},
    {"InvalidAccessKeyId", CLOUD_STALE_CREDENTIALS}, /* MinIO forgets keys that have expired */
    {0},
};

static bool read_refusal(struct cloud *cloud, const struct cloud_reply *reply,
                         struct cloud_refusal *refusal, struct status *st) {
    if (!cloud_read_xml_refusal(reply, codes, refusal, st))
        return false;
    if (cloud->is_starting)
        ((struct s3 *)cloud)->is_seaweed =
            str_has_prefix(cloud_reply_header(reply, "Server"), STR("SeaweedFS"));
    struct str code = str_from(refusal->code);
    /* Any other 404, from a missing bucket or a proxy, says nothing about the object. */
    if (reply->status == 404 && str_is(code, "NoSuchKey"))
        refusal->cause = CLOUD_ABSENT;
    if (reply->status == 409) /* a conditional write that met another in flight */
        refusal->cause = CLOUD_PASSING;
    if (reply->status == 412)
        refusal->cause = CLOUD_CONDITION;
    struct str region = cloud_reply_header(reply, "x-amz-bucket-region");
    if (region.len && (reply->status == 301 || str_is(code, "AuthorizationHeaderMalformed")))
        (void)snprintf(refusal->advice, sizeof refusal->advice, "set AWS_REGION to %.*s",
                       STR_ARG(region));
    return true;
}

static bool is_still_at(struct cloud *cloud, const char *key, struct bucket_version version) {
    struct buf content = {0};
    struct status ignored;
    bool changed;
    bool ok = cloud->bucket.backend->get_if_changed(&cloud->bucket, key, &content, &version,
                                                    &changed, &ignored);
    buf_release(&content);
    return ok && !changed;
}

static struct bucket_version without_quotes(const struct bucket_version *version) {
    struct str text = str_from(version->text);
    if (text.len > 2 && str_has_prefix(text, STR("\"")) && str_has_suffix(text, STR("\"")))
        text = str_slice(text, 1, text.len - 1);
    struct bucket_version bare = {0};
    memcpy(bare.text, text.ptr, text.len);
    return bare;
}

/* Ceph matches an ETag only without its quotes. That shows when a condition fails for an object
 * that has not changed. It is learnt here, as a querier writes nothing at its start. */
static bool write_object(struct cloud *cloud, struct cloud_request *request, struct status *st) {
    struct s3 *s3 = (struct s3 *)cloud;
    const struct bucket_version *quoted = request->expected;
    if (!quoted)
        return cloud_send(cloud, request, st);
    enum s3_etag_form form = s3->etag_form;
    if (form != S3_ETAGS_BARE) {
        if (cloud_send(cloud, request, st)) {
            s3->etag_form = S3_ETAGS_QUOTED;
            return true;
        }
        if (form == S3_ETAGS_QUOTED || st->code != STATUS_FAILED_PRECONDITION ||
            !is_still_at(cloud, request->key, *quoted))
            return false;
    }
    struct bucket_version bare = without_quotes(quoted);
    request->expected = &bare;
    bool ok = cloud_send(cloud, request, st);
    request->expected = quoted;
    if (ok)
        s3->etag_form = S3_ETAGS_BARE;
    return ok;
}

const struct cloud_kind s3_kind = {
    .scheme = "s3://",
    .name = "S3",
    .size = sizeof(struct s3),
    .tries = &tries,
    .version_header = "ETag",
    .ca_variable = "AWS_CA_BUNDLE",
    .rights_to_read = "s3:GetObject and s3:ListBucket",
    .rights_to_write = "s3:PutObject and s3:DeleteObject, and the bucket's policy may demand "
                       "AWS_SERVER_SIDE_ENCRYPTION",
    .ignored = {"ignores If-None-Match", "ignores If-Match"},
    .configure = configure,
    .compose = compose,
    .read_refusal = read_refusal,
    .write = write_object,
    .list = s3_list,
    .remove_many = s3_remove_many,
    .send_part = s3_send_part,
    .finish_upload = s3_finish_upload,
    .abandon_upload = s3_abandon_upload,
};
