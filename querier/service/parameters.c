#include "querier/service/parameters.h"

#include <inttypes.h>

#include "pkg/codec/utf8.h"
#include "pkg/codec/when.h"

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

bool parameters_texts(struct parameters from, const char *name, struct texts *out,
                      struct status *st) {
    const struct rpc_header *all = from.request->parameters;
    char **texts = arena_array(from.arena, from.request->parameter_count, sizeof *texts, st);
    if (!texts)
        return false;
    *out = (struct texts){texts, 0};
    for (size_t i = 0; i < from.request->parameter_count; i++) {
        if (!str_is(all[i].name, name))
            continue;
        texts[out->len] = copy_value(from, name, all[i].value, st);
        if (!texts[out->len++])
            return false;
    }
    return true;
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

bool parameters_switch(struct parameters from, const char *name, bool *out, struct status *st) {
    static const char *const values[] = {"false", "true", NULL};
    int value;
    if (!parameters_choice(from, name, values, &value, st))
        return false;
    *out = value;
    return true;
}

static bool split_type(struct selector *selector, struct arena *arena, struct side_fields *out,
                       struct status *st) {
    struct str type = selector_take_type(selector);
    if (!type.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "the profile type is missing: write, for example, "
                           "process_cpu:cpu:nanoseconds:cpu:nanoseconds{service_name=\"api\"}");
    struct buf rest = {0};
    selector_write(selector, &rest);
    out->type = arena_text(arena, type, st);
    out->selector = buf_ok(&rest, st) ? arena_text(arena, buf_view(&rest), st) : NULL;
    buf_release(&rest);
    return out->type && out->selector;
}

static bool split_query(struct parameters from, struct str text, struct side_fields *out,
                        struct status *st) {
    struct selector selector = {0};
    bool ok = !text.len || selector_parse(&selector, text, st);
    if (ok)
        ok = split_type(&selector, from.arena, out, st);
    selector_release(&selector);
    return ok;
}

bool parameters_selection(struct parameters from, struct selection_names names,
                          struct side_fields *out, struct status *st) {
    if (!split_query(from, route_parameter(from.request, names.query), out, st))
        return status_wrap(st, "%s", names.query);
    return parameters_switch(from, "sumSnapshots", &out->sum_snapshots, st) &&
           parameters_time(from, names.from, &out->start, st) &&
           parameters_time(from, names.until, &out->end, st);
}

static bool read_str(struct parameters from, const char *name, struct str *out, struct status *st) {
    const char *text = parameters_text(from, name, st);
    *out = str_from(text);
    return text != NULL;
}

static bool read_view(struct parameters from, struct view_options *out, struct status *st) {
    static const char *const runtimes[] = {"", "java", "nodejs", "nodejs-package", "go", NULL};
    int runtime;
    if (!parameters_switch(from, "asRecorded", &out->as_recorded, st) ||
        !parameters_switch(from, "packageName", &out->package_name, st) ||
        !parameters_switch(from, "invert", &out->invert, st) ||
        !parameters_choice(from, "runtime", runtimes, &runtime, st))
        return false;
    out->runtime = (enum view_runtime)runtime;
    return read_str(from, "focus", &out->focus, st) && read_str(from, "ignore", &out->ignore, st) &&
           read_str(from, "hide", &out->hide, st) &&
           read_str(from, "middleOut", &out->middle_out, st);
}

static bool read_call_site(struct parameters from, struct view_options *out, struct status *st) {
    struct texts texts;
    if (!parameters_texts(from, "callSite", &texts, st))
        return false;
    struct str *names = arena_array(from.arena, texts.len, sizeof *names, st);
    if (!names)
        return false;
    for (size_t i = 0; i < texts.len; i++)
        names[i] = str_from(texts.at[i]);
    out->call_site = names;
    out->call_site_len = texts.len;
    return true;
}

bool parameters_filters(struct parameters from, struct side_fields *out, struct status *st) {
    if (!read_view(from, &out->view, st) || !read_call_site(from, &out->view, st))
        return false;
    return parameters_texts(from, "profileId", &out->profile_ids, st) &&
           parameters_texts(from, "spanId", &out->span_ids, st) &&
           parameters_texts(from, "traceId", &out->trace_ids, st);
}
