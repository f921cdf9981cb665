/* Writing: a whole object in one request, or a resumable upload, whose `id` is its URL's query. */
#include "pkg/bucket/cloud/upload.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/gcs/parts.h"
#include "pkg/codec/crc32c.h"

#define HASH_HEADER "x-goog-hash: crc32c="

enum { RESUME = 308, CANCELLED = 499 };

struct line {
    char text[96];
};

static struct line hash_line(uint32_t crc) {
    struct line line = {HASH_HEADER};
    uint32_t ordered = htonl(crc);
    (void)EVP_EncodeBlock((uint8_t *)line.text + strlen(HASH_HEADER), (uint8_t *)&ordered,
                          sizeof ordered);
    return line;
}

struct written {
    struct bucket_version generation;
    char crc[16];
};

static enum cloud_outcome judge_written(void *arg, const struct cloud_reply *reply,
                                        struct status *st) {
    struct written *written = arg;
    *written = (struct written){0};
    if (!cloud_json_find(reply->body, st, CLOUD_FIELD("generation", written->generation.text),
                         CLOUD_FIELD("crc32c", written->crc)))
        return st->code == STATUS_RESOURCE_EXHAUSTED ? CLOUD_FAILED : CLOUD_RETRY;
    if (written->generation.text[0])
        return CLOUD_DONE;
    status_set(st, STATUS_UNAVAILABLE, "GCS sent no usable generation");
    return CLOUD_RETRY;
}

static bool check_written(const struct written *written, const struct line *hash,
                          struct status *st) {
    return !written->crc[0] || strcmp(written->crc, hash->text + strlen(HASH_HEADER)) == 0 ||
           status_fail(st, STATUS_UNAVAILABLE, "GCS stored other bytes than it was sent");
}

bool gcs_write(struct cloud *cloud, struct cloud_request *request, struct status *st) {
    struct line hash = hash_line(crc32c_add(0, request->body));
    struct written written;
    struct cloud_request insert = *request;
    insert.method = "POST";
    insert.query = "uploadType=media";
    insert.headers[0] = hash.text;
    insert.judge = judge_written;
    insert.judge_arg = &written;
    if (!cloud_send(cloud, &insert, st))
        return false;
    request->version = written.generation;
    return check_written(&written, &hash, st);
}

/* Only the query is taken, so that our token goes to no other host. */
static enum cloud_outcome judge_session(void *arg, const struct cloud_reply *reply,
                                        struct status *st) {
    struct cloud_upload *upload = arg;
    struct str address, query;
    str_cut(cloud_reply_header(reply, "Location"), '?', &address, &query);
    if (!str_contains(query, STR("upload_id="))) {
        status_set(st, STATUS_UNAVAILABLE, "GCS sent no usable upload_id");
        return CLOUD_RETRY;
    }
    buf_str(&upload->id, query);
    (void)buf_terminated(&upload->id);
    return buf_ok(&upload->id, st) ? CLOUD_DONE : CLOUD_FAILED;
}

static bool begin(struct cloud_upload *upload, struct status *st) {
    struct cloud_request request = {.method = "POST",
                                    .query = "uploadType=resumable",
                                    .judge = judge_session,
                                    .judge_arg = upload};
    return cloud_upload_send(upload, &request, st);
}

/* GCS may keep only the start of a part. It passes over what it has when that is sent again. */
static enum cloud_outcome judge_part(void *arg, const struct cloud_reply *reply,
                                     struct status *st) {
    const struct cloud_upload *upload = arg;
    struct str first, last; /* bytes=0-9 */
    uint64_t end;
    str_cut(cloud_reply_header(reply, "Range"), '-', &first, &last);
    if (reply->status == RESUME && str_to_u64(last, &end) &&
        end + 1 == upload->offset + upload->part.len)
        return CLOUD_DONE;
    status_set(st, STATUS_UNAVAILABLE, "GCS did not keep all of it");
    return CLOUD_RETRY;
}

/* `range` must outlast the request. */
static struct cloud_request request_for_part(struct cloud_upload *upload, bool is_last,
                                             struct line *range) {
    uint64_t end = upload->offset + upload->part.len;
    char total[24] = "*";
    if (is_last)
        (void)snprintf(total, sizeof total, "%" PRIu64, end);
    (void)snprintf(range->text, sizeof range->text,
                   "content-range: bytes %" PRIu64 "-%" PRIu64 "/%s", upload->offset, end - 1,
                   total);
    upload->checksum = crc32c_add(upload->checksum, buf_view(&upload->part));
    return (struct cloud_request){.method = "PUT",
                                  .query = buf_terminated(&upload->id),
                                  .headers = {range->text},
                                  .body = buf_view(&upload->part),
                                  .fine_status = RESUME};
}

bool gcs_send_part(struct cloud_upload *upload, struct status *st) {
    if (upload->part_count == 1 && !begin(upload, st))
        return false;
    struct line range;
    struct cloud_request request = request_for_part(upload, false, &range);
    request.judge = judge_part;
    request.judge_arg = upload;
    return cloud_upload_send(upload, &request, st);
}

bool gcs_finish_upload(struct cloud_upload *upload, struct status *st) {
    struct line range;
    struct cloud_request request = request_for_part(upload, true, &range);
    struct line hash = hash_line(upload->checksum);
    struct written written = {0};
    request.headers[1] = hash.text;
    request.judge = judge_written;
    request.judge_arg = &written;
    return cloud_upload_conclude(upload, &request, st) && check_written(&written, &hash, st);
}

bool gcs_abandon_upload(struct cloud_upload *upload, struct status *st) {
    struct cloud_request request = {.method = "DELETE",
                                    .query = buf_terminated(&upload->id),
                                    .headers = {"content-length: 0"},
                                    .may_be_absent = true,
                                    .fine_status = CANCELLED};
    return buf_ok(&upload->id, st) && cloud_upload_send(upload, &request, st);
}
