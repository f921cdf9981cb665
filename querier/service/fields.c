#include "querier/service/fields.h"

#include <assert.h>
#include <inttypes.h>

#include "pkg/codec/when.h"
#include "pkg/model/sampled.h"
#include "querier/engine/label_sets.h"

bool fields_check_count(const char *field, int64_t count, struct status *st) {
    return count >= -1 ||
           status_fail(st, STATUS_INVALID_ARGUMENT,
                       "%s is %" PRId64 ": give a positive number, 0 for the default or -1 for all",
                       field, count);
}

bool fields_check_enum(const char *field, int value, int last, struct status *st) {
    return (value >= 0 && value <= last) ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s has the unknown value %d", field, value);
}

static bool check_length(const char *field, size_t len, size_t limit, struct status *st) {
    return len <= limit ||
           status_fail(st, STATUS_INVALID_ARGUMENT, "%s has %zu entries, over the limit of %zu",
                       field, len, limit);
}

/* The selection gets the context's next selector, which is still empty. */
static struct selector *begin_selection(struct context *context, int64_t start, int64_t end,
                                        struct selection *out, struct status *st) {
    if (!start || !end) {
        status_set(st, STATUS_INVALID_ARGUMENT,
                   "missing time range: give start and end, in Unix milliseconds");
        return NULL;
    }
    if (start > end) {
        status_set(st, STATUS_INVALID_ARGUMENT, "start (%" PRId64 ") is after end (%" PRId64 ")",
                   start, end);
        return NULL;
    }
    assert(context->sides < COUNT_OF(context->selectors));
    struct selector *selector = &context->selectors[context->sides++];
    *out = (struct selection){.tenants = context->call->tenants,
                              .tenant_count = context->call->tenant_count,
                              .selector = selector,
                              .start = when_scale(start, CLOCK_MILLISECOND),
                              .end = when_scale(end, CLOCK_MILLISECOND)};
    return selector;
}

bool fields_read_matchers(struct context *context, struct texts matchers, int64_t start,
                          int64_t end, struct selection *out, struct status *st) {
    struct selector *selector = begin_selection(context, start, end, out, st);
    if (!selector || !check_length("matchers", matchers.len, FIELDS_MAX_MATCHERS, st))
        return false;
    for (size_t i = 0; i < matchers.len; i++)
        if (*matchers.at[i] && !selector_parse(selector, str_from(matchers.at[i]), st))
            return status_wrap(st, "matchers");
    return true;
}

bool fields_read_label_names(struct context *context, const char *field, struct texts texts,
                             struct label_names *out, struct status *st) {
    if (!check_length(field, texts.len, FIELDS_MAX_LABEL_NAMES, st))
        return false;
    *out = (struct label_names){arena_array(context->arena, texts.len, sizeof *out->at, st), 0};
    if (!out->at)
        return false;
    for (size_t i = 0; i < texts.len; i++)
        if (!label_names_have(*out, str_from(texts.at[i])))
            out->at[out->len++] = str_from(texts.at[i]);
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
    if (!check_length(kind.field, texts.len, FIELDS_MAX_IDS, st))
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
    return ids && selection_sort_ids(ids, texts.len, kind.size, st) ? ids : NULL;
}

static bool read_ids(struct selection *selection, const struct side_fields *fields,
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
    selection->profile_ids = parse_ids(profile, fields->profile_ids, arena, st);
    if (!selection->profile_ids)
        return false;
    selection->span_ids = parse_ids(span, fields->span_ids, arena, st);
    if (!selection->span_ids)
        return false;
    selection->trace_ids = parse_ids(trace, fields->trace_ids, arena, st);
    return selection->trace_ids != NULL;
}

static bool read_type(struct context *context, const char *text, struct profile_type *type,
                      struct str *id, struct status *st) {
    return (profile_type_parse(str_from(text), type, st) &&
            profile_type_id(type, context->arena, id, st)) ||
           status_wrap(st, "profile_typeID");
}

