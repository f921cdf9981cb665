/* A question names its instances by the selection's weights. It has the number of cuts and each of
 * them (zigzag); for each weight its first step, first cell and number of cells; and the layout.
 *
 * A share has the sums that are not 0: each as the number of those passed over, and its value. */
#include "querier/analysis/cells.h"

#include <pthread.h>

#include "querier/cluster/fanout.h"
#include "querier/engine/merge.h"
#include "querier/engine/naming.h"

enum { LOCKS = 61 };

struct rows { /* of one instance */
    uint32_t first_step, first_cell, count;
};

struct gathering {
    struct scan scan;
    const struct layout *layout;
    VEC(struct rows) rows; /* in the order of the weights */
    size_t count;          /* of sums */
    uint64_t *sums;
    pthread_mutex_t locks[LOCKS];
};

struct slice_reading {
    struct gathering *g;
    const struct slice *slice;
    struct place *places; /* of each stack */
};

static uint32_t place_among(const struct weights *weights, const struct hash128 *key) {
    const struct weight *found = weights_find(weights, key);
    return found ? (uint32_t)(found - weights->at) : UINT32_MAX;
}

static bool group_of(void *arg, struct labels labels, uint32_t *group, struct status *st) {
    const struct slice_reading *r = arg;
    struct hash128 key = instance_key(r->slice->tenant, labels);
    *group = place_among(r->g->scan.selection->weights, &key);
    return cancel_step(0, st);
}

static void add_part(void *arg, const struct cell_part *part) {
    const struct slice_reading *r = arg;
    struct gathering *g = r->g;
    if (part->group >= g->rows.len)
        return;
    const struct rows *rows = &g->rows.at[part->group];
    if (part->step - rows->first_step >= rows->count)
        return;
    size_t cell = rows->first_cell + part->step - rows->first_step;
    uint64_t *restrict sums = g->sums + cell * g->layout->column_count;
    const uint64_t *restrict stacks = part->stacks, *restrict values = part->values;
    const struct place *restrict places = r->places;
    pthread_mutex_lock(&g->locks[cell % LOCKS]);
    for (size_t i = 0, count = part->count; i < count; i++) {
        struct place place = places[stacks[i]];
        sums[place.path] += values[i];
        sums[place.self] += values[i];
    }
    pthread_mutex_unlock(&g->locks[cell % LOCKS]);
}

static bool place_stacks(void *arg, const struct stack_names *names, struct status *st) {
    struct slice_reading *r = arg;
    struct place *of_nodes = layout_places(r->g->layout, names->shape, st);
    r->places = of_nodes;
    if (!of_nodes || !names->nodes)
        return of_nodes != NULL;
    r->places = mem_array_raw(names->stack_count, sizeof *r->places, st);
    for (uint32_t i = 0; r->places && i < names->stack_count; i++)
        r->places[i] = of_nodes[names->nodes[i]];
    mem_free(of_nodes);
    return r->places != NULL;
}

static bool read_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct slice_reading r = {arg, .slice = slice};
    const struct scan *scan = &r.g->scan;
    bool any;
    if (!read_has_series(slice, scan, &any, st))
        return false;
    bool ok =
        !any || (naming_lend(slice, scan, place_stacks, &r, st) &&
                 merge_sum_cells(slice, scan, &(struct cell_visitor){group_of, add_part, &r}, st));
    mem_free(r.places);
    return ok;
}

static bool add_slices(void *arg, const struct slice *const *slices, size_t count,
                       struct status *st) {
    static const enum tree_detail detail = TREE_BY_NAME;
    struct gathering *g = arg;
    struct slice_work work = {read_slice, g, g->scan.pool,
                              NEED_POINTS | NEED_GROUP_SUMS | NEED_SYMBOLS, .naming = &detail};
    return read_through_slices(slices, count, &g->scan, &work, st);
}

/* With NULL, it only checks them. */
static bool add_sums(struct str bytes, uint64_t *sums, size_t count) {
    struct cursor in = cursor_over(bytes);
    for (size_t at = 0; in.left; at++) {
        uint32_t passed;
        uint64_t value;
        if (!cursor_below(&in, count - at, &passed) || !cursor_varint(&in, &value))
            return false;
        at += passed;
        if (sums)
            sums[at] += value;
    }
    return true;
}

static bool add_share(void *arg, struct str bytes, struct status *refusal, struct status *st) {
    const struct gathering *g = arg;
    if (!add_sums(bytes, NULL, g->count) || !add_sums(bytes, g->sums, g->count))
        status_set(refusal, STATUS_INVALID_ARGUMENT, "the sums of the cells are malformed");
    return cancel_check(g->scan.cancel, st);
}

static bool gathering_open(struct gathering *g, size_t cells, struct status *st) {
    for (size_t i = 0; i < LOCKS; i++)
        g->locks[i] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    g->count = cells * g->layout->column_count;
    g->sums = mem_array(g->count, sizeof *g->sums, st);
    return g->sums != NULL;
}

