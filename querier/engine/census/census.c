/* One reading is usually enough. More follow only where they are needed: for the own series of
 * the instances among whose samples a label selects, for the time around a range that is too short
 * to show the intervals, and to find the pauses of instances that have long gaps. */
#include "querier/engine/census/census.h"

#include "pkg/model/instance.h"

#define GUESSED_INTERVAL CLOCK_MINUTE
#define SHORT_RANGE CLOCK_HOUR   /* it may fall between two profiles of an hourly sender */
#define NEAR (65 * CLOCK_MINUTE) /* enough to meet one more profile of an hourly sender */

struct taker {
    const struct reader *reader;
    const struct selection *selection;
    enum census_use use;
    struct census *census;

    struct sighting_options options;
    VEC(int64_t) longest_gaps; /* that are usual for each instance */
    bool has_long_gaps;        /* within a run */
    VEC(struct run) stretches; /* scratch */
};

static bool is_from_samples(const struct sightings *seen, struct str name) {
    for (size_t i = 0; i < seen->sample_labels.len; i++)
        if (instance_lists_label(seen->sample_labels.at[i], name))
            return true;
    return false;
}

bool census_widen(const struct census *census, const struct selection *selection,
                  struct selector *selector, struct selection *out, struct status *st) {
    *out = *selection;
    out->selector = selector;
    for (size_t i = 0; i < selection->selector->len; i++) {
        const struct matcher *matcher = &selection->selector->at[i];
        if (!is_from_samples(&census->seen, matcher->name) && !vec_push(selector, *matcher, st))
            return false;
    }
    return true;
}

/* The range, and the times on either side of it if the census looks around. */
static bool read_windows(struct taker *t, struct selection selection,
                         const struct sighting_options *options, struct status *st) {
    struct time_range range = t->census->range;
    struct sightings *seen = &t->census->seen;
    if (!sightings_read(seen, t->reader, &selection, options, st))
        return false;
    if (t->census->looked_around && range.min > 0) {
        selection.start = range.min - NEAR;
        selection.end = range.min - 1;
        if (!sightings_read(seen, t->reader, &selection, options, st))
            return false;
    }
    if (!t->census->looked_around || range.max > INT64_MAX - NEAR)
        return true;
    selection.start = range.max + 1;
    selection.end = range.max + NEAR;
    return sightings_read(seen, t->reader, &selection, options, st);
}

static bool read_sightings(struct taker *t, struct status *st) {
    struct selector selector = {0};
    struct selection wider;
    struct sighting_options for_own = t->options;
    for_own.beside = t->selection->selector;
    bool ok = read_windows(t, *t->selection, &t->options, st) &&
              census_widen(t->census, t->selection, &selector, &wider, st);
    if (ok && selector.len < t->selection->selector->len)
        ok = read_windows(t, wider, &for_own, st);
    vec_release(&selector);
    return ok;
}

struct witness {
    uint32_t series;
    uint64_t rows;
};

static struct instance_witness as_witness(const struct sightings *seen, struct witness w) {
    return (struct instance_witness){seen->series.at[w.series].is_own, w.rows,
                                     seen->series_keys.at[w.series]};
}

static int compare_sightings(const void *left, const void *right) {
    const struct sighting *a = left, *b = right;
    return a->series != b->series ? COMPARE(a->series, b->series)
                                  : COMPARE(a->run.times.min, b->run.times.min);
}

/* `more` begins no earlier. */
static void join_runs(struct run *run, const struct run *more) {
    if (!run->rows) {
        *run = *more;
        return;
    }
    if (more->times.max >= run->times.max)
        run->last_rows = more->last_rows + (more->times.max == run->times.max ? run->last_rows : 0);
    time_range_add(&run->times, more->times);
    run->peak = more->peak > run->peak ? more->peak : run->peak;
    run->rows += more->rows;
    run->unstated += more->unstated;
    run->stated += more->stated;
}

/* The sightings of one series. */
struct trail {
    const struct sighting *at, *end;
    struct run all, inside;
};

static struct trail trail_from(const struct census *c, const struct sighting *first) {
    struct trail trail = {.at = first, .end = first};
    for (; trail.end < c->seen.at + c->seen.len && trail.end->series == first->series;
         trail.end++) {
        join_runs(&trail.all, &trail.end->run);
        if (time_range_has(c->range, trail.end->run.times.min))
            join_runs(&trail.inside, &trail.end->run);
    }
    return trail;
}

