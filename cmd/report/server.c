#include "cmd/report/server.h"

#include "pkg/model/selector.h"

void *server_side_call(struct server_side *server, const char *method, const void *request,
                       const ProtobufCMessageDescriptor *response_type, struct status *st) {
    return client_call(server->remote->client, method, request, response_type, &server->arena, st);
}

static char *text_of(struct str s) {
    return s.len ? (char *)s.ptr : (char *)protobuf_c_empty_string;
}

Querier__V1__StackView server_view(const struct view_options *options) {
    Querier__V1__StackView view = QUERIER__V1__STACK_VIEW__INIT;
    view.as_recorded = options->as_recorded;
    view.package_name = options->package_name;
    view.invert = options->invert;
    view.runtime = (Querier__V1__StackRuntime)options->runtime;
    view.focus = text_of(options->focus);
    view.ignore = text_of(options->ignore);
    view.hide = text_of(options->hide);
    view.middle_out = text_of(options->middle_out);
    return view;
}

static void server_free(struct report_side *side) {
    arena_release(&((struct server_side *)side)->arena);
    mem_free(side);
}

bool server_side_set_type(struct server_side *server, const struct profile_type *type,
                          struct status *st) {
    struct str id;
    if (!profile_type_id(type, &server->arena, &id, st))
        return false;
    server->type_id = (char *)id.ptr;
    return profile_type_parse(id, &server->side.type, st);
}

/* Leaves the other matchers in `rest`, which owns *id. That is empty if there is no type. */
static bool split_selector(const char *text, struct selector *rest, struct str *id,
                           struct profile_type *type, struct status *st) {
    if (!selector_parse(rest, str_from(text), st))
        return false;
    *id = selector_take_type(rest);
    return !id->len || profile_type_parse(*id, type, st);
}

static bool set_selector(struct server_side *server, const char *text, struct status *st) {
    struct selector rest = {0};
    struct str id;
    struct profile_type type;
    struct buf written = {0};
    bool ok = split_selector(text, &rest, &id, &type, st);
    if (ok && id.len)
        ok = server_side_set_type(server, &type, st);
    selector_write(&rest, &written);
    if (ok && buf_ok(&written, st))
        server->selector = arena_text(&server->arena, buf_view(&written), st);
    buf_release(&written);
    selector_release(&rest);
    return server->selector != NULL;
}

bool server_side_check(const char *selector, struct server_range range, struct status *st) {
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

struct server_side *server_side_new(const struct remote *remote, const char *selector,
                                    struct server_range range, struct status *st) {
    struct server_side *server = mem_new(struct server_side, st);
    if (!server)
        return NULL;
    *server = (struct server_side){
        .side = {.time = range.from, .duration = range.until - range.from, .free = server_free},
        .remote = remote,
        .start = milliseconds(range.from),
        .end = milliseconds(range.until),
    };
    if (set_selector(server, selector, st))
        return server;
    server_free(&server->side);
    return NULL;
}

const Querier__V1__SeriesResponse *server_side_series(struct server_side *server, const char *label,
                                                      struct status *st) {
    Querier__V1__SeriesRequest request = QUERIER__V1__SERIES_REQUEST__INIT;
    request.matchers = &server->selector;
    request.n_matchers = 1;
    request.label_names = (char **)&label;
    request.n_label_names = label != NULL;
    request.start = server->start;
    request.end = server->end;
    return server_side_call(server, QUERIER_METHOD("Series"), &request,
                            &querier__v1__series_response__descriptor, st);
}

static bool list_types(struct server_side *server, struct types *types, struct status *st) {
    const Querier__V1__SeriesResponse *series = server_side_series(server, LABEL_PROFILE_TYPE, st);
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
                return types_choose(types, str_from(preferred[i]), "--type", st);
    (void)types_choose(types, STR(""), "--type", st);
    status_prefix(st, "the selection has several sample types");
    return NULL;
}

static const struct profile_type *choose(const struct types *types, struct type_wish wish,
                                         struct status *st) {
    if (wish.word.len)
        return types_choose(types, wish.word, "--type", st);
    return wish.like ? types_choose_like(types, wish.like, st) : default_type(types, st);
}

bool server_side_choose_type(struct server_side *server, struct type_wish wish, struct status *st) {
    struct profile_type whole;
    if (profile_type_parse(wish.word, &whole, st))
        return server_side_set_type(server, &whole, st);
    struct types types = {0};
    const struct profile_type *type =
        list_types(server, &types, st) ? choose(&types, wish, st) : NULL;
    bool ok = type && server_side_set_type(server, type, st);
    vec_release(&types);
    return ok;
}
