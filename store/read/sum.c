/* Adding columns up by stack: into one dense array for each thread, or through bins where that
 * array outgrows the processor's caches, or into a list where they are few.
 *
 * Values are positive, and each column knows its total. So the totals are added first, and if they
 * fit, no sum of a stack can overflow and the inner loop checks nothing. Under weights one may wrap
 * around on its way, which does no harm. */
#include "pkg/base/size.h"
#include "pkg/model/tree.h"
#include "store/read/answers.h"
#include "store/read/bins.h"

enum {
    FEW_PARTS = 4, /* entries are few if they are less than one part in so many of the stacks */
    BINS_FROM = 1 << 18, /* stacks */
    DENSE_PARTS = 8,     /* a column with one stack in so many runs through memory in order */
    STRETCH = 1 << 17,   /* stacks whose lanes are joined at a time */
};

struct adder {
    const struct partition *partition;
    const struct selection *selection;
    const struct columns *plan;
    uint32_t stack_count;
    unsigned lane_count;
    int64_t **lanes; /* each one's sums, made when it first runs */
    int64_t total;
    struct span_samples spans;
};

static bool open_lane(struct adder *a, unsigned lane, struct status *st) {
    if (!a->lanes[lane])
        a->lanes[lane] = mem_array(a->stack_count, sizeof(int64_t), st);
    return a->lanes[lane] != NULL;
}

static bool add_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    struct adder *a = arg;
    return open_lane(a, lane, st) && column_add(&a->plan->at[i], bytes, columns_weight(a->plan, i),
                                                a->lanes[lane], a->stack_count, st);
}

/* On one thread. */
static bool add_spans(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    struct adder *a = arg;
    if (!open_lane(a, lane, st) ||
        !partition_read_spans(a->partition, a->selection, &a->plan->at[i], bytes, &a->spans, st))
        return false;
    for (size_t j = 0; j < a->spans.len; j++) {
        const struct span_sample *sample = &a->spans.at[j];
        int64_t value = sample->value;
        if (!partition_weigh_value(&value, columns_weight(a->plan, i), &a->total, st))
            return false;
        a->lanes[lane][sample->stack] += value;
    }
    return true;
}

/* Another thread costs its own room for sums, and about the time of this many entries to wake. */
static unsigned lanes_worth_using(const struct pool *pool, const struct columns *plan,
                                  uint32_t room) {
    uint64_t lanes = 1 + columns_entries(plan) / ((uint64_t)room + 200000);
    return lanes < pool_cores(pool) ? (unsigned)lanes : pool_cores(pool);
}

static bool check_total(const struct columns *plan, int64_t *out, struct status *st) {
    wide total = 0;
    for (size_t i = 0; i < plan->len; i++)
        if (__builtin_add_overflow(total, (wide)plan->at[i].total * columns_weight(plan, i),
                                   &total))
            return tree_overflow(st);
    *out = (int64_t)total;
    return total <= INT64_MAX || tree_overflow(st);
}

/* Adds a stretch of the other lanes to the first. */
static bool join_stretch(void *arg, size_t stretch, unsigned own_lane, struct status *st) {
    (void)own_lane, (void)st;
    const struct adder *a = arg;
    size_t first = stretch * STRETCH, end = size_min(first + STRETCH, a->stack_count);
    uint64_t *restrict sums = (uint64_t *)a->lanes[0];
    for (unsigned lane = 1; lane < a->lane_count; lane++) {
        const uint64_t *restrict more = (const uint64_t *)a->lanes[lane];
        for (size_t i = first; more && i < end; i++)
            sums[i] += more[i];
    }
    return true;
}

static bool add_all(const struct partition *partition, const struct scan *scan,
                    const struct columns *plan, struct stack_sums *out, struct status *st) {
    bool of_spans = selection_names_spans(scan->selection);
    struct adder a = {partition, scan->selection, plan,
                      .stack_count = partition->slice.stack_count};
    a.lane_count = of_spans ? 1 : lanes_worth_using(scan->pool, plan, a.stack_count);
    a.lanes = mem_array(a.lane_count, sizeof *a.lanes, st);
    if (!a.lanes)
        return false;
    struct column_visitor visitor = {.visit = of_spans ? add_spans : add_column,
                                     .arg = &a,
                                     .pool = scan->pool,
                                     .lanes = a.lane_count,
                                     .cancel = scan->cancel};
    bool ok =
        partition_visit(partition, plan->at, plan->len, &visitor, st) && open_lane(&a, 0, st) &&
        pool_for_lanes(scan->pool, a.lane_count, a.stack_count / STRETCH + 1, join_stretch, &a, st);
    for (unsigned lane = ok; lane < a.lane_count; lane++)
        mem_free(a.lanes[lane]);
    if (ok)
        out->values = a.lanes[0];
    mem_free(a.lanes);
    vec_release(&a.spans);
    return ok;
}

