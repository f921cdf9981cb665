/* The leaks of a level, one for each cause. As in changes.h, the feature that explains the most is
 * taken and subtracted, and the others are judged again. */
#ifndef ANALYSIS_LEAKS_H
#define ANALYSIS_LEAKS_H
#include "querier/analysis/clue.h"
#include "querier/analysis/sheet.h"

/* `whole` is the roster that the sheet's is a part of. A leak in a function that `out` has from
 * another part joins that one. It sets the least growth in an hour that could have been seen, as a
 * share of the level, unless none could. */
bool leaks_find(struct sheet *sheet, const struct roster *whole, const struct cohorts *cohorts,
                struct clues *out, double *smallest_share, struct status *st);
#endif
