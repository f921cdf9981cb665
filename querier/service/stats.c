/* The methods that say how much is stored. */
#include "querier/engine/stats.h"
#include "querier/service/fields.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"

bool method_get_profile_stats(struct context *context,
                              const Types__V1__GetProfileStatsRequest *request,
                              Types__V1__GetProfileStatsResponse *response, struct status *st) {
    (void)request;
    if (context->call->tenant_count != 1)
        return status_fail(st, STATUS_INVALID_ARGUMENT, "GetProfileStats takes exactly one tenant");
    struct time_range times;
    if (!stats_extent(context->reader, context->call->tenants[0], &times, st))
        return false;
    if (times.min <= times.max) {
        response->data_ingested = true;
        response->oldest_profile_time = times.min / CLOCK_MILLISECOND;
        response->newest_profile_time = times.max / CLOCK_MILLISECOND;
    }
    return true;
}

/* Gives its bytes. */
static uint64_t fill_scope(const char *name, const struct storage_usage *usage,
                           Querier__V1__QueryScope *out) {
    const struct slice_usage *cost = &usage->sum;
    *out = (Querier__V1__QueryScope){.base = out->base,
                                     .component_type = (char *)name,
                                     .component_count = usage->containers,
                                     .series_count = cost->series,
                                     .profile_count = cost->profiles,
                                     .sample_count = cost->samples,
                                     .index_bytes = cost->index_bytes,
                                     .profile_bytes = cost->profile_bytes,
                                     .symbol_bytes = cost->symbol_bytes};
    return cost->index_bytes + cost->profile_bytes + cost->symbol_bytes;
}

static bool fill_analysis(struct arena *arena, const struct selection_usage *analysis,
                          Querier__V1__AnalyzeQueryResponse *response, struct status *st) {
    Querier__V1__QueryImpact *impact = proto_new(&querier__v1__query_impact__descriptor, arena, st);
    if (!impact || !REPLY_LIST(arena, response, query_scopes, querier__v1__query_scope, 2, st))
        return false;
    Querier__V1__QueryScope **scopes = response->query_scopes;
    impact->total_queried_series = analysis->distinct_series;
    impact->total_bytes_in_time_range =
        fill_scope("Short term storage", &analysis->recent, scopes[0]) +
        fill_scope("Long term storage", &analysis->long_term, scopes[1]);
    scopes[1]->block_count = analysis->long_term.containers;
    response->query_impact = impact;
    return true;
}

static bool parse_query(struct selector *selector, struct str text, struct arena *arena,
                        struct status *st) {
    if (text.len && !selector_parse(selector, text, st))
        return false;
    struct str id = selector_take_type(selector);
    if (!id.len)
        return true;
    struct profile_type type;
    if (!profile_type_parse(id, &type, st) || !profile_type_id(&type, arena, &id, st))
        return false;
    return selector_add(selector, STR(LABEL_PROFILE_TYPE), MATCH_EQUAL, id, st);
}

bool method_analyze_query(struct context *context, const Querier__V1__AnalyzeQueryRequest *request,
                          Querier__V1__AnalyzeQueryResponse *response, struct status *st) {
    struct selection selection;
    if (!fields_read_matchers(context, (struct texts){0}, request->start, request->end, &selection,
                              st))
        return false;
    if (!parse_query(&context->selectors[0], str_from(request->query), context->arena, st))
        return status_wrap(st, "query");
    struct selection_usage usage;
    return stats_usage(context->reader, &selection, &usage, st) &&
           fill_analysis(context->arena, &usage, response, st);
}
