/* Evaluates every tenant's recording rules and sends their metrics, on threads of its own, while
 * this process has the lease. docs/metrics.md has the promises. */
#ifndef RULES_RULER_H
#define RULES_RULER_H
#include "querier/analysis/rules/options.h"

struct ruler;

struct ruler *ruler_start(const struct rules_options *options, struct status *st);

/* Both accept NULL. The first does not wait, and leaves a send under way for the caller to end. The
 * second stores how far the rules have got, and gives up the lease. */
void ruler_stop(struct ruler *ruler);
void ruler_free(struct ruler *ruler);
#endif
