/* The one instance that spends far more in a feature than its siblings do at the same times. */
#ifndef ANALYSIS_OUTLIERS_H
#define ANALYSIS_OUTLIERS_H
#include "querier/analysis/contrast.h"

struct verdict outliers_find(const struct controls *controls, const struct curve *curve);
#endif
