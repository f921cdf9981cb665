/* Slices are read side by side, each into lists of its own, which are then added under a lock. */
#include "querier/engine/census/sightings.h"

#include <pthread.h>

struct reading {
    struct scan scan;
    const struct sighting_options *options;
    pthread_mutex_t lock;
    struct sightings *out;
};

struct met_series {
    struct hash128 key, instance;
    struct str service, sample_labels;
    bool is_excluded; /* by options->beside */
};

/* What one slice has. Its sightings number the series by their place here. */
struct share {
    const struct reading *reading;
    const struct slice *slice;
    VEC(struct met_series) series;
    VEC(struct sighting) sightings;
    struct arena text;
    struct buf key; /* scratch */

    bool with_ids;
    struct keys profiles;
    VEC(struct point) sorted;
};

/* A label that the series lacks may still come from samples. */
static bool contradicts(const struct selector *selector, struct labels labels) {
    for (size_t i = 0; i < selector->len; i++) {
        struct str value = labels_get(labels, selector->at[i].name);
        if (value.len && !matcher_accepts(&selector->at[i], value))
            return true;
    }
    return false;
}

static bool name_service(struct share *share, struct labels labels, struct str *out,
                         struct status *st) {
    share->key.len = 0;
    buf_str(&share->key, share->slice->tenant);
    buf_byte(&share->key, '\0');
    buf_str(&share->key, labels_get(labels, STR(LABEL_SERVICE)));
    return buf_ok(&share->key, st) && arena_str(&share->text, buf_view(&share->key), out, st);
}

static bool begin_series(void *arg, struct labels labels, int64_t *longest_gap, struct status *st) {
    struct share *share = arg;
    const struct sighting_options *options = share->reading->options;
    struct str tenant = share->slice->tenant;
    struct str sample_labels = labels_get(labels, STR(LABEL_SAMPLE_LABELS));
    struct met_series met = {.key = instance_series_key(tenant, labels)};
    met.instance = sample_labels.len ? instance_key(tenant, labels) : met.key;
    met.is_excluded =
        options->beside && (sample_labels.len || contradicts(options->beside, labels));
    uint32_t id;
    bool known = options->instances && keys_find(options->instances, &met.instance, &id);
    *longest_gap = known && !sample_labels.len ? options->longest_gaps[id] : INT64_MAX;
    return cancel_step(0, st) && name_service(share, labels, &met.service, st) &&
           arena_str(&share->text, sample_labels, &met.sample_labels, st) &&
           vec_push(&share->series, met, st);
}

static bool add_run(struct share *share, const struct run *run, uint64_t profiles,
                    struct status *st) {
    struct sighting sighting = {(uint32_t)share->series.len - 1, profiles, *run};
    return vec_push(&share->sightings, sighting, st);
}

static bool visit_run(void *arg, const struct run *run, struct status *st) {
    return add_run(arg, run, run->rows, st);
}

static int compare_points(const void *a, const void *b) {
    return COMPARE(((const struct point *)a)->time, ((const struct point *)b)->time);
}

/* Points mostly come in order of time, or in its reverse. */
static bool sort_points(struct share *share, const struct point *points, size_t count,
                        struct status *st) {
    share->sorted.len = 0;
    if (!vec_reserve(&share->sorted, count, st))
        return false;
    struct point *sorted = share->sorted.at;
    bool reversed = points[0].time > points[count - 1].time, in_order = true;
    for (size_t i = 0; i < count; i++) {
        sorted[i] = points[reversed ? count - 1 - i : i];
        in_order &= !i || sorted[i - 1].time <= sorted[i].time;
    }
    return in_order || cancel_sort(sorted, count, sizeof *sorted, compare_points, st);
}

static bool is_new_profile(struct share *share, const struct point *point, bool *is_new,
                           struct status *st) {
    size_t known = share->profiles.len;
    uint32_t id;
    bool ok = cancel_step(0, st) && keys_add(&share->profiles, &point->profile, &id, st);
    *is_new = share->profiles.len > known;
    return ok;
}

static bool visit_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    struct share *share = arg;
    int64_t longest_gap;
    if (!begin_series(share, labels, &longest_gap, st) || !sort_points(share, points, count, st))
        return false;
    bool by_ids = share->with_ids && !share->series.at[share->series.len - 1].sample_labels.len;
    bool always = share->reading->options->ids == IDS_ALWAYS;
    for (const struct point *p = share->sorted.at, *end = p + count; p < end;) {
        struct run run = {0};
        uint64_t profiles = 0;
        for (; p < end && !run_ends_before(&run, p->time, longest_gap); p++) {
            bool is_new = true;
            if (by_ids && (always || !p->duration) && !is_new_profile(share, p, &is_new, st))
                return false;
            run_add(&run, p->time, p->duration, p->value);
            run.stated -= is_new ? 0 : p->duration;
            profiles += is_new;
        }
        if (!add_run(share, &run, profiles, st))
            return false;
    }
    return true;
}

