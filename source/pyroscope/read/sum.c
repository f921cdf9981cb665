/* Pyroscope stores no rollups, but its objects never change. So the cache keeps a sum under the
 * rows and weights that went into it, where that spares reading, and a later query whose range
 * covers the same rows of a dataset reads none of its samples. */
#include "source/pyroscope/read/sum.h"

#include "source/pyroscope/read/names.h"
#include "source/pyroscope/read/points.h"
#include "source/pyroscope/read/samples.h"

enum {
    FEW_PARTS = 4,    /* sums are few if they are less than one part in so many of the stacks */
    LEAST_SAVING = 4, /* a sum is kept if it has so many times fewer entries than its rows */
};

static bool count_stacks(const struct portion *portion, uint32_t *count, struct status *st) {
    struct cache_pin *pin;
    const struct symbols_partition *partition = portion_partition(portion, &pin, st);
    if (partition)
        *count = partition->stack_count;
    cache_unpin(pin);
    return partition != NULL;
}

static bool add_to_total(int64_t *total, const struct row_samples *samples, int64_t weight,
                         struct status *st) {
    int64_t value;
    return (!__builtin_mul_overflow(samples->total, weight, &value) || tree_overflow(st)) &&
           tree_add_value(total, value, st);
}

struct adder {
    const struct picks *picks;
    uint32_t stack_count;
    struct stack_sums *lanes;
};

/* While the total fits, so does every sum. */
static bool add_row(void *arg, const struct row_samples *samples, unsigned lane,
                    struct status *st) {
    const struct adder *a = arg;
    struct stack_sums *sums = &a->lanes[lane];
    int64_t weight = a->picks->at[samples->pick].weight;
    if (!sums->values && !(sums->values = mem_array(a->stack_count, sizeof *sums->values, st)))
        return false;
    if (!add_to_total(&sums->total, samples, weight, st))
        return false;
    int64_t *restrict into = sums->values;
    const int64_t *restrict stacks = samples->stacks, *restrict values = samples->values;
    for (size_t i = 0, count = samples->count; i < count; i++)
        into[stacks[i]] += values[i] * weight;
    sums->entries += samples->count;
    return true;
}

static bool join_lane(struct stack_sums *out, struct stack_sums *lane, uint32_t stack_count,
                      struct status *st) {
    if (!tree_add_value(&out->total, lane->total, st))
        return false;
    out->entries += lane->entries;
    if (!out->values) {
        out->values = lane->values;
        lane->values = NULL;
    }
    for (uint32_t i = 0; lane->values && i < stack_count; i++)
        out->values[i] += lane->values[i];
    return true;
}

static bool add_up(const struct picks *picks, const struct scan *scan, uint32_t stack_count,
                   struct stack_sums *out, struct status *st) {
    unsigned lanes = pool_cores(scan->pool);
    struct adder a = {picks, stack_count, mem_array(lanes, sizeof *a.lanes, st)};
    if (!a.lanes)
        return false;
    struct sample_visitor visitor = {add_row, &a, scan->pool, .filter = scan->selection};
    bool ok = samples_scan(picks, &visitor, st);
    for (unsigned i = 0; i < lanes; i++) {
        ok = ok && join_lane(out, &a.lanes[i], stack_count, st);
        mem_free(a.lanes[i].values);
    }
    mem_free(a.lanes);
    return ok;
}

struct kept_sum {
    int64_t total;
    size_t count;
    struct stack_value values[];
};

/* No other kind in the cache has the top bit. */
static struct cache_key key_of_sum(const struct picks *picks) {
    const struct dataset *dataset = picks->portion->dataset;
    struct hash128 rows = hash_digest(str_bytes(picks->at, picks->len * sizeof *picks->at));
    return (struct cache_key){dataset->object->id,
                              load_u64le(rows.bytes) + dataset->about->position,
                              load_u64le(rows.bytes + 8) | UINT64_C(1) << 63};
}

