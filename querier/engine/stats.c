#include "querier/engine/stats.h"

#include "querier/engine/label_sets.h"

struct extent_search {
    struct scan scan;
    struct time_range times;
};

static bool add_times(void *times, struct labels labels, const struct point *points, size_t count,
                      struct status *st) {
    (void)labels, (void)st;
    for (size_t i = 0; i < count; i++)
        time_range_add(times, (struct time_range){points[i].time, points[i].time});
    return true;
}

static bool add_extent(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct extent_search *search = arg;
    struct point_visitor visitor = {.visit = add_times, .arg = &search->times};
    return slice->ops->points(slice, &search->scan, NULL, &visitor, st);
}

bool stats_extent(const struct reader *reader, struct str tenant, struct time_range *out,
                  struct status *st) {
    struct selection all = {.tenants = &tenant,
                            .tenant_count = 1,
                            .selector = &(struct selector){0},
                            .start = INT64_MIN,
                            .end = INT64_MAX};
    struct extent_search search = {reader_scan(reader, &all), TIME_RANGE_EMPTY};
    struct slices slices = {0};
    bool ok = read_slices(reader, &all, &slices, st);
    size_t unknown = 0;
    for (size_t i = 0; i < slices.len; i++) {
        if (slices.at[i]->knows_times)
            time_range_add(&search.times, slices.at[i]->times);
        else
            slices.at[unknown++] = slices.at[i];
    }
    struct slice_work work = {add_extent, &search, .needs = NEED_POINTS};
    ok = ok && read_through_slices(slices.at, unknown, &search.scan, &work, st);
    slices_release(&slices);
    *out = search.times;
    return ok;
}

struct usage_count {
    struct scan scan;
    struct selection_usage *out;
    struct label_sets series;
    struct hash128 last_container; /* the slices of one come together */
};

static bool add_series(void *series, struct labels labels, struct status *st) {
    uint32_t id;
    return label_sets_add(series, labels, &id, st);
}

static bool count_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    (void)labels, (void)points, (void)st;
    struct slice_usage *usage = arg;
    usage->series++;
    usage->profiles += count;
    return true;
}

static bool measure(const struct slice *slice, const struct scan *scan, struct slice_usage *out,
                    struct status *st) {
    if (slice->ops->usage)
        return slice->ops->usage(slice, scan, out, st);
    struct point_visitor visitor = {.visit = count_points, .arg = out};
    return slice->ops->points(slice, scan, NULL, &visitor, st);
}

static bool add_usage(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct usage_count *count = arg;
    struct slice_usage usage = {0};
    if (!measure(slice, &count->scan, &usage, st))
        return false;
    if (!usage.profiles)
        return true;
    struct storage_usage *storage = slice->is_recent ? &count->out->recent : &count->out->long_term;
    if (!storage->containers || !hash128_equal(&count->last_container, &slice->id.container))
        storage->containers++;
    count->last_container = slice->id.container;
    storage->sum.series += usage.series;
    storage->sum.profiles += usage.profiles;
    storage->sum.samples += usage.samples;
    storage->sum.index_bytes += usage.index_bytes;
    storage->sum.profile_bytes += usage.profile_bytes;
    storage->sum.symbol_bytes += usage.symbol_bytes;
    storage->sum.entries += usage.entries;
    struct series_visitor visitor = {add_series, &count->series};
    return slice->ops->series(slice, &count->scan, &visitor, st);
}

bool stats_usage(const struct reader *reader, const struct selection *selection,
                 struct selection_usage *out, struct status *st) {
    *out = (struct selection_usage){0};
    struct usage_count count = {.scan = reader_scan(reader, selection), .out = out};
    bool ok = read_each_slice(reader, selection,
                              &(struct slice_work){add_usage, &count, .needs = NEED_POINTS}, st);
    out->distinct_series = count.series.keys.len;
    label_sets_release(&count.series);
    return ok;
}
