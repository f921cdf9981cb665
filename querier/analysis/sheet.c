#include "querier/analysis/sheet.h"

#include <math.h>

#define OF_TIME 0.01

enum { LANES = 8 };

static float *column_of(const struct sheet *sheet, uint32_t column) {
    return sheet->values + column * sheet->stride;
}

bool sheet_open(struct sheet *sheet, const struct roster *roster, const struct features *features,
                struct status *st) {
    /* An odd multiple, so that columns do not collide in the cache. */
    size_t stride = (roster->cells.len / (2 * LANES) * 2 + 3) * LANES;
    *sheet = (struct sheet){roster, features, .stride = stride};
    uint32_t columns = features->layout->column_count;
    if (!(sheet->values = mem_array(columns + 1, stride * sizeof(float), st)))
        return false;
    sheet->times = column_of(sheet, columns);
    double seconds = 0;
    for (size_t i = 0; i < roster->cells.len; i++)
        seconds += roster->cells.at[i].seconds;
    for (size_t i = 0; seconds > 0 && i < roster->cells.len; i++)
        sheet->times[i] = (float)(roster->cells.at[i].seconds / seconds);
    return true;
}

void sheet_release(struct sheet *sheet) {
    mem_free(sheet->values);
    sheet->values = NULL;
}

void sheet_fill(struct sheet *sheet, uint64_t *sums) {
    const struct layout *layout = sheet->features->layout;
    const uint32_t *parents = sheet->features->parents;
    for (size_t cell = 0; cell < sheet->roster->cells.len; cell++) {
        uint64_t *row = sums + cell * layout->column_count;
        for (uint32_t path = layout->path_count - 1; path > 0; path--)
            row[parents[path]] += row[path];
        for (uint32_t column = 0; column < layout->column_count; column++)
            column_of(sheet, column)[cell] = (float)(int64_t)row[column];
        sheet->whole += (double)row[0];
    }
}

void sheet_pool(struct sheet *pooled, const struct sheet *part, const uint32_t *pool_of,
                size_t stride) {
    pooled->whole += part->whole;
    for (uint32_t column = 0; column < part->features->layout->column_count; column++) {
        for (size_t i = 0; i < part->roster->members.len; i++) {
            const struct member *member = &part->roster->members.at[i];
            const struct member *pool = &pooled->roster->members.at[pool_of[i * stride]];
            const float *from = column_of(part, column) + member->first_cell;
            float *to = column_of(pooled, column) + member_cell(pool, member->first_step);
            for (size_t j = 0; j < member->cell_count; j++)
                to[j] += from[j];
        }
    }
}

struct curve *curves_new(const struct sheet *sheet, size_t count, struct status *st) {
    size_t each = sizeof(struct curve) + 2 * sheet->stride * sizeof(float);
    struct curve *curves = mem_array(count, each, st);
    for (size_t i = 0; curves && i < count; i++) {
        curves[i].values = (float *)(curves + count) + 2 * i * sheet->stride;
        curves[i].references = curves[i].values + sheet->stride;
    }
    return curves;
}

void curves_free(struct curve *curves) {
    mem_free(curves);
}

static void add_times(float *restrict to, const float *restrict from, double times, size_t count) {
    float factor = (float)times;
    for (size_t i = 0; i < count; i += LANES)
        for (size_t j = 0; j < LANES; j++)
            to[i + j] += factor * from[i + j];
}

void sheet_values(const struct sheet *sheet, const struct feature *feature, struct curve *out) {
    const uint32_t *columns = sheet->features->columns.at + feature->first_column;
    out->feature = feature;
    memcpy(out->values, column_of(sheet, columns[0]), sheet->stride * sizeof(float));
    for (size_t i = 1; i < feature->column_count; i++)
        add_times(out->values, column_of(sheet, columns[i]), 1, sheet->stride);
}

/* Estimates it from the mean difference between neighbouring cells, which one step or spike hardly
 * moves. A few hundred of the cells are enough for that. */
static double find_scatter(const struct sheet *sheet, const struct curve *curve) {
    enum { ENOUGH = 256 };
    const struct roster *roster = sheet->roster;
    const float *v = curve->values, *r = curve->references;
    double sum = 0, count = 0;
    for (size_t i = 1, step = roster->cells.len / ENOUGH | 1; i < roster->cells.len; i += step) {
        double a = r[i - 1], b = r[i];
        if (a <= 0 || b <= 0 || roster->cells.at[i].member != roster->cells.at[i - 1].member)
            continue;
        sum += fabs(v[i] * a - v[i - 1] * b) / sqrt(a * b * (a + b));
        count++;
    }
    double mean = count ? sum / count : 0;
    return fmax(mean * mean * M_PI / 2, sheet->features->grain);
}

void sheet_curve(const struct sheet *sheet, const struct feature *feature, struct curve *out) {
    const struct anchor *anchors = sheet->features->anchors.at + feature->first_anchor;
    sheet_values(sheet, feature, out);
    float *restrict references = out->references;
    memset(references, 0, sheet->stride * sizeof(float));
    for (size_t i = 0; i < feature->anchor_count; i++)
        add_times(references, column_of(sheet, anchors[i].path), anchors[i].factor, sheet->stride);
    /* What rounding leaves of a cell that has nothing else is no reference. */
    const float *restrict values = out->values;
    float own = (float)feature->own_factor;
    for (size_t i = 0; i < sheet->stride; i += LANES) {
        for (size_t j = i; j < i + LANES; j++) {
            float rest = references[j] - own * values[j];
            references[j] = rest > references[j] * 1e-4F ? rest : 0;
        }
    }
    /* A little of it is time, so that an instance which does nothing else has a reference too. */
    if (feature->exposure > 0)
        add_times(references, sheet->times,
                  OF_TIME * feature->exposure * feature->value / sheet->features->totals[0] *
                      sheet->whole,
                  sheet->stride);
    out->scatter = find_scatter(sheet, out);
}

void sheet_subtract(struct sheet *sheet, const struct feature *feature, const float *amounts) {
    double parts[LAYOUT_MOST_COLUMNS];
    features_spread(sheet->features, feature, parts);
    for (uint32_t column = 0; column < sheet->features->layout->column_count; column++) {
        float *values = column_of(sheet, column);
        for (size_t i = 0; parts[column] > 0 && i < sheet->roster->cells.len; i++)
            values[i] = fmaxf(values[i] - (float)parts[column] * amounts[i], 0);
    }
}
