/* Fitting a short series whose noise has two parts: one that is new in each reading, and a random
 * walk. How much of each it has is estimated from the series itself. Without the walk, slow swings
 * would pass for steps and slopes. */
#ifndef ANALYSIS_FIT_H
#define ANALYSIS_FIT_H
#include <stddef.h>
#include <stdint.h>

enum { FIT_MOST_READINGS = 256 };

struct reading {
    double value;
    double weight; /* above 0; the variance of its own noise is the scatter over this */
    double x;      /* what is to explain it: its side, or its time */
    uint32_t step; /* they ascend, and may repeat */
};

struct readings {
    struct reading at[FIT_MOST_READINGS];
    size_t len;
};

struct fit {
    double effect;    /* of one unit of x */
    double precision; /* the variance of that is the scatter over this; 0 if x does not vary */
    double scatter;
};

/* Fits the effect of x, for four readings or more, under several sizes of the random walk. With a
 * positive `doubt` it is cautious: of the sizes whose log-likelihood is within `doubt` of the best,
 * it takes the one that leaves the effect least certain. With a negative one it assumes no walk,
 * unless the best size is more likely than that by over -doubt. */
struct fit fit_effect(const struct readings *readings, double doubt);

/* The reading, from `first` to `last`, with which a step in the values most likely begins. */
size_t fit_split(const struct readings *readings, size_t first, size_t last, double doubt);

/* The square of a normal deviate that is as rare as Student's t with so many degrees of freedom. */
double fit_strength(double t_squared, double freedom);

/* The weighted mean of the values from `first` up to `end`, and their weight. */
struct reading fit_mean(const struct readings *readings, size_t first, size_t end);

/* Pulls brief spikes in toward the running median. The scatter is at least `least`. */
void fit_clip(struct readings *readings, double least);

/* Both take one value or more, and sort them in place. */
double fit_quantile(double *values, size_t count, double part);

static inline double fit_median(double *values, size_t count) {
    return fit_quantile(values, count, 0.5);
}
#endif
