/* Multipart uploads. The upload's `id` is the query parameter that names it. */
#include "pkg/bucket/cloud/upload.h"

#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/s3/parts.h"

enum { MAX_UPLOAD_ID = 2048 };

static bool begin(struct cloud_upload *upload, struct status *st) {
    struct buf reply = {0};
    struct cloud_request request = {.method = "POST",
                                    .query = S3_BEGIN_UPLOAD,
                                    .out = &reply,
                                    .root = "InitiateMultipartUploadResult"};
    char id[MAX_UPLOAD_ID] = "";
    bool ok = cloud_upload_send(upload, &request, st) &&
              cloud_xml_find(buf_view(&reply), request.root, st, CLOUD_FIELD("UploadId", id));
    buf_release(&reply);
    if (!ok)
        return false;
    if (!id[0])
        return status_fail(st, STATUS_UNAVAILABLE, "S3 sent no usable UploadId");
    cloud_add_parameter(&upload->id, "uploadId", str_from(id));
    buf_text(&upload->parts, "<CompleteMultipartUpload>");
    return buf_ok(&upload->id, st);
}

bool s3_send_part(struct cloud_upload *upload, struct status *st) {
    if (upload->part_count == 1 && !begin(upload, st))
        return false;
    struct buf query = {0};
    buf_printf(&query, "partNumber=%u&%s", upload->part_count, buf_terminated(&upload->id));
    struct cloud_request request = {
        .method = "PUT", .query = buf_terminated(&query), .body = buf_view(&upload->part)};
    bool ok =
        buf_ok(&upload->id, st) && buf_ok(&query, st) && cloud_upload_send(upload, &request, st);
    buf_release(&query);
    if (!ok)
        return false;
    buf_printf(&upload->parts, "<Part><PartNumber>%u</PartNumber><ETag>", upload->part_count);
    cloud_xml_escape(&upload->parts, request.version.text);
    buf_text(&upload->parts, "</ETag></Part>");
    return buf_ok(&upload->parts, st);
}

bool s3_finish_upload(struct cloud_upload *upload, struct status *st) {
    if (!s3_send_part(upload, st))
        return status_wrap(st, "part %u", upload->part_count);
    buf_text(&upload->parts, "</CompleteMultipartUpload>");
    struct buf reply = {0};
    struct cloud_request request = {.method = "POST",
                                    .query = buf_terminated(&upload->id),
                                    .body = buf_view(&upload->parts),
                                    .out = &reply,
                                    .root = "CompleteMultipartUploadResult"};
    bool ok = buf_ok(&upload->parts, st) && cloud_upload_conclude(upload, &request, st);
    buf_release(&reply);
    return ok;
}

bool s3_abandon_upload(struct cloud_upload *upload, struct status *st) {
    struct cloud_request request = {.method = "DELETE", .query = buf_terminated(&upload->id)};
    /* Without its query, the request would delete the object. */
    return buf_ok(&upload->id, st) &&
           (cloud_upload_send(upload, &request, st) || strcmp(request.error, "NoSuchUpload") == 0);
}
