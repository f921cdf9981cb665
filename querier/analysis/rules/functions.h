/* The totals of several functions, from one scan of the samples. */
#ifndef RULES_FUNCTIONS_H
#define RULES_FUNCTIONS_H
#include "querier/analysis/rules/job.h"

/* Adds to `of_function` in the cells that the jobs have: the measured total of each job's function.
 * The cells' own totals have shown that nothing overflows. */
bool functions_sum(const struct reader *reader, const struct batch *batch, struct status *st);
#endif
