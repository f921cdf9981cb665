/* SelectSeries. Only steps that have data take memory, so a fine grid over a long range is cheap,
 * and sums are integers until the reply, so the order of the profiles does not matter. */
#include "querier/service/grid.h"
#include "querier/service/methods.h"
#include "querier/service/reply.h"

/* One step of one group. */
struct cell {
    int64_t time, sum;
    uint32_t group;
    uint32_t profiles; /* for an average */
    uint32_t best;     /* the exemplar: an item's index plus one */
};

struct series {
    struct grid grid;
    bool average, exemplars;
    VEC(struct cell) cells;
    struct hashindex index;
    size_t last; /* the cell that was found last */
};

static bool is_cell(const struct series *series, size_t id, uint32_t group, int64_t time) {
    return id < series->cells.len && series->cells.at[id].time == time &&
           series->cells.at[id].group == group;
}

/* Profiles mostly come in order of time, so the last cell and the one after it are tried first. */
static struct cell *find_cell(struct series *series, uint32_t group, int64_t time,
                              struct status *st) {
    if (is_cell(series, series->last, group, time) || is_cell(series, ++series->last, group, time))
        return &series->cells.at[series->last];
    uint64_t hash = hash_u64(hash_u64(group) ^ (uint64_t)time);
    struct hashindex_probe probe = hashindex_probe(&series->index, hash);
    for (uint32_t id; hashindex_next(&probe, &id);)
        if (is_cell(series, id, group, time))
            return &series->cells.at[series->last = id];
    series->last = series->cells.len;
    if (!vec_push(&series->cells, ((struct cell){.time = time, .group = group}), st) ||
        !hashindex_add(&series->index, hash, series->last, st))
        return NULL;
    return &series->cells.at[series->last];
}

static bool visit_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    struct series *series = arg;
    struct grid *grid = &series->grid;
    uint32_t group;
    if (!label_sets_project(&grid->groups, labels, grid->group_by, &group, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct cell *cell = find_cell(series, group, grid_slot(grid, points[i].time), st);
        if (!cell || !tree_add_value(&cell->sum, points[i].value, st))
            return false;
    }
    return true;
}

enum item_use { ITEMS_COUNT = 1, ITEMS_ADD = 2 };

static bool read_items(struct series *series, const struct context *context,
                       struct point_query points, int uses, struct status *st) {
    struct grid *grid = &series->grid;
    if (!grid_read_items(grid, context, points, st))
        return false;
    const struct item *items = grid->items.at;
    for (uint32_t i = 0; i < grid->items.len; i++) {
        struct cell *cell =
            find_cell(series, items[i].group, grid_slot(grid, items[i].point.time), st);
        if (!cell)
            return false;
        if (uses & ITEMS_COUNT)
            cell->profiles++;
        if (!(uses & ITEMS_ADD))
            continue;
        if (!tree_add_value(&cell->sum, items[i].point.value, st))
            return false;
        if (!cell->best || item_outranks(&items[i], &items[cell->best - 1]))
            cell->best = i + 1;
    }
    return true;
}

static bool read_cells(struct series *series, const struct context *context, struct status *st) {
    struct point_query points = grid_points(&series->grid);
    if (series->average && points.filter) /* a profile without the function counts as 0 */
        return read_items(series, context, (struct point_query){0}, ITEMS_COUNT, st) &&
               read_items(series, context, points, ITEMS_ADD, st);
    if (series->average || series->exemplars)
        return read_items(series, context, points, ITEMS_COUNT | ITEMS_ADD, st);
    points.visit = visit_points;
    points.visit_arg = series;
    return read_points(context->reader, &series->grid.query.selection, &points, st);
}

static bool is_shown(const struct series *series, const struct cell *cell) {
    return cell->sum && cell->time <= series->grid.query.end;
}

static double value_of(const struct series *series, const struct cell *cell) {
    return (double)cell->sum / (series->average ? cell->profiles : 1);
}

static int compare_cells(const void *a, const void *b) {
    return COMPARE((*(const struct cell *const *)a)->time, (*(const struct cell *const *)b)->time);
}

static void sort_by_time(const struct cell **cells, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (cells[i - 1]->time > cells[i]->time) {
            vec_sort(cells, count, sizeof *cells, compare_cells);
            return;
        }
}

