#include "querier/service/query.h"

#include <inttypes.h>

#include "pkg/codec/when.h"

bool query_check_count(const char *field, int64_t count, struct status *st) {
    return count >= -1 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s is %" PRId64 ": give a positive number, 0 for the default or -1 for all",
                       field, count);
}

bool query_check_enum(const char *field, int value, int last, struct status *st) {
    return (value >= 0 && value <= last) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s has the unknown value %d", field, value);
}

bool query_check_length(const char *field, size_t len, size_t limit, struct status *st) {
    return len <= limit ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s has %zu entries, over the limit of %zu",
                       field, len, limit);
}

static bool init_range(struct query *query, const struct context *context, int64_t start,
                       int64_t end, struct status *st) {
    if (!start || !end)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "missing time range: give start and end, in Unix milliseconds");
    if (start > end)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "start (%" PRId64 ") is after end (%" PRId64 ")", start, end);
    query->start = start;
    query->end = end;
    query->selection = (struct selection){.tenants = context->call->tenants,
                                          .tenant_count = context->call->tenant_count,
                                          .selector = &query->selector,
                                          .start = when_scale(start, CLOCK_MILLISECOND),
                                          .end = when_scale(end, CLOCK_MILLISECOND)};
    return true;
}

bool query_init_labels(struct query *query, const struct context *context, struct texts matchers,
                       int64_t start, int64_t end, struct status *st) {
    if (!init_range(query, context, start, end, st) ||
        !query_check_length("matchers", matchers.len, SERVICE_MAX_MATCHERS, st))
        return false;
    for (size_t i = 0; i < matchers.len; i++)
        if (*matchers.at[i] && !selector_parse(&query->selector, str_from(matchers.at[i]), st))
            return status_wrap(st, "matchers");
    return true;
}

/* With its four dashes, or with none. */
static bool parse_uuid(struct str text, uint8_t *out, size_t size) {
    static const size_t group_sizes[] = {4, 2, 2, 2, 6};
    if (text.len != 2 * size + 4)
        return str_unhex(text, out, size);
    for (size_t i = 0; i < COUNT_OF(group_sizes); out += group_sizes[i++]) {
        struct str group;
        (void)str_cut(text, '-', &group, &text);
        if (!str_unhex(group, out, group_sizes[i]))
            return false;
    }
    return true;
}

struct id_kind {
    const char *field, *form;
    size_t size;
    bool (*parse)(struct str text, uint8_t *out, size_t size);
};

static const void *parse_ids(struct id_kind kind, struct texts texts, struct arena *arena,
                             struct status *st) {
    if (!query_check_length(kind.field, texts.len, SERVICE_MAX_IDS, st))
        return NULL;
    uint8_t *ids = arena_array(arena, texts.len, kind.size, st);
    for (size_t i = 0; ids && i < texts.len; i++) {
        struct str text = str_from(texts.at[i]);
        if (!kind.parse(text, ids + i * kind.size, kind.size)) {
            status_set(st, STATUS_INVALID_ARGUMENT, "%s: \"%.*s\" is not %s", kind.field,
                       STR_ARG(text), kind.form);
            return NULL;
        }
    }
    return ids;
}

static bool init_ids(struct selection *selection, const struct query_fields *fields,
                     struct arena *arena, struct status *st) {
    static const struct id_kind profile = {"profile_id_selector", "a UUID", sizeof(struct hash128),
                                           parse_uuid},
                                span = {"span_selector", "16 hex digits", sizeof(struct span_id),
                                        str_unhex},
                                trace = {"trace_id_selector", "32 hex digits",
                                         sizeof(struct trace_id), str_unhex};
    if (fields->span_ids.len && fields->trace_ids.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "span_selector and trace_id_selector cannot be combined");
    selection->profile_id_count = fields->profile_ids.len;
    selection->span_id_count = fields->span_ids.len;
    selection->trace_id_count = fields->trace_ids.len;
    return (selection->profile_ids = parse_ids(profile, fields->profile_ids, arena, st)) &&
           (selection->span_ids = parse_ids(span, fields->span_ids, arena, st)) &&
           (selection->trace_ids = parse_ids(trace, fields->trace_ids, arena, st));
}

