#include "querier/engine/census/snapshots.h"

struct gatherer {
    struct snapshots *out;
    struct grid *grid;
    const struct census *census;
    bool only_own;
    struct str tenant;
};

int64_t snapshots_step_of(const struct grid *grid, int64_t time) {
    int64_t ms = time / CLOCK_MILLISECOND, start = grid->query->current.start;
    int64_t step = grid->query->over_time.step;
    if (ms > start)
        return grid_slot(grid, time);
    return start - (start - ms) / step * step;
}

static int compare_step_sums(const void *a, const void *b) {
    return COMPARE(((const struct step_sum *)a)->time, ((const struct step_sum *)b)->time);
}

static bool sort_step_sums(struct step_sum *step_sums, size_t count, struct status *st) {
    for (size_t i = 1; i < count; i++)
        if (step_sums[i - 1].time > step_sums[i].time)
            return cancel_sort(step_sums, count, sizeof *step_sums, compare_step_sums, st);
    return true;
}

/* Points mostly come in order of time, or in its reverse. */
static bool sum_points(const struct gatherer *g, const struct point *points, size_t count,
                       struct status *st) {
    struct step_sums *step_sums = &g->out->step_sums;
    bool reversed = points[0].time > points[count - 1].time;
    int64_t step = g->grid->query->over_time.step;
    struct step_sum *last = NULL;
    if (!vec_reserve(step_sums, count, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct point *point = &points[reversed ? count - 1 - i : i];
        int64_t ms = point->time / CLOCK_MILLISECOND;
        if (!last || ms > last->time || last->time - ms >= step) {
            last = &step_sums->at[step_sums->len++];
            *last = (struct step_sum){.time = snapshots_step_of(g->grid, point->time)};
        }
        last->count++;
        if (__builtin_add_overflow(last->sum, point->value, &last->sum))
            return tree_overflow(st);
    }
    return true;
}

static bool visit_points(void *arg, struct labels labels, const struct point *points, size_t count,
                         struct status *st) {
    const struct gatherer *g = arg;
    struct step_sums *step_sums = &g->out->step_sums;
    struct strand strand = {.first = step_sums->len};
    struct hash128 key = instance_series_key(g->tenant, labels);
    uint32_t series;
    if (!keys_find(&g->census->seen.series_keys, &key, &series))
        return true;
    strand.instance = g->census->seen.series.at[series].instance;
    if (g->only_own && g->census->instances.at[strand.instance].witness != series)
        return true;
    if (!g->only_own &&
        !label_sets_project(&g->grid->groups, labels, g->grid->query->group_by, &strand.group, st))
        return false;
    if (!sum_points(g, points, count, st))
        return false;
    strand.count = step_sums->len - strand.first;
    return sort_step_sums(step_sums->at + strand.first, strand.count, st) &&
           vec_push(&g->out->strands, strand, st);
}

static int compare_strands(const void *left, const void *right, void *arg) {
    const struct strand *a = left, *b = right;
    const struct step_sum *step_sums = arg;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    return a->instance != b->instance ? COMPARE(a->instance, b->instance)
                                      : COMPARE(step_sums[a->first].time, step_sums[b->first].time);
}

bool snapshots_read(struct snapshots *out, struct grid *grid, const struct census *census,
                    const struct selection *selection, const struct view *view, bool only_own,
                    struct status *st) {
    struct gatherer g = {out, grid, census, .only_own = only_own};
    struct point_visitor visitor = {
        .with_zeros = true, .tenant = &g.tenant, .visit = visit_points, .arg = &g};
    return read_points(grid->reader, selection, view, visitor, st) &&
           cancel_sort_with(out->strands.at, out->strands.len, sizeof *out->strands.at,
                            compare_strands, out->step_sums.at, st);
}

bool snapshots_join(const struct snapshots *snapshots, const struct strand *strands, size_t count,
                    struct step_sums *out, struct status *st) {
    out->len = 0;
    for (const struct strand *s = strands; s < strands + count; s++) {
        if (!cancel_step(s->count * sizeof *out->at, st) || !vec_reserve(out, s->count, st))
            return false;
        memcpy(out->at + out->len, snapshots->step_sums.at + s->first, s->count * sizeof *out->at);
        out->len += s->count;
    }
    if (!sort_step_sums(out->at, out->len, st))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < out->len; i++) {
        if (!kept || out->at[kept - 1].time != out->at[i].time) {
            out->at[kept++] = out->at[i];
            continue;
        }
        out->at[kept - 1].count += out->at[i].count;
        if (!tree_add_value(&out->at[kept - 1].sum, out->at[i].sum, st))
            return false;
    }
    out->len = kept;
    return true;
}

void snapshots_release(struct snapshots *snapshots) {
    vec_release(&snapshots->step_sums);
    vec_release(&snapshots->strands);
}
