/* The slices are summed side by side, and added up by location. Series of different code versions
 * get different mappings, so a slice is summed by version. */
#include "querier/engine/merge_profile.h"

#include "querier/cluster/fanout.h"
#include "querier/engine/code_version.h"
#include "querier/engine/merge.h"
#include "querier/engine/naming.h"
#include "symdb/stack_copy.h"
#include "symdb/stack_sum.h"

struct gathering {
    struct scan scan;
    struct stack_sum *sum;
};

struct version_sum {
    uint32_t version, stack;
    int64_t value;
};

/* What is selected of one slice. */
struct versioned {
    struct label_sets versions;
    VEC(struct version_sum) sums; /* if there are several versions */
    int64_t *values;              /* of each stack, if there is one */
};

static bool version_of(void *arg, struct labels labels, uint32_t *id, struct status *st) {
    struct versioned *v = arg;
    return label_sets_project(&v->versions, labels, code_version_labels(), id, st);
}

static bool note_version(void *arg, struct labels labels, struct status *st) {
    uint32_t id;
    return version_of(arg, labels, &id, st);
}

static bool find_versions(const struct slice *slice, const struct scan *scan, struct versioned *v,
                          struct status *st) {
    return slice->ops->series(slice, scan, &(struct series_visitor){note_version, v}, st);
}

static bool note_sums(void *arg, uint32_t version, const struct stack_value *values, size_t count,
                      struct status *st) {
    struct versioned *v = arg;
    if (!vec_reserve(&v->sums, count, st))
        return false;
    for (size_t i = 0; i < count; i++)
        v->sums.at[v->sums.len++] = (struct version_sum){version, values[i].stack, values[i].value};
    return true;
}

/* With one version, as is usual, the slice can use sums that it has of many series together. */
static bool sum_by_version(const struct slice *slice, const struct scan *scan, struct versioned *v,
                           struct status *st) {
    if (!find_versions(slice, scan, v, st))
        return false;
    if (!v->versions.keys.len)
        return true;
    if (v->versions.keys.len > 1)
        return merge_sum_groups(slice, scan, &(struct grouping){version_of, note_sums, v}, st);
    struct stack_sums sums = {0};
    bool ok = merge_sum(slice, scan, &sums, st);
    v->values = sums.values;
    return ok;
}

/* Stacks on their way into the sum, with the build IDs of their versions. */
struct renaming {
    const struct label_sets *versions;
    struct arena arena;
    struct labels version;
    struct stack_copy copy;
    VEC(int64_t) values; /* of the copy's stacks */
};

static bool begin_version(struct renaming *r, uint32_t version, struct status *st) {
    if (!label_sets_get(r->versions, version, &r->arena, &r->version, st))
        return false;
    stack_copy_set_rewriter(&r->copy, code_version_rewriter(&r->version));
    return true;
}

static bool rename_stack(struct renaming *r, uint32_t stack, int64_t value, struct status *st) {
    return cancel_step(0, st) && stack_copy_add(&r->copy, &stack, st) &&
           vec_resize(&r->values, r->copy.tables.nodes.len, st) &&
           tree_add_value(&r->values.at[stack], value, st);
}

static bool rename_stacks(struct renaming *r, const struct versioned *v, uint32_t stack_count,
                          struct status *st) {
    if (v->values && !begin_version(r, 0, st))
        return false;
    for (uint32_t i = 0; v->values && i < stack_count; i++)
        if (v->values[i] && !rename_stack(r, i, v->values[i], st))
            return false;
    for (size_t i = 0; i < v->sums.len; i++) {
        const struct version_sum *sum = &v->sums.at[i];
        if ((!i || sum->version != sum[-1].version) && !begin_version(r, sum->version, st))
            return false;
        if (!rename_stack(r, sum->stack, sum->value, st))
            return false;
    }
    return true;
}

static bool add_stacks(struct stack_sum *sum, unsigned lane, const struct symdb *db,
                       uint32_t stack_count, const struct versioned *v, struct status *st) {
    if (v->values && !label_sets_count(&v->versions, 0))
        return stack_sum_add(sum, lane, db, v->values, stack_count, st);
    struct renaming r = {.versions = &v->versions};
    bool ok = stack_copy_init(&r.copy, db, st) && vec_resize(&r.values, 1, st) &&
              rename_stacks(&r, v, stack_count, st) &&
              stack_sum_add(sum, lane, &r.copy.tables, r.values.at, r.values.len, st);
    stack_copy_release(&r.copy);
    arena_release(&r.arena);
    vec_release(&r.values);
    return ok;
}