static void cover_series(struct census *c, const struct trail *trail) {
    struct coverage *coverage = &c->coverage;
    if (!c->seen.series.at[trail->at->series].is_selected)
        return;
    c->peaks += trail->all.peak;
    if (!trail->inside.rows)
        return;
    if (!coverage->series++ || trail->inside.times.min < coverage->first)
        coverage->first = trail->inside.times.min;
    if (trail->inside.times.max > coverage->last)
        coverage->last = trail->inside.times.max;
}

static void find_neighbour(const struct census *c, const struct trail *trail, struct run *out) {
    for (const struct sighting *s = trail->at; s < trail->end; s++)
        if (s->run.times.max < c->range.min)
            join_runs(out, &s->run);
        else if (!out->rows && s->run.times.min > c->range.max)
            *out = (struct run){{s->run.times.min, s->run.times.min}, .rows = 1, .last_rows = 1};
}

static bool follow_instance(struct taker *t, uint32_t id, const struct trail *trail,
                            struct status *st) {
    struct census *c = t->census;
    struct instance *instance = &c->instances.at[id];
    int64_t longest_gap = t->longest_gaps.at[id] = lives_longest_usual_gap(&trail->all);
    *instance = (struct instance){c->seen.service_of.at[id], trail->at->series, trail->inside,
                                  .first_life = c->lives.len};
    find_neighbour(c, trail, &instance->neighbour);
    t->stretches.len = 0;
    for (const struct sighting *s = trail->at; s < trail->end; s++) {
        t->has_long_gaps |= s->run.longest_gap > longest_gap;
        c->coverage.profiles += time_range_has(c->range, s->run.times.min) ? s->profiles : 0;
        struct run *last = s > trail->at ? &t->stretches.at[t->stretches.len - 1] : NULL;
        if (last && s->run.times.min - last->times.max <= longest_gap)
            join_runs(last, &s->run);
        else if (!vec_push(&t->stretches, s->run, st))
            return false;
    }
    if (!lives_find(id, t->stretches.at, t->stretches.len, &c->lives, st))
        return false;
    instance->life_count = c->lives.len - instance->first_life;
    int64_t lived = 0;
    for (size_t i = instance->first_life; i < c->lives.len; i++)
        lived += c->lives.at[i].times.max - c->lives.at[i].times.min;
    if (lived)
        instance->interval = lived / (int64_t)(trail->all.rows - instance->life_count);
    instance->is_regular = instance->interval > 0;
    return true;
}

static bool follow_instances(struct taker *t, struct status *st) {
    struct census *c = t->census;
    const struct sightings *seen = &c->seen;
    size_t count = seen->instance_keys.len;
    c->lives.len = c->instances.len = 0;
    c->peaks = 0;
    c->coverage = (struct coverage){0};
    t->has_long_gaps = false;
    VEC(struct witness) witnesses = {0};
    bool ok = vec_resize(&witnesses, count, st) && vec_resize(&c->instances, count, st) &&
              vec_resize(&t->longest_gaps, count, st) &&
              cancel_sort(seen->at, seen->len, sizeof *seen->at, compare_sightings, st);
    for (size_t i = 0; ok && i < seen->len;) {
        struct trail trail = trail_from(c, &seen->at[i]);
        struct witness witness = {trail.at->series, trail.all.rows};
        struct witness *best = &witnesses.at[seen->series.at[witness.series].instance];
        if (!best->rows ||
            instance_is_better_witness(as_witness(seen, witness), as_witness(seen, *best)))
            *best = witness;
        cover_series(c, &trail);
        i = (size_t)(trail.end - seen->at);
    }
    for (size_t i = 0; ok && i < seen->len;) {
        struct trail trail = trail_from(c, &seen->at[i]);
        uint32_t id = seen->series.at[trail.at->series].instance;
        ok = witnesses.at[id].series != trail.at->series || follow_instance(t, id, &trail, st);
        i = (size_t)(trail.end - seen->at);
    }
    vec_release(&witnesses);
    return ok;
}

