/* The formats FUNCTIONS and FUNCTION_TREE, of SelectMergeStacktraces and of Diff. */
#ifndef SERVICE_PROJECTIONS_H
#define SERVICE_PROJECTIONS_H
#include "api/querier/v1/querier.pb-c.h"
#include "querier/service/context.h"

/* Whether the request's format is for the two below to answer. That of a Diff is its left side's.
 */
bool projections_are_asked(const Querier__V1__SelectMergeStacktracesRequest *request);

bool projections_answer(struct context *context,
                        const Querier__V1__SelectMergeStacktracesRequest *request,
                        Querier__V1__SelectMergeStacktracesResponse *response, struct status *st);
bool projections_answer_diff(struct context *context, const Querier__V1__DiffRequest *request,
                             Querier__V1__DiffResponse *response, struct status *st);
#endif