/* Lists the cells in `order`, each group's as one run that ascends by time. */
static void gather(const struct series *series, struct ranked_group *groups,
                   const struct cell **order) {
    const struct cell *cells = series->cells.at;
    size_t group_count = series->grid.groups.keys.len, first = 0;
    for (size_t i = 0; i < series->cells.len; i++)
        groups[cells[i].group].count += is_shown(series, &cells[i]);
    for (uint32_t g = 0; g < group_count; g++) {
        size_t count = groups[g].count;
        groups[g] = (struct ranked_group){.group = g, .first = first};
        first += count;
    }
    for (size_t i = 0; i < series->cells.len; i++) {
        struct ranked_group *group = &groups[cells[i].group];
        if (is_shown(series, &cells[i]))
            order[group->first + group->count++] = &cells[i];
    }
    for (size_t g = 0; g < group_count; g++) {
        sort_by_time(order + groups[g].first, groups[g].count);
        for (size_t i = 0; i < groups[g].count; i++)
            groups[g].weight += value_of(series, order[groups[g].first + i]);
    }
}

static bool fill_series(const struct series *series, struct arena *arena,
                        const struct ranked_group *group, const struct cell **order,
                        Types__V1__Series *out, struct status *st) {
    const struct grid *grid = &series->grid;
    struct labels labels;
    if (!label_sets_get(&grid->groups, group->group, arena, &labels, st) ||
        !REPLY_LABELS(arena, out, labels, st) ||
        !REPLY_LIST(arena, out, points, types__v1__point, group->count, st))
        return false;
    for (size_t i = 0; i < group->count; i++) {
        const struct cell *cell = order[group->first + i];
        Types__V1__Point *point = out->points[i];
        point->timestamp = cell->time;
        point->value = value_of(series, cell);
        if (series->exemplars &&
            (!REPLY_LIST(arena, point, exemplars, types__v1__exemplar, 1, st) ||
             !grid_exemplar(grid, &grid->items.at[cell->best - 1], false, arena,
                            point->exemplars[0], st)))
            return false;
    }
    return true;
}

static bool fill_response(struct series *series, struct arena *arena, int64_t limit,
                          Querier__V1__SelectSeriesResponse *response, struct status *st) {
    size_t count = series->grid.groups.keys.len, points = 0;
    struct ranked_group *groups = arena_array(arena, count, sizeof *groups, st);
    const struct cell **order =
        groups ? arena_array(arena, series->cells.len, sizeof *order, st) : NULL;
    if (!order)
        return false;
    gather(series, groups, order);
    count = grid_rank(&series->grid, groups, count, limit);
    for (size_t i = 0; i < count; i++)
        points += groups[i].count;
    if (points > SERVICE_MAX_POINTS)
        return status_fail(st, STATUS_RESOURCE_EXHAUSTED,
                           "%zu points are over the limit of %d: raise step, or set limit", points,
                           SERVICE_MAX_POINTS);
    if (!REPLY_LIST(arena, response, series, types__v1__series, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!fill_series(series, arena, &groups[i], order, response->series[i], st))
            return false;
    return true;
}

static bool init_options(struct series *series, const Querier__V1__SelectSeriesRequest *request,
                         struct status *st) {
    enum {
        AVERAGE = TYPES__V1__TIME_SERIES_AGGREGATION_TYPE__TIME_SERIES_AGGREGATION_TYPE_AVERAGE,
        INDIVIDUAL = TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_INDIVIDUAL
    };
    int aggregation = (int)QUERY_OPTIONAL(request, aggregation);
    if (request->exemplar_type == TYPES__V1__EXEMPLAR_TYPE__EXEMPLAR_TYPE_SPAN)
        return status_fail(st, STATUS_UNIMPLEMENTED,
                           "exemplar_type: a series has no span exemplars; SelectHeatmap does");
    series->average = aggregation == AVERAGE;
    series->exemplars = (int)request->exemplar_type == INDIVIDUAL;
    return query_check_enum("aggregation", aggregation, AVERAGE, st) &&
           query_check_enum("exemplar_type", (int)request->exemplar_type, INDIVIDUAL, st);
}

bool method_select_series(const struct context *context,
                          const Querier__V1__SelectSeriesRequest *request,
                          Querier__V1__SelectSeriesResponse *response, struct status *st) {
    struct series series = {0};
    struct query_fields fields = {QUERY_SERIES(request), .stacks = request->stack_trace_selector,
                                  .view = request->view, .function = request->function};
    bool ok =
        grid_init(&series.grid, context, fields, request->step, TEXTS(request, group_by), st) &&
        init_options(&series, request, st) && read_cells(&series, context, st) &&
        fill_response(&series, context->arena, QUERY_OPTIONAL(request, limit), response, st);
    grid_release(&series.grid);
    vec_release(&series.cells);
    hashindex_release(&series.index);
    return ok;
}
