/* Merging: each slice is summed by stack id, named, and added to the others' trees. */
#include "querier/engine/merge.h"

#include "pkg/sys/metrics.h"
#include "querier/cluster/fanout.h"

METRIC(entries_merged, METRIC_COUNTER, "fornax_query_entries_total",
       "Entries of profiles and rollups that queries added up.", NULL);

static bool merge_last_two(struct tree_sum *sum, struct status *st) {
    struct tree **pair = &sum->at[sum->len - 2];
    struct tree *merged = tree_merge(pair[0], pair[1], st);
    if (!merged)
        return false;
    tree_free(pair[0]);
    tree_free(pair[1]);
    pair[0] = merged;
    sum->len--;
    return true;
}

bool tree_sum_add(struct tree_sum *sum, struct tree *tree, struct status *st) {
    if (!vec_push(sum, tree, st)) {
        tree_free(tree);
        return false;
    }
    while (sum->len > 1 && sum->at[sum->len - 2]->count / 2 <= sum->at[sum->len - 1]->count)
        if (!merge_last_two(sum, st))
            return false;
    return true;
}

struct tree *tree_sum_finish(struct tree_sum *sum, struct status *st) {
    while (sum->len > 1)
        if (!merge_last_two(sum, st))
            return NULL;
    if (sum->len)
        return sum->at[--sum->len];
    struct tree_builder nothing = {0};
    struct tree *empty = tree_builder_finish(&nothing, NULL, st);
    tree_builder_release(&nothing);
    return empty;
}

void tree_sum_release(struct tree_sum *sum) {
    for (size_t i = 0; i < sum->len; i++)
        tree_free(sum->at[i]);
    vec_release(sum);
}

static bool make_plan(const struct slice *slice, const struct selection *selection,
                      struct columns *plan, struct status *st) {
    if (!slice_plan(slice, selection, plan, st))
        return false;
    uint64_t entries = 0;
    for (size_t i = 0; i < plan->len; i++)
        entries += plan->at[i].count;
    metric_add(&entries_merged, (double)entries, NULL);
    return true;
}

struct merging {
    const struct slice *slices;
    const struct selection *selection;
    enum tree_detail detail;
    struct pool *pool;
    const struct cancel *cancel;
    struct tree_sum *lanes;
};

static struct tree *sum_to_tree(const struct merging *m, const struct slice *slice,
                                const struct columns *plan, struct status *st) {
    struct cache_pin *pin;
    const struct stack_names *names = slice_names(slice, m->detail, m->cancel, &pin, st);
    int64_t *sums =
        names ? slice_sum(slice, m->selection, plan, names->stack_count, m->pool, m->cancel, st)
              : NULL;
    struct tree *tree = sums ? stack_names_tree(names, sums, st) : NULL;
    mem_free(sums);
    cache_unpin(pin);
    return tree;
}

static bool merge_slice(void *arg, size_t i, unsigned lane, struct status *st) {
    const struct merging *m = arg;
    struct columns plan = {0};
    struct tree *tree;
    bool ok = cancel_check(m->cancel, st) && make_plan(&m->slices[i], m->selection, &plan, st) &&
              (!plan.len || ((tree = sum_to_tree(m, &m->slices[i], &plan, st)) &&
                             tree_sum_add(&m->lanes[lane], tree, st)));
    vec_release(&plan);
    return ok;
}

struct tree *merge_slices(const struct slice *slices, size_t count,
                          const struct selection *selection, enum tree_detail detail,
                          struct pool *pool, const struct cancel *cancel, struct status *st) {
    unsigned lanes = pool_cores(pool);
    /* With slices enough for every core, splitting each one as well would only cost. */
    struct merging m = {slices, selection,
                        detail, count < 4 * (size_t)lanes ? pool : NULL,
                        cancel, mem_array(lanes, sizeof *m.lanes, st)};
    if (!m.lanes)
        return NULL;
    bool ok = pool_for(pool, count, merge_slice, &m, st);
    for (struct tree_sum *lane = &m.lanes[1]; lane < &m.lanes[lanes]; tree_sum_release(lane++))
        while (ok && lane->len)
            ok = tree_sum_add(&m.lanes[0], lane->at[--lane->len], st);
    struct tree *tree = ok ? tree_sum_finish(&m.lanes[0], st) : NULL;
    tree_sum_release(&m.lanes[0]);
    mem_free(m.lanes);
    return tree;
}