static void init_stack_view(struct query *query, const Querier__V1__StackView *view) {
    struct view_options *options = &query->view_options;
    *options = (struct view_options){.package_name = view->package_name,
                                     .invert = view->invert,
                                     .runtime = (enum view_runtime)view->runtime,
                                     .focus = str_from(view->focus),
                                     .ignore = str_from(view->ignore),
                                     .hide = str_from(view->hide),
                                     .middle_out = str_from(view->middle_out)};
    query->has_stack_view = view_has_stack_steps(options);
}

static bool init_stack_selector(struct query *query, const struct query_fields *fields,
                                struct arena *arena, struct status *st) {
    const Types__V1__StackTraceSelector *stacks = fields->stacks;
    if (stacks->go_pgo && !fields->takes_go_pgo)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "stack_trace_selector.go_pgo needs the format PPROF or DOT");
    if (!query_check_length("call_site", stacks->n_call_site, SERVICE_MAX_CALL_SITE, st))
        return false;
    struct str *names = arena_array(arena, stacks->n_call_site, sizeof *names, st);
    if (!names)
        return false;
    for (size_t i = 0; i < stacks->n_call_site; i++)
        names[i] = str_from(stacks->call_site[i]->name);
    query->view_options.call_site = names;
    query->view_options.call_site_len = stacks->n_call_site;
    query->go_pgo = stacks->go_pgo;
    return true;
}

bool query_init(struct query *query, const struct context *context, struct query_fields fields,
                struct status *st) {
    if (!init_range(query, context, fields.start, fields.end, st))
        return false;
    if (!profile_type_parse(str_from(fields.type), &query->type, st) ||
        !profile_type_id(&query->type, context->arena, &query->type_id, st))
        return status_wrap(st, "profile_typeID");
    if (!selector_parse(&query->selector, str_from(fields.selector), st) ||
        !selector_add(&query->selector, STR(LABEL_PROFILE_TYPE), MATCH_EQUAL, query->type_id, st))
        return status_wrap(st, "label_selector");
    if (fields.view)
        init_stack_view(query, fields.view);
    query->view_options.function = str_from(fields.function);
    return init_ids(&query->selection, &fields, context->arena, st) &&
           (!fields.stacks || init_stack_selector(query, &fields, context->arena, st)) &&
           (query->view = view_new(&query->view_options, st));
}

void query_release(struct query *query) {
    view_free(query->view);
    selector_release(&query->selector);
}

bool comparison_init(struct comparison *comparison, const struct context *context,
                     struct query_fields fields, const Querier__V1__Baseline *baseline,
                     struct status *st) {
    if (!query_init(&comparison->current, context, fields, st))
        return false;
    if (!baseline)
        return true;
    comparison->has_baseline = true;
    if (*baseline->label_selector)
        fields.selector = baseline->label_selector;
    if (baseline->start || baseline->end) {
        fields.start = baseline->start;
        fields.end = baseline->end;
    }
    fields.profile_ids = fields.span_ids = fields.trace_ids = (struct texts){0};
    return query_init(&comparison->baseline, context, fields, st) || status_wrap(st, "baseline");
}

static bool init_side(struct query *query, const struct context *context,
                      const Querier__V1__SelectMergeStacktracesRequest *side, struct status *st) {
    if (!side)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "this side is missing");
    if ((unsigned)side->format > QUERIER__V1__PROFILE_FORMAT__PROFILE_FORMAT_FLAMEGRAPH)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "format: a diff is always a flame graph");
    return query_check_count("max_nodes", QUERY_OPTIONAL(side, max_nodes), st) &&
           query_init(query, context, QUERY_FIELDS(side), st);
}

bool comparison_init_sides(struct comparison *comparison, const struct context *context,
                           const Querier__V1__SelectMergeStacktracesRequest *left,
                           const Querier__V1__SelectMergeStacktracesRequest *right,
                           struct status *st) {
    comparison->has_baseline = true;
    return (init_side(&comparison->baseline, context, left, st) || status_wrap(st, "left")) &&
           (init_side(&comparison->current, context, right, st) || status_wrap(st, "right"));
}

void comparison_release(struct comparison *comparison) {
    query_release(&comparison->current);
    query_release(&comparison->baseline);
}
