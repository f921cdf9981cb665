/* Sums by group and step. Nothing is added up here: rollups serve where they fit within a step, and
 * each column goes to the visitor as it is decoded. */
#include "store/read/answers.h"

enum { ENTRIES_A_LANE = 200000 };

struct celler {
    const struct cell_visitor *visitor;
    uint32_t stack_count;
    struct columns plan;
    struct ids groups; /* of each column */
};

static bool end_series(void *arg, struct labels labels, struct status *st) {
    struct celler *c = arg;
    uint32_t group;
    if (c->groups.len == c->plan.len)
        return true;
    if (!c->visitor->group_of(c->visitor->arg, labels, &group, st) ||
        !vec_reserve(&c->groups, c->plan.len - c->groups.len, st))
        return false;
    while (c->groups.len < c->plan.len)
        c->groups.at[c->groups.len++] = group;
    return true;
}

static bool add_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    const struct celler *c = arg;
    struct column_runs runs;
    if (!column_runs_open(&runs, &c->plan.at[i], bytes, 1, c->stack_count, st))
        return false;
    struct cell_part part = {c->groups.at[i], c->plan.steps.len ? c->plan.steps.at[i] : 0,
                             runs.stacks, .values = runs.values};
    while (runs.left) {
        if (!column_runs_next(&runs, st))
            return false;
        part.count = runs.len;
        c->visitor->add(c->visitor->arg, &part);
    }
    return true;
}

bool partition_sum_cells(const struct slice *slice, const struct scan *scan,
                         const struct cell_visitor *visitor, uint64_t *entries, struct status *st) {
    const struct partition *partition = partition_of(slice);
    struct celler c = {visitor, slice->stack_count, .plan.cuts = scan->cuts};
    struct series_visitor by_series = {end_series, &c};
    bool ok = partition_plan(partition, scan->selection, &by_series, &c.plan, st);
    uint64_t count = columns_entries(&c.plan);
    *entries += count;
    struct column_visitor of_columns = {add_column, &c, count > ENTRIES_A_LANE ? scan->pool : NULL,
                                        .cancel = scan->cancel};
    ok = ok && partition_visit(partition, c.plan.at, c.plan.len, &of_columns, st);
    columns_release(&c.plan);
    vec_release(&c.groups);
    return ok;
}