struct tree *read_tree(const struct reader *reader, const struct selection *selection,
                       enum tree_detail detail, struct status *st) {
    struct slices slices = {0};
    struct tree *tree = NULL;
    if (snapshot_slices(reader->snapshot, selection, &slices, st))
        tree = fanout_is_worthwhile(reader->querier, &slices)
                   ? fanout_merge(reader, &slices, selection, detail, st)
                   : merge_slices(slices.at, slices.len, selection, detail, reader->querier->pool,
                                  reader->cancel, st);
    slices_release(&slices);
    if (!tree)
        read_failed(reader, st);
    return tree;
}

/* By location, the slices' stacks are interned into one database, a slice at a time. */
struct gathering {
    const struct reader *reader;
    const struct selection *selection;
    pthread_mutex_t lock;
    struct symdb *db;
    VEC(int64_t) sums;
    int64_t total;
};

static bool gather_sums(struct gathering *g, const struct slice *slice, const int64_t *sums,
                        uint32_t count, struct status *st) {
    struct ids stacks = {0};
    bool ok = vec_resize(&stacks, count, st);
    for (uint32_t i = 0; ok && i < count; i++)
        stacks.at[i] = sums[i] != 0;
    pthread_mutex_lock(&g->lock);
    ok =
        ok && slice_import(slice, g->db, &stacks, st) && vec_resize(&g->sums, g->db->nodes.len, st);
    for (uint32_t i = 0; ok && i < count; i++) {
        ok = !sums[i] || tree_add_value(&g->total, sums[i], st);
        g->sums.at[stacks.at[i]] += ok ? sums[i] : 0;
    }
    pthread_mutex_unlock(&g->lock);
    vec_release(&stacks);
    return ok;
}

static bool gather_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct gathering *g = arg;
    struct columns plan = {0};
    bool ok = make_plan(slice, g->selection, &plan, st);
    if (ok && plan.len) {
        uint32_t count = slice_stack_count(slice);
        int64_t *sums = slice_sum(slice, g->selection, &plan, count, g->reader->querier->pool,
                                  g->reader->cancel, st);
        ok = sums && gather_sums(g, slice, sums, count, st);
        mem_free(sums);
    }
    vec_release(&plan);
    return ok;
}

static struct profile *to_canonical_profile(struct gathering *g, struct status *st) {
    size_t count = g->db->nodes.len;
    uint32_t *places = mem_array_raw(count, sizeof *places, st);
    struct symdb *sorted = places ? symdb_sort(g->db, places, st) : NULL;
    int64_t *sums = sorted ? mem_array(count, sizeof *sums, st) : NULL;
    for (size_t i = 0; sums && i < g->sums.len; i++)
        sums[places[i]] = g->sums.at[i];
    struct profile *profile = sums ? symdb_profile(sorted, sums, st) : NULL;
    mem_free(places);
    symdb_free(sorted);
    mem_free(sums);
    return profile;
}

struct profile *read_profile(const struct reader *reader, const struct selection *selection,
                             struct status *st) {
    struct gathering g = {reader, selection, PTHREAD_MUTEX_INITIALIZER, .db = symdb_new(st)};
    struct profile *profile = NULL;
    if (g.db && read_each_slice(reader, selection, reader->querier->pool, gather_slice, &g, st))
        profile = to_canonical_profile(&g, st);
    symdb_free(g.db);
    vec_release(&g.sums);
    return profile;
}
