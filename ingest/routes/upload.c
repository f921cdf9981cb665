#include "ingest/routes/upload.h"

#include <endian.h>

#include "ingest/claim.h"
#include "ingest/file.h"
#include "ingest/quirks.h"
#include "ingest/quota.h"
#include "ingest/routes/multipart.h"
#include "ingest/routes/stack_formats.h"
#include "pkg/base/clock.h"
#include "pkg/codec/gzip.h"
#include "pkg/codec/quantity.h"
#include "pkg/codec/when.h"
#include "pkg/rpc/header.h"

enum { HTTP_BAD_REQUEST = 400, HTTP_TOO_LARGE = 413, HTTP_UNPROCESSABLE = 422 };

struct body_kind {
    const char *format, *content_type; /* either selects it */
    bool (*read)(struct upload *upload, struct status *st);
    const struct format *stacks; /* in place of `read` */
    int invalid;                 /* Pyroscope's status for a body that parses, but is refused */
};

enum { BODY_AUTO, BODY_PPROF, BODY_FOLDED, BODY_UNNAMED };

static const struct body_kind body_kinds[] = {
    [BODY_AUTO] = {"auto", NULL, upload_read_any, NULL, HTTP_BAD_REQUEST},
    [BODY_PPROF] = {"pprof", NULL, upload_read_pprof, NULL, HTTP_UNPROCESSABLE},
    [BODY_FOLDED] = {NULL, NULL, NULL, &format_folded, HTTP_BAD_REQUEST},
    [BODY_UNNAMED] = {NULL, NULL, NULL, &body_unnamed, HTTP_BAD_REQUEST},
    {"trie", "binary/octet-stream+trie", NULL, &body_trie, HTTP_BAD_REQUEST},
    {"tree", "binary/octet-stream+tree", NULL, &body_tree, HTTP_BAD_REQUEST},
    {"lines", NULL, NULL, &body_lines, HTTP_BAD_REQUEST},
    {"jfr", NULL, upload_read_jfr, NULL, HTTP_UNPROCESSABLE},
    {"speedscope", NULL, NULL, &format_speedscope, HTTP_UNPROCESSABLE},
};

static const struct body_kind *choose_kind(struct str format, struct str content_type) {
    for (size_t i = 0; i < COUNT_OF(body_kinds); i++) {
        const struct body_kind *kind = &body_kinds[i];
        if ((kind->format && str_is(format, kind->format)) ||
            (kind->content_type && header_is(header_main_value(content_type), kind->content_type)))
            return kind;
    }
    if (multipart_detect(content_type))
        return &body_kinds[BODY_PPROF];
    return &body_kinds[str_is(format, "folded") ? BODY_FOLDED : BODY_UNNAMED];
}

/* A time of 0 is one that the client has not set. */
static bool read_time(const struct route_request *request, const char *name, int64_t now,
                      int64_t *out, bool *given, struct status *st) {
    struct str text = route_parameter(request, name);
    if (!when_parse(text, now, out, st))
        return status_wrap(st, "parameter %s", name);
    if (*out < 0)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "parameter %s: \"%.*s\" is before 1970",
                           name, STR_ARG(text));
    *given = text.len && *out;
    *out = *given ? *out : now;
    return true;
}

/* A rate may have a fraction, as that of an interval of 3 ms has. */
static bool read_rate(struct upload *u, struct str text, struct status *st) {
    enum { PARTS = 1000000 };
    int64_t parts = (int64_t)UPLOAD_DEFAULT_RATE * PARTS;
    u->has_rate = text.len;
    if (text.len && (!quantity_scaled(text, PARTS, &parts) || parts > CLOCK_SECOND * PARTS))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "parameter sampleRate: \"%.*s\" is not a number of samples a second, "
                           "from 0 to a billion",
                           STR_ARG(text));
    u->rate = (uint64_t)(parts + PARTS - 1) / PARTS;
    u->period = parts ? CLOCK_SECOND * PARTS / parts : 0;
    return true;
}

static bool read_switch(const struct route_request *request, const char *name, bool *out,
                        struct status *st) {
    struct str text = route_parameter(request, name);
    *out = str_is(text, "true");
    return !text.len || *out || str_is(text, "false") ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "parameter %s must be true or false", name);
}