static bool lacks_durations(const struct share *share) {
    for (size_t i = 0; i < share->sightings.len; i++)
        if (share->sightings.at[i].run.unstated)
            return true;
    return false;
}

static bool read_share(struct share *share, struct status *st) {
    const struct slice *slice = share->slice;
    const struct scan *scan = &share->reading->scan;
    enum id_use ids = share->reading->options->ids;
    if (slice->ops->runs && ids != IDS_ALWAYS && !scan->selection->profile_id_count) {
        struct run_visitor visitor = {begin_series, visit_run, share};
        if (!slice->ops->runs(slice, scan, &visitor, st))
            return false;
        if (ids == IDS_NEVER || !lacks_durations(share))
            return true;
        share->series.len = share->sightings.len = 0;
    }
    share->with_ids = ids != IDS_NEVER;
    struct point_visitor visitor = {
        .with_ids = share->with_ids, .with_zeros = true, .visit = visit_points, .arg = share};
    return slice->ops->points(slice, scan, NULL, &visitor, st);
}

static bool add_instance(struct sightings *out, const struct met_series *met, uint32_t *instance,
                         struct status *st) {
    uint32_t service;
    return keys_add(&out->instance_keys, &met->instance, instance, st) &&
           (*instance < out->service_of.len ||
            (strtab_intern(&out->services, met->service, &service, st) &&
             vec_push(&out->service_of, service, st)));
}

/* Sets *id to UINT32_MAX for one that is not wanted. */
static bool add_series(const struct reading *r, const struct met_series *met, uint32_t *id,
                       struct status *st) {
    struct sightings *out = r->out;
    struct seen_series seen = {.is_own = !met->sample_labels.len,
                               .is_selected = !r->options->beside};
    bool known = keys_find(&out->series_keys, &met->key, id);
    uint32_t service, list;
    if (r->options->beside &&
        (known ? out->series.at[*id].is_selected
               : met->is_excluded || !strtab_find(&out->services, met->service, &service))) {
        *id = UINT32_MAX;
        return true;
    }
    return known ||
           (add_instance(out, met, &seen.instance, st) &&
            (seen.is_own || strtab_intern(&out->sample_labels, met->sample_labels, &list, st)) &&
            keys_add(&out->series_keys, &met->key, id, st) && vec_push(&out->series, seen, st));
}

static bool add_share(const struct reading *r, const struct share *share, struct status *st) {
    uint32_t id = 0;
    for (size_t i = 0; i < share->sightings.len; i++) {
        struct sighting sighting = share->sightings.at[i];
        bool is_next = !i || sighting.series != share->sightings.at[i - 1].series;
        if (is_next && !add_series(r, &share->series.at[sighting.series], &id, st))
            return false;
        sighting.series = id;
        if (id != UINT32_MAX && !vec_push(r->out, sighting, st))
            return false;
    }
    return true;
}

static bool read_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct reading *r = arg;
    struct share share = {.reading = r, .slice = slice};
    bool ok = read_share(&share, st);
    if (ok) {
        pthread_mutex_lock(&r->lock);
        ok = add_share(r, &share, st);
        pthread_mutex_unlock(&r->lock);
    }
    vec_release(&share.series);
    vec_release(&share.sightings);
    arena_release(&share.text);
    buf_release(&share.key);
    keys_release(&share.profiles);
    vec_release(&share.sorted);
    return ok;
}

bool sightings_read(struct sightings *sightings, const struct reader *reader,
                    const struct selection *selection, const struct sighting_options *options,
                    struct status *st) {
    struct selection whole = *selection;
    whole.span_id_count = whole.trace_id_count = 0;
    struct reading r = {reader_scan(reader, &whole), options, PTHREAD_MUTEX_INITIALIZER, sightings};
    struct slice_work work = {read_slice, &r, r.scan.pool, .needs = NEED_POINTS};
    work.needs |= options->ids == IDS_ALWAYS ? NEED_IDS : 0;
    return read_each_slice(reader, &whole, &work, st);
}

void sightings_release(struct sightings *sightings) {
    vec_release(sightings);
    keys_release(&sightings->series_keys);
    keys_release(&sightings->instance_keys);
    vec_release(&sightings->series);
    vec_release(&sightings->service_of);
    strtab_release(&sightings->services);
    strtab_release(&sightings->sample_labels);
}
