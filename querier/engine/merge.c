#include "querier/engine/merge.h"

#include "pkg/sys/metrics.h"
#include "querier/cluster/fanout.h"
#include "querier/engine/naming.h"
#include "querier/graph/tree_sum.h"

METRIC(entries_merged, METRIC_COUNTER, "fornax_query_entries_total",
       "Entries of profiles and rollups that queries added up.", NULL);

bool merge_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
               struct status *st) {
    if (!slice->ops->sum(slice, scan, out, st))
        return false;
    metric_add(&entries_merged, (double)out->entries, NULL);
    return true;
}

bool merge_sum_groups(const struct slice *slice, const struct scan *scan,
                      const struct grouping *grouping, struct status *st) {
    uint64_t entries = 0;
    if (!slice->ops->sum_groups(slice, scan, grouping, &entries, st))
        return false;
    metric_add(&entries_merged, (double)entries, NULL);
    return true;
}

bool merge_sum_cells(const struct slice *slice, const struct scan *scan,
                     const struct cell_visitor *visitor, struct status *st) {
    uint64_t entries = 0;
    if (!slice->ops->sum_cells)
        return status_fail(st, STATUS_UNIMPLEMENTED, "this source does not keep profiles apart");
    if (!slice->ops->sum_cells(slice, scan, visitor, &entries, st))
        return false;
    metric_add(&entries_merged, (double)entries, NULL);
    return true;
}

struct merge {
    struct scan scan;
    enum tree_detail detail;
    bool may_be_sparse;
    struct tree_sum *lanes; /* each thread adds up the trees of its own slices */
};

/* A sparse tree has all of its slice's frames. So a small one is tidied, or the later steps would
 * pay for those. */
static bool merge_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    const struct merge *m = arg;
    struct stack_sums sums = {.takes_few = true};
    struct tree *tree = NULL;
    bool ok = merge_sum(slice, &m->scan, &sums, st);
    if (ok && (sums.values || sums.few.len))
        ok = (tree = naming_tree(slice, &sums, m->detail, &m->scan, st)) &&
             ((m->may_be_sparse && tree->count > tree->frame_count) || tree_tidy(&tree, st));
    mem_free(sums.values);
    vec_release(&sums.few);
    if (ok && tree)
        return tree_sum_add(&m->lanes[lane], tree, st);
    tree_free(tree);
    return ok;
}

static struct tree *join_lanes(struct tree_sum *lanes, unsigned count, struct status *st) {
    for (unsigned i = 1; i < count; i++)
        while (lanes[i].len)
            if (!tree_sum_add(&lanes[0], lanes[i].at[--lanes[i].len], st))
                return NULL;
    return tree_sum_finish(&lanes[0], st);
}

static struct tree *add_slices(const struct slice *const *slices, size_t count,
                               const struct scan *scan, enum tree_detail detail, bool may_be_sparse,
                               struct status *st) {
    unsigned lanes = pool_cores(scan->pool);
    struct merge m = {*scan, detail, may_be_sparse, mem_array(lanes, sizeof *m.lanes, st)};
    if (!m.lanes)
        return NULL;
    if (count >= 4 * (size_t)lanes) /* with enough for every core, splitting each would only cost */
        m.scan.pool = NULL;
    struct tree *tree = NULL;
    struct slice_work work = {merge_slice, &m, scan->pool, NEED_SUM | NEED_SYMBOLS,
                              .naming = &detail};
    if (read_through_slices(slices, count, scan, &work, st))
        tree = join_lanes(m.lanes, lanes, st);
    for (unsigned i = 0; i < lanes; i++)
        tree_sum_release(&m.lanes[i]);
    mem_free(m.lanes);
    return tree;
}

struct tree *merge_slices(const struct slice *const *slices, size_t count, const struct scan *scan,
                          enum tree_detail detail, struct status *st) {
    return add_slices(slices, count, scan, detail, false, st);
}

/* A merge that is shared among the peers. */
struct shared_merge {
    const struct scan *scan;
    enum tree_detail detail;
    struct tree_sum sum;
};

static bool add_own_share(void *arg, const struct slice *const *slices, size_t count,
                          struct status *st) {
    struct shared_merge *m = arg;
    struct tree *tree = merge_slices(slices, count, m->scan, m->detail, st);
    return tree && tree_sum_add(&m->sum, tree, st);
}

static bool add_peer_share(void *arg, struct str bytes, struct status *refusal, struct status *st) {
    struct shared_merge *m = arg;
    struct tree *tree = tree_decode(bytes, refusal);
    return !tree || tree_sum_add(&m->sum, tree, st);
}

static struct tree *merge_with_peers(struct peers *peers, const struct slices *slices,
                                     const struct scan *scan, enum tree_detail detail,
                                     struct status *st) {
    struct shared_merge m = {scan, .detail = detail};
    struct fanout_task task = {peers,
                               scan->selection,
                               scan->cancel,
                               FANOUT_TREE,
                               .by_line = detail == TREE_BY_LINE,
                               .add_slices = add_own_share,
                               .add_share = add_peer_share,
                               .arg = &m};
    struct tree *tree = fanout_run(&task, slices, st) ? tree_sum_finish(&m.sum, st) : NULL;
    tree_sum_release(&m.sum);
    return tree;
}

static void round_tree(struct tree *tree, const struct weights *weights) {
    struct rounder rounder = weights_rounder(weights);
    tree->order = TREE_SPARSE;
    tree->total = 0;
    for (uint32_t i = 0; i < tree->count; i++)
        tree->total += tree->self[i] = rounder_next(&rounder, tree->self[i]);
}

struct tree *merge_sparse_tree(const struct reader *reader, const struct selection *selection,
                               enum tree_detail detail, struct status *st) {
    struct scan scan = reader_scan(reader, selection);
    struct peers *peers = reader->querier->peers;
    struct slices slices = {0};
    struct tree *tree = NULL;
    if (read_slices(reader, selection, &slices, st))
        tree = fanout_pays(peers, &slices, FANOUT_READS_STACKS)
                   ? merge_with_peers(peers, &slices, &scan, detail, st)
                   : add_slices(slices.at, slices.len, &scan, detail, slices.len == 1, st);
    slices_release(&slices);
    if (tree && selection->weights)
        round_tree(tree, selection->weights);
    return tree;
}

struct tree *merge_tree(const struct reader *reader, const struct selection *selection,
                        enum tree_detail detail, struct status *st) {
    struct tree *tree = merge_sparse_tree(reader, selection, detail, st);
    if (tree && tree_tidy(&tree, st))
        return tree;
    tree_free(tree);
    return NULL;
}
