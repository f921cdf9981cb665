#include "querier/service/divisor.h"

#include "querier/service/label_sets.h"

static double range_seconds(const struct query *query) {
    return ((double)query->end - (double)query->start) / 1000;
}

bool divisor_choose(const struct comparison *comparison, Querier__V1__Divisor *divisor,
                    struct status *st) {
    if (!query_check_enum("divisor", (int)*divisor, QUERIER__V1__DIVISOR__DIVISOR_SERIES_SECOND,
                          st))
        return false;
    if (*divisor == QUERIER__V1__DIVISOR__DIVISOR_UNSPECIFIED)
        *divisor = comparison->has_baseline ? QUERIER__V1__DIVISOR__DIVISOR_SHARE
                                            : QUERIER__V1__DIVISOR__DIVISOR_NONE;
    bool instant =
        comparison->current.start == comparison->current.end ||
        (comparison->has_baseline && comparison->baseline.start == comparison->baseline.end);
    if (instant && *divisor == QUERIER__V1__DIVISOR__DIVISOR_SECOND)
        return status_fail(st, STATUS_INVALID_ARGUMENT,
                           "divisor: a range whose start is its end has no seconds");
    return true;
}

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
    for (size_t i = 0; i < labels.len; i++)
        label_sets_put(&coverage->series, labels.at[i]);
    if (!label_sets_end(&coverage->series, &series, st) ||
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

static bool series_seconds(const struct context *context, const struct query *query, double *out,
                           struct status *st) {
    struct coverage coverage = {0};
    struct selection selection = query->selection;
    selection.span_id_count = selection.trace_id_count = 0;
    struct point_query points = {.with_ids = true, .visit = visit_points, .visit_arg = &coverage};
    bool ok = read_points(context->reader, &selection, &points, st);
    *out = (double)coverage.stated / CLOCK_SECOND +
           (double)coverage.unstated * mean_interval(&coverage, range_seconds(query));
    vec_release(&coverage.profiles);
    hashindex_release(&coverage.profile_index);
    label_sets_release(&coverage.series);
    vec_release(&coverage.cadences);
    return ok;
}

static bool measure_side(const struct context *context, const struct query *query, int64_t total,
                         Querier__V1__Divisor divisor, double *out, struct status *st) {
    if (divisor == QUERIER__V1__DIVISOR__DIVISOR_SERIES_SECOND)
        return series_seconds(context, query, out, st);
    if (divisor == QUERIER__V1__DIVISOR__DIVISOR_SECOND)
        *out = range_seconds(query);
    else
        *out = divisor == QUERIER__V1__DIVISOR__DIVISOR_SHARE ? (double)total : 1;
    return true;
}

bool divisor_measure(const struct context *context, const struct comparison *comparison,
                     const struct tree *tree, Querier__V1__Divisor divisor, struct divisors *out,
                     struct status *st) {
    *out = (struct divisors){0};
    return measure_side(context, &comparison->current, tree->total, divisor, &out->current, st) &&
           (!comparison->has_baseline ||
            measure_side(context, &comparison->baseline, tree->baseline_total, divisor,
                         &out->baseline, st));
}
