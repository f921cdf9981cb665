/* What the two sides of a comparison are divided by, so that unequal ones can be compared. */
#ifndef ENGINE_DIVISOR_H
#define ENGINE_DIVISOR_H
#include "querier/engine/query.h"
#include "querier/engine/read.h"

/* `tree` is the query's. Without a baseline, that side gets 0. Any thread. */
bool divisor_measure(const struct reader *reader, const struct query *query,
                     const struct tree *tree, struct divisors *out, struct status *st);
#endif
