/* A portion's sums by stack. source.h has the contracts. */
#ifndef PYROSCOPE_READ_SUM_H
#define PYROSCOPE_READ_SUM_H
#include "source/pyroscope/read/pick.h"

bool portion_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                 struct status *st);
bool portion_sum_groups(const struct slice *slice, const struct scan *scan,
                        const struct grouping *grouping, uint64_t *entries, struct status *st);
bool portion_sum_cells(const struct slice *slice, const struct scan *scan,
                       const struct cell_visitor *visitor, uint64_t *entries, struct status *st);

/* Whether the cache has the sum of all samples of these rows. */
bool picks_sum_is_kept(const struct picks *picks);
#endif
