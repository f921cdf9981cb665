#include "pkg/bucket/cloud/upload.h"

#include "pkg/base/clock.h"
#include "pkg/sys/log.h"

enum {
    PART_SIZE = 8 << 20,
    MAX_PARTS = 10000,  /* S3's limit, which is the lowest */
    JOIN_TIMEOUTS = 20, /* a minute, by default */
};

#define JOIN_TIME_PER_PART (250 * CLOCK_MILLISECOND)
/* While AWS sends white space to say that it is at work. */
#define LONGEST_JOIN (15 * CLOCK_MINUTE)
#define LOOK_INTERVAL (500 * CLOCK_MILLISECOND)

static struct cloud *cloud_of(const struct cloud_upload *self) {
    return (struct cloud *)self->upload.bucket;
}

bool cloud_upload_send(struct cloud_upload *self, struct cloud_request *request,
                       struct status *st) {
    request->key = self->upload.key;
    return cloud_send(cloud_of(self), request, st);
}

static bool count_part(struct cloud_upload *self, struct status *st) {
    return ++self->part_count <= MAX_PARTS ||
           status_fail(st, STATUS_RESOURCE_EXHAUSTED, "an upload has at most %d parts of 8 MiB",
                       MAX_PARTS);
}

static bool send_part(struct cloud_upload *self, struct status *st) {
    if (!count_part(self, st))
        return false;
    if (!cloud_of(self)->kind->send_part(self, st))
        return status_wrap(st, "part %u", self->part_count);
    self->offset += self->part.len;
    self->part.len = 0;
    return true;
}

bool cloud_upload_write(struct bucket_upload *upload, struct str bytes, struct status *st) {
    struct cloud_upload *self = (struct cloud_upload *)upload;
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
static int64_t join_time(const struct cloud_upload *self) {
    int64_t timeout = cloud_of(self)->client.server.timeout;
    return JOIN_TIMEOUTS * (timeout < CLOCK_MINUTE ? timeout : CLOCK_MINUTE) +
           self->part_count * JOIN_TIME_PER_PART;
}

/* A store may forget an upload once it is complete, or even while an earlier try is still
 * completing it. So only the object tells the outcome. It appears whole, and nobody else writes
 * its key. */
static bool appears_within(struct cloud_upload *self, int64_t patience) {
    char last;
    struct bucket_range range = {self->offset + self->part.len - 1, 1, &last};
    for (int64_t until = clock_steady() + patience;; clock_sleep(LOOK_INTERVAL)) {
        struct cloud_request request = {.method = "GET", .ranges = &range, .range_count = 1};
        struct status st;
        if (cloud_upload_send(self, &request, &st))
            return true;
        if (st.code != STATUS_NOT_FOUND || clock_steady() >= until)
            return false;
    }
}

bool cloud_upload_conclude(struct cloud_upload *self, struct cloud_request *request,
                           struct status *st) {
    request->extra_time = join_time(self);
    request->keep_alive_time = LONGEST_JOIN;
    bool ok = cloud_upload_send(self, request, st) ||
              appears_within(self, request->is_in_doubt ? join_time(self) : 0);
    if (ok)
        buf_release(&self->id);
    return ok;
}

bool cloud_upload_finish(struct bucket_upload *upload, struct status *st) {
    struct cloud_upload *self = (struct cloud_upload *)upload;
    struct cloud *cloud = cloud_of(self);
    if (self->part_count)
        return count_part(self, st) && cloud->kind->finish_upload(self, st);
    struct cloud_request request = {
        .method = "PUT", .key = upload->key, .body = buf_view(&self->part)};
    return cloud->kind->write(cloud, &request, st);
}

void cloud_upload_release(struct bucket_upload *upload) {
    struct cloud_upload *self = (struct cloud_upload *)upload;
    buf_release(&self->part);
    buf_release(&self->parts);
    struct status st;
    if (self->id.len && !cloud_of(self)->kind->abandon_upload(self, &st))
        log_warn("cannot abort a multipart upload; its parts stay until a lifecycle rule ends it",
                 LOG_TEXT("key", upload->key), LOG_TEXT("error", st.message));
    buf_release(&self->id);
}