static bool ask_peers(struct peers *peers, struct gathering *g, const struct slices *slices,
                      struct status *st) {
    struct buf question = {0};
    buf_varint(&question, g->scan.cuts.len);
    for (size_t i = 0; i < g->scan.cuts.len; i++)
        buf_zigzag(&question, g->scan.cuts.at[i]);
    for (const struct rows *r = g->rows.at; r < g->rows.at + g->rows.len; r++)
        buf_varints(&question, r->first_step, r->first_cell, r->count);
    layout_encode(g->layout, &question);
    struct fanout_task task = {peers,
                               g->scan.selection,
                               g->scan.cancel,
                               FANOUT_CELLS,
                               .question = buf_view(&question),
                               .add_slices = add_slices,
                               .add_share = add_share,
                               .arg = g};
    bool ok = buf_ok(&question, st) && fanout_run(&task, slices, st);
    buf_release(&question);
    return ok;
}

static bool weigh_members(const struct roster *roster, struct weights *weights, struct gathering *g,
                          struct status *st) {
    size_t count = roster->members.len;
    if (!vec_resize(weights, count, st) || !vec_resize(&g->rows, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        weights->at[i] = (struct weight){roster->members.at[i].key, .each = 1};
    weights_sort(weights);
    for (const struct member *m = roster->members.at; m < roster->members.at + count; m++)
        g->rows.at[place_among(weights, &m->key)] =
            (struct rows){m->first_step, m->first_cell, m->cell_count};
    return true;
}

uint64_t *cells_read(const struct reader *reader, const struct selection *selection,
                     const struct roster *roster, const struct layout *layout, struct status *st) {
    struct weights weights = {.range = TIME_RANGE_ALL, .unit = 1};
    struct selection weighted = *selection;
    weighted.weights = &weights;
    struct gathering g = {reader_scan(reader, &weighted), .layout = layout};
    g.scan.cuts = roster_cuts(roster);
    struct peers *peers = reader->querier->peers;
    struct slices slices = {0};
    bool ok = weigh_members(roster, &weights, &g, st) &&
              gathering_open(&g, roster->cells.len, st) &&
              read_slices(reader, &weighted, &slices, st);
    if (ok)
        ok = fanout_pays(peers, &slices, FANOUT_READS_STACKS)
                 ? ask_peers(peers, &g, &slices, st)
                 : add_slices(&g, slices.at, slices.len, st);
    slices_release(&slices);
    vec_release(&g.rows);
    vec_release(&weights);
    if (!ok)
        mem_free(g.sums);
    return ok ? g.sums : NULL;
}

static bool malformed(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the question about cells is malformed");
}

static bool read_cuts(struct cursor *in, int64_t *cuts, struct time_cuts *out) {
    uint32_t count;
    if (!cursor_below(in, ROSTER_MOST_STEPS, &count))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!cursor_zigzag(in, &cuts[i]) || cuts[i] <= (i ? cuts[i - 1] : INT64_MIN))
            return false;
    *out = (struct time_cuts){cuts, count};
    return true;
}

static bool read_rows(struct cursor *in, struct gathering *g, size_t *cells, struct status *st) {
    const struct selection *selection = g->scan.selection;
    if (!selection->weights || selection_names_spans(selection))
        return malformed(st);
    for (size_t i = 0; i < selection->weights->len; i++) {
        struct rows rows;
        if (!cursor_below(in, ROSTER_MOST_STEPS, &rows.first_step) ||
            !cursor_below(in, CELLS_MOST, &rows.first_cell) ||
            !cursor_below(in, CELLS_MOST - rows.first_cell + 1, &rows.count))
            return malformed(st);
        if (!vec_push(&g->rows, rows, st))
            return false;
        *cells = rows.first_cell + rows.count > *cells ? rows.first_cell + rows.count : *cells;
    }
    return true;
}

bool cells_share(const struct slices *slices, const struct scan *scan, struct str question,
                 struct buf *out, struct status *st) {
    struct cursor in = cursor_over(question);
    struct layout layout = {0};
    struct gathering g = {*scan, .layout = &layout};
    int64_t cuts[ROSTER_MOST_STEPS];
    size_t cells = 0;
    bool ok = (read_cuts(&in, cuts, &g.scan.cuts) || malformed(st)) &&
              read_rows(&in, &g, &cells, st) && layout_decode(&in, &layout, st) &&
              gathering_open(&g, cells, st) && add_slices(&g, slices->at, slices->len, st);
    for (size_t i = 0, next = 0; ok && i < g.count; i++) {
        if (!g.sums[i])
            continue;
        buf_varints(out, i - next, g.sums[i]);
        next = i + 1;
    }
    mem_free(g.sums);
    vec_release(&g.rows);
    layout_release(&layout);
    return ok && buf_ok(out, st);
}