struct binner {
    struct columns scattered, others;
    uint32_t stack_count;
    struct bins *bins;
};

static bool bin_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    const struct binner *b = arg;
    struct column_runs runs;
    bool ok = column_runs_open(&runs, &b->scattered.at[i], bytes, columns_weight(&b->scattered, i),
                               b->stack_count, st);
    while (ok && runs.left)
        ok = column_runs_next(&runs, st) &&
             bins_add(b->bins, lane, runs.stacks, runs.values, runs.len, st);
    return ok;
}

static bool sort_columns(const struct columns *plan, struct binner *b, struct status *st) {
    for (size_t i = 0; i < plan->len; i++) {
        wide most = (wide)plan->at[i].total * columns_weight(plan, i);
        bool fits = (most < 0 ? -most : most) >> BINS_VALUE_BITS == 0;
        struct columns *to =
            fits && plan->at[i].count < b->stack_count / DENSE_PARTS ? &b->scattered : &b->others;
        if (!vec_push(to, plan->at[i], st) ||
            (plan->weights.len && !columns_weigh(to, columns_weight(plan, i), st)))
            return false;
    }
    return true;
}

static bool add_scattered(const struct partition *partition, const struct scan *scan,
                          struct binner *b, struct stack_sums *out, struct status *st) {
    bool is_set = out->values != NULL;
    struct column_visitor visitor = {
        bin_column, b, scan->pool, lanes_worth_using(scan->pool, &b->scattered, b->stack_count / 4),
        .cancel = scan->cancel};
    return (is_set || (out->values = mem_array_raw(b->stack_count, sizeof *out->values, st))) &&
           (b->bins = bins_new(out->values, b->stack_count, is_set, visitor.lanes, st)) &&
           partition_visit(partition, b->scattered.at, b->scattered.len, &visitor, st) &&
           bins_finish(b->bins, scan->pool, st);
}

static bool add_through_bins(const struct partition *partition, const struct scan *scan,
                             const struct columns *plan, struct stack_sums *out,
                             struct status *st) {
    struct binner b = {.stack_count = partition->slice.stack_count};
    bool ok = sort_columns(plan, &b, st) &&
              (!b.others.len || add_all(partition, scan, &b.others, out, st)) &&
              (!b.scattered.len || add_scattered(partition, scan, &b, out, st));
    if (!ok) {
        mem_free(out->values);
        out->values = NULL;
    }
    bins_free(b.bins);
    columns_release(&b.scattered);
    columns_release(&b.others);
    return ok;
}

struct lister {
    const struct columns *plan;
    uint32_t stack_count;
    struct entries entries;
    struct stack_sums *out;
};

static bool list_column(void *arg, size_t i, const char *bytes, unsigned lane, struct status *st) {
    (void)lane;
    struct lister *l = arg;
    if (!column_read(&l->plan->at[i], bytes, l->stack_count, &l->entries, st))
        return false;
    uint64_t weight = (uint64_t)columns_weight(l->plan, i);
    struct stack_value *next = l->out->few.at + l->out->few.len;
    for (size_t j = 0; j < l->entries.stacks.len; j++)
        next[j] = (struct stack_value){l->entries.stacks.at[j],
                                       (int64_t)((uint64_t)l->entries.values.at[j] * weight)};
    l->out->few.len += l->entries.stacks.len;
    return true;
}

static bool list_few(const struct partition *partition, const struct scan *scan,
                     const struct columns *plan, struct stack_sums *out, struct status *st) {
    struct lister l = {plan, partition->slice.stack_count, .out = out};
    struct column_visitor visitor = {list_column, &l, .cancel = scan->cancel};
    bool ok = vec_reserve(&out->few, out->entries + 1, st) &&
              partition_visit(partition, plan->at, plan->len, &visitor, st);
    entries_release(&l.entries);
    return ok;
}

static bool add_up(const struct partition *partition, const struct scan *scan,
                   const struct columns *plan, struct stack_sums *out, struct status *st) {
    uint32_t stack_count = partition->slice.stack_count;
    out->entries = columns_entries(plan);
    if (selection_names_spans(scan->selection))
        return add_all(partition, scan, plan, out, st);
    if (!check_total(plan, &out->total, st))
        return false;
    if (out->entries < stack_count / FEW_PARTS)
        return (out->takes_few ? list_few : add_all)(partition, scan, plan, out, st);
    return (stack_count < BINS_FROM ? add_all : add_through_bins)(partition, scan, plan, out, st);
}

bool partition_sum(const struct slice *slice, const struct scan *scan, struct stack_sums *out,
                   struct status *st) {
    const struct partition *partition = partition_of(slice);
    struct columns plan = {0};
    *out = (struct stack_sums){.takes_few = out->takes_few};
    bool ok = partition_plan(partition, scan->selection, NULL, &plan, st);
    if (ok && plan.len)
        ok = add_up(partition, scan, &plan, out, st);
    columns_release(&plan);
    return ok;
}
