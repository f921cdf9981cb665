#include "querier/analysis/growth.h"

#include <math.h>

#include "pkg/base/size.h"
#include "querier/analysis/fit.h"

#define SMALLEST_SHARE 0.005 /* of the instance's level, over the life */
#define DOUBT 1.0

enum { FEWEST_READINGS = 9 };

struct life { /* x is in hours */
    struct readings own, rest;
    struct time_range times;
    bool is_of_total;
};

static void add_cell(const struct sheet *sheet, const float *values, uint32_t at,
                     struct life *life) {
    const struct cell *cell = &sheet->roster->cells.at[at];
    double origin = (double)sheet->roster->times.min;
    double hours =
        ((double)cell->times.min + (double)cell->times.max - 2 * origin) / (2 * CLOCK_HOUR);
    struct reading reading = {values[at] / (double)cell->profiles, cell->profiles, hours,
                              cell->step};
    life->own.at[life->own.len++] = reading;
    reading.value = fmax(sheet->values[at] - values[at], 0) / cell->profiles;
    life->rest.at[life->rest.len++] = reading;
    time_range_add(&life->times, cell->times);
}

static double last_held(const struct readings *readings) {
    return fmin(readings->at[readings->len - 1].value, readings->at[readings->len - 2].value);
}

/* Whether the process restarted at this cell. The feature then falls by half, and either the
 * profiles lose their rhythm or the rest of the level falls too. Any other fall is memory that was
 * set free. The cell in which it happens may have snapshots of both lives. */
static bool is_restart(const struct sheet *sheet, const float *values, uint32_t at, uint32_t end,
                       const struct life *life) {
    const struct cell *cells = sheet->roster->cells.at;
    if (life->own.len < 2)
        return false;
    double own = 0, rest = INFINITY, held = last_held(&life->own);
    uint32_t first = at + (cells[at].profiles > 1 && at + 1 < end);
    for (uint32_t i = first; i < end && i <= first + 1 && own < held / 2; i++) {
        if (!cells[i].profiles)
            continue;
        own = fmax(own, values[i] / (double)cells[i].profiles);
        rest = fmin(rest, (sheet->values[i] - values[i]) / (double)cells[i].profiles);
    }
    return own < held / 2 && isfinite(rest) &&
           (cells[at].is_off_beat || rest < last_held(&life->rest) / 2);
}

/* Reads from *next to the end of a life. */
static bool read_life(const struct sheet *sheet, const float *values, uint32_t *next, uint32_t end,
                      struct life *life) {
    life->own.len = life->rest.len = 0;
    life->times = TIME_RANGE_EMPTY;
    for (; *next < end; ++*next) {
        if (!sheet->roster->cells.at[*next].profiles)
            continue;
        if (is_restart(sheet, values, *next, end, life)) {
            ++*next;
            break;
        }
        add_cell(sheet, values, *next, life);
    }
    return life->own.len >= FEWEST_READINGS &&
           (double)life->times.max - (double)life->times.min >= GROWTH_SHORTEST_LIFE;
}

static double slope_of(const struct readings *readings, size_t first, size_t end) {
    struct reading mean = fit_mean(readings, first, end);
    double both = 0, own = 0;
    for (const struct reading *r = readings->at + first; r < readings->at + end; r++) {
        both += r->weight * (r->x - mean.x) * (r->value - mean.value);
        own += r->weight * (r->x - mean.x) * (r->x - mean.x);
    }
    return own > 0 ? both / own : 0;
}

/* Whether it hardly ever falls. */
static bool is_ratchet(const struct readings *readings, size_t first) {
    double rises = 0, falls = 0;
    for (size_t i = first + 1; i < readings->len; i++) {
        double move = readings->at[i].value - readings->at[i - 1].value;
        rises += fmax(move, 0);
        falls += fmax(-move, 0);
    }
    return rises > 0 && falls < 0.1 * rises;
}

/* A cache grows ever more slowly as it fills, and then stops. */
static bool still_grows(const struct readings *own) {
    size_t count = own->len;
    double middle = slope_of(own, count / 4, count * 2 / 3 + 1);
    double late = slope_of(own, count * 2 / 3, count);
    double last = fit_mean(own, count * 5 / 6, count).value;
    return late > 0 && late > 0.45 * middle &&
           last > fit_mean(own, count / 2, count * 2 / 3).value &&
           slope_of(own, count * 5 / 6 - 1, count) > -late;
}

