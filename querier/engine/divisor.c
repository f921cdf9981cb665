#include "querier/engine/divisor.h"

#include "querier/engine/label_sets.h"

/* When a series had profiles that state no duration. */
struct cadence {
    int64_t first, last;
    uint64_t count;
};

/* A profile that was split over several series counts once. Sums are exact, in nanoseconds, so
 * that they do not depend on the order of the profiles. */
struct coverage {
    VEC(struct hash128) profiles;
    struct hashindex profile_index;
    __extension__ unsigned __int128 stated;
    uint64_t unstated; /* profiles */
    struct label_sets series;
    VEC(struct cadence) cadences; /* of each series */
};

static void note_time(struct cadence *cadence, int64_t time) {
    if (!cadence->count || time < cadence->first)
        cadence->first = time;
    if (!cadence->count || time > cadence->last)
        cadence->last = time;
    cadence->count++;
}

static bool visit_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    struct coverage *coverage = arg;
    uint32_t series, id;
    if (!label_sets_add(&coverage->series, labels, &series, st) ||
        !vec_resize(&coverage->cadences, coverage->series.keys.len, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t known = coverage->profiles.len;
        if (!intern_item(&coverage->profiles, &coverage->profile_index, &points[i].profile, &id,
                         st))
            return false;
        if (points[i].duration <= 0) {
            note_time(&coverage->cadences.at[series], points[i].time);
            coverage->unstated += id == known;
        } else if (id == known) {
            coverage->stated += (uint64_t)points[i].duration;
        }
    }
    return true;
}

/* The mean time between one series' profiles, in seconds, or `otherwise` if none has two. */
static double mean_interval(const struct coverage *coverage, double otherwise) {
    __extension__ unsigned __int128 time = 0;
    uint64_t intervals = 0;
    for (size_t i = 0; i < coverage->cadences.len; i++) {
        struct cadence cadence = coverage->cadences.at[i];
        time += (uint64_t)cadence.last - (uint64_t)cadence.first;
        intervals += cadence.count ? cadence.count - 1 : 0;
    }
    return time ? (double)time / (double)intervals / CLOCK_SECOND : otherwise;
}

static bool series_seconds(const struct reader *reader, const struct query_side *side, double *out,
                           struct status *st) {
    struct coverage coverage = {0};
    struct selection selection = side->selection;
    selection.span_id_count = selection.trace_id_count = 0;
    struct point_visitor visitor = {.with_ids = true, .visit = visit_points, .arg = &coverage};
    bool ok = read_points(reader, &selection, NULL, visitor, st);
    *out = (double)coverage.stated / CLOCK_SECOND +
           (double)coverage.unstated * mean_interval(&coverage, side->seconds);
    vec_release(&coverage.profiles);
    hashindex_release(&coverage.profile_index);
    label_sets_release(&coverage.series);
    vec_release(&coverage.cadences);
    return ok;
}

static bool measure_side(const struct reader *reader, const struct query_side *side, int64_t total,
                         enum divisor divisor, double *out, struct status *st) {
    switch (divisor) {
    case DIVISOR_SERIES_SECOND:
        return series_seconds(reader, side, out, st);
    case DIVISOR_SECOND:
        *out = side->seconds;
        return true;
    case DIVISOR_SHARE:
        *out = (double)total;
        return true;
    default:
        *out = 1;
        return true;
    }
}

bool divisor_measure(const struct reader *reader, const struct query *query,
                     const struct tree *tree, struct divisors *out, struct status *st) {
    *out = (struct divisors){0};
    if (!measure_side(reader, &query->current, tree->total, query->divisor, &out->current, st))
        return false;
    if (!query->has_baseline)
        return true;
    return measure_side(reader_of_baseline(reader), &query->baseline, tree->baseline_total,
                        query->divisor, &out->baseline, st);
}
