#include "ingest/debuginfo.h"

#include "api/debuginfo/v1alpha1/debuginfo.pb-c.h"
#include "pkg/codec/proto.h"
#include "pkg/sys/log.h"
#include "pkg/sys/pool.h"
#include "symdb/native/upload/change.h"

static bool read_id(struct str text, struct build_id *out, struct status *st) {
    *out = build_id_parse(text);
    return out->len || status_fail(st, STATUS_INVALID_ARGUMENT,
                                   "\"%.*s\" is no GNU build ID: that is 1 to %d bytes in hex",
                                   STR_ARG(text), BUILD_ID_MAX);
}

static bool takes_uploads(const struct debuginfo_host *host) {
    return host->bucket && host->writes;
}

static bool check_writes(const struct debuginfo_host *host, struct status *st) {
    return takes_uploads(host) ||
           status_fail(st, STATUS_FAILED_PRECONDITION,
                       "only a server that takes pushes into --data or --bucket keeps uploads");
}

/* One who is let in by --anonymous-push may add a file, but not take the place of another. */
static bool may_replace(const struct rpc_call *call) {
    return !auth_is_anonymous(&call->grant);
}

/* At most UPLOAD_MAX_TEXT bytes of the text, cut between two characters. */
static struct str shortened(const char *text) {
    struct str s = str_from(text);
    size_t len = s.len < UPLOAD_MAX_TEXT ? s.len : UPLOAD_MAX_TEXT;
    while (len && len < s.len && (s.ptr[len] & 0xc0) == 0x80)
        len--;
    return str_slice(s, 0, len);
}

static bool read_offer(const Debuginfo__V1alpha1__FileMetadata *file, struct upload *out,
                       struct status *st) {
    *out = (struct upload){.name = shortened(file->name),
                           .go_id = shortened(file->go_build_id),
                           .otel_id = shortened(file->otel_file_id),
                           .type = (uint32_t)file->type};
    if (out->type < 1 || out->type > 2)
        return status_fail(
            st, STATUS_INVALID_ARGUMENT,
            "the file's type must be TYPE_EXECUTABLE_FULL or TYPE_EXECUTABLE_NO_TEXT");
    return read_id(str_from(file->gnu_build_id), &out->id, st);
}

/* Every machine of a fleet offers every file, so most offers are settled by the list at hand. */
static bool judge(const struct debuginfo_host *host, const struct rpc_call *call,
                  const Debuginfo__V1alpha1__FileMetadata *file, enum upload_verdict *verdict,
                  struct status *st) {
    struct str tenant = call->tenants[0];
    bool has_lines = file->has_lines && may_replace(call);
    struct upload offer, listed;
    if (!read_offer(file, &offer, st) ||
        !upload_lists_find(host->lists, tenant, &offer.id, true, &listed, st))
        return false;
    *verdict = upload_judge(listed.id.len ? &listed : NULL, has_lines);
    return *verdict != UPLOAD_WANTED ||
           upload_begin(host->bucket, tenant, &offer, has_lines, verdict, st);
}

static bool should_initiate(void *self, struct rpc_call *call, const void *request, void *response,
                            struct status *st) {
    static const char *const reasons[] = {[UPLOAD_WANTED] = "This file is wanted.",
                                          [UPLOAD_UNDER_WAY] = DEBUGINFO_UNDER_WAY,
                                          [UPLOAD_PRESENT] = "This build ID has been uploaded."};
    const Debuginfo__V1alpha1__FileMetadata *file =
        ((const Debuginfo__V1alpha1__ShouldInitiateUploadRequest *)request)->file;
    Debuginfo__V1alpha1__ShouldInitiateUploadResponse *out = response;
    enum upload_verdict verdict;
    if (!file)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the request has no file");
    if (!takes_uploads(self) || !*file->gnu_build_id) {
        out->reason = takes_uploads(self) ? "The file has no GNU build ID." : DEBUGINFO_DISABLED;
        return true;
    }
    if (!judge(self, call, file, &verdict, st))
        return false;
    out->should_initiate_upload = verdict == UPLOAD_WANTED;
    out->reason = (char *)reasons[verdict];
    return true;
}

