/* Azure's requests and refusals, and its uploads in blocks. */
#include "pkg/bucket/azure/azure.h"

#include <stdio.h>

#include "pkg/base/clock.h"
#include "pkg/bucket/azure/parts.h"
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/cloud/upload.h"
#include "pkg/codec/when.h"

#define API_VERSION "2021-08-06"

/* Eight digits are base64 as they stand, and Azure wants the IDs of one length. */
#define BLOCK_ID "%08u"

METRIC(tries, METRIC_COUNTER, "fornax_azure_requests_total",
       "HTTP requests to Azure, retries included. Status 0 is no reply.", "method", "status");

static void add_url(const struct cloud *cloud, const struct cloud_request *request,
                    struct cloud_head *head) {
    struct buf name = {0};
    if (request->key) {
        buf_byte(&name, '/');
        azure_add_name(cloud, str_from(cloud->place.prefix), &name);
        azure_add_name(cloud, str_from(request->key), &name);
    }
    buf_text(&head->url, cloud->url);
    cloud_head_add_path(head, buf_terminated(&name));
    if (request->query)
        buf_printf(&head->url, "?%s", request->query);
    head->failed |= name.failed;
    buf_release(&name);
}

static void compose(const struct cloud *cloud, const struct cloud_request *request,
                    const struct cloud_secret *secret, struct cloud_head *head) {
    add_url(cloud, request, head);
    cloud_head_add_etag_conditions(head, request);
    if (request->body.len)
        cloud_head_add_md5(head, request->body);
    if (cloud_request_is(request, "PUT") && !request->query)
        cloud_head_add(head, "x-ms-blob-type: BlockBlob");
    cloud_head_add(head, "x-ms-date: %s", when_format_http(clock_unix()).text);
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
    {"BlobModifiedWhileReading", CLOUD_PASSING},
    {"BlobHasBeenModified", CLOUD_PASSING},
    {"AuthenticationFailed", CLOUD_STALE_CREDENTIALS},
    {"InvalidAuthenticationInfo", CLOUD_STALE_CREDENTIALS},
    {"AuthorizationFailure", CLOUD_WRONG_CREDENTIALS},
    {"AuthorizationPermissionMismatch", CLOUD_NO_RIGHT},
    {0},
};

/* The message is the same for a wrong key, a SAS that has expired and a clock that is off. The
 * detail tells them apart, but for a wrong key it only repeats the signature. */
static void take_detail(const struct cloud_reply *reply, struct cloud_refusal *refusal) {
    char detail[sizeof refusal->message] = "";
    struct status ignored;
    (void)cloud_xml_find(reply->body, "Error", &ignored,
                         CLOUD_PROSE("AuthenticationErrorDetail", detail));
    if (detail[0] && !str_has_prefix(str_from(detail), STR("The MAC signature")))
        memcpy(refusal->message, detail, sizeof detail);
}

static bool read_refusal(struct cloud *cloud, const struct cloud_reply *reply,
                         struct cloud_refusal *refusal, struct status *st) {
    (void)cloud;
    struct str code = cloud_reply_header(reply, "x-ms-error-code");
    (void)snprintf(refusal->code, sizeof refusal->code, "%.*s", STR_ARG(code));
    if (!cloud_read_xml_refusal(reply, codes, refusal, st))
        return false;
    if (refusal->cause == CLOUD_STALE_CREDENTIALS)
        take_detail(reply, refusal);
    if (strcmp(refusal->code, "AuthorizationFailure") == 0)
        (void)snprintf(refusal->advice, sizeof refusal->advice,
                       "see that the account's firewall lets this address in, and ");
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