static bool choose_sums(void *arg, const struct slice *slice, unsigned *needs, struct status *st) {
    const struct gathering *g = arg;
    struct versioned v = {0};
    bool ok = find_versions(slice, &g->scan, &v, st);
    if (v.versions.keys.len > 1)
        *needs |= NEED_GROUP_SUMS;
    label_sets_release(&v.versions);
    return ok;
}

static bool gather_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    const struct gathering *g = arg;
    struct versioned v = {0};
    struct symdb_ref symbols = {0};
    bool ok = stack_sum_make_room(g->sum, lane, st) && sum_by_version(slice, &g->scan, &v, st);
    if (ok && (v.values || v.sums.len))
        ok = naming_symbols(slice, &g->scan, &symbols, st) &&
             add_stacks(g->sum, lane, symbols.db, slice_stack_count(slice, symbols.db->nodes.len),
                        &v, st);
    symdb_ref_release(&symbols);
    label_sets_release(&v.versions);
    vec_release(&v.sums);
    mem_free(v.values);
    return ok;
}

static bool add_slices(void *arg, const struct slice *const *slices, size_t count,
                       struct status *st) {
    const struct gathering *whole = arg;
    struct gathering g = *whole;
    struct pool *pool = g.scan.pool;
    if (count >= 4 * (size_t)pool_cores(pool)) /* with enough for every core, none is split */
        g.scan.pool = NULL;
    struct slice_work work = {gather_slice, &g, pool, NEED_SUM | NEED_SYMBOLS,
                              .refine = choose_sums};
    return read_through_slices(slices, count, &whole->scan, &work, st);
}

static bool add_share(void *arg, struct str bytes, struct status *refusal, struct status *st) {
    const struct gathering *g = arg;
    struct stack_share share = {0};
    bool ok = stack_sum_make_room(g->sum, 0, st);
    if (ok && stack_share_decode(&share, bytes, refusal))
        ok = stack_sum_add(g->sum, 0, share.db, share.values, share.db->nodes.len, st);
    stack_share_release(&share);
    return ok;
}

static bool add_selection(const struct reader *reader, struct gathering *g, struct status *st) {
    struct fanout_task task = {
        reader->querier->peers,   g->scan.selection,      reader->cancel, FANOUT_LOCATIONS,
        .add_slices = add_slices, .add_share = add_share, .arg = g};
    struct slices slices = {0};
    bool ok = read_slices(reader, task.selection, &slices, st);
    if (ok)
        ok = fanout_pays(task.peers, &slices, FANOUT_READS_STACKS)
                 ? fanout_run(&task, &slices, st)
                 : add_slices(g, slices.at, slices.len, st);
    slices_release(&slices);
    return ok;
}

static void round_values(struct stack_tree *stacks, const struct weights *weights) {
    struct rounder rounder = weights_rounder(weights);
    for (uint32_t i = 0; i < stacks->count; i++)
        stacks->value[i] = rounder_next(&rounder, stacks->value[i]);
}

bool merge_profile(const struct reader *reader, const struct selection *selection,
                   struct merged_profile *out, struct status *st) {
    *out = (struct merged_profile){0};
    struct scan scan = reader_scan(reader, selection);
    struct gathering g = {scan, stack_sum_new(pool_cores(scan.pool), st)};
    bool ok = g.sum && add_selection(reader, &g, st) && stack_sum_finish(g.sum, out, st);
    stack_sum_free(g.sum);
    if (ok && selection->weights)
        round_values(&out->stacks, selection->weights);
    return ok;
}

bool merge_profile_share(const struct slices *slices, const struct scan *scan, struct buf *out,
                         struct status *st) {
    struct gathering g = {*scan, stack_sum_new(pool_cores(scan->pool), st)};
    bool ok =
        g.sum && add_slices(&g, slices->at, slices->len, st) && stack_sum_encode(g.sum, out, st);
    stack_sum_free(g.sum);
    return ok;
}
