/* The methods that list what is stored: profile types, label names and values, and series. */
#include "querier/service/label_sets.h"
#include "querier/service/methods.h"
#include "querier/service/query.h"
#include "querier/service/reply.h"

struct listing {
    struct str name;          /* the label whose values are listed; empty to list names */
    struct label_names names; /* for sets; none means all */
    bool any_name;            /* the client takes names that need quotes */
    struct strtab texts;
    struct label_sets sets;
};

static bool allows_any_name(struct str accept) {
    while (accept.len) {
        struct str range, parameter;
        (void)str_cut(accept, ',', &range, &accept);
        while (range.len) {
            (void)str_cut(range, ';', &parameter, &range);
            if (str_is(str_trim(parameter), "allow-utf8-labelnames=true") ||
                str_is(str_trim(parameter), "allow-utf8-labelnames=\"true\""))
                return true;
        }
    }
    return false;
}

static bool takes_any_name(const struct rpc_call *call) {
    for (size_t i = 0; i < call->header_count; i++)
        if (str_is(call->headers[i].name, "accept") && allows_any_name(call->headers[i].value))
            return true;
    return false;
}

static bool check_size(const struct strtab *found, struct status *st) {
    return found->len <= SERVICE_MAX_ROWS ||
           status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                       "more results than the limit of %d: narrow the matchers or the range",
                       SERVICE_MAX_ROWS);
}

static bool visit_names(void *arg, struct labels labels, struct status *st) {
    struct listing *listing = arg;
    uint32_t id;
    for (size_t i = 0; i < labels.len; i++)
        if (!strtab_intern(&listing->texts, labels.at[i].name, &id, st))
            return false;
    return check_size(&listing->texts, st);
}

static bool visit_value(void *arg, struct labels labels, struct status *st) {
    struct listing *listing = arg;
    struct str value = labels_get(labels, listing->name);
    uint32_t id;
    return !value.len ||
           (strtab_intern(&listing->texts, value, &id, st) && check_size(&listing->texts, st));
}

static bool visit_set(void *arg, struct labels labels, struct status *st) {
    struct listing *listing = arg;
    for (size_t i = 0; i < labels.len; i++) {
        struct str name = labels.at[i].name;
        if ((!listing->names.len || label_names_have(listing->names, name)) &&
            (listing->any_name || selector_is_bare_name(name)))
            label_sets_put(&listing->sets, labels.at[i]);
    }
    uint32_t id;
    return label_sets_end(&listing->sets, &id, st) && check_size(&listing->sets.keys, st);
}

static bool list(const struct context *context, struct texts matchers, int64_t start, int64_t end,
                 bool (*visit)(void *arg, struct labels labels, struct status *st),
                 struct listing *listing, struct status *st) {
    struct query query = {0};
    bool ok = query_init_labels(&query, context, matchers, start, end, st) &&
              read_series(context->reader, &query.selection, visit, listing, st);
    query_release(&query);
    return ok;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool fill_texts(struct arena *arena, const struct listing *listing, char ***out,
                       size_t *count, struct status *st) {
    char **texts = arena_array(arena, listing->texts.len, sizeof *texts, st);
    if (!texts)
        return false;
    for (size_t i = 0; i < listing->texts.len; i++) {
        struct str text = listing->texts.at[i];
        bool shown = listing->name.len || listing->any_name || selector_is_bare_name(text);
        if (shown && !(texts[(*count)++] = arena_text(arena, text, st)))
            return false;
    }
    vec_sort(texts, *count, sizeof *texts, compare_texts);
    *out = texts;
    return true;
}

bool method_label_names(const struct context *context, const Types__V1__LabelNamesRequest *request,
                        Types__V1__LabelNamesResponse *response, struct status *st) {
    struct listing listing = {.any_name = takes_any_name(context->call)};
    bool ok = list(context, TEXTS(request, matchers), request->start, request->end, visit_names,
                   &listing, st) &&
              fill_texts(context->arena, &listing, &response->names, &response->n_names, st);
    strtab_release(&listing.texts);
    return ok;
}

bool method_label_values(const struct context *context,
                         const Types__V1__LabelValuesRequest *request,
                         Types__V1__LabelValuesResponse *response, struct status *st) {
    struct listing listing = {.name = str_from(request->name)};
    if (!listing.name.len)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "name is missing: say which label");
    bool ok = list(context, TEXTS(request, matchers), request->start, request->end, visit_value,
                   &listing, st) &&
              fill_texts(context->arena, &listing, &response->names, &response->n_names, st);
    strtab_release(&listing.texts);
    return ok;
}

