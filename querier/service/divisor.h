/* What the two sides of a comparison are divided by, so that unequal ones can be compared. */
#ifndef SERVICE_DIVISOR_H
#define SERVICE_DIVISOR_H
#include "pkg/model/functions.h"
#include "querier/service/query.h"

/* Checks a request's divisor, and gives the default in place of none. */
bool divisor_choose(const struct comparison *comparison, Querier__V1__Divisor *divisor,
                    struct status *st);

/* `tree` is the comparison's. Without a baseline, that side gets 0. Any thread. */
bool divisor_measure(const struct context *context, const struct comparison *comparison,
                     const struct tree *tree, Querier__V1__Divisor divisor, struct divisors *out,
                     struct status *st);
#endif
