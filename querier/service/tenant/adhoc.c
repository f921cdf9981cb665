#include "querier/service/tenant/adhoc.h"

#include "api/adhocprofiles/v1/adhocprofiles.pb-c.h"
#include "pkg/codec/base64.h"
#include "pkg/codec/utf8.h"
#include "pkg/sys/memory_queue.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"
#include "querier/service/tenant/adhoc_graph.h"

#define MESSAGE(name) Adhocprofiles__V1__AdHocProfiles##name

static bool reply_details(struct arena *arena, const struct adhoc *upload,
                          Adhocprofiles__V1__UploadDetails **out, struct status *st) {
    Adhocprofiles__V1__UploadDetails *details = *out =
        proto_new(&adhocprofiles__v1__upload_details__descriptor, arena, st);
    char **ids = details ? arena_array(arena, upload->type_count, sizeof *ids, st) : NULL;
    if (!ids)
        return false;
    for (size_t i = 0; i < upload->type_count; i++)
        if (!(ids[i] = arena_text(arena, upload->types[i], st)))
            return false;
    details->size = (int64_t)upload->size;
    details->expires_at = upload->expires / CLOCK_MILLISECOND;
    details->start = adhoc_milliseconds(upload).min;
    details->end = adhoc_milliseconds(upload).max;
    details->profile_type_ids = ids;
    details->n_profile_type_ids = upload->type_count;
    return (details->format = arena_text(arena, upload->format, st)) != NULL;
}

static bool reply_notes(struct arena *arena, struct str notes, MESSAGE(GetResponse) * out,
                        struct status *st) {
    size_t count = str_count(notes, '\n');
    out->n_notes = 0;
    out->notes = arena_array(arena, count, sizeof *out->notes, st);
    struct buf clean = {0};
    utf8_clean(&clean, notes);
    bool ok = out->notes && buf_ok(&clean, st);
    for (struct str rest = buf_view(&clean), line; ok && str_cut(rest, '\n', &line, &rest);)
        ok = (out->notes[out->n_notes++] = arena_text(arena, line, st)) != NULL;
    buf_release(&clean);
    return ok;
}

static bool reply_upload(const struct adhoc_host *host, struct rpc_call *call,
                         const struct adhoc_question *question, MESSAGE(GetResponse) * out,
                         struct status *st) {
    const struct adhoc *upload = &question->current->upload;
    struct adhoc_graph graph;
    if (!adhoc_graph_make(host->querier, call, question, &graph, st))
        return false;
    out->uploaded_at = upload->uploaded / CLOCK_MILLISECOND;
    out->profile_type = graph.type;
    out->profile_types = graph.types;
    out->n_profile_types = graph.type_count;
    out->flamebearer_profile = graph.flamebearer;
    return (out->id = arena_text(call->arena, upload->id, st)) &&
           (out->name = arena_text(call->arena, upload->name, st)) &&
           reply_details(call->arena, upload, &out->details, st) &&
           reply_notes(call->arena, buf_view(&question->current->notes), out, st);
}

/* A file is read and drawn as a query is, and only then stored. */
struct trial {
    const struct adhoc_host *host;
    struct rpc_call *call;
    struct adhoc upload;
    struct buf bytes;
    struct adhoc_question question;
    MESSAGE(GetResponse) * response;
};

static bool try_file(void *arg, struct status *st) {
    struct trial *t = arg;
    struct adhoc_shelf *shelf = t->host->shelf;
    t->question.current =
        adhoc_shelf_open_new(shelf, t->call->tenants[0], &t->upload, buf_view(&t->bytes), st);
    if (t->question.current && reply_upload(t->host, t->call, &t->question, t->response, st))
        return true;
    adhoc_shelf_give_back(shelf, t->question.current);
    t->question.current = NULL;
    return false;
}

/* The `base64` command breaks its lines. */
static struct str join_lines(char *text) {
    size_t len = strcspn(text, "\r\n");
    for (const char *rest = text + len; *rest; rest++)
        if (*rest != '\r' && *rest != '\n')
            text[len++] = *rest;
    return str_bytes(text, len);
}

static bool upload(void *host, struct rpc_call *call, const void *message, void *response,
                   struct status *st) {
    const MESSAGE(UploadRequest) *request = message;
    struct trial t = {host, call, .question.max_nodes = REQUEST_OPTIONAL(request, max_nodes),
                      .response = response};
    bool ok =
        base64_decode(join_lines(request->profile), &t.bytes, st) || status_wrap(st, "profile");
    ok = ok && adhoc_begin(&t.upload, str_from(request->name), buf_view(&t.bytes), t.host->lifetime,
                           call->arena, st);
    ok = ok && memory_queue_run(call->cancel, try_file, &t, st);
    ok = ok && adhoc_add(t.host->bucket, call->tenants[0], &t.question.current->upload,
                         buf_view(&t.bytes), call->arena, st);
    adhoc_shelf_give_back(t.host->shelf, t.question.current);
    buf_release(&t.bytes);
    return ok;
}

