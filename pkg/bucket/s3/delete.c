/* DeleteObjects. Its reply is a 200 that lists the keys which could not be deleted. */

#include "pkg/base/clock.h"
#include "pkg/bucket/cloud/document.h"
#include "pkg/bucket/s3/parts.h"

enum { MAX_KEYS = 1000 }; /* S3's limit */

#define TIME_PER_KEY (10 * CLOCK_MILLISECOND)

struct deletion {
    struct cloud *cloud;
    const char *const *keys;
    size_t count;
    const char **culprit;

    struct refusal {
        char key[1025], code[64], message[256];
    } refusal; /* the one being read */
    enum cloud_outcome outcome;
};

static void blame(const struct deletion *deletion, struct str full_key) {
    struct str key = str_slice(full_key, strlen(deletion->cloud->place.prefix), full_key.len);
    for (size_t i = 0; i < deletion->count; i++)
        if (str_is(key, deletion->keys[i]))
            *deletion->culprit = deletion->keys[i];
}

static bool is_transient(struct str code) {
    return str_is(code, "InternalError") || str_is(code, "SlowDown") ||
           str_is(code, "ServiceUnavailable") || str_is(code, "OperationAborted");
}

/* Ends the reading at a refusal that will last. */
static bool end_refusal(struct deletion *deletion, struct status *st) {
    struct refusal refusal = deletion->refusal;
    deletion->refusal = (struct refusal){0};
    if (strcmp(refusal.code, "NoSuchKey") == 0)
        return true;
    blame(deletion, str_from(refusal.key));
    status_set(st, STATUS_UNAVAILABLE, "S3 did not delete it: %s: %s", refusal.code,
               refusal.message);
    cloud_make_printable(st->message);
    deletion->outcome = CLOUD_RETRY;
    return is_transient(str_from(refusal.code));
}

static bool on_element(void *arg, const char *name, struct str text, struct status *st) {
    struct deletion *deletion = arg;
    struct refusal *refusal = &deletion->refusal;
    struct cloud_field fields[] = {CLOUD_FIELD("Key", refusal->key),
                                   CLOUD_PROSE("Code", refusal->code),
                                   CLOUD_PROSE("Message", refusal->message),
                                   {0}};
    if (strcmp(name, "Error") == 0)
        return end_refusal(deletion, st);
    return cloud_keep_fields(fields, name, text, st);
}

/* Deleting twice does no harm, so another try names all of the keys again. */
static enum cloud_outcome judge_result(void *arg, const struct cloud_reply *reply,
                                       struct status *st) {
    struct deletion *deletion = arg;
    deletion->outcome = CLOUD_DONE;
    bool ok = cloud_xml_read(reply->body, "DeleteResult", on_element, deletion, st);
    return ok ? deletion->outcome : CLOUD_FAILED;
}

static void write_keys(const struct deletion *deletion, struct buf *body) {
    buf_text(body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < deletion->count; i++) {
        buf_text(body, "<Object><Key>");
        cloud_xml_escape(body, deletion->cloud->place.prefix);
        cloud_xml_escape(body, deletion->keys[i]);
        buf_text(body, "</Key></Object>");
    }
    buf_text(body, "</Delete>");
}

static bool send_deletion(struct deletion *deletion, struct status *st) {
    struct buf body = {0}, reply = {0};
    write_keys(deletion, &body);
    struct cloud_request request = {.method = "POST",
                                    .query = "delete=",
                                    .body = buf_view(&body),
                                    .extra_time = (int64_t)deletion->count * TIME_PER_KEY,
                                    .out = &reply,
                                    .root = "DeleteResult",
                                    .judge = judge_result,
                                    .judge_arg = deletion};
    bool ok = buf_ok(&body, st) && cloud_send(deletion->cloud, &request, st);
    buf_release(&body);
    buf_release(&reply);
    return ok;
}

/* One request at a time, as S3 counts each key against its rate limit. */
bool s3_remove_many(struct cloud *cloud, const char *const *keys, size_t count,
                    const char **culprit, struct status *st) {
    bool ok = true;
    for (size_t at = 0; ok && at < count; at += MAX_KEYS) {
        struct deletion deletion = {cloud, keys + at, count - at < MAX_KEYS ? count - at : MAX_KEYS,
                                    .culprit = culprit};
        *culprit = keys[at];
        ok = send_deletion(&deletion, st);
    }
    return ok;
}
