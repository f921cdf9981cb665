/* SelectSeries and SelectHeatmap. */
#include <math.h>

#include "querier/engine/heatmap.h"
#include "querier/engine/timeseries.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"
#include "querier/service/request.h"

/* In milliseconds: longer than the whole range of 64-bit nanoseconds, and short enough to be added
 * to any time without overflow. */
#define MAX_STEP (INT64_C(1) << 50)

static bool read_grid(struct context *context, struct request fields, struct texts group_by,
                      double step, struct query *query, struct status *st) {
    if (!request_read(context, fields, query, st) ||
        !fields_read_label_names(context, "group_by", group_by, &query->group_by, st))
        return false;
    if (!(step >= 0.001))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "step is %g: give it in seconds, at least 0.001", step);
    /* Whole milliseconds, rounded down. It goes by microseconds, as 8.03 * 1000 is below 8030. */
    query->over_time.step = step * 1000 < (double)MAX_STEP ? llround(step * 1e6) / 1000 : MAX_STEP;
    return true;
}

/* Leaves *out alone for an ID of zeros, which means none. */
static bool fill_hex(struct arena *arena, const uint8_t *id, size_t size, char **out,
                     struct status *st) {
    static const struct trace_id none;
    if (memcmp(id, none.bytes, size) == 0)
        return true;
    if (!(*out = arena_array(arena, 2 * size + 1, 1, st)))
        return false;
    str_hex(id, size, *out);
    return true;
}

static bool fill_uuid(struct arena *arena, struct hash128 id, char **out, struct status *st) {
    char hex[2 * sizeof id.bytes + 1];
    str_hex(id.bytes, sizeof id.bytes, hex);
    *out = arena_printf(arena, st, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16,
                        hex + 20);
    return *out;
}

static bool fill_exemplar(struct arena *arena, const struct exemplar *exemplar, bool of_span,
                          Types__V1__Exemplar *out, struct status *st) {
    const struct span *span = &exemplar->point.span;
    out->timestamp = exemplar->point.time / CLOCK_MILLISECOND;
    out->value = exemplar->point.value;
    if (!REPLY_LABELS(arena, out, exemplar->labels, st))
        return false;
    if (!of_span)
        return fill_uuid(arena, exemplar->point.profile, &out->profile_id, st);
    return fill_hex(arena, span->id.bytes, sizeof span->id.bytes, &out->span_id, st) &&
           fill_hex(arena, span->trace.bytes, sizeof span->trace.bytes, &out->trace_id, st);
}

static bool read_series_options(const Querier__V1__SelectSeriesRequest *request,
                                struct query *query, struct status *st) {
    enum {
        AVERAGE = TYPES__V1__TIME_SERIES_AGGREGATION_TYPE__TIME_SERIES_AGGREGATION_TYPE_AVERAGE,
        INDIVIDUAL = TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL
    };
    int aggregation = (int)REQUEST_OPTIONAL(request, aggregation);
    if (request->exemplar_type == TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "exemplar_type: a series has no span exemplars; SelectHeatmap does");
    query->current.is_level &= !request->aggregation_opt_case;
    query->over_time.average = aggregation == AVERAGE;
    query->over_time.exemplars = (int)request->exemplar_type == INDIVIDUAL;
    query->over_time.limit = REQUEST_OPTIONAL(request, limit);
    return fields_check_enum("aggregation", aggregation, AVERAGE, st) &&
           fields_check_enum("exemplar_type", (int)request->exemplar_type, INDIVIDUAL, st);
}

static bool fill_series(struct arena *arena, const struct timeseries *series,
                        Types__V1__Series *out, struct status *st) {
    if (!REPLY_LABELS(arena, out, series->labels, st) ||
        !REPLY_LIST(arena, out, points, types__v1__point, series->count, st))
        return false;
    for (size_t i = 0; i < series->count; i++) {
        const struct timeseries_point *from = &series->points[i];
        Types__V1__Point *point = out->points[i];
        point->timestamp = from->time;
        point->value = from->value;
        point->inferred = from->inferred;
        if (!from->exemplar)
            continue;
        if (!REPLY_LIST(arena, point, exemplars, types__v1__exemplar, 1, st) ||
            !fill_exemplar(arena, from->exemplar, false, point->exemplars[0], st))
            return false;
    }
    return true;
}

