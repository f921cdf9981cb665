#include "cmd/report/server.h"

#include "pkg/codec/proto.h"
#include "pkg/codec/wire.h"
#include "pkg/format/pprof/pprof.h"
#include "pkg/model/selector.h"
#include "querier/graph/reshape.h"

enum { RESPONSE_PPROF = 5, PPROF_PROFILE = 1 }; /* field numbers */

void *server_source_call(struct server_source *server, const char *method, const void *request,
                         const ProtobufCMessageDescriptor *response_type, struct status *st) {
    return client_call(server->remote->client, method, request, response_type, &server->arena, st);
}

static char *text_of(struct str s) {
    return s.len ? (char *)s.ptr : (char *)protobuf_c_empty_string;
}

Querier__V1__StackView server_view(const struct view_options *options) {
    Querier__V1__StackView view = QUERIER__V1__STACK_VIEW__INIT;
    view.package_name = options->package_name;
    view.invert = options->invert;
    view.runtime = (Querier__V1__StackRuntime)options->runtime;
    view.focus = text_of(options->focus);
    view.ignore = text_of(options->ignore);
    view.hide = text_of(options->hide);
    view.middle_out = text_of(options->middle_out);
    return view;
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

/* A view goes only to fornax. The pprof is read where it lies, and not decoded as a message. */
static struct profile *fetch(struct server_source *server, const struct view_options *options,
                             struct status *st) {
    Querier__V1__SelectMergeProfileRequest plain = QUERIER__V1__SELECT_MERGE_PROFILE_REQUEST__INIT;
    Querier__V1__SelectMergeStacktracesRequest viewed =
        QUERIER__V1__SELECT_MERGE_STACKTRACES_REQUEST__INIT;
    Querier__V1__StackView view = server_view(options ? options : &(struct view_options){0});
    SERVER_SELECT(&plain, server);
    SERVER_SELECT(&viewed, server);
    viewed.format = QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_PPROF;
    viewed.view = &view;

    struct buf request = {0}, response = {0};
    const char *method =
        options ? QUERIER_METHOD("SelectMergeStacktraces") : QUERIER_METHOD("SelectMergeProfile");
    struct profile *profile = profile_new(st);
    bool ok = profile && proto_encode(options ? (void *)&viewed : (void *)&plain, &request, st) &&
              client_call_raw(server->remote->client, method, buf_view(&request), &response, st);
    struct str bytes = buf_view(&response);
    if (options)
        bytes = wire_find(wire_find(bytes, RESPONSE_PPROF), PPROF_PROFILE);
    ok = ok && read_merged(bytes, profile, st);
    buf_release(&request);
    buf_release(&response);
    if (!ok) {
        profile_free(profile);
        return NULL;
    }
    server->source.period = profile->period;
    return profile;
}

static struct profile *server_profile(struct source *source, struct status *st) {
    return fetch((struct server_source *)source, NULL, st);
}

static struct tree *server_tree(struct source *source, const struct view *view,
                                const struct view_options *options, enum tree_detail detail,
                                struct status *st) {
    struct server_source *server = (struct server_source *)source;
    /* fornax knows which frames are kernel or JIT code, which pprof cannot carry. */
    bool there = view && server->remote->is_fornax && view_has_stack_steps(options);
    bool here = view && !there;
    struct profile *profile = fetch(server, there ? options : NULL, st);
    if (!profile)
        return NULL;
    struct tree *tree =
        reshape_to_tree(profile, here ? view_detail(view, detail) : detail, NULL, st);
    profile_free(profile);
    if (!tree || !here || view_apply(view, &tree, detail, NULL, st))
        return tree;
    tree_free(tree);
    return NULL;
}

static void server_free(struct source *source) {
    arena_release(&((struct server_source *)source)->arena);
    mem_free(source);
}

bool server_source_set_type(struct server_source *server, const struct profile_type *type,
                            struct status *st) {
    struct str id;
    if (!profile_type_id(type, &server->arena, &id, st))
        return false;
    server->type_id = (char *)id.ptr;
    return profile_type_parse(id, &server->source.type, st);
}

/* Leaves the other matchers in `rest`, which owns *id. That is empty if there is no type. */
static bool split_selector(const char *text, struct selector *rest, struct str *id,
                           struct profile_type *type, struct status *st) {
    if (!selector_parse(rest, str_from(text), st))
        return false;
    *id = selector_take_type(rest);
    return !id->len || profile_type_parse(*id, type, st);
}

static bool set_selector(struct server_source *server, const char *text, struct status *st) {
    struct selector rest = {0};
    struct str id;
    struct profile_type type;
    struct buf written = {0};
    bool ok = split_selector(text, &rest, &id, &type, st) &&
              (!id.len || server_source_set_type(server, &type, st));
    selector_write(&rest, &written);
    ok = ok && buf_ok(&written, st) &&
         (server->selector = arena_text(&server->arena, buf_view(&written), st));
    buf_release(&written);
    selector_release(&rest);
    return ok;
}

bool server_source_check(const char *selector, struct server_range range, struct status *st) {
    if (range.from > range.until)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "the range ends before it starts");
    struct selector rest = {0};
    struct str id;
    struct profile_type type;
    bool ok = split_selector(selector, &rest, &id, &type, st);
    selector_release(&rest);
    return ok;
}

