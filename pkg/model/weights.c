/* Encoded: the two ends of the range (zigzag), then until the bytes end each weight's instance,
 * and its `each`, `time` and `extra` as varints. The instances ascend. */
#include "pkg/model/weights.h"

#include <stdlib.h>

static int compare_instances(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct hash128));
}

void weights_sort(struct weights *weights) {
    vec_sort(weights->at, weights->len, sizeof *weights->at, compare_instances);
}

const struct weight *weights_find(const struct weights *weights, const struct hash128 *instance) {
    return weights->len ? bsearch(instance, weights->at, weights->len, sizeof *weights->at,
                                  compare_instances)
                        : NULL;
}

struct weight weights_of(const struct weights *weights, struct str tenant, struct labels labels) {
    struct hash128 key = instance_key(tenant, labels);
    const struct weight *found = weights_find(weights, &key);
    return found ? *found : (struct weight){0};
}

void weights_encode(const struct weights *weights, struct buf *out) {
    buf_zigzag(out, weights->range.min);
    buf_zigzag(out, weights->range.max);
    for (size_t i = 0; i < weights->len; i++) {
        const struct weight *w = &weights->at[i];
        buf_add(out, &w->instance, sizeof w->instance);
        buf_varints(out, (uint64_t)w->each, (uint64_t)w->time, (uint64_t)w->extra);
    }
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the weights are malformed");
}

bool weights_decode(struct weights *weights, struct str bytes, struct status *st) {
    struct cursor in = cursor_over(bytes);
    if (!cursor_zigzag(&in, &weights->range.min) || !cursor_zigzag(&in, &weights->range.max))
        return malformed(st);
    for (struct weight w; in.left;) {
        if (!cursor_copy(&in, &w.instance, sizeof w.instance) || !cursor_size(&in, &w.each) ||
            !cursor_size(&in, &w.time) || !cursor_size(&in, &w.extra) ||
            w.extra > INT64_MAX - w.each ||
            (weights->len && compare_instances(&weights->at[weights->len - 1], &w) >= 0))
            return malformed(st);
        if (!vec_push(weights, w, st))
            return false;
    }
    return true;
}