static const struct adhoc_content *open_upload(const struct adhoc_host *host,
                                               const struct rpc_call *call, const char *field,
                                               const char *id, struct status *st) {
    if (!*id) {
        status_set(st, STATUS_INVALID_ARGUMENT, "%s is missing", field);
        return NULL;
    }
    const struct cancel *outer = cancel_set_current(call->cancel);
    const struct adhoc_content *content =
        adhoc_shelf_open(host->shelf, call->tenants, call->tenant_count, str_from(id), st);
    cancel_set_current(outer);
    return content;
}

static bool get(void *self, struct rpc_call *call, const void *message, void *response,
                struct status *st) {
    const struct adhoc_host *host = self;
    const MESSAGE(GetRequest) *request = message;
    struct adhoc_question question = {open_upload(host, call, "id", request->id, st),
                                      .type = REQUEST_OPTIONAL(request, profile_type),
                                      .max_nodes = REQUEST_OPTIONAL(request, max_nodes)};
    bool ok = question.current && reply_upload(host, call, &question, response, st);
    adhoc_shelf_give_back(host->shelf, question.current);
    return ok;
}

static bool diff(void *self, struct rpc_call *call, const void *message, void *response,
                 struct status *st) {
    const struct adhoc_host *host = self;
    const MESSAGE(DiffRequest) *request = message;
    MESSAGE(DiffResponse) *out = response;
    struct adhoc_question q = {.type = REQUEST_OPTIONAL(request, profile_type),
                               .max_nodes = REQUEST_OPTIONAL(request, max_nodes)};
    struct adhoc_graph graph = {0};
    bool ok = (q.baseline = open_upload(host, call, "left_id", request->left_id, st)) &&
              (q.current = open_upload(host, call, "right_id", request->right_id, st)) &&
              adhoc_graph_make(host->querier, call, &q, &graph, st);
    out->profile_types = graph.types;
    out->n_profile_types = graph.type_count;
    out->flamebearer_profile = graph.flamebearer;
    adhoc_shelf_give_back(host->shelf, q.baseline);
    adhoc_shelf_give_back(host->shelf, q.current);
    return ok;
}

static bool list(void *self, struct rpc_call *call, const void *request, void *response,
                 struct status *st) {
    (void)request;
    const struct adhoc_host *host = self;
    MESSAGE(ListResponse) *out = response;
    struct adhoc_list uploads;
    if (!rpc_call_check_one_tenant(call, st) ||
        !adhoc_list(host->bucket, call->tenants[0], call->arena, &uploads, st) ||
        !REPLY_LIST(call->arena, out, profiles, adhocprofiles__v1__ad_hoc_profiles_profile_metadata,
                    uploads.len, st))
        return false;
    for (size_t i = 0; i < uploads.len; i++) {
        MESSAGE(ProfileMetadata) *one = out->profiles[i];
        one->id = (char *)uploads.at[i].id.ptr;
        one->name = (char *)uploads.at[i].name.ptr;
        one->uploaded_at = uploads.at[i].uploaded / CLOCK_MILLISECOND;
        if (!reply_details(call->arena, &uploads.at[i], &one->details, st))
            return false;
    }
    return true;
}

static bool delete_upload(void *self, struct rpc_call *call, const void *message, void *response,
                          struct status *st) {
    (void)response;
    const struct adhoc_host *host = self;
    const MESSAGE(DeleteRequest) *request = message;
    return adhoc_delete(host->bucket, call->tenants[0], str_from(request->id), call->arena, st);
}

bool adhoc_register(struct router *router, struct adhoc_host *host, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "Upload", .access = RPC_EDIT, .run = upload},
        {.name = "Get", .access = RPC_READ, .run = get},
        {.name = "List", .access = RPC_READ, .run = list},
        {.name = "Diff", .access = RPC_READ, .run = diff},
        {.name = "Delete", .access = RPC_EDIT, .run = delete_upload},
    };
    static const struct rpc_service service = {
        "adhocprofiles.v1.AdHocProfileService",
        &adhocprofiles__v1__ad_hoc_profile_service__descriptor, methods, COUNT_OF(methods)};
    return router_add_service(router, &service, host, st);
}