static bool read_parameters(struct upload *u, const struct route_request *request,
                            const struct body_kind *kind, struct status *st) {
    int64_t now = clock_unix();
    u->is_auto = kind == &body_kinds[BODY_AUTO];
    /* A pprof has its own period, so whatever an SDK says beside it cannot make it wrong. */
    bool uses_rate = kind != &body_kinds[BODY_PPROF];
    if (!read_rate(u, uses_rate ? route_parameter(request, "sampleRate") : STR(""), st))
        return false;
    u->spy = route_parameter(request, "spyName");
    if (!u->spy.len && !u->is_auto)
        u->spy = STR("unknown");
    u->has_cumulative = route_parameter(request, "cumulative").len;
    if (!read_switch(request, "retime", &u->retime, st) ||
        !read_switch(request, "cumulative", &u->batch.may_be_cumulative, st))
        return false;
    return read_time(request, "from", now, &u->from, &u->has_from, st) &&
           read_time(request, "until", now, &u->until, &u->has_until, st);
}

static struct labels labels_of(const struct upload *u) {
    return (struct labels){u->name.labels.at, u->name.labels.len};
}

static struct str service_of(const struct upload *u) {
    struct str service = labels_get(labels_of(u), STR(LABEL_SERVICE));
    return service.len ? service : u->name.app;
}

static bool add_default(struct upload *u, const char *name, struct str value, struct status *st) {
    for (size_t i = 0; i < u->name.labels.len; i++) {
        struct label *label = &u->name.labels.at[i];
        if (str_is(label->name, name)) {
            label->value = label->value.len ? label->value : value;
            return true;
        }
    }
    return vec_push(&u->name.labels, ((struct label){str_from(name), value}), st);
}

static bool complete_labels(struct upload *u, struct status *st) {
    bool has_service_label = labels_get(labels_of(u), STR(LABEL_SERVICE)).len;
    if (has_service_label && u->batch.read.format != &format_pprof &&
        !add_default(u, "app_name", u->name.app, st))
        return false;
    return add_default(u, LABEL_SERVICE, u->name.app, st) && add_default(u, LABEL_SPY, u->spy, st);
}

static bool read_body(struct upload *u, const struct body_kind *kind, struct status *st) {
    uint64_t rate = htole64(u->rate);
    batch_digest(&u->batch, str_bytes(&rate, sizeof rate));
    size_t before = gzip_expanded_here();
    bool ok = kind->read ? kind->read(u, st) : upload_read_stacks(u, kind->stacks, st);
    quota_charge(u->batch.ingester, u->batch.tenant, u->body.len, gzip_expanded_here() - before);
    return ok;
}

/* If the request is at fault, *http_status is the status to answer with: it depends on the step. */
static bool serve(struct upload *u, const struct route_request *request,
                  struct route_response *response, int *http_status, struct status *st) {
    *http_status = HTTP_BAD_REQUEST;
    if (!app_name_parse(route_parameter(request, "name"), &u->name, st))
        return batch_refuse(&u->batch, service_of(u), INGEST_BAD_LABELS, st);
    const struct body_kind *kind = choose_kind(route_parameter(request, "format"), u->content_type);
    if (!read_parameters(u, request, kind, st))
        return batch_refuse(&u->batch, service_of(u), INGEST_MALFORMED, st);
    *http_status = HTTP_UNPROCESSABLE;
    if (!read_body(u, kind, st) || !ingest_file_check(&u->batch.read, st) ||
        !complete_labels(u, st))
        return batch_refuse(&u->batch, service_of(u), INGEST_MALFORMED, st);
    if (u->is_auto) {
        if (!upload_describe(u, service_of(u), &response->body, st))
            return batch_refuse(&u->batch, service_of(u), INGEST_MALFORMED, st);
        response->content_type = "application/json";
    }
    if (kind->stacks && quirks_is_span_copy(labels_of(u)))
        return true;
    *http_status = kind->invalid;
    if (!batch_store(&u->batch, labels_of(u), st))
        return false;
    if (u->is_auto)
        upload_end_description(u, &response->body);
    return true;
}

bool upload_route(void *ingester, struct rpc_call *call, const struct route_request *request,
                  struct route_response *response, struct status *st) {
    struct upload u = {.batch = {.ingester = ingester, .tenant = call->tenants[0]},
                       .content_type = rpc_call_header(call, "content-type"),
                       .body = request->body};
    if (!quota_admit(ingester, u.batch.tenant, call, request->body.len, st))
        return false;
    struct ingest_claim claim;
    ingest_claim_begin(&claim, u.batch.tenant, request->body.len);
    int http_status;
    bool ok = serve(&u, request, response, &http_status, st);
    if (!ok && u.batch.too_large)
        response->status = HTTP_TOO_LARGE;
    else if (!ok && st->code == STATUS_INVALID_ARGUMENT)
        response->status = http_status;
    app_name_release(&u.name);
    format_result_release(&u.batch.read);
    ingest_claim_end(&claim);
    if (!ok)
        quota_note_failure(ingester, call, st);
    return ok;
}
