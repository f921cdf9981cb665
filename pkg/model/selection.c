#include "pkg/model/selection.h"

#include "pkg/base/cancel.h"

/* Any order will do, so IDs are compared as 64-bit words, which is the quickest. */
static int compare_ids(const void *left, const void *right, void *size) {
    for (size_t at = 0; at < *(const size_t *)size; at += sizeof(uint64_t)) {
        uint64_t a, b;
        memcpy(&a, (const char *)left + at, sizeof a);
        memcpy(&b, (const char *)right + at, sizeof b);
        if (a != b)
            return COMPARE(a, b);
    }
    return 0;
}

bool selection_sort_ids(void *ids, size_t count, size_t size, struct status *st) {
    return cancel_sort_with(ids, count, size, compare_ids, &size, st);
}

bool selection_has_id(const void *sorted, size_t count, size_t size, const void *id) {
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_ids((const char *)sorted + middle * size, id, &size);
        if (!order)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool selection_takes_span(const struct selection *s, const struct span *span) {
    if (s->span_id_count && !(span_has_id(span) && selection_has_id(s->span_ids, s->span_id_count,
                                                                    sizeof span->id, &span->id)))
        return false;
    return !s->trace_id_count ||
           (span_has_trace(span) &&
            selection_has_id(s->trace_ids, s->trace_id_count, sizeof span->trace, &span->trace));
}
