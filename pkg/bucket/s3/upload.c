/* An upload holds one part in memory. If that is all there is, it goes as one PUT; otherwise as a
 * multipart upload. The key is the upload's own, so every request can safely be repeated. */
#include "pkg/base/clock.h"
#include "pkg/bucket/s3/operations.h"
#include "pkg/bucket/s3/xml.h"
#include "pkg/codec/percent.h"
#include "pkg/sys/log.h"

enum {
    PART_SIZE = 8 << 20,
    MAX_PARTS = 10000, /* S3's limit */
    MAX_UPLOAD_ID = 2048,
    JOIN_TIMEOUTS = 20, /* a minute, by default */
};

#define JOIN_TIME_PER_PART (250 * CLOCK_MILLISECOND)
#define LONGEST_JOIN \
    (15 * CLOCK_MINUTE) /* while AWS sends white space to say that it is at work \
                         */
#define LOOK_INTERVAL (500 * CLOCK_MILLISECOND)

static bool send(struct s3_upload *self, struct s3_request *request, struct status *st) {
    request->key = self->upload.key;
    return s3_send((struct s3 *)self->upload.bucket, request, 1, st);
}

/* For the open multipart upload, and for its part `part` unless that is 0. */
static bool send_within(struct s3_upload *self, unsigned part, struct s3_request *request,
                        struct status *st) {
    struct buf query = {0};
    if (part)
        buf_printf(&query, "partNumber=%u&", part);
    buf_text(&query, "uploadId=");
    buf_str(&query, buf_view(&self->id));
    request->query = buf_terminated(&query);
    bool ok = buf_ok(&query, st) && send(self, request, st);
    buf_release(&query);
    return ok;
}

static bool begin_multipart(struct s3_upload *self, struct status *st) {
    struct buf reply = {0};
    struct s3_request request = {.method = "POST",
                                 .query = "uploads=",
                                 .out = &reply,
                                 .root = "InitiateMultipartUploadResult"};
    char id[MAX_UPLOAD_ID];
    bool ok = send(self, &request, st) &&
              s3_xml_find(buf_view(&reply), request.root, "UploadId", id, sizeof id, st);
    buf_release(&reply);
    if (!ok)
        return false;
    if (!id[0])
        return status_fail(st, STATUS_UNAVAILABLE, "S3 sent no usable UploadId");
    percent_encode(&self->id, str_from(id));
    buf_text(&self->parts, "<CompleteMultipartUpload>");
    return buf_ok(&self->id, st);
}

static bool send_part(struct s3_upload *self, struct status *st) {
    if (self->part_count == MAX_PARTS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED, "an upload has at most %d parts of 8 MiB",
                           MAX_PARTS);
    if (!self->part_count && !begin_multipart(self, st))
        return false;
    struct s3_request request = {.method = "PUT", .body = buf_view(&self->part)};
    if (!send_within(self, ++self->part_count, &request, st))
        return status_wrap(st, "part %u", self->part_count);
    self->part.len = 0;
    buf_printf(&self->parts, "<Part><PartNumber>%u</PartNumber><ETag>", self->part_count);
    s3_xml_escape(&self->parts, request.etag.text);
    buf_text(&self->parts, "</ETag></Part>");
    return buf_ok(&self->parts, st);
}

bool s3_upload_write(struct bucket_upload *upload, struct str bytes, struct status *st) {
    struct s3_upload *self = (struct s3_upload *)upload;
    while (bytes.len) {
        if (self->part.len == PART_SIZE && !send_part(self, st))
            return false;
        struct str piece = str_slice(bytes, 0, PART_SIZE - self->part.len);
        if (self->part.len + piece.len > PART_SIZE / 8) /* growing by steps would overshoot */
            (void)buf_reserve(&self->part, PART_SIZE - self->part.len);
        buf_str(&self->part, piece);
        if (!buf_ok(&self->part, st))
            return false;
        bytes = str_slice(bytes, piece.len, bytes.len);
    }
    return true;
}

/* For how long the store may be silent while it joins the parts. */
static int64_t join_time(const struct s3_upload *self) {
    int64_t timeout = ((const struct s3 *)self->upload.bucket)->timeout;
    return JOIN_TIMEOUTS * (timeout < CLOCK_MINUTE ? timeout : CLOCK_MINUTE) +
           self->part_count * JOIN_TIME_PER_PART;
}

/* S3 forgets an upload once it is complete, or even while an earlier try is still completing it.
 * So only the object tells the outcome. It appears whole, and nobody else writes its key. */
static bool appears_within(struct s3_upload *self, uint64_t size, int64_t patience) {
    char last;
    struct bucket_range range = {.offset = size - 1, .len = 1, .into = &last};
    for (int64_t until = clock_steady() + patience;; clock_sleep(LOOK_INTERVAL)) {
        struct s3_request request = {.method = "GET", .ranges = &range, .range_count = 1};
        struct status st;
        if (send(self, &request, &st))
            return true;
        if (st.code != STATUS_NOT_FOUND || clock_steady() >= until)
            return false;
    }
}

static bool complete_multipart(struct s3_upload *self, struct status *st) {
    uint64_t size = (uint64_t)self->part_count * PART_SIZE + self->part.len;
    if (!send_part(self, st))
        return false;
    buf_text(&self->parts, "</CompleteMultipartUpload>");
    if (!buf_ok(&self->parts, st))
        return false;
    struct buf reply = {0};
    struct s3_request request = {.method = "POST",
                                 .body = buf_view(&self->parts),
                                 .extra_time = join_time(self),
                                 .keep_alive_time = LONGEST_JOIN,
                                 .out = &reply,
                                 .root = "CompleteMultipartUploadResult"};
    bool ok = send_within(self, 0, &request, st) ||
              appears_within(self, size, request.is_in_doubt ? join_time(self) : 0);
    buf_release(&reply);
    if (ok)
        buf_release(&self->id);
    return ok;
}

bool s3_upload_finish(struct bucket_upload *upload, struct status *st) {
    struct s3_upload *self = (struct s3_upload *)upload;
    if (self->part_count)
        return complete_multipart(self, st);
    return send(self, &(struct s3_request){.method = "PUT", .body = buf_view(&self->part)}, st);
}

void s3_upload_release(struct bucket_upload *upload) {
    struct s3_upload *self = (struct s3_upload *)upload;
    buf_release(&self->part);
    buf_release(&self->parts);
    struct s3_request request = {.method = "DELETE"};
    struct status st;
    if (self->id.len && !send_within(self, 0, &request, &st) &&
        strcmp(request.error, "NoSuchUpload") != 0)
        log_warn("cannot abort a multipart upload; its parts stay until a lifecycle rule ends it",
                 LOG_TEXT("key", upload->key), LOG_TEXT("error", st.message));
    buf_release(&self->id);
}
