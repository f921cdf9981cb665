/* What functions cost: the top table, and the details of one. Every string is borrowed from the
 * tree, and ends in NUL. A sample counts once in a `total`, however often its stack recurs. */
#ifndef MODEL_FUNCTIONS_H
#define MODEL_FUNCTIONS_H
#include "pkg/base/str.h"
#include "pkg/base/vec.h"

struct cost {
    int64_t self, total;
    int64_t baseline_self, baseline_total;
    int64_t inferred, baseline_inferred; /* what repaired stacks add to each total */
};

/* What the values of each side are divided by before they are compared: its total, its seconds, or
 * its series-seconds. A side without data has 0, and takes the other's, as there is nothing to
 * scale. {0} compares the values as they are. */
struct divisors {
    double current, baseline;
};

static inline struct divisors divisors_in_use(struct divisors by) {
    if (by.current > 0 && by.baseline > 0)
        return by;
    if (by.current > 0)
        return (struct divisors){by.current, by.current};
    if (by.baseline > 0)
        return (struct divisors){by.baseline, by.baseline};
    return (struct divisors){1, 1};
}

static inline double divisors_change(struct divisors by, int64_t value, int64_t baseline) {
    by = divisors_in_use(by);
    if (by.current == by.baseline) /* subtracts first, as doubles cannot tell large values apart */
        return (double)(value - baseline) / by.current;
    return (double)value / by.current - (double)baseline / by.baseline;
}

/* The change at the current side's scale, and so in the profile's own unit. */
static inline double divisors_scaled_change(struct divisors by, int64_t value, int64_t baseline) {
    return divisors_change(by, value, baseline) * divisors_in_use(by).current;
}

/* What a value of the baseline is multiplied by, to stand beside one of the current side. */
static inline double divisors_scale(struct divisors by) {
    return divisors_in_use(by).current / divisors_in_use(by).baseline;
}

/* A cost over its divisors, for a table whose rows do not share one pair. */
struct rates {
    double self, total, baseline_self, baseline_total;
};

/* What they are values for. */
enum rate_kind {
    RATES_NONE,
    RATES_OF_INSTANCE_SECOND,
    RATES_OF_INSTANCE,
    RATES_OF_SECOND,
    RATES_OF_TOTAL,
};

struct function_row {
    struct str name;
    struct cost cost;
    double self_change, total_change; /* under the table's divisors; 0 without a baseline */
    struct rates rates;               /* if the table has them */
};

/* Sums of equal rates differ in their last bits, which is no change. */
static inline double rates_change(double rate, double baseline) {
    double change = rate - baseline;
    return change < rate * 1e-12 && -change < rate * 1e-12 ? 0 : change;
}

static inline void function_row_compare_rates(struct function_row *row) {
    row->self_change = rates_change(row->rates.self, row->rates.baseline_self);
    row->total_change = rates_change(row->rates.total, row->rates.baseline_total);
}

struct function_table { /* {0} is empty */
    VEC(struct function_row) rows;
    uint64_t matched;              /* rows before the limit */
    int64_t total, baseline_total; /* of all samples, whatever the filter */

    /* With a filter: the samples that have any function that passes, and what repair adds. */
    int64_t matched_total, matched_inferred;

    bool has_baseline;
    struct divisors divisors;
    enum rate_kind rates; /* if it has them, changes come from those, and not from `divisors` */

    int64_t removed, baseline_removed; /* by the view, and so not in the totals */
};

/* The table's; or where the row has rates, those that they come to for one of its two values. */
static inline struct divisors function_row_divisors(const struct function_table *table,
                                                    const struct function_row *row, bool of_total) {
    struct divisors divisors = table->divisors;
    double rate = of_total ? row->rates.total : row->rates.self;
    double baseline = of_total ? row->rates.baseline_total : row->rates.baseline_self;
    if (rate > 0)
        divisors.current = (double)(of_total ? row->cost.total : row->cost.self) / rate;
    if (baseline > 0)
        divisors.baseline =
            (double)(of_total ? row->cost.baseline_total : row->cost.baseline_self) / baseline;
    return divisors;
}

static inline void function_table_release(struct function_table *table) {
    vec_release(&table->rows);
    *table = (struct function_table){0};
}

/* One line of a function, or with `line` 0 in a list of files, all its lines in that file. */
struct function_place {
    struct str file; /* empty if unknown */
    int64_t line;    /* 0 if unknown */
    struct cost cost;
};

/* A direct caller or callee, and the value of the samples that have the call. */
struct function_call {
    struct str name;
    int64_t weight, baseline_weight;
    int64_t inferred, baseline_inferred;
};

struct function_places {
    VEC_OF(struct function_place); /* by file, then line */
};

struct function_calls {
    VEC_OF(struct function_call); /* by weight, descending, then by name */
};

struct function_details { /* {0} is empty, as it is for a function that no sample has */
    struct cost cost;
    struct function_places files, lines;
    struct function_calls callers, callees; /* whole; a function is not listed as its own */
};

static inline void function_details_release(struct function_details *details) {
    vec_release(&details->files);
    vec_release(&details->lines);
    vec_release(&details->callers);
    vec_release(&details->callees);
    *details = (struct function_details){0};
}
#endif