bool method_select_series(struct context *context, const Querier__V1__SelectSeriesRequest *request,
                          Querier__V1__SelectSeriesResponse *response, struct status *st) {
    struct request fields = {REQUEST_SERIES(request), .stacks = request->stack_trace_selector,
                             .view = request->view,
                             .fields.view.function = str_from(request->function)};
    struct query query = {0};
    if (!read_grid(context, fields, TEXTS(request, group_by), request->step, &query, st) ||
        !read_series_options(request, &query, st))
        return false;
    struct timeseries_list list;
    if (!timeseries_make(context->reader, &query, context->arena, &list, st))
        return false;
    if (!REPLY_LIST(context->arena, response, series, types__v1__series, list.len, st))
        return false;
    for (size_t i = 0; i < list.len; i++)
        if (!fill_series(context->arena, &list.at[i], response->series[i], st))
            return false;
    return true;
}

static bool read_heatmap_options(const Querier__V1__SelectHeatmapRequest *request,
                                 struct query *query, struct status *st) {
    bool by_span = request->query_type == QUERIER__V1__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_SPAN;
    bool exemplars =
        (unsigned)request->exemplar_type > TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_NONE;
    Types__V1__ExemplarType fitting = by_span ? TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN
                                              : TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL;
    query->over_time.by_span = by_span;
    query->over_time.exemplars = exemplars;
    query->over_time.limit = REQUEST_OPTIONAL(request, limit);
    const char *fault = NULL;
    if (request->start == request->end)
        fault = "start must be before end";
    else if (query->over_time.limit < 0)
        fault = "limit must not be negative";
    else if (!by_span &&
             request->query_type != QUERIER__V1__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_INDIVIDUAL)
        fault = "query_type must be INDIVIDUAL or SPAN";
    else if (exemplars && request->exemplar_type != fitting)
        fault = "exemplar_type must be NONE, or agree with query_type";
    return !fault || status_fail(st, STATUS_INVALID_ARGUMENT, "%s", fault);
}

/* What all slots of a reply share. */
struct heatmap_reply {
    struct arena *arena;
    double *y_min;
    bool by_span;
};

static bool fill_slot(const struct heatmap_reply *reply, struct heatmap_slot *slot,
                      Types__V1__HeatmapSlot *out, struct status *st) {
    out->timestamp = slot->time;
    out->n_y_min = out->n_counts = HEATMAP_BUCKETS;
    out->y_min = reply->y_min;
    out->counts = slot->counts;
    if (!slot->exemplar_count)
        return true;
    if (!REPLY_LIST(reply->arena, out, exemplars, types__v1__exemplar, slot->exemplar_count, st))
        return false;
    for (size_t i = 0; i < slot->exemplar_count; i++)
        if (!fill_exemplar(reply->arena, &slot->exemplars[i], reply->by_span, out->exemplars[i],
                           st))
            return false;
    return true;
}

static bool fill_heatmap_series(const struct heatmap_reply *reply,
                                const struct heatmap_series *series, Types__V1__HeatmapSeries *out,
                                struct status *st) {
    if (!REPLY_LABELS(reply->arena, out, series->labels, st) ||
        !REPLY_LIST(reply->arena, out, slots, types__v1__heatmap_slot, series->count, st))
        return false;
    for (size_t i = 0; i < series->count; i++)
        if (!fill_slot(reply, &series->slots[i], out->slots[i], st))
            return false;
    return true;
}

bool method_select_heatmap(struct context *context,
                           const Querier__V1__SelectHeatmapRequest *request,
                           Querier__V1__SelectHeatmapResponse *response, struct status *st) {
    struct request fields = {REQUEST_SERIES(request)};
    struct query query = {0};
    if (!read_grid(context, fields, TEXTS(request, group_by), request->step, &query, st) ||
        !read_heatmap_options(request, &query, st))
        return false;
    struct arena *arena = context->arena;
    struct heatmap heatmap;
    if (!heatmap_make(context->reader, &query, arena, &heatmap, st))
        return false;
    struct heatmap_reply reply = {arena, arena_array(arena, HEATMAP_BUCKETS, sizeof(double), st),
                                  query.over_time.by_span};
    if (!reply.y_min ||
        !REPLY_LIST(arena, response, series, types__v1__heatmap_series, heatmap.count, st))
        return false;
    for (size_t i = 0; i < HEATMAP_BUCKETS; i++)
        reply.y_min[i] = (double)heatmap.bounds[i];
    for (size_t i = 0; i < heatmap.count; i++)
        if (!fill_heatmap_series(&reply, &heatmap.series[i], response->series[i], st))
            return false;
    return true;
}