bool picks_sum_is_kept(const struct picks *picks) {
    struct cache_key key = key_of_sum(picks);
    return cache_has(picks->portion->slice.cache, &key);
}

static void keep_sum(const struct picks *picks, const struct stack_sums *sums,
                     uint32_t stack_count) {
    struct status ignored; /* without memory, it is added up again */
    size_t count = 0;
    for (uint32_t i = 0; i < stack_count; i++)
        count += sums->values[i] != 0;
    size_t size = sizeof(struct kept_sum) + count * sizeof(struct stack_value);
    struct kept_sum *kept =
        sums->entries < count * LEAST_SAVING ? NULL : mem_array_raw(size, 1, &ignored);
    if (!kept)
        return;
    kept->total = sums->total;
    kept->count = 0;
    for (uint32_t i = 0; i < stack_count; i++)
        if (sums->values[i])
            kept->values[kept->count++] = (struct stack_value){i, sums->values[i]};
    struct cache_key key = key_of_sum(picks);
    struct cache_pin *pin;
    (void)cache_put(picks->portion->slice.cache, &key,
                    (struct cache_value){kept, size, mem_free, false}, &pin, &ignored);
    cache_unpin(pin);
}

static bool copy_kept(const struct kept_sum *kept, uint32_t stack_count, struct stack_sums *out,
                      struct status *st) {
    out->total = kept->total;
    out->entries = kept->count;
    if (out->takes_few && kept->count < stack_count / FEW_PARTS) {
        if (!vec_reserve(&out->few, kept->count + 1, st))
            return false;
        memcpy(out->few.at, kept->values, kept->count * sizeof *kept->values);
        out->few.len = kept->count;
        return true;
    }
    out->values = mem_array(stack_count, sizeof *out->values, st);
    for (size_t i = 0; out->values && i < kept->count; i++)
        out->values[kept->values[i].stack] = kept->values[i].value;
    return out->values != NULL;
}

static bool sum_picks(const struct picks *picks, const struct scan *scan, struct stack_sums *out,
                      struct status *st) {
    uint32_t stack_count;
    if (!count_stacks(picks->portion, &stack_count, st))
        return false;
    if (selection_names_spans(scan->selection))
        return add_up(picks, scan, stack_count, out, st);
    struct cache_key key = key_of_sum(picks);
    struct cache_pin *pin;
    const struct kept_sum *kept = cache_find(picks->portion->slice.cache, &key, &pin);
    bool ok =
        kept ? copy_kept(kept, stack_count, out, st) : add_up(picks, scan, stack_count, out, st);
    if (ok && !kept && out->values)
        keep_sum(picks, out, stack_count);
    cache_unpin(pin);
    return ok;
}

bool portion_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                 struct status *st) {
    struct picks picks;
    *out = (struct stack_sums){.takes_few = out->takes_few};
    bool ok = portion_pick(portion_of(slice), scan->selection, true, &picks, st) &&
              (!picks.len || sum_picks(&picks, scan, out, st));
    if (!ok || !out->total) {
        mem_free(out->values);
        out->values = NULL;
    }
    picks_release(&picks);
    return ok;
}

/* Groups take turns at one dense array, as their series come, and each clears what it touched. */
struct grouper {
    const struct picks *picks;
    const struct grouping *grouping;
    uint32_t series, group;
    int64_t *sums, total;
    VEC(struct stack_value) touched;
    uint64_t entries;
};

static bool end_turn(struct grouper *g, struct status *st) {
    size_t count = g->touched.len;
    for (size_t i = 0; i < count; i++) {
        struct stack_value *sum = &g->touched.at[i];
        sum->value = g->sums[sum->stack];
        g->sums[sum->stack] = 0;
    }
    g->touched.len = 0;
    return !count || g->grouping->visit(g->grouping->arg, g->group, g->touched.at, count, st);
}

static bool begin_series(struct grouper *g, const struct pick *pick, struct status *st) {
    uint32_t group;
    if (!g->grouping->group_of(g->grouping->arg, picks_labels(g->picks, pick), &group, st) ||
        (group != g->group && !end_turn(g, st)))
        return false;
    g->series = pick->series;
    g->group = group;
    return true;
}