/* The API takes a time of 0 for a missing one. */
static int64_t milliseconds(int64_t time) {
    return time < CLOCK_MILLISECOND ? 1 : time / CLOCK_MILLISECOND;
}

struct server_source *server_source_new(const struct remote *remote, const char *selector,
                                        struct server_range range, struct status *st) {
    struct server_source *server = mem_new(struct server_source, st);
    if (!server)
        return NULL;
    *server = (struct server_source){
        .source = {.time = range.from,
                   .duration = range.until - range.from,
                   .tree = server_tree,
                   .profile = server_profile,
                   .free = server_free},
        .remote = remote,
        .start = milliseconds(range.from),
        .end = milliseconds(range.until),
    };
    if (set_selector(server, selector, st))
        return server;
    server_free(&server->source);
    return NULL;
}

const Querier__V1__SeriesResponse *server_source_series(struct server_source *server,
                                                        const char *label, struct status *st) {
    Querier__V1__SeriesRequest request = QUERIER__V1__SERIES_REQUEST__INIT;
    request.matchers = &server->selector;
    request.n_matchers = 1;
    request.label_names = (char **)&label;
    request.n_label_names = label != NULL;
    request.start = server->start;
    request.end = server->end;
    return server_source_call(server, QUERIER_METHOD("Series"), &request,
                              &querier__v1__series_response__descriptor, st);
}

static bool list_types(struct server_source *server, struct types *types, struct status *st) {
    const Querier__V1__SeriesResponse *series =
        server_source_series(server, LABEL_PROFILE_TYPE, st);
    if (!series)
        return false;
    for (size_t i = 0; i < series->n_labels_set; i++) {
        const Types__V1__Labels *set = series->labels_set[i];
        struct profile_type type;
        if (set->n_labels && profile_type_parse(str_from(set->labels[0]->value), &type, st) &&
            !types_add(types, type, st))
            return false;
    }
    return types->len || status_fail(st, STATUS_NOT_FOUND,
                                     "no profile matches %.200s in the range; widen it with "
                                     "--from, or see what there is with: query '{}' --list",
                                     server->selector);
}

/* The first word that names any type decides, so that two kinds of CPU time are an error, and not a
 * reason to show wall time. */
static const struct profile_type *default_type(const struct types *types, struct status *st) {
    static const char *const preferred[] = {"process_cpu:cpu", "cpu", "wall", "samples"};
    if (types->len == 1)
        return types->at;
    for (size_t i = 0; i < COUNT_OF(preferred); i++)
        for (size_t j = 0; j < types->len; j++)
            if (type_is_named_by(&types->at[j], str_from(preferred[i])))
                return types_choose(types, str_from(preferred[i]), st);
    (void)types_choose(types, STR(""), st);
    status_prefix(st, "the selection has several sample types");
    return NULL;
}

static const struct profile_type *choose(const struct types *types, struct type_wish wish,
                                         struct status *st) {
    if (wish.word.len)
        return types_choose(types, wish.word, st);
    return wish.like ? types_choose_like(types, wish.like, st) : default_type(types, st);
}

bool server_source_choose_type(struct server_source *server, struct type_wish wish,
                               struct status *st) {
    struct profile_type whole;
    if (profile_type_parse(wish.word, &whole, st))
        return server_source_set_type(server, &whole, st);
    struct types types = {0};
    const struct profile_type *type =
        list_types(server, &types, st) ? choose(&types, wish, st) : NULL;
    bool ok = type && server_source_set_type(server, type, st);
    vec_release(&types);
    return ok;
}
