#include "cmd/report/server_source.h"

#include "api/fields.h"
#include "pkg/codec/proto.h"
#include "pkg/codec/wire.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/model/tree.h"

/* The server has made the selection, so the slice is one series with no labels. */
struct fetched {
    struct snapshot snapshot;
    struct slice slice;
    struct symdb *db;
    int64_t *sums;
    int64_t time;
};

static const struct fetched *fetched_of(const struct slice *slice) {
    return (const struct fetched *)((const char *)slice - offsetof(struct fetched, slice));
}

static bool series(const struct slice *slice, const struct scan *scan,
                   const struct series_visitor *visitor, struct status *st) {
    (void)slice, (void)scan;
    return visitor->visit(visitor->arg, (struct labels){0}, st);
}

static bool points(const struct slice *slice, const struct scan *scan, const bool *counted_stacks,
                   const struct point_visitor *visitor, struct status *st) {
    (void)scan;
    const struct fetched *fetched = fetched_of(slice);
    struct point point = {.time = fetched->time};
    for (uint32_t i = 0; i < slice->stack_count; i++)
        if (!counted_stacks || counted_stacks[i])
            point.value += fetched->sums[i];
    if (!point.value || visitor->by_span)
        return true;
    return visitor->visit(visitor->arg, (struct labels){0}, &point, 1, st);
}

static bool sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                struct status *st) {
    (void)scan;
    out->values = mem_array_raw(slice->stack_count, sizeof *out->values, st);
    if (!out->values)
        return false;
    memcpy(out->values, fetched_of(slice)->sums, slice->stack_count * sizeof *out->values);
    return true;
}

static bool symbols(const struct slice *slice, struct symdb_ref *out, struct status *st) {
    (void)st;
    *out = (struct symdb_ref){.db = fetched_of(slice)->db};
    return true;
}

/* A merged profile as the querier's own are. An empty answer is a profile with no samples. */
static bool read_merged(struct str bytes, struct profile *profile, struct status *st) {
    if (bytes.len && !pprof_read(bytes, 0, profile, st))
        return status_wrap(st, "the server's answer");
    bool sound = profile->types.len <= 1 && !profile->dropped_samples;
    for (size_t i = 0; i < profile->values.len; i++)
        sound = sound && profile->values.at[i] >= 0;
    if (!sound)
        return status_fail(st, STATUS_DATA_LOSS,
                           "the server's answer has several sample types, a negative value or a "
                           "missing location");
    return profile->types.len || profile_add_type(profile, STR(""), STR(""), st);
}

/* The pprof is read where it lies in the response, and not decoded as a message. */
static bool fetch(const struct server_source *s, struct profile *profile, struct status *st) {
    Querier__V1__SelectMergeProfileRequest plain = QUERIER__V1__SELECT_MERGE_PROFILE_REQUEST__INIT;
    Querier__V1__SelectMergeStacktracesRequest viewed =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_REQUEST__INIT;
    Querier__V1__StackView view = server_view(s->view ? s->view : &(struct view_options){0});
    SERVER_SELECT(&plain, s->server);
    SERVER_SELECT(&viewed, s->server);
    viewed.format = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_PPROF;
    viewed.view = &view;
    const void *message = s->view ? (const void *)&viewed : (const void *)&plain;
    const char *method =
        s->view ? QUERIER_METHOD("SelectMergeStacktraces") : QUERIER_METHOD("SelectMergeProfile");

    struct buf request = {0}, response = {0};
    bool ok = proto_encode(message, &request, st) &&
              client_call_raw(s->server->remote->client, method, buf_view(&request), &response, st);
    struct str bytes = buf_view(&response);
    if (s->view)
        bytes = wire_find(wire_find(bytes, RESPONSE_PPROF), PPROF_PROFILE);
    if (ok)
        ok = read_merged(bytes, profile, st);
    buf_release(&request);
    buf_release(&response);
    return ok;
}

static bool add_up(struct fetched *fetched, const struct profile *profile, const uint32_t *stacks,
                   struct status *st) {
    fetched->slice.stack_count = (uint32_t)fetched->db->nodes.len;
    fetched->sums = mem_array(fetched->slice.stack_count, sizeof *fetched->sums, st);
    if (!fetched->sums)
        return false;
    int64_t total = 0;
    for (size_t i = 0; i < profile->values.len; i++) {
        if (!tree_add_value(&total, profile->values.at[i], st))
            return false;
        fetched->sums[stacks[i]] += profile->values.at[i];
    }
    return true;
}

static bool import(struct fetched *fetched, const struct profile *profile, struct status *st) {
    fetched->db = symdb_new(st);
    if (!fetched->db)
        return false;
    uint32_t *stacks = mem_array(profile->samples.len, sizeof *stacks, st);
    if (!stacks)
        return false;
    for (size_t i = 0; i < profile->values.len; i++)
        stacks[i] = profile->values.at[i] > 0;
    bool ok = symdb_import_samples(fetched->db, profile, stacks, st) &&
              add_up(fetched, profile, stacks, st);
    mem_free(stacks);
    return ok;
}

static void release(struct snapshot *snapshot) {
    struct fetched *fetched = (struct fetched *)snapshot;
    symdb_free(fetched->db);
    mem_free(fetched->sums);
    mem_free(fetched);
}

static struct snapshot *take(struct source *source, bool latest, struct status *st) {
    static const struct slice_ops ops = {
        .series = series, .points = points, .sum = sum, .symbols = symbols};
    (void)latest;
    const struct server_source *s = (const struct server_source *)source;
    struct fetched *fetched = mem_new(struct fetched, st);
    if (!fetched)
        return NULL;
    *fetched = (struct fetched){
        .snapshot.source = source, .slice.ops = &ops, .time = s->server->side.time};
    struct profile *profile = profile_new(st);
    bool ok = profile && fetch(s, profile, st) && import(fetched, profile, st);
    if (ok)
        s->server->side.period = profile->period;
    else
        release(&fetched->snapshot);
    profile_free(profile);
    return ok ? &fetched->snapshot : NULL;
}

static bool list(const struct snapshot *snapshot, const struct selection *selection,
                 struct slices *out, struct status *st) {
    (void)selection;
    return vec_push(out, &((const struct fetched *)snapshot)->slice, st);
}

void server_source_init(struct server_source *source, struct server_side *server,
                        const struct view_options *view) {
    static const struct source_ops ops = {.snapshot = take, .release = release, .slices = list};
    *source = (struct server_source){{&ops}, server, view};
}
