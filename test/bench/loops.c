/* loops --data DIR [FLAG...] PROFILE...: times the merge and the call graph, inside one process,
 * beside bare loops over the same data, and prints the medians as JSON, in nanoseconds. The
 * workload should rename its pods often, so that no rollup serves a query that leaves one pod out.
 */
#include <stdio.h>

#include "ingest/ingest.h"
#include "pkg/base/machine.h"
#include "pkg/rpc/tenant.h"
#include "querier/engine/merge.h"
#include "querier/graph/callgraph.h"
#include "store/read/partition.h"
#include "store/store.h"
#include "test/bench/workload.h"

enum { ROUNDS = 31 };

struct settings {
    struct workload workload;
    const char *data;
};

static const struct flag flags[] = {
    {"data", FLAG_TEXT, FLAG_AT(struct settings, data), .value = "DIR"},
    {0},
};

struct bench {
    const struct workload *workload;
    struct ingester ingester;
    struct querier one_core, all_cores;
    struct selector selector;
    struct selection selection;
    struct entries samples; /* all that the selection has, decoded, one column after the other */
    struct entries column;
    const struct columns *plan;
    uint32_t stack_count;
    struct tree *tree; /* the last that was merged */
    int64_t sink;      /* keeps the bare loops from being optimised away */
};

static bool ingest_one(void *arg, size_t i, unsigned lane, struct status *st) {
    (void)lane;
    const struct bench *b = arg;
    struct workload_profile made;
    if (!workload_make(b->workload, i, &made, st))
        return false;
    struct ingest_item item = {.profile = made.profile,
                               .labels = {made.labels, COUNT_OF(made.labels)},
                               .content = hash_digest(str_bytes(&i, sizeof i))};
    bool ok = ingest_write(&b->ingester, STR(DEFAULT_TENANT), &item, 1, NULL, st);
    profile_free(made.profile);
    return ok;
}

static bool decode_column(void *arg, size_t i, const char *bytes, unsigned lane,
                          struct status *st) {
    (void)lane;
    struct bench *b = arg;
    bool ok = column_read(&b->plan->at[i], bytes, b->stack_count, &b->column, st);
    for (size_t j = 0; ok && j < b->column.stacks.len; j++)
        ok = vec_push(&b->samples.stacks, b->column.stacks.at[j], st) &&
             vec_push(&b->samples.values, b->column.values.at[j], st);
    return ok;
}

static bool decode_slice(void *arg, const struct slice *slice, unsigned lane, struct status *st) {
    (void)lane;
    struct bench *b = arg;
    struct columns plan = {0};
    b->plan = &plan;
    if (b->stack_count < slice->stack_count)
        b->stack_count = slice->stack_count;
    bool ok = partition_plan(partition_of(slice), &b->selection, NULL, &plan, st) &&
              partition_visit(partition_of(slice), plan.at, plan.len,
                              &(struct column_visitor){decode_column, .arg = b}, st);
    b->plan = NULL;
    vec_release(&plan);
    return ok;
}

static bool decode_all(void *arg, const struct reader *reader, struct status *st) {
    struct bench *b = arg;
    return read_each_slice(reader, &b->selection, &(struct slice_work){decode_slice, .arg = b}, st);
}

static bool read_the_tree(void *arg, const struct reader *reader, struct status *st) {
    struct bench *b = arg;
    tree_free(b->tree);
    b->tree = merge_sparse_tree(reader, &b->selection, TREE_BY_NAME, st);
    return b->tree != NULL;
}

static bool merge_on_one_core(struct bench *b, struct status *st) {
    return read_run(&b->one_core, NULL, read_the_tree, b, st);
}

static bool merge_on_all_cores(struct bench *b, struct status *st) {
    return read_run(&b->all_cores, NULL, read_the_tree, b, st);
}

static bool scatter_add(struct bench *b, struct status *st) {
    int64_t *sums = mem_array(b->stack_count, sizeof *sums, st), total = 0;
    if (!sums)
        return false;
    const uint32_t *stacks = b->samples.stacks.at;
    const int64_t *values = b->samples.values.at;
    for (size_t i = 0, count = b->samples.stacks.len; i < count; i++)
        sums[stacks[i]] += values[i];
    for (uint32_t i = 0; i < b->stack_count; i++)
        total += sums[i];
    mem_free(sums);
    return total == b->tree->total || status_fail(st, STATUS_INTERNAL, "the two sums differ");
}