static bool fill_type(struct arena *arena, char *id, Types__V1__ProfileType *out,
                      struct status *st) {
    struct profile_type type;
    out->id = id;
    if (!profile_type_parse(str_from(id), &type, st)) {
        st->code = STATUS_INTERNAL;
        return status_wrap(st, "a stored series");
    }
    return (out->name = arena_text(arena, type.name, st)) &&
           (out->sample_type = arena_text(arena, type.sample_type, st)) &&
           (out->sample_unit = arena_text(arena, type.unit, st)) &&
           (out->period_type = arena_text(arena, type.period_type, st)) &&
           (out->period_unit = arena_text(arena, type.period_unit, st));
}

bool method_profile_types(const struct context *context,
                          const Querier__V1__ProfileTypesRequest *request,
                          Querier__V1__ProfileTypesResponse *response, struct status *st) {
    Types__V1__LabelValuesRequest ask = {
        .name = LABEL_PROFILE_TYPE, .start = request->start, .end = request->end};
    if (!ask.start && !ask.end) {
        ask.end = clock_unix() / CLOCK_MILLISECOND + 1;
        ask.start = ask.end - CLOCK_HOUR / CLOCK_MILLISECOND;
    }
    Types__V1__LabelValuesResponse ids = TYPES__V1__LABEL_VALUES_RESPONSE__INIT;
    if (!method_label_values(context, &ask, &ids, st) ||
        !REPLY_LIST(context->arena, response, profile_types, types__v1__profile_type, ids.n_names,
                    st))
        return false;
    for (size_t i = 0; i < ids.n_names; i++)
        if (!fill_type(context->arena, ids.names[i], response->profile_types[i], st))
            return false;
    return true;
}

static int compare_sets(const void *a, const void *b, void *sets) {
    return label_sets_compare(sets, *(const uint32_t *)a, *(const uint32_t *)b);
}

static bool fill_sets(struct arena *arena, struct label_sets *sets,
                      Querier__V1__SeriesResponse *response, struct status *st) {
    size_t count = sets->keys.len;
    if (count == 1 && !sets->keys.at[0].len) /* no series has any of the names */
        return true;
    uint32_t *order = arena_array(arena, count, sizeof *order, st);
    if (!order || !REPLY_LIST(arena, response, labels_set, types__v1__labels, count, st))
        return false;
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    vec_sort_with(order, count, sizeof *order, compare_sets, sets);
    for (size_t i = 0; i < count; i++) {
        struct labels labels;
        if (!label_sets_get(sets, order[i], arena, &labels, st) ||
            !REPLY_LABELS(arena, response->labels_set[i], labels, st))
            return false;
    }
    return true;
}

bool method_series(const struct context *context, const Querier__V1__SeriesRequest *request,
                   Querier__V1__SeriesResponse *response, struct status *st) {
    struct listing listing = {.any_name = takes_any_name(context->call)};
    bool ok = label_names_init(&listing.names, "label_names", TEXTS(request, label_names),
                               context->arena, st) &&
              list(context, TEXTS(request, matchers), request->start, request->end, visit_set,
                   &listing, st) &&
              fill_sets(context->arena, &listing.sets, response, st);
    label_sets_release(&listing.sets);
    return ok;
}
