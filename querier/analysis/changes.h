/* The steps and the outliers of a rate, one for each cause.
 *
 * A cause shows in many features: in a function's self, in the totals of its callers, and in the
 * references of its neighbours. So the feature and contrast that explain the most are taken, their
 * effect is subtracted from the sheet, and the others are judged again. */
#ifndef ANALYSIS_CHANGES_H
#define ANALYSIS_CHANGES_H
#include "querier/analysis/clue.h"
#include "querier/analysis/sheet.h"

enum { CHANGES_STEPS = 1, CHANGES_OUTLIERS = 2 };

/* Appends the clues of the kinds that are `wanted`. With CHANGES_STEPS it also sets *smallest_share
 * to the smallest step that would have been found, as a share of the whole, or to 0 if none would.
 */
bool changes_find(struct sheet *sheet, const struct cohorts *cohorts, unsigned wanted,
                  struct clues *out, double *smallest_share, struct status *st);
#endif
