/* The methods that list what is stored: profile types, label names and values, and series. */
#include "querier/engine/listing.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"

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

static bool read_query(struct context *context, struct texts matchers, int64_t start, int64_t end,
                       struct listing_query *out, struct status *st) {
    out->any_name = takes_any_name(context->call);
    return fields_read_matchers(context, matchers, start, end, &out->selection, st);
}

bool method_label_names(struct context *context, const Types__V1__LabelNamesRequest *request,
                        Types__V1__LabelNamesResponse *response, struct status *st) {
    struct listing_query query;
    struct text_list names;
    if (!read_query(context, TEXTS(request, matchers), request->start, request->end, &query, st) ||
        !listing_names(context->reader, &query, context->arena, &names, st))
        return false;
    response->names = names.at;
    response->n_names = names.len;
    return true;
}

bool method_label_values(struct context *context, const Types__V1__LabelValuesRequest *request,
                         Types__V1__LabelValuesResponse *response, struct status *st) {
    if (!*request->name)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "name is missing: say which label");
    struct listing_query query;
    struct text_list values;
    if (!read_query(context, TEXTS(request, matchers), request->start, request->end, &query, st) ||
        !listing_values(context->reader, &query, str_from(request->name), context->arena, &values,
                        st))
        return false;
    response->names = values.at;
    response->n_names = values.len;
    return true;
}

static bool fill_type(struct arena *arena, char *id, Types__V1__ProfileType *out,
                      struct status *st) {
    struct profile_type type;
    out->id = id;
    if (!profile_type_parse(str_from(id), &type, st)) {
        st->code = STATUS_INTERNAL;
        return status_wrap(st, "a stored series");
    }
    out->name = arena_text(arena, type.name, st);
    out->sample_type = arena_text(arena, type.sample_type, st);
    out->sample_unit = arena_text(arena, type.unit, st);
    out->period_type = arena_text(arena, type.period_type, st);
    out->period_unit = arena_text(arena, type.period_unit, st);
    return out->name && out->sample_type && out->sample_unit && out->period_type &&
           out->period_unit;
}

bool method_profile_types(struct context *context, const Querier__V1__ProfileTypesRequest *request,
                          Querier__V1__ProfileTypesResponse *response, struct status *st) {
    int64_t start = request->start, end = request->end;
    if (!start && !end) {
        end = clock_unix() / CLOCK_MILLISECOND + 1;
        start = end - CLOCK_HOUR / CLOCK_MILLISECOND;
    }
    struct listing_query query;
    struct text_list ids;
    if (!read_query(context, (struct texts){0}, start, end, &query, st) ||
        !listing_values(context->reader, &query, STR(LABEL_PROFILE_TYPE), context->arena, &ids, st))
        return false;
    if (!REPLY_LIST(context->arena, response, profile_types, types__v1__profile_type, ids.len, st))
        return false;
    for (size_t i = 0; i < ids.len; i++)
        if (!fill_type(context->arena, ids.at[i], response->profile_types[i], st))
            return false;
    return true;
}

bool method_series(struct context *context, const Querier__V1__SeriesRequest *request,
                   Querier__V1__SeriesResponse *response, struct status *st) {
    struct label_names names;
    struct listing_query query;
    if (!fields_read_label_names(context, "label_names", TEXTS(request, label_names), &names, st) ||
        !read_query(context, TEXTS(request, matchers), request->start, request->end, &query, st))
        return false;
    struct labels_list sets;
    if (!listing_sets(context->reader, &query, names, context->arena, &sets, st))
        return false;
    if (!REPLY_LIST(context->arena, response, labels_set, types__v1__labels, sets.len, st))
        return false;
    for (size_t i = 0; i < sets.len; i++)
        if (!REPLY_LABELS(context->arena, response->labels_set[i], sets.at[i], st))
            return false;
    return true;
}
