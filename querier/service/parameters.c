#include "querier/service/parameters.h"

#include <inttypes.h>

#include "pkg/codec/utf8.h"
#include "pkg/codec/when.h"
#include "querier/service/query.h"
#include "querier/service/reply.h"

struct parameters parameters_of(const struct context *context,
                                const struct route_request *request) {
    /* Rounded up to a millisecond, so that "now" takes in a profile that was timed just now. */
    int64_t now = (clock_unix() / CLOCK_MILLISECOND + 1) * CLOCK_MILLISECOND;
    return (struct parameters){request, context->arena, now};
}

static char *copy_value(struct parameters from, const char *name, struct str value,
                        struct status *st) {
    if (utf8_is_clean(value))
        return arena_text(from.arena, value, st);
    status_set(st, STATUS_INVALID_ARGUMENT, "%s is not valid UTF-8, or has a NUL", name);
    return NULL;
}

char *parameters_text(struct parameters from, const char *name, struct status *st) {
    return copy_value(from, name, route_parameter(from.request, name), st);
}

char **parameters_texts(struct parameters from, const char *name, size_t *count,
                        struct status *st) {
    const struct rpc_header *all = from.request->parameters;
    char **texts = arena_array(from.arena, from.request->parameter_count, sizeof *texts, st);
    *count = 0;
    for (size_t i = 0; texts && i < from.request->parameter_count; i++)
        if (str_is(all[i].name, name) &&
            !(texts[(*count)++] = copy_value(from, name, all[i].value, st)))
            return NULL;
    return texts;
}

bool parameters_time(struct parameters from, const char *name, int64_t *out, struct status *st) {
    struct str text = route_parameter(from.request, name);
    int64_t time;
    if (!text.len)
        return true;
    if (!when_parse(text, from.now, &time, st))
        return status_wrap(st, "%s", name);
    *out = time / CLOCK_MILLISECOND;
    return true;
}

bool parameters_integer(struct parameters from, const char *name, int64_t least, int64_t most,
                        int64_t *out, struct status *st) {
    struct str text = route_parameter(from.request, name);
    *out = 0;
    return !text.len || (str_to_i64(text, out) && *out >= least && *out <= most) ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s is \"%.*s\": give an integer from %" PRId64 " to %" PRId64, name,
                       STR_ARG(text), least, most);
}

bool parameters_choice(struct parameters from, const char *name, const char *const *choices,
                       int *out, struct status *st) {
    struct str value = route_parameter(from.request, name);
    for (*out = 0; choices[*out]; ++*out)
        if (!value.len || str_is(value, choices[*out]))
            return true;
    struct buf known = {0};
    for (; *choices; choices++)
        buf_printf(&known, "%s%s", known.len ? ", " : "", *choices);
    status_set(st, STATUS_INVALID_ARGUMENT, "%s is \"%.*s\": give one of %s", name, STR_ARG(value),
               buf_terminated(&known));
    buf_release(&known);
    return false;
}

static bool split_query(struct parameters from, struct str text,
                        Querier__V1__SelectMergeStacktracesRequest *out, struct status *st) {
    struct selector selector = {0};
    struct buf rest = {0};
    bool ok = !text.len || selector_parse(&selector, text, st);
    struct str type = selector_take_type(&selector);
    if (ok && !type.len)
        ok = status_fail(st, STATUS_INVALID_ARGUMENT,
                         "the profile type is missing: write, for example, "
                         "process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name=\"api\"}");
    selector_write(&selector, &rest);
    ok = ok && buf_ok(&rest, st) && (out->profile_typeid = arena_text(from.arena, type, st)) &&
         (out->label_selector = arena_text(from.arena, buf_view(&rest), st));
    buf_release(&rest);
    selector_release(&selector);
    return ok;
}

bool parameters_selection(struct parameters from, struct selection_names names,
                          Querier__V1__SelectMergeStacktracesRequest *out, struct status *st) {
    if (!split_query(from, route_parameter(from.request, names.query), out, st))
        return status_wrap(st, "%s", names.query);
    return parameters_time(from, names.from, &out->start, st) &&
           parameters_time(from, names.until, &out->end, st);
}

static Querier__V1__StackView *read_view(struct parameters from, struct status *st) {
    static const char *const switches[] = {"false", "true", NULL};
    static const char *const runtimes[] = {"", "java", "nodejs", "nodejs-package", NULL};
    Querier__V1__StackView *view = proto_new(&querier__v1__stack_view__descriptor, from.arena, st);
    int runtime;
    if (!view || !parameters_choice(from, "packageName", switches, &view->package_name, st) ||
        !parameters_choice(from, "invert", switches, &view->invert, st) ||
        !parameters_choice(from, "runtime", runtimes, &runtime, st) ||
        !(view->focus = parameters_text(from, "focus", st)) ||
        !(view->ignore = parameters_text(from, "ignore", st)) ||
        !(view->hide = parameters_text(from, "hide", st)) ||
        !(view->middle_out = parameters_text(from, "middleOut", st)))
        return NULL;
    view->runtime = (Querier__V1__StackRuntime)runtime;
    return view;
}

static Types__V1__StackTraceSelector *read_call_site(struct parameters from, struct status *st) {
    size_t count;
    char **names = parameters_texts(from, "callSite", &count, st);
    Types__V1__StackTraceSelector *stacks =
        names ? proto_new(&types__v1__stack_trace_selector__descriptor, from.arena, st) : NULL;
    if (!stacks || !REPLY_LIST(from.arena, stacks, call_site, types__v1__location, count, st))
        return NULL;
    for (size_t i = 0; i < count; i++)
        stacks->call_site[i]->name = names[i];
    return stacks;
}

bool parameters_filters(struct parameters from, Querier__V1__SelectMergeStacktracesRequest *out,
                        struct status *st) {
    return (out->view = read_view(from, st)) &&
           (out->stack_trace_selector = read_call_site(from, st)) &&
           (out->profile_id_selector =
                parameters_texts(from, "profileId", &out->n_profile_id_selector, st)) &&
           (out->span_selector = parameters_texts(from, "spanId", &out->n_span_selector, st)) &&
           (out->trace_id_selector =
                parameters_texts(from, "traceId", &out->n_trace_id_selector, st));
}
