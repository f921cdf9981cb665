/* Lasting steps in a feature: in time, and from older instances to newer ones. */
#ifndef ANALYSIS_STEPS_H
#define ANALYSIS_STEPS_H
#include "querier/analysis/contrast.h"

/* The best step in time. */
struct verdict steps_in_time(const struct controls *controls, const struct curve *curve);

struct verdict steps_judge(const struct controls *controls, const struct curve *curve,
                           struct contrast contrast);

/* About the least relative step in the middle of the range that would be found; 0 if none would. */
double steps_smallest(const struct controls *controls, const struct curve *curve);
#endif
