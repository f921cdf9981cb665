#include "ingest/routes/export.h"

#include "ingest/claim.h"
#include "ingest/quota.h"
#include "ingest/routes/batch.h"
#include "pkg/base/clock.h"
#include "pkg/codec/json.h"
#include "pkg/codec/utf8.h"
#include "pkg/codec/wire.h"
#include "pkg/format/otlp/otlp.h"
#include "pkg/rpc/header.h"

enum { HTTP_TOO_LARGE = 413, HTTP_UNSUPPORTED_TYPE = 415 };

/* The room for the reply is taken before anything is stored, so that a success can always be
 * reported. Escaping for JSON turns a byte into at most six. */
enum { RESPONSE_ROOM = 6 * sizeof(struct status) + 128 };

#define DEFAULT_DURATION (10 * CLOCK_SECOND)
#define PROTOBUF "application/x-protobuf"
#define JSON "application/json"
#define VERSION_HEADER "otlp-profiles-development-version"

static void reject(void *arg, struct str service, struct status *cause) {
    struct batch *batch = arg;
    ingest_reject(batch->ingester, batch->tenant, service, INGEST_MALFORMED, &batch->rejects,
                  cause);
}

static bool read_request(struct batch *batch, struct str body, enum compression compression,
                         bool json, struct otlp_receiver *receiver, struct status *st) {
    if (!body.len)
        return true;
    struct buf expanded = {0};
    size_t sent = body.len;
    bool ok = batch_expand(batch, &body, compression, &expanded, st);
    bool is_too_large = !ok && st->code == STATUS_OUT_OF_RANGE;
    quota_charge(batch->ingester, batch->tenant, sent,
                 is_too_large ? batch->ingester->limits.profile_bytes : body.len);
    ok = ok && otlp_read(body, json && body.len, receiver, &batch->read, st);
    if (ok)
        batch_digest(batch, body);
    buf_release(&expanded);
    return ok;
}

static bool read_and_store(struct batch *batch, struct str body, enum compression compression,
                           bool json, struct otlp_receiver *receiver, struct status *st) {
    const struct profile_list *profiles = &batch->read.profiles;
    if (!read_request(batch, body, compression, json, receiver, st)) {
        const struct profile *last = profiles->len ? profiles->at[profiles->len - 1] : NULL;
        return batch_refuse(batch, last ? profile_own_label(last, LABEL_SERVICE) : STR(""),
                            INGEST_MALFORMED, st);
    }
    for (size_t i = 0; i < profiles->len; i++)
        if (!profiles->at[i]->duration)
            profiles->at[i]->duration = DEFAULT_DURATION;
    return batch_store(batch, (struct labels){0}, st);
}

/* A message may quote the request, and a string of protobuf must be UTF-8. */
static void write_message(const struct status *status, uint32_t field, struct buf *out) {
    size_t begun = wire_begin(out, field);
    utf8_clean(out, str_from(status->message));
    wire_end(out, begun);
}

static void write_response(const struct ingest_rejects *rejects, bool json, struct buf *out) {
    enum { PARTIAL_SUCCESS = 1, REJECTED_PROFILES = 1, ERROR_MESSAGE = 2 };
    if (!rejects->count) {
        buf_text(out, json ? "{}" : "");
    } else if (json) {
        buf_printf(out, "{\"partialSuccess\":{\"rejectedProfiles\":\"%zu\",\"errorMessage\":",
                   rejects->count);
        json_write_string(out, str_from(rejects->first.message));
        buf_text(out, "}}");
    } else {
        size_t begun = wire_begin(out, PARTIAL_SUCCESS);
        wire_put_varint(out, REJECTED_PROFILES, rejects->count);
        write_message(&rejects->first, ERROR_MESSAGE, out);
        wire_end(out, begun);
    }
}