static bool index_upload(const struct rpc_call *call, const struct route_request *request,
                         const struct build_id *id, struct indexed *out, struct status *st) {
    if (!request->file_size)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is empty");
    pool_wait_begin();
    bool ok = indexer_run(request->file, -1, call->cancel, out, st);
    pool_wait_end();
    if (!ok && st->code == STATUS_RESOURCE_EXHAUSTED)
        st->code = STATUS_UNAVAILABLE;
    const struct build_id *own = &out->footer.id;
    if (ok && (!own->len || build_id_compare(own, id) != 0))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "its own build ID is %s",
                           own->len ? build_id_format(own).text : "missing");
    return ok;
}

/* A failure abandons the upload, so that the file can be offered again at once. */
static bool take_file(const struct debuginfo_host *host, const struct rpc_call *call,
                      const struct route_request *request, const struct build_id *id,
                      struct buf *reply, struct status *st) {
    struct str tenant = call->tenants[0];
    struct build_id_text text = build_id_format(id);
    struct indexed indexed = {0};
    bool ok = (index_upload(call, request, id, &indexed, st) ||
               status_wrap(st, "the file for %s", text.text)) &&
              upload_store(host->bucket, tenant, &indexed, request->file_size, st);
    if (!ok)
        (void)upload_abandon(host->bucket, tenant, id, &(struct status){0});
    if (ok && indexed.footer.lacking.len)
        buf_text(reply, "some inlined calls are left out, as dwz has moved their names to a "
                        "supplementary file; --symbols and debuginfod can use that\n");
    log_info(ok ? "symbols uploaded" : "symbols refused", LOG_STR("tenant", tenant),
             LOG_TEXT("build_id", text.text), LOG_NUMBER("bytes", request->file_size),
             ok ? LOG_NUMBER("stored_bytes", indexed.table.len) : LOG_TEXT("error", st->message));
    indexed_release(&indexed);
    return ok;
}

static bool route_upload(void *self, struct rpc_call *call, const struct route_request *request,
                         struct route_response *response, struct status *st) {
    const struct debuginfo_host *host = self;
    struct build_id id;
    struct upload listed;
    if (!read_id(str_slice(request->path, STR(DEBUGINFO_UPLOAD_PATH).len, SIZE_MAX), &id, st))
        return false;
    response->content_type = "text/plain; charset=utf-8";
    bool ok = check_writes(host, st) &&
              upload_lists_find(host->lists, call->tenants[0], &id, true, &listed, st) &&
              upload_check_awaited(&listed, st) &&
              (!listed.live.size || may_replace(call) ||
               status_fail(st, STATUS_UNAUTHENTICATED, "replacing an upload needs credentials")) &&
              take_file(host, call, request, &id, &response->body, st);
    if (!ok && st->code == STATUS_FAILED_PRECONDITION)
        response->status = 412;
    return ok;
}

static bool finish(void *self, struct rpc_call *call, const void *request, void *response,
                   struct status *st) {
    (void)response;
    const struct debuginfo_host *host = self;
    const Debuginfo__V1alpha1__UploadFinishedRequest *in = request;
    struct build_id id;
    return check_writes(host, st) && read_id(str_from(in->gnu_build_id), &id, st) &&
           upload_finish(host->bucket, call->tenants[0], &id, st);
}

static bool delete_upload(void *self, struct rpc_call *call, const void *request, void *response,
                          struct status *st) {
    (void)response;
    const struct debuginfo_host *host = self;
    const Debuginfo__V1alpha1__DeleteDebuginfoRequest *in = request;
    struct build_id id;
    if (!check_writes(host, st) || !read_id(str_from(in->gnu_build_id), &id, st) ||
        !upload_delete(host->bucket, call->tenants[0], &id, st))
        return false;
    log_info("symbols deleted", LOG_STR("tenant", call->tenants[0]),
             LOG_TEXT("build_id", build_id_format(&id).text), LOG_TEXT("client", call->client));
    return true;
}

