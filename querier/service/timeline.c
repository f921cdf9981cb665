#include "querier/service/timeline.h"

#include "pkg/base/when.h"
#include "querier/service/reply.h"

/* Longer than all the time that nanoseconds can tell, and short enough to add to any of it. */
#define MAX_STEP (INT64_C(1) << 50)

bool timeline_init(struct timeline *timeline, const struct context *context,
                   struct query_fields fields, double step, struct texts group_by,
                   struct status *st) {
    struct query *query = &timeline->query;
    if (!query_init(query, context, fields, st) ||
        !label_names_init(&timeline->group_by, "group_by", group_by, context->arena, st))
        return false;
    if (!(step >= 0.001))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "step is %g: give it in seconds, at least 0.001", step);
    timeline->step = step * 1000 < (double)MAX_STEP ? (int64_t)(step * 1000) : MAX_STEP;
    timeline->filter = (struct view_filter_arg){query->view, context->cancel};
    query->selection.start = when_scale(when_add(query->start, -timeline->step), CLOCK_MILLISECOND);
    return true;
}

int64_t timeline_slot(const struct timeline *timeline, int64_t time) {
    int64_t ms = time / CLOCK_MILLISECOND, start = timeline->query.start;
    if (ms <= start)
        return start;
    uint64_t past = ((uint64_t)ms - (uint64_t)start) % (uint64_t)timeline->step;
    return past ? ms + (timeline->step - (int64_t)past) : ms;
}

struct point_query timeline_points(struct timeline *timeline) {
    const struct view *view = timeline->query.view;
    if (!view_drops_stacks(view))
        return (struct point_query){0};
    return (struct point_query){.filter = view_filter,
                                .filter_arg = &timeline->filter,
                                .filter_detail = view_detail(view, TREE_BY_NAME)};
}

/* What tells items apart. It has no padding. */
struct item_key {
    int64_t time;
    uint64_t group;
    struct hash128 profile;
    struct span span;
};

static struct item_key key_of(const struct item *item) {
    return (struct item_key){item->point.time, item->group, item->point.profile, item->point.span};
}

static bool add_item(struct timeline *timeline, const struct item *item, struct status *st) {
    struct item_key key = key_of(item);
    uint64_t hash = hash_bytes(&key, sizeof key);
    struct hashindex_probe probe = hashindex_probe(&timeline->item_index, hash);
    for (uint32_t id; hashindex_next(&probe, &id);) {
        struct item *found = &timeline->items.at[id];
        struct item_key other = key_of(found);
        if (memcmp(&key, &other, sizeof key) == 0)
            return tree_add_value(&found->point.value, item->point.value, st) &&
                   label_sets_intersect(&timeline->extras, found->labels, item->labels,
                                        &found->labels, st);
    }
    return vec_push(&timeline->items, *item, st) &&
           hashindex_add(&timeline->item_index, hash, timeline->items.len - 1, st);
}

struct item_reading {
    struct timeline *timeline;
    bool by_span;
};

static bool visit_items(void *arg, struct labels labels, const struct point *points, size_t count,
                        struct status *st) {
    const struct item_reading *reading = arg;
    struct timeline *timeline = reading->timeline;
    struct item item = {0};
    for (size_t i = 0; i < labels.len; i++)
        if (!label_names_have(timeline->group_by, labels.at[i].name))
            label_sets_put(&timeline->extras, labels.at[i]);
    if (!label_sets_end(&timeline->extras, &item.labels, st) ||
        !label_sets_project(&timeline->groups, labels, timeline->group_by, &item.group, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        item.point.time = points[i].time;
        item.point.value = points[i].value;
        if (reading->by_span)
            item.point.span = points[i].span;
        else
            item.point.profile = points[i].profile;
        if (!add_item(timeline, &item, st))
            return false;
    }
    return true;
}

bool timeline_read_items(struct timeline *timeline, const struct context *context,
                         struct point_query points, struct status *st) {
    struct item_reading reading = {timeline, points.by_span};
    points.with_ids = !points.by_span;
    points.visit = visit_items;
    points.visit_arg = &reading;
    timeline->items.len = 0;
    bool ok = read_points(context->reader, &timeline->query.selection, &points, st);
    hashindex_release(&timeline->item_index);
    return ok;
}

bool item_outranks(const struct item *a, const struct item *b) {
    if (a->point.value != b->point.value)
        return a->point.value > b->point.value;
    if (a->point.time != b->point.time)
        return a->point.time < b->point.time;
    struct item_key first = key_of(a), second = key_of(b);
    return memcmp(&first, &second, sizeof first) < 0;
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

bool timeline_exemplar(const struct timeline *timeline, const struct item *item, bool of_span,
                       struct arena *arena, Types__V1__Exemplar *out, struct status *st) {
    const struct span *span = &item->point.span;
    struct labels labels;
    out->timestamp = item->point.time / CLOCK_MILLISECOND;
    out->value = item->point.value;
    if (!label_sets_get(&timeline->extras, item->labels, arena, &labels, st) ||
        !REPLY_LABELS(arena, out, labels, st))
        return false;
    if (!of_span)
        return fill_uuid(arena, item->point.profile, &out->profile_id, st);
    return fill_hex(arena, span->id.bytes, sizeof span->id.bytes, &out->span_id, st) &&
           fill_hex(arena, span->trace.bytes, sizeof span->trace.bytes, &out->trace_id, st);
}

static int compare_groups(const void *left, const void *right, void *sets) {
    const struct ranked_group *a = left, *b = right;
    int order = COMPARE(b->weight, a->weight);
    return order ? order : label_sets_compare(sets, a->group, b->group);
}

size_t timeline_rank(struct timeline *timeline, struct ranked_group *groups, size_t count,
                     int64_t limit) {
    vec_sort_with(groups, count, sizeof *groups, compare_groups, &timeline->groups);
    while (count && !groups[count - 1].count)
        count--;
    return limit > 0 && (uint64_t)limit < count ? (size_t)limit : count;
}

void timeline_release(struct timeline *timeline) {
    query_release(&timeline->query);
    label_sets_release(&timeline->groups);
    label_sets_release(&timeline->extras);
    vec_release(&timeline->items);
    hashindex_release(&timeline->item_index);
}
