/* Checking the fields that say what a request is about. A bad one is STATUS_INVALID_ARGUMENT, and
 * the message names it. What comes out borrows from the request and from the arena. */
#ifndef SERVICE_QUERY_H
#define SERVICE_QUERY_H
#include "api/querier/v1/querier.pb-c.h"
#include "pkg/format/units.h"
#include "pkg/model/profile_type.h"
#include "querier/graph/view.h"
#include "querier/service/context.h"

/* Requests differ in their numbers, but not in their names, so two macros gather the fields. */
struct query_fields {
    const char *type, *selector;
    int64_t start, end;
    const Types__V1__StackTraceSelector *stacks;
    struct texts profile_ids, span_ids, trace_ids;
    const Querier__V1__StackView *view;
    const char *function; /* keeps the stacks that have it */
    bool takes_go_pgo;
};

#define QUERY_SERIES(request) \
    .type = (request)->profile_typeid, .selector = (request)->label_selector, \
    .start = (request)->start, .end = (request)->end

#define QUERY_FIELDS(request) \
    ((struct query_fields){QUERY_SERIES(request), .stacks = (request)->stack_trace_selector, \
                           .profile_ids = TEXTS(request, profile_id_selector), \
                           .span_ids = TEXTS(request, span_selector), \
                           .trace_ids = TEXTS(request, trace_id_selector), \
                           .view = (request)->view})

/* {0} is empty. It points into itself, so it must not move. Release it after a failure too. */
struct query {
    struct selection selection;
    struct selector selector;
    int64_t start, end; /* milliseconds, as asked */

    /* A query for labels has none of these. */
    struct profile_type type;
    struct str type_id;
    struct view *view;
    struct view_options view_options;
    bool has_stack_view; /* the view does more than call_site */
    const Types__V1__GoPGO *go_pgo;
};

bool query_init(struct query *query, const struct context *context, struct query_fields fields,
                struct status *st);

/* For labels: every series that all the selectors match. An empty one matches everything. */
bool query_init_labels(struct query *query, const struct context *context, struct texts matchers,
                       int64_t start, int64_t end, struct status *st);

void query_release(struct query *query);

static inline struct measure query_measure(const struct query *query) {
    return (struct measure){query->type.sample_type, query->type.unit};
}

/* A query and, perhaps, what it is compared with. The rules of a query hold for it. */
struct comparison {
    struct query current, baseline;
    bool has_baseline;
};

/* `baseline` may be NULL. */
bool comparison_init(struct comparison *comparison, const struct context *context,
                     struct query_fields fields, const Querier__V1__Baseline *baseline,
                     struct status *st);

/* From the two sides of a Diff, of which the left is the baseline. */
bool comparison_init_sides(struct comparison *comparison, const struct context *context,
                           const Querier__V1__SelectMergeStacktracesRequest *left,
                           const Querier__V1__SelectMergeStacktracesRequest *right,
                           struct status *st);

void comparison_release(struct comparison *comparison);

/* The value of an optional field, or 0. */
#define QUERY_OPTIONAL(request, field) ((request)->field##_opt_case ? (request)->field : 0)

/* For a count in which 0 is the default and -1 is all. */
bool query_check_count(const char *field, int64_t count, struct status *st);

/* For an enum whose values run from 0 to `last`. */
bool query_check_enum(const char *field, int value, int last, struct status *st);

/* For a list. */
bool query_check_length(const char *field, size_t len, size_t limit, struct status *st);
#endif
