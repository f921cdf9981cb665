/* SelectHeatmap. */
#include "querier/service/grid.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"

enum { BUCKETS = 20 };

struct heatmap {
    struct grid grid;
    struct arena *arena;
    bool of_spans, exemplars;
    int64_t bounds[BUCKETS]; /* the lower ones, which all series share */
    double *y_min;           /* the same, in the arena */
    size_t slots;
};

static bool init_options(struct heatmap *heatmap, const Querier__V1__SelectHeatmapRequest *request,
                         struct status *st) {
    heatmap->of_spans =
        request->query_type == QUERIER__V1__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_SPAN;
    heatmap->exemplars =
        (unsigned)request->exemplar_type > TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_NONE;
    const char *fault = NULL;
    if (request->start == request->end)
        fault = "start must be before end";
    else if (QUERY_OPTIONAL(request, limit) < 0)
        fault = "limit must not be negative";
    else if (!heatmap->of_spans &&
             request->query_type != QUERIER__V1__HEATMAP_QUERY_TYPE__HEATMAP_QUERY_TYPE_INDIVIDUAL)
        fault = "query_type must be INDIVIDUAL or SPAN";
    else if (heatmap->exemplars &&
             request->exemplar_type != (heatmap->of_spans
                                            ? TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN
                                            : TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL))
        fault = "exemplar_type must be NONE, or agree with query_type";
    return !fault || status_fail(st, STATUS_INVALID_ARGUMENT, "%s", fault);
}

static bool init_buckets(struct heatmap *heatmap, struct status *st) {
    int64_t low = INT64_MAX, high = 0;
    for (size_t i = 0; i < heatmap->grid.items.len; i++) {
        int64_t value = heatmap->grid.items.at[i].point.value;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    double width = (double)(high > low ? high - low : 1) / BUCKETS;
    heatmap->y_min = arena_array(heatmap->arena, BUCKETS, sizeof *heatmap->y_min, st);
    for (int i = 0; heatmap->y_min && i < BUCKETS; i++) {
        heatmap->bounds[i] = low + (int64_t)(i * width);
        heatmap->y_min[i] = (double)heatmap->bounds[i];
    }
    return heatmap->y_min;
}

static bool fill_slot(const struct heatmap *heatmap, const struct item *items, size_t count,
                      Types__V1__HeatmapSlot *out, struct status *st) {
    out->timestamp = grid_slot(&heatmap->grid, items[0].point.time);
    out->n_y_min = out->n_counts = BUCKETS;
    out->y_min = heatmap->y_min;
    if (!(out->counts = arena_array(heatmap->arena, BUCKETS, sizeof *out->counts, st)))
        return false;
    const struct item *best[BUCKETS] = {0};
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bucket = BUCKETS - 1;
        while (bucket && heatmap->bounds[bucket] > items[i].point.value)
            bucket--;
        used += !out->counts[bucket]++;
        if (!best[bucket] || item_outranks(&items[i], best[bucket]))
            best[bucket] = &items[i];
    }
    if (!heatmap->exemplars)
        return true;
    if (!REPLY_LIST(heatmap->arena, out, exemplars, types__v1__exemplar, used, st))
        return false;
    for (size_t bucket = 0, i = 0; bucket < BUCKETS; bucket++)
        if (best[bucket] && !grid_exemplar(&heatmap->grid, best[bucket], heatmap->of_spans,
                                           heatmap->arena, out->exemplars[i++], st))
            return false;
    return true;
}

/* Where the slot of items[from] ends. They ascend by time. */
static size_t slot_end(const struct grid *grid, const struct item *items, size_t count,
                       size_t from) {
    int64_t slot = grid_slot(grid, items[from].point.time);
    while (from < count && items[from].point.time / CLOCK_MILLISECOND <= slot)
        from++;
    return from;
}

static bool fill_series(struct heatmap *heatmap, const struct ranked_group *group,
                        Types__V1__HeatmapSeries *out, struct status *st) {
    const struct grid *grid = &heatmap->grid;
    const struct item *items = &grid->items.at[group->first];
    size_t slots = 0;
    for (size_t at = 0; at < group->count; at = slot_end(grid, items, group->count, at))
        slots++;
    if ((heatmap->slots += slots) > SERVICE_MAX_SLOTS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "more slots than the limit of %d: raise step, or set limit",
                           SERVICE_MAX_SLOTS);
    struct labels labels;
    if (!label_sets_get(&grid->groups, group->group, heatmap->arena, &labels, st) ||
        !REPLY_LABELS(heatmap->arena, out, labels, st) ||
        !REPLY_LIST(heatmap->arena, out, slots, types__v1__heatmap_slot, slots, st))
        return false;
    for (size_t i = 0, from = 0; i < slots; i++) {
        size_t to = slot_end(grid, items, group->count, from);
        if (!fill_slot(heatmap, items + from, to - from, out->slots[i], st))
            return false;
        from = to;
    }
    return true;
}

static int compare_items(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group)
                                : COMPARE(a->point.time, b->point.time);
}

static bool fill_response(struct heatmap *heatmap, int64_t limit,
                          Querier__V1__SelectHeatmapResponse *response, struct status *st) {
    struct grid *grid = &heatmap->grid;
    size_t count = grid->groups.keys.len;
    struct ranked_group *groups = arena_array(heatmap->arena, count, sizeof *groups, st);
    if (!groups)
        return false;
    vec_sort(grid->items.at, grid->items.len, sizeof *grid->items.at, compare_items);
    for (size_t i = grid->items.len; i--;) {
        uint32_t id = grid->items.at[i].group;
        groups[id] = (struct ranked_group){id, i, groups[id].count + 1, groups[id].weight + 1};
    }
    count = grid_rank(grid, groups, count, limit);
    if (!REPLY_LIST(heatmap->arena, response, series, types__v1__heatmap_series, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fill_series(heatmap, &groups[i], response->series[i], st))
            return false;
    return true;
}

bool method_select_heatmap(const struct context *context,
                           const Querier__V1__SelectHeatmapRequest *request,
                           Querier__V1__SelectHeatmapResponse *response, struct status *st) {
    struct heatmap heatmap = {.arena = context->arena};
    struct grid *grid = &heatmap.grid;
    bool ok =
        grid_init(grid, context, (struct query_fields){QUERY_SERIES(request)}, request->step,
                  TEXTS(request, group_by), st) &&
        init_options(&heatmap, request, st) &&
        grid_read_items(grid, context, (struct point_query){.by_span = heatmap.of_spans}, st) &&
        init_buckets(&heatmap, st) &&
        fill_response(&heatmap, QUERY_OPTIONAL(request, limit), response, st);
    grid_release(grid);
    return ok;
}
