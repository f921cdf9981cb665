/* The methods of QuerierService, as api/querier/v1/querier.proto describes them. Each gets an
 * initialised response, and fills it from the arena. */
#ifndef SERVICE_METHODS_H
#define SERVICE_METHODS_H
#include "api/querier/v1/querier.pb-c.h"
#include "querier/service/context.h"

/* listing.c */
bool method_profile_types(struct context *context, const Querier__V1__ProfileTypesRequest *request,
                          Querier__V1__ProfileTypesResponse *response, struct status *st);
bool method_label_names(struct context *context, const Types__V1__LabelNamesRequest *request,
                        Types__V1__LabelNamesResponse *response, struct status *st);
bool method_label_values(struct context *context, const Types__V1__LabelValuesRequest *request,
                         Types__V1__LabelValuesResponse *response, struct status *st);
bool method_series(struct context *context, const Querier__V1__SeriesRequest *request,
                   Querier__V1__SeriesResponse *response, struct status *st);

/* stats.c */
bool method_get_profile_stats(struct context *context,
                              const Types__V1__GetProfileStatsRequest *request,
                              Types__V1__GetProfileStatsResponse *response, struct status *st);
bool method_analyze_query(struct context *context, const Querier__V1__AnalyzeQueryRequest *request,
                          Querier__V1__AnalyzeQueryResponse *response, struct status *st);

/* stacks.c */
bool method_select_merge_stacktraces(struct context *context,
                                     const Querier__V1__SelectMergeStacktracesRequest *request,
                                     Querier__V1__SelectMergeStacktracesResponse *response,
                                     struct status *st);
bool method_select_merge_span_profile(struct context *context,
                                      const Querier__V1__SelectMergeSpanProfileRequest *request,
                                      Querier__V1__SelectMergeSpanProfileResponse *response,
                                      struct status *st);
bool method_select_merge_profile(struct context *context,
                                 const Querier__V1__SelectMergeProfileRequest *request,
                                 Google__V1__Profile *response, struct status *st);
bool method_diff(struct context *context, const Querier__V1__DiffRequest *request,
                 Querier__V1__DiffResponse *response, struct status *st);
bool method_select_call_graph(struct context *context,
                              const Querier__V1__SelectCallGraphRequest *request,
                              Querier__V1__SelectCallGraphResponse *response, struct status *st);

/* series.c */
bool method_select_series(struct context *context, const Querier__V1__SelectSeriesRequest *request,
                          Querier__V1__SelectSeriesResponse *response, struct status *st);
bool method_select_heatmap(struct context *context,
                           const Querier__V1__SelectHeatmapRequest *request,
                           Querier__V1__SelectHeatmapResponse *response, struct status *st);

/* functions.c */
bool method_select_functions(struct context *context,
                             const Querier__V1__SelectFunctionsRequest *request,
                             Querier__V1__SelectFunctionsResponse *response, struct status *st);
bool method_select_function_details(struct context *context,
                                    const Querier__V1__SelectFunctionDetailsRequest *request,
                                    Querier__V1__SelectFunctionDetailsResponse *response,
                                    struct status *st);

/* findings.c */
bool method_select_findings(struct context *context,
                            const Querier__V1__SelectFindingsRequest *request,
                            Querier__V1__SelectFindingsResponse *response, struct status *st);
#endif