static bool needs_interval(const struct taker *t, const struct instance *instance) {
    return t->use == CENSUS_LEVEL ? instance->inside.rows > 0 : instance->inside.unstated > 0;
}

/* Whether an instance with one profile in the range may send less often than its service's others,
 * and so have more profiles near the range. If its profile is at an edge of the range, it more
 * likely started or stopped there. */
static bool may_be_slower(const struct census *c, const struct instance *instance) {
    wide before = (wide)instance->inside.times.min - c->range.min;
    wide after = (wide)c->range.max - instance->inside.times.min;
    return before <= NEAR && after <= NEAR && before / 2 > instance->interval &&
           after / 2 > instance->interval;
}

/* An instance with one profile takes the mean interval of its service's others. Sets *in_doubt if
 * the time around the range could tell better, for one that needs it. */
static bool fill_intervals(struct taker *t, bool *in_doubt, struct status *st) {
    struct census *c = t->census;
    struct {
        wide sum;
        int64_t count;
    } *services = mem_array(c->seen.services.len, sizeof *services, st);
    if (!services)
        return false;
    for (size_t i = 0; i < c->instances.len; i++) {
        services[c->instances.at[i].service].sum += c->instances.at[i].interval;
        services[c->instances.at[i].service].count += c->instances.at[i].is_regular;
    }
    *in_doubt = false;
    for (size_t i = 0; i < c->instances.len; i++) {
        struct instance *instance = &c->instances.at[i];
        int64_t count = services[instance->service].count;
        if (instance->is_regular)
            continue;
        instance->interval =
            count ? (int64_t)(services[instance->service].sum / count) : GUESSED_INTERVAL;
        instance->is_guessed = !count;
        *in_doubt |= needs_interval(t, instance) && (!count || may_be_slower(c, instance));
    }
    mem_free(services);
    return true;
}

static bool needs_lives(const struct taker *t) {
    for (size_t i = 0; i < t->census->instances.len; i++)
        if (needs_interval(t, &t->census->instances.at[i]))
            return true;
    return false;
}

/* The instances keep their numbers, since the same are met again. */
static bool survey(struct taker *t, bool *in_doubt, struct status *st) {
    struct sightings *seen = &t->census->seen;
    seen->len = 0;
    if (!read_sightings(t, st) || !follow_instances(t, st))
        return false;
    if (t->has_long_gaps && needs_lives(t)) {
        struct keys known = {0};
        bool ok = keys_copy(&known, &seen->instance_keys, st);
        seen->len = 0;
        t->options.instances = &known;
        t->options.longest_gaps = t->longest_gaps.at;
        ok = ok && read_sightings(t, st) && follow_instances(t, st);
        t->options.instances = NULL;
        keys_release(&known);
        if (!ok)
            return false;
    }
    return fill_intervals(t, in_doubt, st);
}

bool census_take(const struct reader *reader, const struct selection *selection,
                 enum census_use use, struct census *out, struct status *st) {
    static const enum id_use ids[] = {[CENSUS_COVERAGE] = IDS_WITHOUT_DURATION,
                                      [CENSUS_COMPARISON] = IDS_ALWAYS,
                                      [CENSUS_LEVEL] = IDS_NEVER};
    struct taker t = {reader, selection, use, out, .options.ids = ids[use]};
    bool may_look_around = !selection->profile_id_count, in_doubt;
    *out = (struct census){.range = {selection->start, selection->end}};
    out->looked_around = may_look_around && use == CENSUS_LEVEL &&
                         (wide)selection->end - selection->start < SHORT_RANGE;
    bool ok = survey(&t, &in_doubt, st);
    if (ok && in_doubt && may_look_around && !out->looked_around) {
        out->looked_around = true;
        ok = survey(&t, &in_doubt, st);
    }
    wide covered = 0;
    for (size_t i = 0; ok && i < out->instances.len; i++) {
        const struct instance *instance = &out->instances.at[i];
        covered += instance->is_guessed ? instance->inside.stated : instance_covered(instance);
    }
    out->coverage.seconds = (double)covered / CLOCK_SECOND;
    vec_release(&t.longest_gaps);
    vec_release(&t.stretches);
    return ok;
}

void census_release(struct census *census) {
    sightings_release(&census->seen);
    vec_release(&census->instances);
    vec_release(&census->lives);
}
