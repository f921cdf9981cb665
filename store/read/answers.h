/* What a source's slice must answer, for a partition of either kind. source.h has the contracts. */
#ifndef STORE_READ_ANSWERS_H
#define STORE_READ_ANSWERS_H
#include "store/read/prefetch.h"

bool partition_series(const struct slice *slice, const struct scan *scan,
                      const struct series_visitor *visitor, struct status *st);
bool partition_points(const struct slice *slice, const struct scan *scan,
                      const bool *counted_stacks, const struct point_visitor *visitor,
                      struct status *st);
bool partition_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                   struct status *st);
bool partition_sum_groups(const struct slice *slice, const struct scan *scan,
                          const struct grouping *grouping, uint64_t *entries, struct status *st);
bool partition_sum_cells(const struct slice *slice, const struct scan *scan,
                         const struct cell_visitor *visitor, uint64_t *entries, struct status *st);
bool partition_usage(const struct slice *slice, const struct scan *scan, struct slice_usage *out,
                     struct status *st);

/* The members of a struct slice_ops that all partitions share. */
#define PARTITION_ANSWERS \
    .series = partition_series, .points = partition_points, .sum = partition_sum, \
    .sum_groups = partition_sum_groups, .sum_cells = partition_sum_cells, \
    .usage = partition_usage, .prefetch = partitions_prefetch
#endif