static struct fit fit_from(const struct readings *readings, size_t first) {
    struct readings window = {.len = readings->len - first};
    memcpy(window.at, readings->at + first, window.len * sizeof *window.at);
    return fit_effect(&window, DOUBT);
}

static void judge_from(const struct life *life, size_t first, struct growth *best) {
    const struct readings *own = &life->own, *rest = &life->rest;
    size_t count = own->len - first;
    double level = fit_mean(own, first, own->len).value;
    double others = fit_mean(rest, first, own->len).value;
    double hours = own->at[own->len - 1].x - own->at[first].x;
    double plain = slope_of(own, first, own->len);
    if (count < FEWEST_READINGS || hours * CLOCK_HOUR < GROWTH_SHORTEST_LIFE - CLOCK_MINUTE ||
        plain * hours < SMALLEST_SHARE * (level + others) ||
        slope_of(own, size_max(own->len * 2 / 3, first), own->len) < 0.45 * plain)
        return;
    struct fit fit = fit_from(own, first);
    double of_load = others > 0 ? fmax(slope_of(rest, first, own->len), 0) * level / others : 0;
    bool never_falls = is_ratchet(own, first);
    if (never_falls && !is_ratchet(rest, first))
        of_load = 0;
    if (!never_falls && life->is_of_total && others < level && plain * hours < level / 2)
        return; /* the rest of the level is too small to show whether the load grew */
    double net = fmin(fit.effect, plain) - of_load;
    double variance = fmax(fit.scatter / fit.precision, 1e-6 * fit.effect * fit.effect);
    double strength = net > 0 ? fit_strength(net * net / variance, (double)count) : 0;
    if (strength > best->strength) {
        best->strength = strength;
        best->slope = fit.effect;
        best->error = sqrt(variance);
        best->never_falls = never_falls;
    }
}

static struct growth judge(const struct life *life, uint32_t member) {
    const struct readings *own = &life->own;
    struct reading end = fit_mean(own, own->len - own->len / GROWTH_END_PARTS, own->len);
    struct reading start = fit_mean(own, 0, own->len / GROWTH_END_PARTS);
    struct growth growth = {member, life->times, start.value, .level = end.value};
    if (!still_grows(own)) {
        growth.has_filled = is_ratchet(own, 0);
        return growth;
    }
    static const size_t twelfths[] = {0, 3, 6, 8, 9, 10};
    for (size_t i = 0; i < COUNT_OF(twelfths); i++)
        judge_from(life, own->len * twelfths[i] / 12, &growth);
    if (!growth.strength)
        return growth;
    /* It began where its line leaves the first level. */
    double span = own->at[own->len - 1].x - own->at[0].x;
    double ago = (end.value - start.value) / growth.slope + own->at[own->len - 1].x - end.x;
    bool is_later = ago > 0 && ago < 0.8 * span;
    growth.since = is_later ? life->times.max - (int64_t)(ago * CLOCK_HOUR) : life->times.min;

    return growth;
}

bool growth_measure(const struct sheet *sheet, const struct curve *curve, uint32_t member,
                    struct growths *out, struct status *st) {
    const struct member *m = &sheet->roster->members.at[member];
    const float *values = curve->values;
    struct life life;
    life.is_of_total = curve->feature->with_callees;
    for (uint32_t next = m->first_cell, end = next + m->cell_count; next < end;)
        if (read_life(sheet, values, &next, end, &life) && !vec_push(out, judge(&life, member), st))
            return false;
    return true;
}

double growth_error(const struct sheet *sheet, const float *values, uint32_t member) {
    const struct member *m = &sheet->roster->members.at[member];
    struct life life;
    uint32_t next = m->first_cell;
    if (!read_life(sheet, values, &next, next + m->cell_count, &life))
        return 0;
    size_t count = life.own.len;
    struct fit fit = fit_from(&life.own, 0);
    double level = fit_mean(&life.own, 0, count).value + fit_mean(&life.rest, 0, count).value;
    double hours = life.own.at[count - 1].x - life.own.at[0].x;
    /* A leak that comes in whole samples is uncertain by the root of their number. */
    double least = fmax(SMALLEST_SHARE / 5, 5 * sheet->features->grain / level) / hours;
    return level > 0 ? fmax(sqrt(fit.scatter / fit.precision) / level, least) : 0;
}