static bool add_to_group(void *arg, const struct row_samples *samples, unsigned lane,
                         struct status *st) {
    (void)lane;
    struct grouper *g = arg;
    const struct pick *pick = &g->picks->at[samples->pick];
    if ((pick->series != g->series && !begin_series(g, pick, st)) ||
        !add_to_total(&g->total, samples, pick->weight, st) ||
        !vec_reserve(&g->touched, samples->count, st))
        return false;
    for (size_t i = 0; i < samples->count; i++) {
        uint32_t stack = (uint32_t)samples->stacks[i];
        if (!g->sums[stack] && samples->values[i])
            g->touched.at[g->touched.len++].stack = stack;
        g->sums[stack] += samples->values[i] * pick->weight;
    }
    g->entries += samples->count;
    return true;
}

bool portion_sum_groups(const struct slice *slice, const struct scan *scan,
                        const struct grouping *grouping, uint64_t *entries, struct status *st) {
    struct picks picks;
    struct grouper g = {&picks, grouping, .series = UINT32_MAX};
    struct sample_visitor visitor = {add_to_group, &g, .filter = scan->selection};
    uint32_t stack_count;
    bool ok = portion_pick(portion_of(slice), scan->selection, true, &picks, st);
    if (ok && picks.len)
        ok = count_stacks(picks.portion, &stack_count, st) &&
             (g.sums = mem_array(stack_count, sizeof *g.sums, st)) &&
             samples_scan(&picks, &visitor, st) && end_turn(&g, st);
    *entries += g.entries;
    mem_free(g.sums);
    vec_release(&g.touched);
    picks_release(&picks);
    return ok;
}

struct celler {
    struct picks picks;
    struct pick_points points;
    struct ids groups; /* of each pick */
    struct time_cuts cuts;
    const struct cell_visitor *visitor;
    _Atomic uint64_t entries;
};

static bool find_groups(struct celler *c, struct status *st) {
    if (!vec_resize(&c->groups, c->picks.len, st))
        return false;
    for (size_t i = 0; i < c->picks.len; i++) {
        const struct pick *pick = &c->picks.at[i];
        if (i && pick->series == pick[-1].series && pick->piece == pick[-1].piece)
            c->groups.at[i] = c->groups.at[i - 1];
        else if (!c->visitor->group_of(c->visitor->arg, picks_labels(&c->picks, pick),
                                       &c->groups.at[i], st))
            return false;
    }
    return true;
}

static bool add_to_cell(void *arg, const struct row_samples *samples, unsigned lane,
                        struct status *st) {
    (void)lane, (void)st;
    struct celler *c = arg;
    size_t place = samples->row - c->picks.at[samples->pick].first;
    int64_t time = c->points.at[c->points.starts[samples->pick] + place].time;
    struct cell_part part = {c->groups.at[samples->pick], time_cuts_step(c->cuts, time),
                             (const uint64_t *)samples->stacks, (const uint64_t *)samples->values,
                             samples->count};
    c->visitor->add(c->visitor->arg, &part);
    c->entries += samples->count;
    return true;
}

bool portion_sum_cells(const struct slice *slice, const struct scan *scan,
                       const struct cell_visitor *visitor, uint64_t *entries, struct status *st) {
    struct celler c = {.cuts = scan->cuts, .visitor = visitor};
    struct sample_visitor of_samples = {add_to_cell, &c, scan->pool, .filter = scan->selection};
    bool ok = portion_pick(portion_of(slice), scan->selection, true, &c.picks, st);
    if (ok && c.picks.len)
        ok = picks_points(&c.picks, false, &c.points, st) && find_groups(&c, st) &&
             samples_scan(&c.picks, &of_samples, st);
    *entries += c.entries;
    vec_release(&c.groups);
    pick_points_release(&c.points);
    picks_release(&c.picks);
    return ok;
}
