/* A Kalman filter for a local level whitens the readings, so that least squares on its innovations
 * are generalised least squares. A backward pass over them gives the gain of a step at every place
 * at once (de Jong and Penzer, "Diagnosing shocks in time series", 1998). */
#include "querier/analysis/fit.h"

#include <float.h>
#include <math.h>

#include "pkg/base/size.h"
#include "pkg/base/vec.h"

/* The variance of the walk in one step, over that of an average reading's own noise. */
static const double walks[] = {0, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 4, 50};

struct whitened {
    double value[FIT_MOST_READINGS], x[FIT_MOST_READINGS]; /* innovations; the first has none */
    double precision[FIT_MOST_READINGS], gain[FIT_MOST_READINGS];
    double squares, log_variances;
};

static void whiten(const struct readings *readings, double walk, struct whitened *out) {
    const struct reading *at = readings->at;
    double growth = walk * (double)readings->len / fit_mean(readings, 0, readings->len).weight;
    double level = at->value, x = at->x, variance = 1 / at->weight, product = 1;
    out->squares = out->log_variances = 0;
    for (size_t i = 1; i < readings->len; i++) {
        variance += growth * (at[i].step - at[i - 1].step);
        double relative = variance * at[i].weight + 1;
        out->precision[i] = at[i].weight / relative;
        out->gain[i] = variance * out->precision[i];
        out->value[i] = at[i].value - level;
        out->x[i] = at[i].x - x;
        level += out->gain[i] * out->value[i];
        x += out->gain[i] * out->x[i];
        variance /= relative;
        out->squares += out->value[i] * out->value[i] * out->precision[i];
        product *= relative;
        if (product > 1e100 || i + 1 == readings->len) {
            out->log_variances += log(product);
            product = 1;
        }
    }
}

/* The restricted log-likelihood, but for a constant. */
static double likelihood_of(const struct whitened *w, size_t count, double gain, double precision) {
    double squares = fmax(w->squares - gain, w->squares * 1e-12 + DBL_MIN);
    return -(w->log_variances + (double)(count - 2) * log(squares) + log(precision)) / 2;
}

struct fit fit_effect(const struct readings *readings, double doubt) {
    struct fit fits[COUNT_OF(walks)];
    double likelihoods[COUNT_OF(walks)];
    size_t best = 0, count = readings->len;
    for (size_t k = 0; k < COUNT_OF(walks); k++) {
        struct whitened w;
        whiten(readings, walks[k], &w);
        double both = 0, precision = 0;
        for (size_t i = 1; i < count; i++) {
            both += w.x[i] * w.value[i] * w.precision[i];
            precision += w.x[i] * w.x[i] * w.precision[i];
        }
        if (!(precision > 0))
            return (struct fit){0};
        double gain = both * both / precision;
        fits[k] = (struct fit){both / precision, precision,
                               fmax(w.squares - gain, 0) / (double)(count - 2)};
        likelihoods[k] = likelihood_of(&w, count, gain, precision);
        best = likelihoods[k] > likelihoods[best] ? k : best;
    }
    if (likelihoods[0] > likelihoods[best] + doubt && doubt < 0)
        return fits[0];
    size_t chosen = best;
    for (size_t k = 0; k < COUNT_OF(walks); k++)
        if (likelihoods[k] > likelihoods[best] - doubt &&
            fits[k].scatter * fits[chosen].precision > fits[chosen].scatter * fits[k].precision)
            chosen = k;
    return fits[chosen];
}

size_t fit_split(const struct readings *readings, size_t first, size_t last, double doubt) {
    size_t best = first;
    double most = -INFINITY;
    for (size_t k = 0; k < COUNT_OF(walks); k += 2) {
        struct whitened w;
        whiten(readings, walks[k], &w);
        double pull = 0, precision = 0, best_gain = -1, best_precision = 1;
        size_t place = first;
        for (size_t i = readings->len; i-- > size_max(first, 1);) {
            double kept = 1 - w.gain[i];
            pull = w.value[i] * w.precision[i] + kept * pull;
            precision = w.precision[i] + kept * kept * precision;
            if (i <= last && pull * pull > best_gain * precision) {
                best_gain = pull * pull / precision;
                best_precision = precision;
                place = i;
            }
        }
        double likelihood =
            likelihood_of(&w, readings->len, best_gain, best_precision) + (k ? fmin(doubt, 0) : 0);
        if (likelihood > most) {
            most = likelihood;
            best = place;
        }
    }
    return best;
}

double fit_strength(double t_squared, double freedom) {
    return (freedom - 0.5) * log1p(t_squared / freedom);
}

struct reading fit_mean(const struct readings *readings, size_t first, size_t end) {
    struct reading mean = {0};
    for (const struct reading *r = readings->at + first; r < readings->at + end; r++) {
        mean.value += r->value * r->weight;
        mean.x += r->x * r->weight;
        mean.weight += r->weight;
    }
    if (mean.weight > 0) {
        mean.value /= mean.weight;
        mean.x /= mean.weight;
    }
    return mean;
}

static int compare_doubles(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

double fit_quantile(double *values, size_t count, double part) {
    enum { FEW = 16 };
    if (count > FEW)
        vec_sort(values, count, sizeof *values, compare_doubles);
    for (size_t i = 1; count <= FEW && i < count; i++) {
        double value = values[i];
        size_t j = i;
        for (; j && values[j - 1] > value; j--)
            values[j] = values[j - 1];
        values[j] = value;
    }
    double place = part * (double)(count - 1);
    size_t below = (size_t)place, above = size_min(below + 1, count - 1);
    return values[below] + (place - (double)below) * (values[above] - values[below]);
}

void fit_clip(struct readings *readings, double least) {
    enum { WINDOW = 7, DEVIATIONS = 4 };
    size_t count = readings->len;
    if (count < WINDOW)
        return;
    double medians[FIT_MOST_READINGS], squares[FIT_MOST_READINGS];
    for (size_t i = 0; i < count; i++) {
        double window[WINDOW];
        size_t first = size_min(size_max(i, WINDOW / 2) - WINDOW / 2, count - WINDOW);
        for (size_t j = 0; j < WINDOW; j++)
            window[j] = readings->at[first + j].value;
        medians[i] = fit_median(window, WINDOW);
        double off = readings->at[i].value - medians[i];
        squares[i] = off * off * readings->at[i].weight;
    }
    double scatter = fmax(least, fit_quantile(squares, count, 0.75) / 1.32);
    for (size_t i = 0; i < count; i++) {
        struct reading *r = &readings->at[i];
        double reach = DEVIATIONS * sqrt(scatter / r->weight);
        if (medians[i] * r->weight > 4 * scatter) /* rare samples are all spikes */
            r->value = fmin(fmax(r->value, medians[i] - reach), medians[i] + reach);
    }
}
