/* The sums of a roster's cells as the statistics read them: column by column, and for a path that
 * of its whole subtree. */
#ifndef ANALYSIS_SHEET_H
#define ANALYSIS_SHEET_H
#include "querier/analysis/features.h"
#include "querier/analysis/roster.h"

struct sheet { /* {0} may be released; it borrows the first two */
    const struct roster *roster;
    const struct features *features;
    size_t stride; /* the number of cells, rounded up for vector instructions */
    float *values;
    float *times; /* each cell's part of all their seconds */
    double whole; /* of all cells, before anything is subtracted */
};

/* One feature in each cell. */
struct curve {
    const struct feature *feature;
    float *values, *references;
    double scatter; /* a value's variance over its reference, from one step to the next */
};

bool sheet_open(struct sheet *sheet, const struct roster *roster, const struct features *features,
                struct status *st);
void sheet_release(struct sheet *sheet);

/* Fills it from the result of cells_read, which it overwrites. */
void sheet_fill(struct sheet *sheet, uint64_t *sums);

/* Adds a part's cells to those of their pools. Member i of the part goes to pool_of[i * stride]. */
void sheet_pool(struct sheet *pooled, const struct sheet *part, const uint32_t *pool_of,
                size_t stride);

/* Room for so many curves. Release it with curves_free. */
struct curve *curves_new(const struct sheet *sheet, size_t count, struct status *st);
void curves_free(struct curve *curves);

/* sheet_values sets only the curve's values, and sheet_curve all of it. */
void sheet_values(const struct sheet *sheet, const struct feature *feature, struct curve *out);
void sheet_curve(const struct sheet *sheet, const struct feature *feature, struct curve *out);

/* Takes so much of the feature out of each cell, and of every column that holds the feature. */
void sheet_subtract(struct sheet *sheet, const struct feature *feature, const float *amounts);
#endif