static bool call_graph(struct bench *b, struct status *st) {
    struct callgraph graph = {0};
    bool ok = callgraph_build(b->tree, 0, NULL, NULL, &graph, st);
    callgraph_release(&graph);
    return ok;
}

/* The least that gives each function's total: node totals, then one walk that keeps the current
 * path and counts how often each function is on it. It makes no edges, and chooses no nodes. */
static bool bare_walk(struct bench *b, struct status *st) {
    const struct tree *tree = b->tree;
    int64_t *totals = tree_totals(tree, tree->self, st);
    int64_t *functions = totals ? mem_array(tree->frame_count, sizeof *functions, st) : NULL;
    uint32_t *on_path = functions ? mem_array(tree->frame_count, sizeof *on_path, st) : NULL;
    bool ok = on_path != NULL;
    for (uint32_t i = 1; ok && i < tree->count; i++) {
        for (uint32_t node = i - 1; node != tree->parent[i]; node = tree->parent[node])
            on_path[tree->frame[node]]--;
        if (!on_path[tree->frame[i]]++)
            functions[tree->frame[i]] += totals[i];
    }
    b->sink += ok ? functions[0] : 0;
    mem_free(totals);
    mem_free(functions);
    mem_free(on_path);
    return ok;
}

static const struct {
    const char *name;
    bool (*run)(struct bench *b, struct status *st);
} loops[] = {
    {"merge", merge_on_one_core},
    {"scatter_add", scatter_add},
    {"merge_all_cores", merge_on_all_cores},
    {"call_graph", call_graph},
    {"bare_walk", bare_walk},
};

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The loops take turns, so that a noisy moment hits them all. */
static bool measure(struct bench *b, struct status *st) {
    int64_t times[COUNT_OF(loops)][ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(loops); i++) {
            int64_t began = clock_steady();
            if (!loops[i].run(b, st))
                return false;
            times[i][round] = clock_steady() - began;
        }
    }
    (void)printf("{\"entries\":%zu,\"nodes\":%u", b->samples.stacks.len, b->tree->count);
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        vec_sort(times[i], ROUNDS, sizeof times[i][0], compare_times);
        (void)printf(",\"%s\":%lld", loops[i].name, (long long)times[i][ROUNDS / 2]);
    }
    return puts("}") >= 0;
}

static bool run(const struct settings *s, struct status *st) {
    struct store_options options = {.writes = true, .compacts = true, .manual = true};
    struct bench b = {.workload = &s->workload};
    struct store *store = NULL;
    struct pool *pool = pool_new(machine_cores(), st);
    bool ok = pool && (options.bucket = bucket_open_directory(s->data ? s->data : "", st)) &&
              (store = store_open(&options, st));
    b.ingester = (struct ingester){.store = store, .pool = pool, .for_files = true};
    b.one_core = (struct querier){.source = ok ? store_source(store) : NULL};
    b.all_cores = (struct querier){.source = ok ? store_source(store) : NULL, .pool = pool};
    b.selection = (struct selection){&STR(DEFAULT_TENANT), 1, &b.selector, .end = INT64_MAX};
    ok = ok && selector_parse(&b.selector, STR("{pod!~\".*-0-0\"}"), st) &&
         pool_for(pool, workload_size(&s->workload), ingest_one, &b, st) && store_seal(store, st) &&
         store_compact(store, true, NULL, st) && read_run(&b.one_core, NULL, decode_all, &b, st) &&
         measure(&b, st);
    tree_free(b.tree);
    entries_release(&b.samples);
    entries_release(&b.column);
    selector_release(&b.selector);
    store_close(store);
    bucket_close(options.bucket);
    pool_free(pool);
    return ok;
}

int main(int argc, char **argv) {
    const struct flag_group groups[] = {{.flags = flags}, {.flags = workload_flags}, {0}};
    struct settings settings = {0};
    struct flag_list paths = {0};
    struct status st = {0};
    bool ok = flags_parse(groups, &settings, argv + 1, (size_t)argc - 1, &paths, &st) &&
              workload_open(&settings.workload, &paths, &st) && run(&settings, &st);
    if (!ok)
        (void)fprintf(stderr, "loops: %s\n", st.message);
    workload_close(&settings.workload);
    vec_release(&paths);
    return !ok;
}
