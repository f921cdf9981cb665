/* The slices are summed side by side, and their stacks are interned into one database, a slice at a
 * time. Series of different code versions get different mappings, so each version that a slice has
 * is summed and imported on its own. */
#include "querier/engine/merge_profile.h"

#include <pthread.h>

#include "querier/engine/code_version.h"
#include "querier/engine/merge.h"
#include "symdb/resolve.h"

struct gathered {
    struct scan scan;
    pthread_mutex_t lock; /* over the rest */
    struct symdb *db;
    VEC(int64_t) sums;
    int64_t total;
};

/* With the lock held. */
static bool add_sums(struct gathered *g, const int64_t *sums, const uint32_t *stacks,
                     uint32_t count, struct status *st) {
    if (!vec_resize(&g->sums, g->db->nodes.len, st))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!sums[i])
            continue;
        if (!tree_add_value(&g->total, sums[i], st))
            return false;
        g->sums.at[stacks[i]] += sums[i];
    }
    return true;
}

static bool gather(struct gathered *g, const struct slice *slice, const struct scan *scan,
                   const struct code_version *version, struct status *st) {
    struct stack_sums sums;
    if (!cancel_check(scan->cancel, st) || !merge_sum(slice, scan, &sums, st))
        return false;
    if (!sums.values)
        return true;
    struct build_id_rewriter rewriter = {code_version_write_build_id, version};
    struct ids stacks = {0};
    bool ok = vec_resize(&stacks, slice->stack_count, st);
    if (ok) {
        for (uint32_t i = 0; i < slice->stack_count; i++)
            stacks.at[i] = sums.values[i] != 0;
        pthread_mutex_lock(&g->lock);
        ok = slice_import(slice, g->db, &stacks, code_version_is_known(version) ? &rewriter : NULL,
                          st) &&
             add_sums(g, sums.values, stacks.at, slice->stack_count, st);
        pthread_mutex_unlock(&g->lock);
    }
    vec_release(&stacks);
    mem_free(sums.values);
    return ok;
}

static bool gather_version(struct gathered *g, const struct slice *slice,
                           const struct code_version *version, struct status *st) {
    struct selection selection = *g->scan.selection;
    struct selector narrowed = {0};
    struct scan scan = {&selection, g->scan.pool, g->scan.cancel};
    bool ok =
        label_sets_narrow(&selection, code_version_labels(), version->labels, &narrowed, st) &&
        gather(g, slice, &scan, version, st);
    vec_release(&narrowed);
    return ok;
}

static bool note_version(void *versions, struct labels labels, struct status *st) {
    uint32_t id;
    return label_sets_project(versions, labels, code_version_labels(), &id, st);
}

static bool gather_slice(void *arg, const struct slice *slice, struct status *st) {
    struct gathered *g = arg;
    struct label_sets versions = {0};
    struct arena arena = {0};
    bool ok =
        slice->ops->series(slice, &g->scan, &(struct series_visitor){note_version, &versions}, st);
    for (uint32_t i = 0; ok && i < versions.keys.len; i++) {
        struct code_version version;
        ok = label_sets_get(&versions, i, &arena, &version.labels, st);
        if (ok && versions.keys.len == 1)
            ok = gather(g, slice, &g->scan, &version, st);
        else if (ok)
            ok = gather_version(g, slice, &version, st);
    }
    label_sets_release(&versions);
    arena_release(&arena);
    return ok;
}

static struct profile *to_canonical_profile(struct gathered *g, struct status *st) {
    size_t count = g->db->nodes.len;
    struct symdb *sorted = NULL;
    int64_t *sums = NULL;
    struct profile *profile = NULL;
    uint32_t *places = mem_array_raw(count, sizeof *places, st);
    if (!places)
        goto done;
    sorted = symdb_sort(g->db, places, st);
    if (!sorted)
        goto done;
    sums = mem_array(count, sizeof *sums, st);
    if (!sums)
        goto done;
    for (size_t i = 0; i < g->sums.len; i++)
        sums[places[i]] = g->sums.at[i];
    profile = symdb_profile(sorted, sums, st);
done:
    mem_free(places);
    symdb_free(sorted);
    mem_free(sums);
    return profile;
}

struct profile *merge_profile(const struct reader *reader, const struct selection *selection,
                              struct status *st) {
    struct gathered g = {reader_scan(reader, selection), PTHREAD_MUTEX_INITIALIZER,
                         .db = symdb_new(st)};
    struct profile *profile = NULL;
    if (g.db && read_each_slice(reader, selection, g.scan.pool, gather_slice, &g, st))
        profile = to_canonical_profile(&g, st);
    symdb_free(g.db);
    vec_release(&g.sums);
    return profile;
}
