/* From the API's messages to a query, by way of fields.h. */
#ifndef SERVICE_REQUEST_H
#define SERVICE_REQUEST_H
#include "api/querier/v1/querier.pb-c.h"
#include "querier/service/fields.h"

#define TEXTS(message, field) ((struct texts){(message)->field, (message)->n_##field})

/* The value of an optional field, or 0. */
#define REQUEST_OPTIONAL(request, field) ((request)->field##_opt_case ? (request)->field : 0)

/* The request messages are different types with the same field names, so two macros gather the
 * fields from any of them. */
struct request {
    struct side_fields fields;
    const Types__V1__StackTraceSelector *stacks;
    const Querier__V1__StackView *view;
    const Querier__V1__Baseline *baseline;
    bool takes_go_pgo;
};

#define REQUEST_SERIES(request) \
    .fields.type = (request)->profile_typeid, .fields.selector = (request)->label_selector, \
    .fields.start = (request)->start, .fields.end = (request)->end, \
    .fields.sum_snapshots = (request)->sum_snapshots

#define REQUEST_STACKS(request) \
    REQUEST_SERIES(request), .fields.profile_ids = TEXTS(request, profile_id_selector), \
                             .fields.span_ids = TEXTS(request, span_selector), \
                             .fields.trace_ids = TEXTS(request, trace_id_selector), \
                             .stacks = (request)->stack_trace_selector, .view = (request)->view

/* Sets the sides of the query, and its go_pgo. */
bool request_read(struct context *context, struct request request, struct query *query,
                  struct status *st);

/* The same for a Diff, whose left side is the baseline. It sets `max_nodes` too. */
bool request_read_diff(struct context *context, const Querier__V1__DiffRequest *request,
                       struct query *query, struct status *st);
#endif
