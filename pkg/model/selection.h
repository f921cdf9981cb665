/* Which samples a query is about. Everything is borrowed. */
#ifndef MODEL_SELECTION_H
#define MODEL_SELECTION_H
#include "pkg/base/hash.h"
#include "pkg/model/selector.h"
#include "pkg/model/weights.h"

/* The span and the trace of a sample, as the bytes of their hex digits; all zero for none. */
struct span_id {
    uint8_t bytes[8];
};

struct trace_id {
    uint8_t bytes[16];
};

struct span {
    struct span_id id;
    struct trace_id trace;
};

static inline bool span_has_id(const struct span *span) {
    return memcmp(&span->id, &(struct span_id){0}, sizeof span->id) != 0;
}

static inline bool span_has_trace(const struct span *span) {
    return memcmp(&span->trace, &(struct trace_id){0}, sizeof span->trace) != 0;
}

struct selection {
    const struct str *tenants; /* distinct */
    size_t tenant_count;
    const struct selector *selector; /* the profile type is one of its matchers */
    int64_t start, end;              /* Unix nanoseconds, both included */

    /* Each is in the order of selection_sort_ids. An empty list filters nothing. */
    const struct hash128 *profile_ids;
    size_t profile_id_count;
    const struct span_id *span_ids;
    size_t span_id_count;
    const struct trace_id *trace_ids;
    size_t trace_id_count;

    const struct weights *weights; /* unless it is NULL, sums of stacks are weighted */
};

static inline bool selection_has_tenant(const struct selection *selection, struct str tenant) {
    return str_is_among(tenant, selection->tenants, selection->tenant_count);
}

/* For a list of IDs of `size` bytes each, which is 8 or 16. It may have repeats. */
bool selection_sort_ids(void *ids, size_t count, size_t size, struct status *st);
bool selection_has_id(const void *sorted, size_t count, size_t size, const void *id);

static inline bool selection_names_spans(const struct selection *selection) {
    return selection->span_id_count || selection->trace_id_count;
}

bool selection_takes_span(const struct selection *selection, const struct span *span);
#endif
