/* A JFR recording, as the body or as a part of it beside its labels. */
#include "ingest/routes/multipart.h"
#include "ingest/routes/upload.h"
#include "pkg/codec/gzip.h"
#include "pkg/format/jfr/jfr.h"

enum { RECORDING, LABELS, PARTS };

static bool find_parts(const struct upload *u, struct multipart_file *parts, struct status *st) {
    if (!multipart_detect(u->content_type)) {
        parts[RECORDING].content = u->body;
        return true;
    }
    return multipart_read(u->content_type, u->body, parts, PARTS, st) &&
           (parts[RECORDING].content.len ||
            status_fail(st, STATUS_INVALID_ARGUMENT, "the body has no file part named \"jfr\""));
}

bool upload_read_jfr(struct upload *upload, struct status *st) {
    struct batch *batch = &upload->batch;
    struct multipart_file parts[PARTS] = {
        [RECORDING] = {.name = "jfr"}, [LABELS] = {.name = "labels"}};
    struct buf expanded[PARTS] = {0};
    bool ok = find_parts(upload, parts, st);
    for (size_t i = 0; ok && i < PARTS; i++) {
        batch_digest(batch, parts[i].content);
        ok =
            batch_expand(batch, &parts[i].content, gzip_detect(parts[i].content), &expanded[i], st);
    }
    ok = ok && jfr_read(parts[RECORDING].content, parts[LABELS].content, upload->period,
                        &batch->read, st);
    for (size_t i = 0; ok && i < batch->read.profiles.len; i++) {
        struct profile *profile = batch->read.profiles.at[i];
        profile->time = upload->from;
        if (upload->has_until)
            profile->duration = upload->until > upload->from ? upload->until - upload->from : 0;
    }
    for (size_t i = 0; i < PARTS; i++)
        buf_release(&expanded[i]);
    return ok;
}
