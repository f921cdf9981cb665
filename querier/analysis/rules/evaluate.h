/* Answers jobs, from one snapshot, with the values that SelectSeries would give. Sums take three
 * readings, however many jobs there are: of the profiles' times, of their totals and, for
 * functions, of their samples. Levels share only the first. A function whose symbols are still on
 * their way is STATUS_UNAVAILABLE. */
#ifndef RULES_EVALUATE_H
#define RULES_EVALUATE_H
#include "querier/analysis/rules/job.h"

/* It waits for memory as a query does. A failure leaves the jobs fit to be tried again. */
bool evaluate_batch(const struct querier *querier, const struct cancel *cancel,
                    const struct batch *batch, struct status *st);
#endif
