#include "querier/service/grid.h"

#include "pkg/codec/when.h"
#include "querier/service/reply.h"

/* Longer than all the time that nanoseconds can tell, and short enough to add to any of it. */
#define MAX_STEP (INT64_C(1) << 50)

bool grid_init(struct grid *grid, const struct context *context, struct query_fields fields,
               double step, struct texts group_by, struct status *st) {
    struct query *query = &grid->query;
    if (!query_init(query, context, fields, st) ||
        !label_names_init(&grid->group_by, "group_by", group_by, context->arena, st))
        return false;
    if (!(step >= 0.001))
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "step is %g: give it in seconds, at least 0.001", step);
    grid->step = step * 1000 < (double)MAX_STEP ? (int64_t)(step * 1000) : MAX_STEP;
    grid->filter = (struct view_filter_arg){query->view, context->cancel};
    query->selection.start = when_scale(when_add(query->start, -grid->step), CLOCK_MILLISECOND);
    return true;
}

int64_t grid_slot(const struct grid *grid, int64_t time) {
    int64_t ms = time / CLOCK_MILLISECOND, start = grid->query.start;
    if (ms <= start)
        return start;
    uint64_t past = ((uint64_t)ms - (uint64_t)start) % (uint64_t)grid->step;
    return past ? ms + (grid->step - (int64_t)past) : ms;
}

struct point_query grid_points(struct grid *grid) {
    const struct view *view = grid->query.view;
    if (!view_drops_stacks(view))
        return (struct point_query){0};
    return (struct point_query){.filter = view_filter,
                                .filter_arg = &grid->filter,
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

static bool add_item(struct grid *grid, const struct item *item, struct status *st) {
    struct item_key key = key_of(item);
    uint64_t hash = hash_bytes(&key, sizeof key);
    struct hashindex_probe probe = hashindex_probe(&grid->item_index, hash);
    for (uint32_t id; hashindex_next(&probe, &id);) {
        struct item *found = &grid->items.at[id];
        struct item_key other = key_of(found);
        if (memcmp(&key, &other, sizeof key) == 0)
            return tree_add_value(&found->point.value, item->point.value, st) &&
                   label_sets_intersect(&grid->extras, found->labels, item->labels, &found->labels,
                                        st);
    }
    return vec_push(&grid->items, *item, st) &&
           hashindex_add(&grid->item_index, hash, grid->items.len - 1, st);
}

struct item_reading {
    struct grid *grid;
    bool by_span;
};

static bool visit_items(void *arg, struct labels labels, const struct point *points, size_t count,
                        struct status *st) {
    const struct item_reading *reading = arg;
    struct grid *grid = reading->grid;
    struct item item = {0};
    for (size_t i = 0; i < labels.len; i++)
        if (!label_names_have(grid->group_by, labels.at[i].name))
            label_sets_put(&grid->extras, labels.at[i]);
    if (!label_sets_end(&grid->extras, &item.labels, st) ||
        !label_sets_project(&grid->groups, labels, grid->group_by, &item.group, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        item.point.time = points[i].time;
        item.point.value = points[i].value;
        if (reading->by_span)
            item.point.span = points[i].span;
        else
            item.point.profile = points[i].profile;
        if (!add_item(grid, &item, st))
            return false;
    }
    return true;
}

bool grid_read_items(struct grid *grid, const struct context *context, struct point_query points,
                     struct status *st) {
    struct item_reading reading = {grid, points.by_span};
    points.with_ids = !points.by_span;
    points.visit = visit_items;
    points.visit_arg = &reading;
    grid->items.len = 0;
    bool ok = read_points(context->reader, &grid->query.selection, &points, st);
    hashindex_release(&grid->item_index);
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

bool grid_exemplar(const struct grid *grid, const struct item *item, bool of_span,
                   struct arena *arena, Types__V1__Exemplar *out, struct status *st) {
    const struct span *span = &item->point.span;
    struct labels labels;
    out->timestamp = item->point.time / CLOCK_MILLISECOND;
    out->value = item->point.value;
    if (!label_sets_get(&grid->extras, item->labels, arena, &labels, st) ||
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

size_t grid_rank(struct grid *grid, struct ranked_group *groups, size_t count, int64_t limit) {
    vec_sort_with(groups, count, sizeof *groups, compare_groups, &grid->groups);
    while (count && !groups[count - 1].count)
        count--;
    return limit > 0 && (uint64_t)limit < count ? (size_t)limit : count;
}

void grid_release(struct grid *grid) {
    query_release(&grid->query);
    label_sets_release(&grid->groups);
    label_sets_release(&grid->extras);
    vec_release(&grid->items);
    hashindex_release(&grid->item_index);
}