bool fields_read_search(struct context *context, const struct side_fields *fields,
                        struct selection *out, struct status *st) {
    struct selector *selector = begin_selection(context, fields->start, fields->end, out, st);
    struct profile_type type;
    struct str id = {0};
    if (!selector || (*fields->type && !read_type(context, fields->type, &type, &id, st)))
        return false;
    if ((*fields->selector && !selector_parse(selector, str_from(fields->selector), st)) ||
        (id.len && !selector_add(selector, STR(LABEL_PROFILE_TYPE), MATCH_EQUAL, id, st)) ||
        !sampled_leave_out(selector, st))
        return status_wrap(st, "label_selector");
    return true;
}

bool fields_read_side(struct context *context, const struct side_fields *fields,
                      struct query_side *out, struct status *st) {
    *out = (struct query_side){.start = fields->start,
                               .end = fields->end,
                               .seconds = ((double)fields->end - (double)fields->start) / 1000};
    struct selector *selector =
        begin_selection(context, fields->start, fields->end, &out->selection, st);
    if (!selector)
        return false;
    struct str type_id;
    if (!read_type(context, fields->type, &out->type, &type_id, st))
        return false;
    out->is_level = !fields->sum_snapshots && profile_type_is_level(&out->type);
    if (!selector_parse(selector, str_from(fields->selector), st) ||
        !selector_add(selector, STR(LABEL_PROFILE_TYPE), MATCH_EQUAL, type_id, st) ||
        !sampled_leave_out(selector, st))
        return status_wrap(st, "label_selector");
    if (!read_ids(&out->selection, fields, context->arena, st) ||
        !check_length("call_site", fields->view.call_site_len, FIELDS_MAX_CALL_SITE, st))
        return false;
    out->view = context->views[context->sides - 1] = view_new(&fields->view, st);
    return out->view != NULL;
}

/* Merged profiles have no one period. These are the figures that Pyroscope's clients get. */
static int64_t usual_period(struct str name) {
    if (str_is(name, "process_cpu"))
        return CLOCK_SECOND;
    return str_is(name, "memory") ? 512 * 1024 : 1;
}

bool fields_read_current(struct context *context, const struct side_fields *fields,
                         struct query *query, struct status *st) {
    if (!fields_read_side(context, fields, &query->current, st))
        return false;
    query->header.period = usual_period(query->current.type.name);
    query->header.time = query->current.selection.end;
    return true;
}

bool fields_read_baseline(struct context *context, const struct side_fields *current,
                          struct baseline_fields baseline, struct query *query, struct status *st) {
    struct side_fields fields = *current;
    if (*baseline.selector)
        fields.selector = baseline.selector;
    if (baseline.start || baseline.end) {
        fields.start = baseline.start;
        fields.end = baseline.end;
    }
    fields.profile_ids = fields.span_ids = fields.trace_ids = (struct texts){0};
    query->has_baseline = true;
    return fields_read_side(context, &fields, &query->baseline, st) || status_wrap(st, "baseline");
}

bool fields_read_divisor(int divisor, struct query *query, struct status *st) {
    if (!fields_check_enum("divisor", divisor, DIVISOR_SERIES_SECOND, st))
        return false;
    query->divisor = (enum divisor)divisor;
    if (query->divisor == DIVISOR_UNSET)
        query->divisor = query->has_baseline ? DIVISOR_SERIES_SECOND : DIVISOR_NONE;
    bool instant = query->current.start == query->current.end ||
                   (query->has_baseline && query->baseline.start == query->baseline.end);
    if (instant && query->divisor == DIVISOR_SECOND)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "divisor: a range whose start is its end has no seconds");
    return true;
}

bool fields_read_optional_divisor(int divisor, struct query *query, struct status *st) {
    if (divisor && !query->has_baseline)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "divisor needs a baseline");
    return !divisor || fields_read_divisor(divisor, query, st);
}
