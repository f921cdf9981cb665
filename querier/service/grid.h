/* What SelectSeries and SelectHeatmap share: a grid of steps, groups of series, and the profiles or
 * spans that fall on them. */
#ifndef SERVICE_GRID_H
#define SERVICE_GRID_H
#include "querier/service/label_sets.h"
#include "querier/service/query.h"

/* One profile, or one span of it, summed over the series of a group. */
struct item {
    struct point point;
    uint32_t group;
    uint32_t labels; /* in `extras`: those that its series share, but for group_by */
};

/* {0} is empty. It must not move. Release it after a failure too. */
struct grid {
    struct query query;
    struct view_filter_arg filter;
    int64_t step; /* milliseconds */
    struct label_names group_by;
    struct label_sets groups, extras;
    VEC(struct item) items;
    struct hashindex item_index;
};

/* The query's range is widened by the step before its start, which the first grid time covers. */
bool grid_init(struct grid *grid, const struct context *context, struct query_fields fields,
               double step, struct texts group_by, struct status *st);

/* The first grid time at or after a profile's, in milliseconds. */
int64_t grid_slot(const struct grid *grid, int64_t time);

/* A point_query that counts only the stacks that the query's view keeps. */
struct point_query grid_points(struct grid *grid);

/* Replaces `items`. The visitor of `points` is not used. */
bool grid_read_items(struct grid *grid, const struct context *context, struct point_query points,
                     struct status *st);

/* Whether `a` makes the better exemplar: the larger, and among equals always the same one. */
bool item_outranks(const struct item *a, const struct item *b);

bool grid_exemplar(const struct grid *grid, const struct item *item, bool of_span,
                   struct arena *arena, Types__V1__Exemplar *out, struct status *st);

/* A group's cells: a run of some array. */
struct ranked_group {
    uint32_t group;
    size_t first, count;
    double weight;
};

/* Sorts the heaviest first, ties by labels, and gives how many a `limit` above 0 keeps. */
size_t grid_rank(struct grid *grid, struct ranked_group *groups, size_t count, int64_t limit);

void grid_release(struct grid *grid);
#endif