static bool describe_time(int64_t time, struct arena *arena, Google__Protobuf__Timestamp **out,
                          struct status *st) {
    if (!time)
        return true;
    if (!(*out = proto_new(&google__protobuf__timestamp__descriptor, arena, st)))
        return false;
    (*out)->seconds = time / CLOCK_SECOND;
    (*out)->nanos = (int32_t)(time % CLOCK_SECOND);
    return true;
}

static Debuginfo__V1alpha1__FileMetadata *describe_file(const struct upload *upload,
                                                        struct arena *arena, struct status *st) {
    Debuginfo__V1alpha1__FileMetadata *file =
        proto_new(&debuginfo__v1alpha1__file_metadata__descriptor, arena, st);
    if (!file)
        return NULL;
    struct build_id_text id = build_id_format(&upload->id);
    file->type = (Debuginfo__V1alpha1__FileMetadata__Type)upload->type;
    file->has_lines = table_has_lines(upload->live.origins);
    bool ok = (file->gnu_build_id = arena_text(arena, str_from(id.text), st)) &&
              (file->go_build_id = arena_text(arena, upload->go_id, st)) &&
              (file->otel_file_id = arena_text(arena, upload->otel_id, st)) &&
              (file->name = arena_text(arena, upload->name, st));
    return ok ? file : NULL;
}

static bool describe(const struct upload *upload, struct arena *arena,
                     Debuginfo__V1alpha1__ObjectMetadata **out, struct status *st) {
    Debuginfo__V1alpha1__ObjectMetadata *object = *out =
        proto_new(&debuginfo__v1alpha1__object_metadata__descriptor, arena, st);
    if (!object)
        return false;
    if (upload->live.size)
        object->state = DEBUGINFO__V1ALPHA1__OBJECT_METADATA__STATE__STATE_UPLOADED;
    object->size_bytes = (int64_t)(upload->live.file_size & INT64_MAX);
    object->stored_bytes = (int64_t)(upload->live.size & INT64_MAX);
    return (object->file = describe_file(upload, arena, st)) &&
           describe_time(upload->started, arena, &object->started_at, st) &&
           describe_time(upload->finished, arena, &object->finished_at, st);
}

static bool list_uploads(void *self, struct rpc_call *call, const void *request, void *response,
                         struct status *st) {
    (void)request;
    const struct debuginfo_host *host = self;
    Debuginfo__V1alpha1__ListDebuginfoResponse *out = response;
    if (call->tenant_count != 1)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "uploads are listed for one tenant");
    struct upload_list list = {0};
    bool changed;
    bool ok = !host->bucket || upload_list_get(host->bucket, call->tenants[0], &list, &changed, st);
    ok = ok && (out->object = arena_array(call->arena, list.len, sizeof(void *), st));
    for (out->n_object = 0; ok && out->n_object < list.len; out->n_object++)
        ok = describe(&list.at[out->n_object], call->arena, &out->object[out->n_object], st);
    upload_list_release(&list);
    return ok;
}

bool debuginfo_register(struct router *router, struct debuginfo_host *host, struct status *st) {
    static const struct rpc_method methods[] = {
        {.name = "ShouldInitiateUpload", .access = RPC_WRITE, .run = should_initiate},
        {.name = "UploadFinished", .access = RPC_WRITE, .run = finish},
        {.name = "ListDebuginfo", .access = RPC_READ, .run = list_uploads},
        {.name = "DeleteDebuginfo", .access = RPC_EDIT, .run = delete_upload},
    };
    static const struct rpc_service service = {DEBUGINFO_SERVICE,
                                               &debuginfo__v1alpha1__debuginfo_service__descriptor,
                                               methods, COUNT_OF(methods)};
    static const struct route route = {"POST", DEBUGINFO_UPLOAD_PATH "*", RPC_WRITE, route_upload};
    if (!router_add_service(router, &service, host, st) ||
        !router_add_routes(router, &route, 1, host, st))
        return false;
    if (takes_uploads(host))
        router_set_spool(router, route.path, host->max_size, "--max-symbols-size");
    return true;
}