static bool export(struct batch *batch, struct rpc_call *call, struct str body,
                   enum compression compression, bool json, struct buf *response,
                   struct status *st) {
    if (!quota_admit(batch->ingester, batch->tenant, call, body.len, st))
        return false;
    if (!buf_reserve(response, RESPONSE_ROOM) && !buf_ok(response, st))
        return batch_refuse(batch, STR(""), INGEST_UNAVAILABLE, st);
    struct otlp_receiver receiver = {.reject = reject, .arg = batch};
    struct ingest_claim claim;
    ingest_claim_begin(&claim, batch->tenant, body.len);
    batch->messages = &receiver.messages;
    bool ok = read_and_store(batch, body, compression, json, &receiver, st);
    batch->messages = NULL;
    vec_release(&receiver.messages);
    format_result_release(&batch->read);
    ingest_claim_end(&claim);
    if (!ok)
        quota_note_failure(batch->ingester, call, st);
    if (ok)
        write_response(&batch->rejects, json, response);
    else if (batch->rejects.count > 1 &&
             (st->code == STATUS_INVALID_ARGUMENT || st->code == STATUS_FAILED_PRECONDITION))
        status_prefix(st, "%zu profiles are refused", batch->rejects.count);
    return ok;
}

/* Another version may give the same bytes another meaning. No header stands for 1. */
static bool check_version(struct batch *batch, const struct rpc_call *call, struct status *st) {
    struct str version = rpc_call_header(call, VERSION_HEADER);
    if (!version.len || str_is(version, "1"))
        return true;
    status_set(st, STATUS_INVALID_ARGUMENT,
               VERSION_HEADER " is \"%.*s\", and fornax reads only version 1", STR_ARG(version));
    return batch_refuse(batch, STR(""), INGEST_MALFORMED, st);
}

bool export_method(void *ingester, struct rpc_call *call, struct str request, struct buf *response,
                   struct status *st) {
    struct batch batch = {.ingester = ingester, .tenant = call->tenants[0]};
    return check_version(&batch, call, st) &&
           export(&batch, call, request, COMPRESSION_NONE, false, response, st);
}

static struct str content_type(const struct rpc_call *call) {
    return header_main_value(rpc_call_header(call, "content-type"));
}

static bool is_protobuf(struct str type) {
    return header_is(type, PROTOBUF) || header_is(type, "application/protobuf");
}

const char *export_write_error(const struct rpc_call *call, const struct status *error,
                               struct buf *out) {
    enum { CODE = 1, MESSAGE = 2 };
    if (is_protobuf(content_type(call))) {
        wire_put_varint(out, CODE, error->code);
        write_message(error, MESSAGE, out);
        return PROTOBUF;
    }
    buf_printf(out, "{\"code\":%u,\"message\":", error->code);
    json_write_string(out, str_from(error->message));
    buf_byte(out, '}');
    return JSON;
}

static bool check_type(struct str type, struct status *st) {
    return is_protobuf(type) || header_is(type, JSON) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "the content type \"%.*s\" is neither application/x-protobuf nor "
                       "application/json",
                       STR_ARG(type));
}

bool export_route(void *ingester, struct rpc_call *call, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct batch batch = {.ingester = ingester, .tenant = call->tenants[0]};
    struct str type = content_type(call);
    enum compression compression;
    if (!check_type(type, st) ||
        !header_read_encoding(rpc_call_header(call, "content-encoding"), &compression, st)) {
        st->code = STATUS_INVALID_ARGUMENT;
        response->status = HTTP_UNSUPPORTED_TYPE;
        return batch_refuse(&batch, STR(""), INGEST_MALFORMED, st);
    }
    bool json = !is_protobuf(type);
    bool ok = check_version(&batch, call, st) &&
              export(&batch, call, request->body, compression, json, &response->body, st);
    response->status = batch.too_large ? HTTP_TOO_LARGE : 0;
    response->content_type = json ? JSON : PROTOBUF;
    return ok;
}
