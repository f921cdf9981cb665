/* Sums by group. The groups take turns at one dense array, and each clears only what it touched. */
#include "pkg/model/tree.h"
#include "store/read/answers.h"

/* The columns of one series, in the plan. */
struct stretch {
    uint32_t group;
    size_t first, end;
};

struct grouper {
    const struct partition *partition;
    const struct scan *scan;
    const struct grouping *grouping;
    struct columns plan;
    VEC(struct stretch) runs;

    /* These belong to the group that is being added up. */
    struct columns columns;
    int64_t *sums;
    VEC(struct stack_value) touched;

    int64_t total; /* of all groups; while it fits, so does every sum */
    struct entries entries;
    struct span_samples spans;
};

static bool end_series(void *arg, struct labels labels, struct status *st) {
    struct grouper *g = arg;
    struct stretch run = {.first = g->runs.len ? g->runs.at[g->runs.len - 1].end : 0,
                          .end = g->plan.len};
    if (run.first == run.end)
        return true;
    return g->grouping->group_of(g->grouping->arg, labels, &run.group, st) &&
           vec_push(&g->runs, run, st);
}

static bool add(struct grouper *g, size_t column, uint32_t stack, int64_t value,
                struct status *st) {
    if (!partition_weigh_value(&value, columns_weight(&g->columns, column), &g->total, st))
        return false;
    if (!g->sums[stack] && !vec_push(&g->touched, ((struct stack_value){.stack = stack}), st))
        return false;
    g->sums[stack] += value;
    return true;
}

static bool add_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct grouper *g = arg;
    if (!column_read(&g->columns.at[i], bytes, g->partition->slice.stack_count, &g->entries, st))
        return false;
    for (size_t j = 0; j < g->entries.stacks.len; j++)
        if (!add(g, i, g->entries.stacks.at[j], g->entries.values.at[j], st))
            return false;
    return true;
}

static bool add_spans(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct grouper *g = arg;
    if (!partition_read_spans(g->partition, g->scan->selection, &g->columns.at[i], bytes, &g->spans,
                              st))
        return false;
    for (size_t j = 0; j < g->spans.len; j++)
        if (!add(g, i, g->spans.at[j].stack, g->spans.at[j].value, st))
            return false;
    return true;
}

/* Adds up `columns`, and leaves it empty. */
static bool sum_group(struct grouper *g, uint32_t group, struct status *st) {
    bool of_spans = selection_names_spans(g->scan->selection);
    struct column_visitor visitor = {
        .visit = of_spans ? add_spans : add_column, .arg = g, .cancel = g->scan->cancel};
    if (!partition_visit(g->partition, g->columns.at, g->columns.len, &visitor, st))
        return false;
    size_t count = g->touched.len;
    for (size_t i = 0; i < count; i++) {
        struct stack_value *sum = &g->touched.at[i];
        sum->value = g->sums[sum->stack];
        g->sums[sum->stack] = 0;
    }
    g->columns.len = g->columns.weights.len = g->touched.len = 0;
    return g->grouping->visit(g->grouping->arg, group, g->touched.at, count, st);
}

static int compare_runs(const void *a, const void *b) {
    return COMPARE(((const struct stretch *)a)->group, ((const struct stretch *)b)->group);
}

static bool sum_runs(struct grouper *g, struct status *st) {
    g->sums = mem_array(g->partition->slice.stack_count, sizeof *g->sums, st);
    if (!g->sums)
        return false;
    if (!cancel_sort(g->runs.at, g->runs.len, sizeof *g->runs.at, compare_runs, st))
        return false;
    for (size_t r = 0; r < g->runs.len; r++) {
        const struct stretch *run = &g->runs.at[r];
        for (size_t i = run->first; i < run->end; i++)
            if (!vec_push(&g->columns, g->plan.at[i], st) ||
                !columns_weigh(&g->columns, columns_weight(&g->plan, i), st))
                return false;
        bool ends_group = r + 1 == g->runs.len || run[1].group != run->group;
        if (ends_group && !sum_group(g, run->group, st))
            return false;
    }
    return true;
}

bool partition_sum_groups(const struct slice *slice, const struct scan *scan,
                          const struct grouping *grouping, uint64_t *entries, struct status *st) {
    struct grouper g = {partition_of(slice), scan, .grouping = grouping};
    struct series_visitor by_series = {end_series, &g};
    bool ok =
        partition_plan(g.partition, scan->selection, &by_series, &g.plan, st) && sum_runs(&g, st);
    *entries += columns_entries(&g.plan);
    columns_release(&g.plan);
    vec_release(&g.runs);
    columns_release(&g.columns);
    mem_free(g.sums);
    vec_release(&g.touched);
    entries_release(&g.entries);
    vec_release(&g.spans);
    return ok;
}
