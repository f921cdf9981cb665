/* Putting two sides at one scale. Per instance and second, each service has divisors of its own:
 * pooled, a service that starts or grows would make all the others seem to get cheaper. */
#ifndef ENGINE_COMPARISON_H
#define ENGINE_COMPARISON_H
#include "querier/engine/side.h"

enum { CURRENT, BASELINE, SIDES };

/* That of one side as a whole, whose total under its view is `total`. */
double comparison_divisor(const struct query *query, const struct side *side, int64_t total);

/* Those of the sides as a whole, whose totals under their views `tree` has. */
struct divisors comparison_divisors(const struct query *query, const struct side sides[SIDES],
                                    const struct tree *tree);

/* Whether one pair of divisors will not do. */
bool comparison_is_by_service(const struct query *query, const struct side sides[SIDES]);

/* For a drawing: as side_merge for the baseline, with each service's values scaled to what that
 * service covers on the current side. */
struct tree *comparison_scaled_baseline(const struct side sides[SIDES], struct form form,
                                        struct status *st);

/* Where one pair of divisors will do: replaces the baseline's tree by one at the current side's
 * scale. Both trees are under their views. After a failure they are still the caller's to free. */
bool comparison_scale(const struct query *query, const struct side sides[SIDES],
                      struct tree *trees[SIDES], struct status *st);

/* For a table that has every function of both sides that the filter keeps: sets each row's rates to
 * the sum of its rates in each service. */
bool comparison_add_rates(const struct side sides[SIDES], struct form form,
                          const struct regex *filter, struct function_table *table,
                          struct status *st);
#endif
