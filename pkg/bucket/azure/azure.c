/* Azure's requests and refusals, and its uploads in blocks. */
#include "pkg/bucket/azure/azure.h"

#include <stdio.h>
#include <time.h>

#include "pkg/bucket/azure/parts.h"
#include "pkg/bucket/cloud/upload.h"

#define API_VERSION "2021-08-06"

/* Eight digits are base64 as they stand, and Azure wants the IDs of one length. */
#define BLOCK_ID "%08u"

METRIC(tries, METRIC_COUNTER, "fornax_azure_requests_total",
       "HTTP requests to Azure, retries included. Status 0 is no reply.", "method", "status");

static void compose(const struct cloud *cloud, const struct cloud_request *request,
                    const struct cloud_secret *secret, struct cloud_head *head) {
    if (request->key)
        cloud_add_object_url(cloud, request, head);
    else
        buf_printf(&head->url, "%s?%s", cloud->url, request->query);
    cloud_head_add_etag_conditions(head, request);
    if (request->body.len)
        cloud_head_add_md5(head, request->body);
    if (cloud_request_is(request, "PUT") && !request->query)
        cloud_head_add(head, "x-ms-blob-type: BlockBlob");
    char now[40];
    (void)strftime(now, sizeof now, "%a, %d %b %Y %H:%M:%S GMT",
                   gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    cloud_head_add(head, "x-ms-date: %s", now);
    cloud_head_add(head, "x-ms-version: " API_VERSION);
    if (secret->key[0])
        azure_sign(head, request, secret);
    else if (((const struct azure *)cloud)->has_sas)
        buf_printf(&head->url, "%c%s", request->query ? '&' : '?', secret->token);
    else
        cloud_head_add(head, "authorization: Bearer %s", secret->token);
}

/* Any other 404, 409 or 412 is about the container, a lease or a policy. */
static const struct cloud_code codes[] = {
    {"BlobNotFound", CLOUD_ABSENT},
    {"BlobAlreadyExists", CLOUD_CONDITION},
    {"ConditionNotMet", CLOUD_CONDITION},
    {"Md5Mismatch", CLOUD_PASSING},
    {"AuthenticationFailed", CLOUD_STALE_CREDENTIALS},
    {"InvalidAuthenticationInfo", CLOUD_STALE_CREDENTIALS},
    {"AuthorizationFailure", CLOUD_WRONG_CREDENTIALS},
    {"AuthorizationPermissionMismatch", CLOUD_NO_RIGHT},
    {0},
};

static bool read_refusal(struct cloud *cloud, const struct cloud_reply *reply,
                         struct cloud_refusal *refusal, struct status *st) {
    (void)cloud;
    struct str code = cloud_reply_header(reply, "x-ms-error-code");
    (void)snprintf(refusal->code, sizeof refusal->code, "%.*s", STR_ARG(code));
    if (!cloud_read_xml_refusal(reply, codes, refusal, st))
        return false;
    refusal->message[strcspn(refusal->message, "\n")] = '\0'; /* a request's ID and time follow */
    return true;
}

static bool send_part(struct cloud_upload *upload, struct status *st) {
    char query[64];
    (void)snprintf(query, sizeof query, "blockid=" BLOCK_ID "&comp=block", upload->part_count);
    struct cloud_request request = {
        .method = "PUT", .query = query, .body = buf_view(&upload->part)};
    return cloud_upload_send(upload, &request, st);
}

static bool finish_upload(struct cloud_upload *upload, struct status *st) {
    if (!send_part(upload, st))
        return status_wrap(st, "part %u", upload->part_count);
    buf_text(&upload->parts, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (unsigned part = 1; part <= upload->part_count; part++)
        buf_printf(&upload->parts, "<Latest>" BLOCK_ID "</Latest>", part);
    buf_text(&upload->parts, "</BlockList>");
    struct cloud_request request = {.method = "PUT",
                                    .query = "comp=blocklist",
                                    .body = buf_view(&upload->parts),
                                    .content_type = "application/xml"};
    return buf_ok(&upload->parts, st) && cloud_upload_conclude(upload, &request, st);
}

/* Blocks cannot be abandoned, so an upload has no `id`. Azure drops them after a week. */
const struct cloud_kind azure_kind = {
    .scheme = "azure://",
    .name = "Azure",
    .size = sizeof(struct azure),
    .tries = &tries,
    .version_header = "ETag",
    .ca_variable = "SSL_CERT_FILE",
    .rights_to_read = "the role Storage Blob Data Reader, or as a SAS the permissions rl",
    .rights_to_write = "the role Storage Blob Data Contributor, or as a SAS the permissions rwdl",
    .ignored = {"ignores If-None-Match", "ignores If-Match"},
    .configure = azure_configure,
    .compose = compose,
    .read_refusal = read_refusal,
    .write = cloud_send,
    .list = azure_list,
    .send_part = send_part,
    .finish_upload = finish_upload,
};
