/* The part of evaluating rules that reads stacks. Every job of these batches has a function. */
#ifndef RULES_FUNCTIONS_H
#define RULES_FUNCTIONS_H
#include "querier/analysis/rules/job.h"

/* STATUS_UNAVAILABLE while symbols for the open minutes are still on their way. A query can show
 * addresses meanwhile, but a rule would send a value that is too low, and could not take it back.
 */
bool functions_require_symbols(const struct reader *reader, const struct batch *batch,
                               struct status *st);

/* Adds to `of_function` in the cells that the jobs have: the measured total of each job's function,
 * from one scan of the samples. The cells' own totals have shown that nothing overflows. */
bool functions_sum(const struct reader *reader, const struct batch *batch, struct status *st);
#endif
